"""Checks the kernel solver's coefficients, audits them where need be, and keeps the best model."""

import math
from dataclasses import replace

import numpy as np

from maxmargin import _clock
from maxmargin._backends.cpu.proof import zero_of
from maxmargin._problems.kernel import Problem
from maxmargin._proof.assessment import (
    Candidate,
    Scored,
    added_loss,
    assess,
    smallest_margin,
)
from maxmargin._proof.bounds import Bounds, hides_objective, hides_proof
from maxmargin._proof.scores import Scores
from maxmargin._rounding import EXTENDED
from maxmargin._threads import Threads
from maxmargin._types import Floats

# An audit may take this many seconds even when `max_time` is up.
_SHORT_AUDIT = 0.1
# With an allowance of this share of its objective, a model may lose its place to a constant.
_HOPELESS = 0.03
# Where float64 may miss this share of the objective, the solver's steps can't see their way.
_NOISY = 0.25


class Checker:
    def __init__(self, problem: Problem, tol: float, deadline: float, threads: Threads) -> None:
        self._problem, self._tol, self._deadline, self._threads = problem, tol, deadline, threads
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
        zero = zero_of(dual.terms, coefs, scores, errors)
        found = self._assess(Scored(coefs.copy(), scores, errors, violation, zero), guess)
        tol, is_unsure = self._tol, hides_objective(found.objective_error, found.bounds)
        if hides_proof(found.bounds, tol) or (is_unsure and found.bounds.gap <= tol):
            found = self._audited(found)
        if self.best is None or self._is_better(found.bounds, self.best.bounds):
            self.best = found
        return found

    def forget_unless_proven(self) -> None:
        """A start must not outshine the steps from it, or warm starts would never move on."""
        if self.best and self.best.bounds.error > self._tol:
            self.best = None

    def is_blind(self, found: Candidate) -> bool:
        """Say whether steps in float64 can't improve a model, though an audit can measure it."""
        noise = self.scores.square_error(found.coefs)
        return found.is_audited and noise > _NOISY * found.bounds.size

    def conclude(self) -> Candidate:
        """Return the model to keep, with an objective that can be relied on."""
        dual = self._problem.dual
        self._try_stretching()
        best = self.best
        assert best is not None
        if hides_objective(best.objective_error, best.bounds) and not best.is_audited:
            best = self._audited(best)
        if dual.mass or best.bounds.gap <= self._tol or not self._is_all_rounding(best):
            return best
        constant = self.constant_model()
        highest = best.bounds.primal + max(best.bounds.allowance, best.objective_error)
        return best if highest < constant.bounds.primal else constant

    def constant_model(self) -> Candidate:
        """Rounding can't touch the model that has no support vectors."""
        dual = self._problem.dual
        zeros = np.zeros(len(dual))
        return self._assess(Scored(zeros, zeros, zeros, math.inf), np.array([dual.score_centre]))

    def _try_stretching(self) -> None:
        """Where the rows' doubt dwarfs the objective, a longer w that clears it costs less."""
        dual, best = self._problem.dual, self.best
        assert best is not None
        if not dual.has_one_margin or dual.is_hard or best.bounds.gap <= self._tol:
            return
        coefs, scores, errors, violation, _ = best.scored
        smallest = smallest_margin(dual, scores, best.intercepts, 2 * errors)
        is_doubtful = best.bounds.allowance > self._tol * best.bounds.size
        if not is_doubtful or not 0 < smallest < 1:
            return
        if (np.abs(coefs) <= smallest * dual.box.limit * dual.costs).all():
            coefs = coefs / smallest
            self.check(coefs, self.scores.exact(coefs), best.intercepts / smallest, violation)

    def _is_better(self, new: Bounds, old: Bounds) -> bool:
        """A proof comes first. Short of one, the lower objective wins."""
        if math.isnan(new.dual) or min(new.gap, old.gap) <= self._tol:
            return new.error <= old.error
        return not old.is_better_than(new)

    def _is_all_rounding(self, found: Candidate) -> bool:
        """Say whether rounding leaves the model with no proof to speak of, or may hide one."""
        dual, (_, scores, errors, *_) = self._problem.dual, found.scored
        if found.bounds.primal < math.inf:
            return found.bounds.allowance >= _HOPELESS * found.bounds.size
        return smallest_margin(dual, scores, found.intercepts, -errors) > 0

    def _assess(self, scored: Scored, guess: Floats) -> Candidate:
        return assess(self._problem, scored, guess, self._tol)

    def _audited(self, found: Candidate) -> Candidate:
        """Score the rows that count again, in extended precision, if there is time."""
        dual, (coefs, scores, errors, *_) = self._problem.dual, found.scored
        by_row, guess = dual.by_row(coefs), found.intercepts
        shortfalls = dual.shortfalls(scores + dual.by_group(guess))
        is_doubtful = (shortfalls > -errors - errors.max()) | (coefs != 0) | dual.is_hard
        rows = np.flatnonzero(dual.by_row(is_doubtful.astype(float))).astype(np.uint32)
        deadline = max(self._deadline, _clock.now() + _SHORT_AUDIT)
        precise = self._threads.until(deadline, lambda: self.scores.extended(rows, by_row))
        if precise is None:
            return _allowing(found, found.objective_error)
        is_new = np.isin(dual.positions, rows)
        scores, positions = scores.astype(EXTENDED), dual.positions[is_new]
        scores[is_new] = precise[np.searchsorted(rows, positions)]
        finer = np.where(is_new, dual.by_multiplier(self.scores.errors(by_row, EXTENDED)), errors)
        audited = self._assess(found.scored._replace(scores=scores, errors=finer), guess)
        bounds = audited.bounds._replace(scoring_error=added_loss(dual, audited, errors))
        return replace(audited, bounds=bounds)


def _allowing(found: Candidate, error: float) -> Candidate:
    return replace(found, bounds=found.bounds._replace(allowance=found.bounds.allowance + error))
