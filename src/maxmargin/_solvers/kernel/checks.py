"""Supplies the certificate with a kernel model's float64 scores, and keeps the best model."""

import math
from dataclasses import dataclass, replace

import numpy as np

from maxmargin._solvers.certificate import (
    ROUNDING,
    Terms,
    allowance_at_zero,
    best_intercepts,
    bound,
    terms_of,
)
from maxmargin._solvers.driver import Bounds
from maxmargin._solvers.kernel.problem import Problem
from maxmargin._threads import Threads
from maxmargin._types import Floats

# A row counts as beyond the margin if it is so by this many score units, and by float32's error.
_BEYOND = 0.01


@dataclass(frozen=True)
class Candidate:
    """A feasible dual point, which is also the model."""

    coefs: Floats  # of `Dual.rows`
    intercepts: Floats
    squared_norm: float
    bounds: Bounds


class Scores:
    """Recomputes `K @ coefs` by row, independently of the solver's running sums."""

    def __init__(self, problem: Problem, threads: Threads) -> None:
        self._kernel, self._threads = problem.kernel, threads
        self._everyone = np.arange(len(problem.dual.rows), dtype=np.uint32)
        self._coefs, self._scores = np.zeros((2, len(self._everyone)))
        self._travelled = 0.0

    def assume(self, coefs: Floats, scores: Floats) -> None:
        """Start from scores that another check has computed in float64."""
        self._coefs, self._scores = coefs.copy(), scores

    def known(self, coefs: Floats) -> Floats | None:
        """Return these coefficients' exact scores, if they are the last ones computed."""
        return self._scores if np.array_equal(coefs, self._coefs) else None

    def work(self, coefs: Floats) -> float:
        """Return the multiply-adds that `exact` would take."""
        return len(coefs) * int(np.count_nonzero(coefs != self._coefs)) * self._kernel.cost

    def exact(self, coefs: Floats) -> Floats:
        """Return every score in float64, by way of the coefficients changed since last time."""
        change = coefs - self._coefs
        self._travelled += float(np.abs(change).sum())
        # Rounding errors grow with the path taken, so a long path is cut short.
        is_long = self._travelled > 4 * np.abs(coefs).sum()
        if is_long or np.count_nonzero(change) >= np.count_nonzero(coefs):
            change, self._travelled = coefs, 0.0
            self._scores = np.zeros(len(coefs))
        changed = np.flatnonzero(change).astype(np.uint32)
        product = self._kernel.product(
            self._everyone, changed, change[changed], np.float64, self._threads
        )
        self._coefs, self._scores = coefs.copy(), self._scores + product
        return self._scores


class Checker:
    def __init__(self, problem: Problem, tol: float, threads: Threads) -> None:
        self._problem, self._tol, self._threads = problem, tol, threads
        self._allowance = allowance_at_zero(problem.dual, self._square_error())
        self.scores = Scores(problem, threads)
        self.best: Candidate | None = None

    def screened_scores(self, coefs: Floats, guess: Floats, score_unit: float) -> Floats:
        """Return float64 scores, but cached float32 ones for rows provably beyond the margin.

        Such rows add exactly 0 to both objectives, if the intercepts stay near the guess.
        """
        dual, kernel, threads = self._problem.dual, self._problem.kernel, self._threads
        by_row, everyone = dual.by_row(coefs), np.arange(len(dual.rows), dtype=np.uint32)
        support = everyone[by_row != 0]
        scores = kernel.recurring_product(everyone, support, by_row[support], np.float32, threads)
        error = (kernel.float32_error + 2.0**-24 * 512) * np.abs(by_row).sum()
        is_exact = np.zeros(len(scores), dtype=bool)
        while True:
            achieved = dual.signs * (dual.by_multiplier(scores) + dual.by_group(guess))
            is_doubtful = (achieved < dual.margins + _BEYOND * score_unit + error) | (coefs != 0)
            due = everyone[(dual.by_row(is_doubtful.astype(float)) > 0) & ~is_exact]
            if not len(due):
                return scores
            scores[due] = kernel.product(due, support, by_row[support], np.float64, threads)
            is_exact[due] = True
            guess = best_intercepts(dual, coefs, dual.by_multiplier(scores), guess, self._tol)

    def check(self, coefs: Floats, scores: Floats, guess: Floats, violation: float) -> Candidate:
        """Bound the gap of feasible coefficients, given each multiplier's float64 score."""
        dual = self._problem.dual
        intercepts = best_intercepts(dual, coefs, scores, guess, self._tol)
        square = float(coefs @ scores)
        terms = terms_of(dual, coefs, scores, intercepts, (square, square))
        bounds, stretch = bound(terms, dual.is_hard, self._allowance)
        if not self._problem.is_definite:
            bounds = Bounds(bounds.primal, math.nan, violation)
        elif dual.is_hard:  # The dual point is the model, so it is stretched too.
            bounds = bounds._replace(dual=stretch * terms.gain - stretch**2 * terms.conjugate)
        elif self._problem.kernel.largest > 1:
            doubt = self._doubt(coefs, scores, intercepts, terms)
            bounds = bounds._replace(dual=bounds.dual - doubt)
        found = Candidate(
            stretch * dual.by_row(coefs), stretch * intercepts, stretch**2 * square, bounds
        )
        if self.best is None or bounds.error <= self.best.bounds.error:
            self.best = found
        return found

    def _doubt(self, coefs: Floats, scores: Floats, intercepts: Floats, terms: Terms) -> float:
        """Return how much the gap widens where even float64 scores are in doubt."""
        dual = self._problem.dual
        error = 2.0**-52 * self._problem.kernel.largest * float(np.linalg.norm(dual.by_row(coefs)))
        stricter = replace(dual, margins=dual.margins + error)
        loss = terms_of(stricter, coefs, scores, intercepts, (0.0, 0.0)).loss
        return loss - terms.loss + error * float(np.abs(coefs).sum())

    def _square_error(self) -> float:
        """Bound the rounding in the objectives of a homogeneous problem: any row may add some."""
        dual = self._problem.dual
        if not dual.is_homogeneous:
            return 0.0
        everyone = np.arange(len(dual.rows), dtype=np.uint32)
        size = self._problem.kernel.typical_diagonal(everyone, self._threads)
        return ROUNDING * size * dual.mass * float(dual.costs.sum())
