"""Each model as a `Dual`. Below, `score = w.phi(x) + b`, and a cost is C times a row's weight."""

import math

import numpy as np

from maxmargin._backends.cpu.dual import Box
from maxmargin._problems.dual import Dual
from maxmargin._types import Array, Floats, Indices

_BOTH_SIGNS = np.array([1, -1], np.int8)
_NO_MARGIN = np.zeros(1)


def classification(rows: Indices, signs: Array, costs: Floats, margin: float, box: Box) -> Dual:
    """Separate two classes by a wide margin.

        minimise  1/2 |w|^2 + sum(cost * loss(margin - sign * score))

    Cortes and Vapnik, Support-vector networks, 1995.
    """
    return Dual(rows, signs, costs, np.array([margin]), box, score_unit=margin)


def regression(
    rows: Indices, y: Floats, costs: Floats, epsilon: float, quantile: float, box: Box
) -> Dual:
    """Fit a tube around y. With `r = y - score`, and q the quantile,

        minimise  1/2 |w|^2 + sum(cost * (2q * loss(r - epsilon) + 2(1-q) * loss(-r - epsilon)))

    Drucker et al., Support vector regression machines, 1997.
    Takeuchi et al., Nonparametric quantile estimation, 2006.
    """
    signs = _BOTH_SIGNS[None].repeat(len(rows), 0).ravel()  # Twins side by side share a read.
    sides = (costs[:, None] * [2 * quantile, 2 * (1 - quantile)]).ravel()
    return Dual(rows.repeat(2), signs, sides, signs * y.repeat(2) - epsilon, box, has_twins=True)


def nu_regression(rows: Indices, y: Floats, costs: Floats, nu: float) -> Dual:
    """Fit a tube that leaves out a share of at most nu. Its edges' intercepts are `b +- epsilon`.

        minimise  1/2 |w|^2 + sum(cost * (nu * epsilon + max(0, |y - score| - epsilon)))

    Schölkopf et al., New support vector algorithms, 2000.
    """
    half, signs = nu * float(costs.sum()) / 2, _BOTH_SIGNS.repeat(len(rows))
    points, costs, margins = np.tile(rows, 2), np.tile(costs, 2), np.append(y, -y)
    return Dual(points, signs, costs, margins, totals=(half, -half), has_twins=True)


def nu_classification(rows: Indices, signs: Array, weights: Floats, total: float) -> Dual:
    """Leave a share of at most nu inside the margin. The classes' intercepts are `b -+ rho`.

        minimise  1/2 |w|^2 + sum(weight * max(0, rho - sign * score)) - nu * sum(weight) * rho

    The positive rows come first, and `total` is `nu * sum(weight) / 2`.

    Schölkopf et al., New support vector algorithms, 2000.
    """
    return Dual(rows, signs, weights, _NO_MARGIN, totals=(total, -total), score_unit=math.inf)


def one_class(rows: Indices, weights: Floats, nu: float) -> Dual:
    """Separate the rows from the origin, leaving out a share of at most nu. `b` is `-rho`.

        minimise  1/2 |w|^2 + sum(weight * max(0, rho - w.phi(x))) - nu * sum(weight) * rho

    Schölkopf et al., Estimating the support of a high-dimensional distribution, 2001.
    """
    terms, total = (rows, np.ones(len(rows), np.int8), weights, _NO_MARGIN), nu * weights.sum()
    return Dual(*terms, totals=(float(total),), includes_boundary=True, score_unit=math.inf)
