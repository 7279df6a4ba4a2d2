"""Regression fits a tube, and a tilted loss finds quantiles."""

import numpy as np
from matplotlib import pyplot

from maxmargin import SVR

rng = np.random.default_rng(0)
x, grid = rng.uniform(0, 6, (150, 1)), np.linspace(0, 6, 200)[:, None]
y = np.sin(x[:, 0]) + rng.normal(size=150) * (0.1 + 0.06 * x[:, 0])

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
model = SVR(C=3, epsilon=0.35).fit(x, y)
curve, support = model.predict(grid), model.support_
left.fill_between(grid[:, 0], curve - 0.35, curve + 0.35, alpha=0.2, label="the tube")
left.plot(grid, curve)
left.scatter(x[support], y[support], 60, "none", edgecolors="black", label="support vectors")
left.set_title("epsilon = 0.35", loc="left")
for quantile in (0.9, 0.5, 0.1):
    curve = SVR(C=3, epsilon=0, quantile=quantile).fit(x, y).predict(grid)
    right.plot(grid, curve, label=f"quantile = {quantile}")
right.set_title("epsilon = 0", loc="left")
for ax in (left, right):
    ax.scatter(x, y, 8, "grey")
    ax.legend(frameon=False)
figure.savefig("regression.png")
