"""Newton steps on all the free multipliers at once, for when working sets make slow progress."""

import numpy as np

from maxmargin._backends.iterates.gradients import Subset
from maxmargin._backends.iterates.host import Iterate
from maxmargin._problems.kernel import Problem
from maxmargin._solvers.smo import block
from maxmargin._solvers.smo.schedule import PYTHON_WORK
from maxmargin._threads import Threads
from maxmargin._types import Indices

# Fewer free multipliers fit in a working set, and more make too large a factorisation.
_FEWEST_FREE, _MOST_FREE = 256, 3000


class NewtonFinish:
    """It may take about as long as the working sets that were beyond the usual number."""

    def __init__(self, problem: Problem, threads: Threads) -> None:
        self._problem, self._threads = problem, threads
        self._rounds_to_wait = 20 + len(problem.dual.rows) / 200
        self._credit = 0.0

    def after_round(self, iterate: Iterate, work: float) -> tuple[Indices, Subset] | None:
        """Return the free multipliers and their new state, if a step is affordable now."""
        self._rounds_to_wait -= 1
        if self._rounds_to_wait >= 0 or not self._problem.is_definite:
            return None
        self._credit += work + PYTHON_WORK
        free = iterate.whole.free()
        entry = len(free) * (2 * len(free) + iterate.n_active) * self._problem.kernel.cost
        is_affordable = self._credit >= entry + 3 * block.newton_work(len(free))
        if not is_affordable or not _FEWEST_FREE < len(free) <= _MOST_FREE:
            return None
        iterate.pool_with(free)
        own = iterate.whole.among(free)
        values = self._problem.block(free, np.float64, self._threads)
        self._credit -= entry + block.newton_steps(values, own, self._credit, self._threads)
        return free, own
