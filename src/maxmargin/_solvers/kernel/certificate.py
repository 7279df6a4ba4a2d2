"""The proof behind a kernel fit, from float64 scores."""

import math
from dataclasses import dataclass, replace

import numpy as np

from maxmargin._compiled import smo
from maxmargin._solvers.balance import balancing_scales
from maxmargin._solvers.driver import Bounds
from maxmargin._solvers.kernel.problem import Problem
from maxmargin._threads import Threads
from maxmargin._types import Floats


@dataclass(frozen=True)
class Candidate:
    coefs: Floats
    intercept: float
    squared_norm: float
    bounds: Bounds


class Scores:
    """Recomputes `K @ coefs`, independently of the solver's running sums."""

    def __init__(self, problem: Problem, threads: Threads) -> None:
        self._problem, self._threads = problem, threads
        self._everyone = np.arange(len(problem.signs), dtype=np.uint32)
        self._coefs, self._scores = np.zeros((2, len(problem.signs)))
        self._travelled = 0.0

    def assume(self, coefs: Floats, scores: Floats) -> None:
        """Start from scores that another certificate has computed in float64."""
        self._coefs, self._scores = coefs.copy(), scores

    def known(self, coefs: Floats) -> Floats | None:
        """Return these coefficients' exact scores, if they are the last ones computed."""
        return self._scores if np.array_equal(coefs, self._coefs) else None

    def cost(self, coefs: Floats) -> int:
        """Return the number of entries that `exact` would compute."""
        return len(coefs) * int(np.count_nonzero(coefs != self._coefs))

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
        product = self._problem.kernel.fresh_product(
            self._everyone, changed, change[changed], np.float64, self._threads
        )
        self._coefs, self._scores = coefs.copy(), self._scores + product
        return self._scores

    def screened(self, coefs: Floats, intercept: float) -> Floats:
        """Return float64 scores, but cached float32 ones for rows provably beyond the margin.

        Such rows add exactly 0 to both objectives, if the intercept stays near this one.
        """
        problem, kernel = self._problem, self._problem.kernel
        support = np.flatnonzero(coefs).astype(np.uint32)
        scores = kernel.product(self._everyone, support, coefs[support], np.float32, self._threads)
        error = (kernel.matrix.float32_error + 2.0**-24 * 512) * np.abs(coefs).sum()
        is_exact = np.zeros(len(coefs), dtype=bool)
        while True:
            is_doubtful = problem.signs * (scores + intercept) < 1.01 * problem.box.margin + error
            due = np.flatnonzero((is_doubtful | (coefs != 0)) & ~is_exact).astype(np.uint32)
            if not len(due):
                return scores
            scores[due] = kernel.fresh_product(
                due, support, coefs[support], np.float64, self._threads
            )
            is_exact[due] = True
            intercept = best_intercept(problem, scores, intercept)


def balanced(problem: Problem, coefs: Floats) -> Floats:
    """Return coefficients that sum to 0, if a free intercept requires it and rounding hasn't."""
    if not problem.has_intercept or abs(coefs.sum()) <= 1e-14 * np.abs(coefs).sum():
        return coefs
    scales = balancing_scales(np.array([[0, -coefs[coefs < 0].sum()], [coefs[coefs > 0].sum(), 0]]))
    return coefs * np.where(coefs > 0, scales[1, 0], scales[0, 1])


def best_intercept(problem: Problem, scores: Floats, guess: float) -> float:
    if not problem.has_intercept:
        return 0.0
    if problem.is_hard:
        return -float(scores[problem.signs > 0].min() + scores[problem.signs < 0].max()) / 2
    return smo.best_intercept(problem.box, problem.signs, problem.costs, scores, guess)


def allowing_for_rounding(problem: Problem, found: Candidate, scores: Floats) -> Candidate:
    """Widen the gap where kernel values are so large that even float64 scores are in doubt."""
    box, coefs, largest = problem.box, found.coefs, problem.kernel.matrix.largest
    if largest <= 1 or problem.is_hard:
        return found
    doubt = 2.0**-52 * largest * math.sqrt(coefs @ coefs)
    stricter = box._replace(margin=box.margin + doubt)
    square, loss, _ = smo.objectives(
        stricter, problem.signs, problem.costs, coefs, scores, found.intercept
    )
    allowance = square / 2 + loss - found.bounds.primal + doubt * float(np.abs(coefs).sum())
    return replace(found, bounds=found.bounds._replace(dual=found.bounds.dual - allowance))


def evaluate(problem: Problem, coefs: Floats, scores: Floats, intercept: float) -> Candidate:
    """Return the model for these coefficients, with both objectives."""
    box = problem.box
    square, loss, gain = smo.objectives(box, problem.signs, problem.costs, coefs, scores, intercept)
    if not problem.is_hard:
        return Candidate(coefs, intercept, square, Bounds(square / 2 + loss, gain - square / 2))
    # A model that puts every row on its own side meets the margin once it is stretched.
    smallest_margin = float((problem.signs * (scores + intercept)).min())
    if smallest_margin <= 0 or square <= 0:
        return Candidate(coefs, intercept, square, Bounds(math.inf, gain - square / 2))
    stretch = box.margin / smallest_margin
    square *= stretch**2
    bounds = Bounds(square / 2, stretch * gain - square / 2)
    return Candidate(stretch * coefs, stretch * intercept, square, bounds)
