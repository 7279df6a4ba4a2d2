"""Sequential minimal optimisation on working sets. It maximises the dual of `_problems.dual`.

Each round takes a thousand or two of the most violating multipliers, optimises them by pairwise
steps on their own block of the kernel, and then updates the other gradients in one product.

Fan, Chen and Lin, Working set selection using second order information, 2005.
Wen et al., ThunderSVM: a fast SVM library on GPUs and CPUs, 2018.
"""

import math

import numpy as np

from maxmargin._backends.cpu.kernel import Lazy
from maxmargin._backends.cpu.smo import steps_per_set
from maxmargin._backends.iterates.host import Iterate, Subset
from maxmargin._problems.kernel import Problem
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.feasibility import feasible
from maxmargin._proof.kernel import Checker
from maxmargin._solvers import costs
from maxmargin._solvers.budget import Budget
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.smo import block
from maxmargin._solvers.smo.finish import NewtonFinish
from maxmargin._solvers.smo.precision import Precision
from maxmargin._solvers.smo.schedule import CheckSchedule, Pace
from maxmargin._solvers.smo.shrinking import ActiveSet
from maxmargin._solvers.smo.starts import first_coefs
from maxmargin._solvers.smo.working_set import WorkingSet
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.stage import Job
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

# A working set is left once its violation has fallen by this factor, and sooner if its block cost
# nothing. A neighbourhood's flat directions are what it is there for, and they come last. After a
# warm start, few multipliers outside the set will move, so it too is worth solving further.
_LAZY_FACTOR, _INNER_FACTOR, _THOROUGH_FACTOR = 0.2, 0.1, 0.03
_SMALL_BLOCK, _STEADY = 1024, 0.5
_ROUNDS_PER_SHRINK = 2


def by_smo(job: Job) -> Solution:
    return job.turn.space.attempt(job, may_step=True)


