"""As C grows, violations cost more and the margin narrows, until none is allowed."""

import math

from matplotlib import pyplot
from sklearn.datasets import make_blobs

from maxmargin import LinearSVC, plot

X, y = make_blobs(60, centers=[(-2, -1), (2, 1)], random_state=4)

figure, axes = pyplot.subplots(1, 3, figsize=(13, 4), sharey=True, layout="constrained")
for ax, C in zip(axes, (0.01, 0.3, math.inf), strict=True):
    model = LinearSVC(loss="hinge", C=C).fit(X, y)
    plot.boundary(model, X, y, ax=ax)
    ax.set_title(f"C = {C:g}", loc="left")
    ax.get_legend().set_visible(ax is axes[-1])
    print(f"C = {C:g}: width {model.margin_width_:.2f}, {len(model.support_)} support vectors")
figure.savefig("hard_and_soft_margin.png")
