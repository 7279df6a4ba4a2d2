"""What each kernel counts as alike, and the boundary that it draws on the same rows."""

import matplotlib.pyplot as plt
import numpy as np

from maxmargin import SVC, OneClassSVM

rng = np.random.default_rng(0)
X = rng.uniform(0, 4, size=(250, 2))
y = ((X[:, 0] > 2.6) | (X[:, 1] > 2.8) | (X.sum(axis=1) < 1.6)) ^ (rng.random(250) < 0.02)
axis, point = np.linspace(0, 4, 150), [[2.0, 1.0]]
grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
kernels = ["rbf", "laplacian", "chi2", "intersection", "tanimoto"]

figure, axes = plt.subplots(2, 5, figsize=(12, 5.2), sharex=True, sharey=True, layout="constrained")
for (above, below), kernel in zip(axes.T, kernels, strict=True):
    # A one-class model of one row scores by its kernel with that row.
    likeness = OneClassSVM(kernel=kernel, gamma=1).fit(point).score_samples(grid)
    above.contourf(axis, axis, likeness.reshape(150, 150), 10, cmap="Greens")
    above.plot(*point[0], "k+")
    above.set_title(kernel)
    scores = SVC(kernel=kernel, C=10).fit(X, y).decision_function(grid).reshape(150, 150)
    below.contour(axis, axis, scores, [0], colors="black")
    below.scatter(*X.T, s=8, c=np.where(y, "tab:orange", "tab:blue"))
axes[0, 0].set_ylabel("likeness to the cross")
axes[1, 0].set_ylabel("boundary")
figure.savefig("kernel_choice.png", dpi=90)
