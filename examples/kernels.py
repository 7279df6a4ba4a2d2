"""An RBF kernel bends the boundary, and gamma says how sharply."""

from matplotlib import pyplot
from sklearn.datasets import make_moons

from maxmargin import SVC, plot

X, y = make_moons(120, noise=0.22, random_state=1)
X_new, y_new = make_moons(5000, noise=0.22, random_state=2)

figure, axes = pyplot.subplots(1, 3, figsize=(13, 4), sharey=True, layout="constrained")
for ax, gamma in zip(axes, (0.03, 1, 40), strict=True):
    model = SVC(C=10, gamma=gamma).fit(X, y)
    plot.boundary(model, X, y, ax=ax)
    ax.set_title(f"gamma = {gamma:g}: {model.score(X_new, y_new):.0%} of new rows", loc="left")
    ax.get_legend().set_visible(ax is axes[-1])
figure.savefig("kernels.png")
