"""The kernel solver's rounds, with their steps on the host.

While one thread solves a working set, the others do the products that can wait.
"""

from functools import cached_property, partial

import numpy as np

from maxmargin._backends.cpu.kernel import Lazy
from maxmargin._backends.cpu.smo import steps_per_set
from maxmargin._backends.iterates.gradients import Subset
from maxmargin._solvers import costs
from maxmargin._solvers.smo import block
from maxmargin._solvers.smo.finish import NewtonFinish
from maxmargin._solvers.smo.solver import INNER_FACTOR, LAZY_FACTOR, THOROUGH_FACTOR, Smo
from maxmargin._solvers.smo.working_set import LOCAL_FROM, WorkingSet
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job
from maxmargin._types import Floats, Indices

_SMALL_BLOCK, _STEADY = 1024, 0.5
# With fewer rows, a part of a product is not worth a thread's waking.
_DEFER_FROM, _PROVE_EARLY_FROM = 10_000, 5000


def by_smo(job: Job) -> Solution:
    return job.turn.space.attempt(job, HostSmo)


class HostSmo(Smo):
    _is_slow = False  # whether pairwise steps alone have failed to finish a working set

    @cached_property
    def _working(self) -> WorkingSet:
        return WorkingSet(self._problem, self._seed, self._threads)

    @cached_property
    def _finish(self) -> NewtonFinish:
        return NewtonFinish(self._problem, self._threads)

    def advance(self) -> bool:
        iterate, working, dtype = self._iterate, self._working, self._precision.dtype
        working.choose(iterate, np.float64 if self._is_slow else dtype)
        sets = [working.members, *(() if self._is_slow else working.apart)]
        members = np.concatenate(sets) if len(sets) > 1 else sets[0]
        own, was_behind, is_due = iterate.whole.among(members), iterate.is_behind, False
        pool: Indices | None = None
        if len(sets) > 1:
            step_work = self._optimise_apart(sets, own)
        elif self._is_slow:
            iterate.catch_up()
            goal = max(self._floor, self._factor * iterate.violation)
            step_work = block.active_set_steps(working.block.values, own, goal, self._threads)
        elif was_behind or self._may_defer or self._may_prove_early:
            step_work, (is_due, pool) = self._threads.beside(
                partial(self._optimise, own, self._floor), partial(self._meanwhile, members)
            )
        else:
            step_work = self._optimise(own, self._floor)
        if self._precision.widen_if_ruined(own.state.coefs, self._score_unit):
            self._is_slow = False
            return is_due
        if self._is_unbounded(own.state.coefs):
            self.coefs[members] = own.state.coefs
            return True
        work = step_work + iterate.adopt(members, own.state, dtype, pool if step_work else None)
        if finished := self._finish.after_round(iterate, work):
            work += iterate.adopt(finished[0], finished[1].state, dtype)
        self._count(1, work, costs.smo_round(work))
        if is_due or (self._n_rounds == 1 and len(members) == len(iterate.dual)):
            return True
        is_stuck = not (step_work or working.is_local or was_behind)
        return not iterate.is_behind and self._review(is_stuck)

    @property
    def _factor(self) -> float:
        if self._working.has_all:
            return 0.0
        if self._working.is_local or self._is_warm:
            return THOROUGH_FACTOR
        return LAZY_FACTOR if isinstance(self._working.block, Lazy) else INNER_FACTOR

    @property
    def _may_defer(self) -> bool:
        """Neighbourhoods need every gradient. A cache's rows, and cells, can't be read in part."""
        iterate, kernel = self._iterate, self._problem.kernel
        is_large = min(len(iterate.active), len(iterate.dual.rows)) >= _DEFER_FROM
        is_whole = iterate.n_free > LOCAL_FROM or kernel.has_cache or kernel.is_sharp
        return iterate.holds_all and is_large and not is_whole

    @property
    def _may_prove_early(self) -> bool:
        iterate, n_rows = self._iterate, len(self._problem.dual.rows)
        return iterate.holds_all and iterate.is_shrunk and n_rows >= _PROVE_EARLY_FROM

    def _meanwhile(self, members: Indices) -> tuple[bool, Indices | None]:
        """End the last round. Return whether a check is due, and the next round's pool if any."""
        iterate, dual, is_due = self._iterate, self._problem.dual, False
        if iterate.is_behind:
            iterate.catch_up()
            is_due = self._review(False, kept=members)
        if self._may_defer:
            return is_due, iterate.next_pool(members)
        if self._may_prove_early and not self._problem.kernel.is_caching:
            is_settled = np.ones(len(dual.rows), bool)  # until the next check, as it is shrunk
            is_settled[dual.positions[iterate.active]] = False
            self.checker.scores.begin(dual.by_row(self.coefs), is_settled)
        return is_due, None

    def _optimise(self, own: Subset, floor: float) -> float:
        """Improve the working set's coefficients, and return the work done."""
        max_steps, before = steps_per_set(len(own)), own.violation()
        n_steps = block.pairwise_steps(self._working.block, own, self._factor, floor, max_steps)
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
                values, own, THOROUGH_FACTOR, self._floor, steps_per_set(len(own))
            )
            joined.state.coefs[ends[k] - len(own) : ends[k]] = own.state.coefs
            return 2 * n_steps * len(own)

        return sum(self._threads.map(optimise, range(len(sets))))

    def _fresh_scores(self, coefs: Floats) -> Floats:
        dual, whole = self._problem.dual, self._working.block.values
        if len(whole) == len(dual.rows) == len(dual) and whole.dtype == np.float64:
            self.checker.scores.assume(coefs, scores := whole @ coefs)
            return scores
        return super()._fresh_scores(coefs)
