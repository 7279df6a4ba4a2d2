"""What the linear and the kernel solvers' proofs of a `Dual` share.

A proof is a model's objective, and a feasible dual point's below it. Both come from a fresh pass
over the rows, never from a solver's running sums, and with an allowance for `rounding`.
"""

import math

import numpy as np

from maxmargin._backends.cpu import dual as compiled
from maxmargin._problems.dual import Dual
from maxmargin._rounding import EPSILON
from maxmargin._types import Floats

# Sums that differ by no more than this share of their terms are taken as tied.
ROUNDING = 16 * EPSILON
# How far inside a boundary its rows are put, relative to a typical score. It is far above the
# rounding in a prediction, and far below any `tol` in common use.
_CLEARANCE = 1e-9


def zero_of(dual: Dual) -> float:
    """Return the size below which neither objective can be told from 0.

    Only totals other than 0 force multipliers on a problem whose optimum is 0. Their terms then
    cancel, and leave the rounding in the gain.
    """
    return ROUNDING * dual.mass * dual.largest_margin


def tube_loss(shortfall: float, mass: float, score_unit: float, tol: float) -> float:
    """Price a hard tube's largest shortfall, by the sum of the multipliers.

    No stretch can make a model meet a tube, so it need do that only to within `tol`.
    """
    return mass * max(shortfall, 0.0) if shortfall <= tol * score_unit else math.inf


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
