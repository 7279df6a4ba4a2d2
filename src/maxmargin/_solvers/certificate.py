"""The proof behind every fit of a `Dual`: a model's objective, and a feasible point's below it.

A solver supplies scores and norms from a fresh float64 pass, never from its running sums.
"""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._compiled import dual as compiled
from maxmargin._problems.dual import Dual
from maxmargin._solvers.driver import Bounds
from maxmargin._types import Floats

# The relative error of a long float64 sum, with room to spare.
ROUNDING = 16 * 2.0**-52
# How far inside a boundary its rows are put, relative to a typical score. It is far above the
# rounding in a prediction, and far below any `tol` in common use.
_CLEARANCE = 1e-9


class Terms(NamedTuple):
    """The primal is `regulariser + loss`, and the dual is `gain - conjugate`."""

    regulariser: float  # `1/2 |w|^2`, of the model
    loss: float  # with `sum(total * intercept)`
    smallest_margin: float  # under a hard margin: the least `sign * score`, over the margin
    gain: float
    conjugate: float  # `1/2 |w(alpha)|^2`, of the dual point


def bound(terms: Terms, is_hard: bool, allowance: float = 0.0) -> tuple[Bounds, float]:
    """Return both objectives, and the factor on the model for which they hold."""
    dual = terms.gain - terms.conjugate
    if not is_hard:
        return Bounds(terms.regulariser + terms.loss, dual, allowance=allowance), 1.0
    if not terms.smallest_margin > 0:
        return Bounds(math.inf, dual), 1.0
    # A model that puts every row on its own side meets the margin once it is stretched.
    stretch = 1 / terms.smallest_margin
    return Bounds(stretch**2 * terms.regulariser, dual), stretch


def terms_of(
    dual: Dual, coefs: Floats, scores: Floats, intercepts: Floats, squares: tuple[float, float]
) -> Terms:
    """Sum up a problem in memory. `squares` are `|w|^2` of the model, and of the dual point."""
    achieved = dual.signs * (scores + dual.by_group(intercepts))
    alphas, shortfalls = np.abs(coefs) / dual.costs, dual.margins - achieved
    loss, gain = compiled.loss_and_gain(
        dual.box, dual.signs, dual.costs, dual.margins, alphas, shortfalls, 1.0, 1.0
    )
    loss += float(np.dot(dual.totals, intercepts)) if dual.mass else 0.0
    smallest = float(achieved.min() / dual.margins[0]) if dual.is_hard else math.nan
    return Terms(squares[0] / 2, loss, smallest, gain, squares[1] / 2)


def allowance_at_zero(dual: Dual, square_error: float) -> float:
    """Return the size below which neither objective can be told from 0.

    Only totals other than 0 force multipliers on a problem whose optimum is 0. Their terms then
    cancel, and leave the rounding in the gain, or where there is no gain, in `|w(alpha)|^2`.
    """
    if dual.is_homogeneous:
        return square_error
    return ROUNDING * dual.mass * float(np.abs(dual.margins).max()) if dual.mass else 0.0


def best_intercepts(dual: Dual, coefs: Floats, scores: Floats, guess: Floats, tol: float) -> Floats:
    """Return each group's best intercept for these scores: of an interval, the midpoint."""
    if not dual.totals:
        return np.zeros(1)
    signs, costs = dual.signs, dual.costs
    residuals = signs * dual.margins - scores  # The intercepts at which the shortfalls are 0.
    if dual.is_hard or not coefs.any():
        low, high = residuals[signs > 0].max(), residuals[signs < 0].min()
        if dual.is_hard or low <= high:  # Between these, there is no loss at all.
            return np.array([(low + high) / 2])
    if dual.box.smoothing:
        unit = dual.score_unit
        return np.array(
            [compiled.smooth_intercept(dual.box, signs, costs, residuals, guess[0], unit)]
        )
    intercepts = np.empty(len(dual.totals))
    for g, own in enumerate(dual.groups):
        terms = signs[own], costs[own], residuals[own]
        intercepts[g] = compiled.hinge_intercept(
            *terms, terms[2].argsort(), dual.totals[g], ROUNDING
        )
    if dual.includes_boundary:
        lowest = residuals.max(where=coefs < dual.coef_bounds[1], initial=intercepts[0])
        intercepts[0] = lowest + min(tol / 16, _CLEARANCE) * abs(coefs @ scores) / dual.mass
    return intercepts
