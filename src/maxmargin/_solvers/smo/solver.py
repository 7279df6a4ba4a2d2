"""Sequential minimal optimisation on working sets. It maximises the dual of `_problems.dual`.

Each round takes a thousand or two of the most violating multipliers, optimises them by pairwise
steps on their own block of the kernel, and then updates the other gradients in one product.

Fan, Chen and Lin, Working set selection using second order information, 2005.
Wen et al., ThunderSVM: a fast SVM library on GPUs and CPUs, 2018.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from maxmargin._problems.kernel import Problem
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.feasibility import feasible
from maxmargin._proof.kernel import Checker
from maxmargin._solvers.budget import Budget
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.smo.block import UNBOUNDED
from maxmargin._solvers.smo.precision import Precision
from maxmargin._solvers.smo.schedule import CheckSchedule, Pace
from maxmargin._solvers.smo.starts import first_coefs
from maxmargin._solvers.solution import Start
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

if TYPE_CHECKING:
    from maxmargin._solvers.kernel_space import KernelSpace

# A working set is left once its violation has fallen by this factor, and sooner if its block cost
# nothing. A neighbourhood's flat directions are what it is there for, and they come last. After a
# warm start, few multipliers outside the set will move, so it too is worth solving further.
LAZY_FACTOR, INNER_FACTOR, THOROUGH_FACTOR = 0.2, 0.1, 0.03
_ROUNDS_PER_SHRINK = 2
# A multiplier is shrunk if a bound holds it by more than this times the KKT violation.
_THRESHOLD = 0.45
# After a check, the violation may rise again, so the threshold is this times the violation.
_THRESHOLD_AFTER_CHECK = 2.0
# Rows beyond the margin by this many score units seldom come to matter.
_FAR = 0.2
_NONE = np.empty(0, np.uint32)


class Smo(Solver):
    """It starts, shrinks and checks. A subclass takes the rounds, on the host or on a device."""

    patience = 20

    def __init__(
        self, space: "KernelSpace", problem: Problem, start: Start | None, budget: Budget,
        seed: int, threads: Threads,
    ) -> None:  # fmt: skip
        dual, tol = problem.dual, budget.tol
        start = start and start.fitted_to(dual)
        self._problem, self._tol, self._seed, self._threads = problem, tol, seed, threads
        self._space, self._deadline = space, budget.deadline
        self.max_iter = 10_000 + len(dual)
        overshoot = dual.overshoot(tol) if problem.is_definite else 0.0
        self._iterate = space.iterate(problem, first_coefs(dual, start, seed), overshoot, threads)
        self._precision = Precision(problem)
        self._schedule = CheckSchedule(tol)
        self._pace = Pace(budget)
        self.checker = Checker(problem, tol, budget.deadline, threads)
        self._score_unit = dual.score_unit
        self._largest_floor = math.inf  # of the violation down to which a working set is solved
        self.show_estimate: Callable[[float], None] = lambda gap: None
        self._n_rounds, self._is_warm = 0, start is not None
        self._begin(start)

    @property
    def coefs(self) -> Floats:
        return self._iterate.state.coefs

    def needs_the_time_left(self) -> bool:
        by_row = self._problem.dual.by_row
        return self._pace.is_due(lambda: self.checker.scores.work(by_row(self.coefs)))

    def certify(self) -> Bounds:
        iterate, dual, was_shrunk = self._iterate, self._problem.dual, self._iterate.is_shrunk
        coefs = self.coefs
        if self._is_unbounded(coefs):
            return self._give_up()
        if dual.has_twins and not dual.mass:  # Twins that cancel only add to the gap.
            coefs[:] = dual.clipped(dual.by_row(coefs))
        feasible(dual, coefs, iterate.state.gradient)
        scores = dual.by_multiplier(self._fresh_scores(coefs))
        iterate.set_scores(scores)
        violation = iterate.survey()
        found = self.checker.check(
            coefs, scores, iterate.levels + dual.score_centre, violation / min(1.0, dual.score_unit)
        )
        if found.bounds.error > self._tol:
            if self.checker.is_blind(found):
                return found.bounds._replace(allowance=math.inf)
            if found.is_audited:
                iterate.set_scores(found.scored.scores)
            self._measure_scores()
            self._largest_floor = min(self._largest_floor, violation / 4)
            if self._schedule.expects_proof:
                self._precision.note_failed_proof()
            if was_shrunk and violation < _FAR * self._score_unit:
                iterate.shrink(_THRESHOLD_AFTER_CHECK * violation, _NONE)
        self._schedule.note_check()
        return found.bounds

    @property
    def _floor(self) -> float:
        unit = self._score_unit if self._problem.is_definite else min(1.0, self._score_unit)
        return min(self._largest_floor, self._tol * unit / 4)

    def _is_unbounded(self, coefs: Floats) -> bool:
        return not np.abs(coefs).max() < UNBOUNDED * max(1.0, self._problem.dual.mass)

    def _give_up(self) -> Bounds:
        """The dual is unbounded. If the kernel is definite, only rounding can have made it so."""
        if not self._problem.is_definite:
            raise ValueError(
                "The kernel is indefinite, so with this loss the problem has no solution. "
                "Use a loss that is not squared, with a finite C, or another kernel."
            )
        self.checker.best = self.checker.best or self.checker.constant_model()
        return self.checker.best_bounds._replace(allowance=math.inf)

    def _begin(self, start: Start | None) -> None:
        """Find the gradient at the first coefficients."""
        dual, coefs = self._problem.dual, self._iterate.state.coefs
        if not coefs.any():
            return
        if start is None:
            members, dtype = self._iterate.active, self._precision.dtype
            support = members[coefs != 0]
            self._iterate.set_scores(
                self._problem.score_changes(members, support, coefs[support], dtype, self._threads)
            )
            self._measure_scores()
            return
        if start.scores is None:
            self.certify()
        else:  # It is the next problem of a path, which its start won't solve.
            self.checker.scores.assume(start.dual_coef_of(dual.rows), start.scores)
            self._iterate.set_scores(dual.by_multiplier(self._fresh_scores(coefs)))
            self._iterate.survey()
        self._measure_scores()
        self._iterate.shrink(_FAR * self._score_unit, coefs.nonzero()[0].astype(np.uint32))

    def _count(self, n_rounds: int, work: float, seconds: float) -> None:
        self._n_rounds += n_rounds
        self._schedule.work += work
        self._pace.note_round(work)
        self.spent += seconds

    def _review(self, is_stuck: bool, kept: Indices = _NONE) -> bool:
        """Shrink all but `kept`, and say from the running gradient whether a check is due."""
        iterate, dual = self._iterate, self._problem.dual
        violation = iterate.survey()
        if is_stuck:
            self._largest_floor = self._floor / 10
        is_shrink_due = self._n_rounds % _ROUNDS_PER_SHRINK == 0
        if not (is_stuck or is_shrink_due) and self._schedule.is_far_from_the_end(len(dual)):
            return False
        size, error = self._measure_scores(), violation / min(1.0, dual.score_unit)
        if self._problem.is_definite:
            error = iterate.gap() / max(size, 1e-300)
        self.show_estimate(error)
        if self._schedule.is_near_the_end(error, is_stuck, iterate.is_shrunk):
            return True
        by_row = dual.by_row(iterate.state.coefs)
        if self._precision.widen_if_swamped(by_row, self._score_unit):
            return True
        if not self._problem.kernel.is_caching and is_shrink_due:
            iterate.shrink(_THRESHOLD * violation, kept)
        return self._schedule.is_overdue(self.checker.scores.work(by_row))

    def _measure_scores(self) -> float:
        """Return the objective's size, and set the score unit: twice its size for a unit of alpha.

        That is the change in every score that would change the objective by about itself.
        """
        size, mass = abs(self._iterate.objective()), np.abs(self._iterate.state.coefs).sum()
        if mass:
            self._score_unit = min(self._problem.dual.score_unit, 2 * size / mass)
        return size

    def _fresh_scores(self, coefs: Floats) -> Floats:
        dual = self._problem.dual
        if self._problem.kernel.is_caching and self._precision.is_trusted_float32:
            guess = self._iterate.levels + dual.score_centre
            return self.checker.scores.screened(coefs, guess, self._score_unit, self._tol)
        return self.checker.scores.exact(dual.by_row(coefs))
