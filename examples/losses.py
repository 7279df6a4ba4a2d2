"""The squared hinge chases a wrong label further than the hinge and the smooth hinge do."""

from matplotlib import pyplot
from sklearn.datasets import make_blobs

from maxmargin import LinearSVC, plot

X, y = make_blobs(60, centers=[(-2, 0), (2, 0)], random_state=4)
X[0], y[0] = (-12, 6), 1

figure, axes = pyplot.subplots(2, 2, figsize=(12, 8), layout="constrained")
plot.losses(ax=axes[0, 0])
for ax, loss in zip(axes.flat[1:], ("hinge", "squared_hinge", "smooth_hinge"), strict=True):
    model = LinearSVC(loss=loss).fit(X, y)
    plot.boundary(model, X, y, ax=ax)
    ax.set_title(loss, loc="left")
    ax.get_legend().remove()
    print(f"{loss}: w = {model.coef_[0].round(2)}")
figure.savefig("losses.png")
