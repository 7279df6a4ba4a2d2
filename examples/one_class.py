"""A one-class model draws a boundary round the rows, and leaves out a share nu of them."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_blobs

from maxmargin import OneClassSVM

X, _ = make_blobs(200, centers=[(-2, -1), (2, 1.5)], random_state=0)
mesh = np.meshgrid(np.linspace(-6, 6, 200), np.linspace(-5, 5, 200))
grid = np.column_stack([side.ravel() for side in mesh])

figure, axes = pyplot.subplots(1, 2, figsize=(10, 3.8), sharey=True, layout="constrained")
for ax, nu in zip(axes, (0.05, 0.3), strict=True):
    model = OneClassSVM(nu=nu, gamma=0.15).fit(X)
    scores, is_out = model.decision_function(grid).reshape(200, 200), model.predict(X) < 0
    ax.contourf(*mesh, scores, [0, np.inf], colors="C0", alpha=0.15)
    ax.contour(*mesh, scores, [0], colors="black")
    ax.scatter(*X[~is_out].T, 12, label="inliers")
    ax.scatter(*X[is_out].T, 25, marker="x", label="outliers")
    ax.set_title(f"nu = {nu}: {is_out.mean():.1%} are flagged", loc="left")
axes[0].legend(frameon=False)
figure.savefig("one_class.png")
