"""Proves a kernel model's gap, and keeps the best model.

The model is also the dual point, so the gap is a sum over multipliers of `loss - alpha * shortfall`
and a constant. An error in a score changes that only where the row is near the margin.
"""

import math
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maxmargin._compiled import dual as compiled
from maxmargin._problems.dual import Dual
from maxmargin._solvers.certificate import best_intercepts, zero_of
from maxmargin._solvers.driver import Bounds, Settings
from maxmargin._solvers.kernel.problem import Problem
from maxmargin._solvers.kernel.scores import Scores
from maxmargin._solvers.rounding import EPSILON, EXTENDED, hides_objective, hides_proof, sum_error
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

# An audit may take this many seconds even when `max_time` is up.
_SHORT_AUDIT = 0.1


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


class Checker:
    def __init__(self, problem: Problem, settings: Settings, threads: Threads) -> None:
        self._problem, self._settings, self._threads = problem, settings, threads
        self.scores = Scores(problem, threads)
        self.best: Candidate | None = None

    @property
    def best_bounds(self) -> Bounds:
        assert self.best is not None
        return self.best.bounds

    def check(self, coefs: Floats, scores: Floats, guess: Floats, violation: float) -> Candidate:
        """Bound the gap of feasible coefficients, given each multiplier's float64 score."""
        dual = self._problem.dual
        errors = dual.by_multiplier(self.scores.errors(dual.by_row(coefs), np.float64))
        zero = (
            _zero_without_gain(dual, coefs, scores, errors)
            if dual.is_homogeneous
            else zero_of(dual)
        )
        found = self._assess(Scored(coefs.copy(), scores, errors, violation, zero), guess)
        if hides_proof(found.bounds, self._settings.tol):
            found = self._audited(found)
        if self.best is None or self._is_better(found.bounds, self.best.bounds):
            self.best = found
        return found

    def conclude(self) -> Candidate:
        """Return the model to keep, with an objective that can be relied on."""
        best, dual = self.best, self._problem.dual
        assert best is not None
        if hides_objective(best.objective_error, best.bounds) and not best.is_audited:
            best = self._audited(best)
        if dual.mass or not self._is_all_rounding(best):
            return best
        constant = self.constant_model()
        return (
            best
            if best.bounds.primal + best.bounds.allowance < constant.bounds.primal
            else constant
        )

    def _is_better(self, new: Bounds, old: Bounds) -> bool:
        """Where the optimum is near 0, the relative gap stays at 1 however good the model gets."""
        if math.isnan(new.dual) or min(new.gap, old.gap) <= self._settings.tol:
            return new.error <= old.error
        return new.width <= old.width

    def _is_all_rounding(self, found: Candidate) -> bool:
        """Say whether not even the size of the objective is known, or whether it is finite."""
        dual, (_, scores, errors, *_) = self._problem.dual, found.scored
        if found.bounds.primal < math.inf:
            return found.bounds.allowance >= found.bounds.size
        return bool((dual.signs * (scores + dual.by_group(found.intercepts)) + errors > 0).all())

    def constant_model(self) -> Candidate:
        """Rounding can't touch the model that has no support vectors."""
        dual = self._problem.dual
        zeros = np.zeros(len(dual))
        return self._assess(Scored(zeros, zeros, zeros, math.inf), np.array([dual.score_centre]))

    def _assess(self, scored: Scored, guess: Floats) -> Candidate:
        dual, (coefs, scores, errors, violation, zero) = self._problem.dual, scored
        margin = dual.largest_margin
        # The best intercepts for the worst scores leave no dear row in doubt.
        doubt = (errors + 4 * EPSILON * (max(map(abs, guess.tolist())) + margin)) * (
            not dual.is_hard
        )
        worst = (scores - dual.signs * doubt).astype(np.float64, copy=False)
        intercepts = best_intercepts(dual, coefs, worst, guess, self._settings.tol)
        level = max(map(abs, intercepts.tolist())) + margin
        scores, errors = scores + dual.by_group(intercepts), errors + 2 * EPSILON * level
        square, is_feasible = float(coefs @ scored.scores), True
        if dual.is_hard:  # A model that puts every row on its own side meets it once stretched.
            smallest = float((dual.signs * scores - errors).min() / dual.margins[0])
            stretch = 1 / smallest if (is_feasible := smallest > 0) else 1.0
            coefs, intercepts, square = stretch * coefs, stretch * intercepts, stretch**2 * square
            scores, errors, level = stretch * scores, stretch * errors, stretch * level

        alphas, shortfalls = np.abs(coefs) / dual.costs, dual.shortfalls(scores).astype(np.float64)
        terms = dual.box, dual.signs, dual.costs, dual.margins, alphas, shortfalls
        loss, gain = compiled.loss_and_gain(*terms, 1.0, 1.0)
        loss_error, square_error, gap_error = compiled.effects_of_errors(
            dual.box, dual.costs, alphas, shortfalls, errors
        )
        paid = miss = 0.0
        for own, total, intercept in zip(dual.groups, dual.totals, intercepts, strict=False):
            paid += total * float(intercept)
            miss += abs(float(coefs[own].sum(dtype=EXTENDED) - total))
        loss *= not dual.is_hard
        primal = square / 2 + loss + paid if is_feasible else math.inf
        rounding = sum_error(len(dual)) * (abs(square) + loss + abs(paid) + abs(gain))
        objective_error = loss_error + square_error / 2 + rounding
        # What the totals are missed by could be given to a row on the margin.
        allowance = gap_error + miss * level + rounding
        bounds = Bounds(primal, gain - square / 2, allowance=allowance, zero=zero)
        if not self._problem.is_definite:
            bounds = Bounds(primal, math.nan, violation)
        elif is_feasible:
            bounds = _with_doubtful_size(bounds, objective_error)
        return Candidate(dual.by_row(coefs), intercepts, square, bounds, objective_error, scored)

    def _audited(self, found: Candidate) -> Candidate:
        """Score the rows that count again, in extended precision, if there is time."""
        dual, (coefs, scores, errors, *_) = self._problem.dual, found.scored
        by_row, guess = dual.by_row(coefs), found.intercepts
        shortfalls = dual.shortfalls(scores + dual.by_group(guess))
        is_doubtful = (shortfalls > -errors - errors.max()) | (coefs != 0) | dual.is_hard
        rows = np.flatnonzero(dual.by_row(is_doubtful.astype(float))).astype(np.uint32)
        deadline = max(self._settings.deadline, time.perf_counter() + _SHORT_AUDIT)
        precise = self._threads.until(deadline, lambda: self.scores.extended(rows, by_row))
        if precise is None:
            allowance = found.bounds.allowance + found.objective_error
            return replace(found, bounds=found.bounds._replace(allowance=allowance))
        is_new = np.isin(dual.positions, rows)
        scores, positions = scores.astype(EXTENDED), dual.positions[is_new]
        scores[is_new] = precise[np.searchsorted(rows, positions)]
        errors = np.where(is_new, dual.by_multiplier(self.scores.errors(by_row, EXTENDED)), errors)
        return self._assess(found.scored._replace(scores=scores, errors=errors), guess)


def _zero_without_gain(dual: Dual, coefs: Floats, scores: Floats, errors: Floats) -> float:
    """If `|w|^2` is all rounding, so is the primal, to which any row's error may add."""
    if abs(coefs @ scores) > np.abs(coefs) @ errors:
        return 0.0
    return 4 * float(dual.costs @ errors + dual.includes_boundary * dual.mass * errors.max())


def _with_doubtful_size(bounds: Bounds, error: float) -> Bounds:
    """The gap is relative to an objective that may be smaller than it seems."""
    width, least = bounds.width, bounds.size - error
    extra = width * (error / least) if least > error else width + 2 * error
    return bounds._replace(allowance=bounds.allowance + extra)