class Smo(Solver):
    """Runs the rounds. Each policy is an object of its own."""

    patience = 20

    def __init__(
        self, problem: Problem, start: Start | None, budget: Budget, seed: int,
        threads: Threads,
    ) -> None:  # fmt: skip
        dual, tol = problem.dual, budget.tol
        start = start and start.fitted_to(dual)
        self._problem, self._tol, self._seed, self._threads = problem, tol, seed, threads
        self.max_iter = 10_000 + len(dual)
        overshoot = dual.overshoot(tol) if problem.is_definite else 0.0
        self._iterate = _iterate_type(problem)(
            problem, first_coefs(dual, start, seed), overshoot, threads
        )
        self._working = WorkingSet(problem, seed, threads)
        self._active = ActiveSet(self._iterate)
        self._precision = Precision(problem)
        self._finish = NewtonFinish(problem, threads)
        self._schedule = CheckSchedule(tol)
        self._pace = Pace(budget)
        self.checker = Checker(problem, tol, budget.deadline, threads)
        self._score_unit = dual.score_unit
        self._largest_floor = math.inf  # of the violation down to which a working set is solved
        self._n_rounds, self._is_warm = 0, start is not None
        self._is_slow = False  # whether pairwise steps alone have failed to finish a working set
        self._begin(start)

    @property
    def coefs(self) -> Floats:
        return self._iterate.state.coefs

    def needs_the_time_left(self) -> bool:
        by_row = self._problem.dual.by_row
        return self._pace.is_due(lambda: self.checker.scores.work(by_row(self.coefs)))

    def advance(self) -> bool:
        iterate, active = self._iterate, self._active.members
        self._working.choose(
            iterate, active, np.float64 if self._is_slow else self._precision.dtype
        )
        members = self._working.members
        if self._working.apart and not self._is_slow:
            members = np.concatenate(sets := [members, *self._working.apart])
            own = iterate.whole.among(members)
            step_work = self._optimise_apart(sets, own)
        else:
            own = iterate.whole.among(members)
            step_work = self._optimise(own, 0.0 if members is active else self._factor)
        if self._precision.widen_if_ruined(own.state.coefs, self._score_unit):
            self._is_slow = False
            return False
        if self._is_unbounded(own.state.coefs):
            self.coefs[members] = own.state.coefs
            return True
        work = step_work + self._adopt(members, own)
        if finished := self._finish.after_round(iterate, work, len(active)):
            work += self._adopt(*finished)
        self._schedule.work += work
        self._pace.note_round(work)
        self.spent += costs.smo_round(work)
        self._n_rounds += 1
        is_stuck = not step_work and not self._working.is_local
        if is_stuck:
            self._largest_floor = self._floor / 10
        is_solved_whole = self._n_rounds == 1 and len(members) == len(iterate.dual)
        return is_solved_whole or self._review(is_stuck)

    def certify(self) -> Bounds:
        iterate, dual, was_shrunk = self._iterate, self._problem.dual, self._active.is_shrunk
        coefs = self.coefs
        if self._is_unbounded(coefs):
            return self._give_up()
        if dual.has_twins and not dual.mass:  # Twins that cancel only add to the gap.
            coefs[:] = dual.clipped(dual.by_row(coefs))
        feasible(dual, coefs, iterate.state.gradient)
        scores = dual.by_multiplier(self._fresh_scores(coefs))
        iterate.set_scores(scores)
        self._active.unshrink()
        violation = iterate.kkt_violation(self._active.members)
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
            if was_shrunk:
                self._active.shrink_again(violation, self._score_unit)
        self._schedule.note_check()
        return found.bounds

    @property
    def _factor(self) -> float:
        if self._working.is_local or self._is_warm:
            return _THOROUGH_FACTOR
        return _LAZY_FACTOR if isinstance(self._working.block, Lazy) else _INNER_FACTOR

    @property
    def _floor(self) -> float:
        unit = self._score_unit if self._problem.is_definite else min(1.0, self._score_unit)
        return min(self._largest_floor, self._tol * unit / 4)

    def _is_unbounded(self, coefs: Floats) -> bool:
        return not np.abs(coefs).max() < block.UNBOUNDED * max(1.0, self._problem.dual.mass)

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
            members, dtype = self._active.members, self._precision.dtype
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
            self._iterate.kkt_violation(self._active.members)
        self._measure_scores()
        self._active.shrink_for_warm_start(self._score_unit)

    def _optimise(self, own: Subset, factor: float) -> float:
        """Improve the working set's coefficients, and return the work done."""
        values = self._working.block
        if self._is_slow:
            goal = max(self._floor, factor * self._iterate.kkt_violation(self._active.members))
            return block.active_set_steps(values.values, own, goal, self._threads)
        max_steps, before = steps_per_set(len(own)), own.violation()
        n_steps = block.pairwise_steps(values, own, factor, self._floor, max_steps)
        if n_steps == max_steps and not self._working.is_local and self._problem.is_definite:
            # On a large block, Newton's steps are dear, so steady progress is good enough.
            self._is_slow = len(own) <= _SMALL_BLOCK or own.violation() > _STEADY * before
        return 2 * n_steps * len(own)

    def _optimise_apart(self, sets: list[Indices], joined: Subset) -> float:
        """As `_optimise`, for neighbourhoods side by side. `joined` holds them end to end."""
        ends, alone = np.cumsum([len(members) for members in sets]), self._threads.alone()

        def optimise(k: int) -> float:
            own, values = self._iterate.whole.among(sets[k]), self._working.block
            if k > 0:
                values = self._problem.working_block(sets[k], self._precision.dtype, alone)
            n_steps = block.pairwise_steps(
                values, own, _THOROUGH_FACTOR, self._floor, steps_per_set(len(own))
            )
            joined.state.coefs[ends[k] - len(own) : ends[k]] = own.state.coefs
            return 2 * n_steps * len(own)

        return sum(self._threads.map(optimise, range(len(sets))))

    def _adopt(self, members: Indices, own: Subset) -> float:
        return self._iterate.adopt(members, own.state, self._active.members, self._precision.dtype)

    def _review(self, is_stuck: bool) -> bool:
        """Shrink, and say from the running gradient whether a check is due."""
        iterate, active, dual = self._iterate, self._active, self._problem.dual
        violation = iterate.kkt_violation(active.members)
        is_shrink_due = self._n_rounds % _ROUNDS_PER_SHRINK == 0
        if not (is_stuck or is_shrink_due) and self._schedule.is_far_from_the_end(len(dual)):
            return False
        size, error = self._measure_scores(), violation / min(1.0, dual.score_unit)
        if self._problem.is_definite:
            error = iterate.gap(active.members) / max(size, 1e-300)
        if self._schedule.is_near_the_end(error, is_stuck, active.is_shrunk):
            return True
        by_row = dual.by_row(iterate.state.coefs)
        if self._precision.widen_if_swamped(by_row, self._score_unit):
            return True
        if not self._problem.kernel.is_caching and is_shrink_due:
            active.shrink(violation)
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
        dual, whole = self._problem.dual, self._working.block.values
        if len(whole) == len(dual.rows) == len(dual) and whole.dtype == np.float64:
            self.checker.scores.assume(coefs, scores := whole @ coefs)
            return scores
        if self._problem.kernel.is_caching and self._precision.is_trusted_float32:
            guess = self._iterate.levels + dual.score_centre
            return self.checker.scores.screened(coefs, guess, self._score_unit, self._tol)
        return self.checker.scores.exact(dual.by_row(coefs))


def _iterate_type(problem: Problem) -> type[Iterate]:
    if problem.device_cache is None:
        return Iterate
    from maxmargin._backends.iterates.device import DeviceIterate  # It needs PyTorch.

    return DeviceIterate
