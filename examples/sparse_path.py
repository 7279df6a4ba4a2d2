"""As C grows, an L2 penalty lets every weight grow at once, and an L1 penalty one at a time."""

import numpy as np
from matplotlib import pyplot

from maxmargin import LinearSVC, l1_min_c

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 30))
y = X[:, :3] @ [2, -1.5, 1] + rng.normal(size=200) > 0  # Only three features matter.
Cs = l1_min_c(X, y) * np.logspace(0.03, 1.8, 40)

figure, axes = pyplot.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, penalty in zip(axes, ("l2", "l1"), strict=True):
    model = LinearSVC(penalty=penalty, loss="squared_hinge", warm_start=True)
    path = np.array([model.set_params(C=C).fit(X, y).coef_[0] for C in Cs])
    ax.semilogx(Cs, path[:, 3:], color="lightgrey")
    ax.semilogx(Cs, path[:, :3], lw=2)
    ax.set_xlabel("C")
    ax.set_title(f'penalty="{penalty}"', loc="left")
axes[0].set_ylabel("weight (grey features are noise)")
figure.savefig("sparse_path.png")
