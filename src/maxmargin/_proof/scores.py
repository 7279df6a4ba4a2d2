"""A kernel model's scores, computed afresh and never from the solver's running sums."""

import math

import numpy as np

from maxmargin._problems.kernel import Problem
from maxmargin._proof.certificate import best_intercepts
from maxmargin._rounding import DEVIATIONS, EXTENDED, epsilon
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# A row counts as beyond the margin if it is so by this many score units, and by float32's error.
_BEYOND = 0.01
# An entry in extended precision takes about this many times as long as one in float64.
_EXTENDED_COST = 400
# A part of a product has at least this many multiply-adds, and whole strips of this many columns.
_PART, _STRIP = 2e6, 64


class Scores:
    """Coefficients and scores are those of `Dual.rows`, unless they are said to be multipliers'."""

    def __init__(self, problem: Problem, threads: Threads) -> None:
        self._dual, self._kernel, self._threads = problem.dual, problem.kernel, threads
        self._everyone = np.arange(len(problem.dual.rows), dtype=np.uint32)
        self._norms = self._kernel.norms(self._everyone)
        self._coefs, self._scores = np.zeros((2, len(self._everyone)))
        self._travelled = 0.0

    def assume(self, coefs: Floats, scores: Floats) -> None:
        """Start from scores that have been computed afresh elsewhere, in float64."""
        self._coefs, self._scores = coefs.copy(), scores

    def known(self, coefs: Floats) -> Floats | None:
        """Return these coefficients' float64 scores, if they are the last ones computed."""
        return self._scores if np.array_equal(coefs, self._coefs) else None

    def work(self, coefs: Floats) -> float:
        """Return the multiply-adds that `exact` would take."""
        return len(coefs) * int(np.count_nonzero(coefs != self._coefs)) * self._kernel.cost

    def exact(self, coefs: Floats) -> Floats:
        """Return every score in float64, by way of the coefficients changed since last time."""
        change, before = coefs - self._coefs, self._scores
        travelled = self._travelled + float(np.abs(change) @ self._norms)
        # Rounding errors grow with the path taken, so a long path is cut short.
        is_long = travelled > 3 * np.abs(coefs) @ self._norms
        if is_long or np.count_nonzero(change) >= np.count_nonzero(coefs):
            change, before, travelled = coefs, np.zeros(len(coefs)), 0.0
        changed = np.flatnonzero(change).astype(np.uint32)
        product = self._kernel.product(
            self._everyone, changed, change[changed], np.float64, self._threads
        )
        self._coefs, self._scores, self._travelled = coefs.copy(), before + product, travelled
        return self._scores

    def begin(self, coefs: Floats, is_settled: Array) -> None:
        """Do a part of the next `exact` now, for coefficients that won't change before it."""
        due = np.flatnonzero(is_settled & (coefs != self._coefs))
        count = max(len(due) // 4, int(_PART / len(coefs) / self._kernel.cost)) // _STRIP + 1
        if len(due := due[: min(count, len(due) // _STRIP) * _STRIP]):
            part = self._coefs.copy()
            part[due] = coefs[due]
            self.exact(part)

    def screened(self, coefs: Floats, guess: Floats, score_unit: float, tol: float) -> Floats:
        """Return float64 scores, but cached float32 ones for rows provably beyond the margin.

        Such rows add exactly 0 to both objectives, if the intercepts stay near the guess.
        `coefs` are the multipliers'.
        """
        dual, kernel, threads, everyone = self._dual, self._kernel, self._threads, self._everyone
        by_row = dual.by_row(coefs)
        support = everyone[by_row != 0]
        scores = kernel.recurring_product(everyone, support, by_row[support], np.float32, threads)
        error = (kernel.float32_error + 2.0**-24 * 512) * np.abs(by_row).sum()
        is_exact = np.zeros(len(scores), dtype=bool)
        while True:
            shortfalls = dual.shortfalls(dual.by_multiplier(scores) + dual.by_group(guess))
            is_doubtful = (shortfalls > -_BEYOND * score_unit - error) | (coefs != 0)
            due = everyone[(dual.by_row(is_doubtful.astype(float)) > 0) & ~is_exact]
            if not len(due):
                return scores
            scores[due] = kernel.product(due, support, by_row[support], np.float64, threads)
            is_exact[due] = True
            guess = best_intercepts(dual, coefs, dual.by_multiplier(scores), guess, tol)

    def extended(self, rows: Indices, coefs: Floats) -> Array:
        """Return some rows' scores in extended precision."""
        support, scores = self._everyone[coefs != 0], np.zeros(len(rows), EXTENDED)
        work = _EXTENDED_COST * max(1, len(support)) * self._kernel.cost
        for part in self._threads.paced(len(rows), work) if len(support) else ():
            scores[part] = self._kernel.extended_product(rows[part], support, coefs[support])
        return scores

    def square_error(self, coefs: Floats) -> float:
        """Bound the rounding in `|w|^2` in float64, which is what the solver's steps have."""
        return epsilon(np.float64) * float(np.abs(coefs) @ self._norms) ** 2

    def errors(self, coefs: Floats, dtype: type) -> Floats:
        """Bound the rounding in each score: that of the kernel's entries, and that of their sum."""
        terms = sizes = np.abs(coefs) * self._norms
        if dtype is EXTENDED and len(support := self._everyone[coefs != 0]):
            terms = self._kernel.extended_terms(support, coefs[support])
        spread = self._kernel.entry_error(dtype) * math.sqrt(terms @ terms)
        spread += epsilon(dtype) * terms.sum()
        if self._dual.is_hard or self._dual.is_homogeneous:  # The user gets a rounded multiple.
            spread += epsilon(np.float64) / 4 * math.sqrt(sizes @ sizes)
        return DEVIATIONS * spread * self._norms + self._kernel.neglected * sizes.sum()
