"""The kernel solver's rounds, taken on a device, several to each wait of the host's."""

import math
from typing import Any

from maxmargin._backends.cuda.lockstep import together
from maxmargin._solvers import costs
from maxmargin._solvers.smo import working_set
from maxmargin._solvers.smo.solver import INNER_FACTOR, THOROUGH_FACTOR, Smo
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job, Turn

# The host's own pass over the multipliers takes about as long as a round for this many of them.
_MULTIPLIERS_PER_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS = 2**14, 8, 64


def advance(turn: Turn) -> None:
    turn.each(_solve, in_lockstep=True)


def _solve(job: Job) -> Solution:
    return job.turn.space.attempt(job, DeviceSmo)


class DeviceSmo(Smo):
    """The device keeps nothing but X from one iteration to the next."""

    _is_slow = False  # whether pairwise steps fail to finish most sets

    def advance(self) -> bool:
        from maxmargin._backends.cuda.rounds import Plan, Request, take_rounds

        iterate, dual = self._iterate, self._problem.dual
        kernel: Any = self._space.kernel
        own = iterate.whole.among(active := iterate.active)
        period = working_set.ROUNDS_PER_GLOBAL if iterate.n_free > working_set.LOCAL_FROM else 1
        plan = Plan(len(dual.totals), self._precision.dtype, INNER_FACTOR, THOROUGH_FACTOR, period)
        n_rounds = _FEWEST_ROUNDS * math.ceil(len(own) / _MULTIPLIERS_PER_ROUND / _FEWEST_ROUNDS)
        request = Request(
            kernel, plan, dual.points[active], own.state, int(own.edges[1]), self._floor,
            min(n_rounds, _MOST_ROUNDS), self._deadline, self._space.cache_bytes,
        )  # fmt: skip
        found = together(take_rounds, request, self._threads)
        if self._precision.widen_if_ruined(found.coefs, self._score_unit):
            return False
        iterate.state.coefs[active], iterate.state.gradient[active] = found.coefs, found.gradient
        if self._is_unbounded(found.coefs):
            return True
        self._is_slow = 2 * found.n_unfinished > found.n_rounds and period == 1
        work = len(active) * found.n_changes * kernel.cost
        seconds = costs.device_rounds(found.n_steps, work, found.n_beside, kernel.is_fused)
        self._count(found.n_rounds, work + 2 * found.n_steps * costs.SET, seconds)
        return self._review(is_stuck=not found.n_changes)

    def overruns(self, allowance: float) -> bool:
        """The host's rounds have Newton's steps."""
        return super().overruns(allowance) or (self._is_slow and allowance < math.inf)
