"""A kernel model's objective and gap, given its scores and how far off they may be.

The model is also the dual point, so the same scores give its loss and its `|w|^2`. Their errors are
not set against each other, since a prediction rounds in its own way.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.proof import objectives
from maxmargin._problems.dual import Dual
from maxmargin._problems.kernel import Problem
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.certificate import best_intercepts, tube_loss
from maxmargin._rounding import EPSILON, EXTENDED
from maxmargin._types import Array, Floats


class Scored(NamedTuple):
    """Feasible coefficients. Each array has an entry for each multiplier."""

    coefs: Floats
    scores: Array
    errors: Floats  # of the scores
    violation: float
    zero: float = 0.0  # as in `Bounds`


@dataclass(frozen=True)
class Candidate:
    """A model. Under a hard margin, it is a multiple of the one that was scored."""

    coefs: Floats  # of `Dual.rows`
    intercepts: Floats
    squared_norm: float
    bounds: Bounds
    objective_error: float
    scored: Scored

    @property
    def is_audited(self) -> bool:
        return self.scored.scores.dtype.type is EXTENDED


def assess(problem: Problem, scored: Scored, guess: Floats, tol: float) -> Candidate:
    """Give the coefficients their best intercepts, which are near `guess`, and bound the gap."""
    dual, (coefs, scores, errors, violation, zero) = problem.dual, scored
    # The best intercepts for the worst scores leave no dear row in doubt.
    is_plain = dual.is_hard or (dual.is_homogeneous and zero)
    doubt = 0.0 if is_plain else errors + 4 * EPSILON * _level(dual, guess)
    worst = (scores - dual.signs * doubt).astype(np.float64, copy=False)
    intercepts = best_intercepts(dual, coefs, worst, guess, tol)
    square, smallest = float(coefs @ scores), 1.0
    errors = errors + 2 * EPSILON * _level(dual, intercepts)
    missed = 0.0
    if dual.is_hard and dual.has_twins:
        shortfall = float((dual.shortfalls(scores + intercepts[0]) + errors).max())
        missed = tube_loss(shortfall, float(np.abs(coefs).sum()), dual.score_unit, tol)
    # A model that puts every row on its own side meets a hard margin once it is stretched.
    elif dual.is_hard and (smallest := smallest_margin(dual, scores, intercepts, errors)) > 0:
        stretch = 1 / smallest
        coefs, intercepts, square = stretch * coefs, stretch * intercepts, stretch**2 * square
        scores, errors = stretch * scores, stretch * errors

    shortfalls = dual.shortfalls(dual.by_group(intercepts)) - dual.signs * scores
    primal, lower_bound, error, miss = objectives(
        dual.terms, coefs, (intercepts[0], intercepts[-1]), shortfalls.astype(np.float64), errors,
        square / 2, square / 2,
    )  # fmt: skip
    square_error = float(np.abs(coefs) @ errors)
    bounds = Bounds(primal, lower_bound, allowance=error + square_error + miss)
    objective_error = error + square_error / 2
    if not problem.is_definite:
        bounds = Bounds(bounds.primal, math.nan, violation)
    elif smallest > 0:
        bounds = bounds._replace(primal=bounds.primal + missed)
        bounds = bounds._replace(allowance=_widened(bounds, objective_error), zero=zero)
    else:
        bounds = bounds._replace(primal=math.inf)
    return Candidate(dual.by_row(coefs), intercepts, square, bounds, objective_error, scored)


def added_loss(dual: Dual, found: Candidate, errors: Floats) -> float:
    """Bound the rise in a model's loss, if its scores have these errors."""
    if dual.is_hard:
        return math.inf
    shortfalls = dual.shortfalls(found.scored.scores + dual.by_group(found.intercepts))
    return float((dual.losses(shortfalls + errors) - dual.losses(shortfalls)).sum())


def smallest_margin(dual: Dual, scores: Array, intercepts: Floats, errors: Floats) -> float:
    """Return the least share of a classifier's margin that any row surely achieves."""
    achieved = dual.signs * (scores + dual.by_group(intercepts)) - errors
    return float(achieved.min() / dual.margins[0])


def _level(dual: Dual, intercepts: Floats) -> float:
    """Bound the score, with no intercept, of a row on the margin."""
    return max(map(abs, intercepts.tolist())) + dual.largest_margin


def _widened(bounds: Bounds, error: float) -> float:
    """Return the allowance for a gap relative to an objective that may be smaller than it seems."""
    width, least = bounds.width, bounds.size - error
    return bounds.allowance + (width * (error / least) if least > error else width + 2 * error)
