"""Which multipliers are optimised next, and their block of the kernel."""

from typing import Any

import numpy as np

from maxmargin._backends.cpu.kernel import Lazy
from maxmargin._backends.cpu.order import shuffle
from maxmargin._backends.cpu.smo import MAX_BLOCK, Whole
from maxmargin._backends.iterates.host import Iterate
from maxmargin._problems.kernel import Problem
from maxmargin._threads import Threads
from maxmargin._types import Indices

# Smaller sets need more passes over the other rows, and larger ones slow each pairwise step.
_SIZE = 1536
# Among few rows, a full set's own block would cost more than updating all the others.
_ROWS_PER_MEMBER = 5
# Up to this size, one working set that holds everything beats two that take turns.
_WHOLE_UP_TO = 1536
# With fewer free multipliers, sets of the most violating ones get there sooner.
LOCAL_FROM = 2560
# Neighbourhoods can't pass multipliers to each other, so one set in this many is not one.
ROUNDS_PER_GLOBAL = 4
# That size and that number where many neighbourhoods go at once, and so have more to pass on.
_IF_SHARP = MAX_BLOCK, 2


class WorkingSet:
    """The last set's free multipliers, and the most violating others (Joachims, 1999).

    With far more free multipliers than a set holds, it is a neighbourhood instead. The dual's
    flattest directions trade between similar rows, which must all be in a set to follow them.
    """

    def __init__(self, problem: Problem, seed: int, threads: Threads) -> None:
        self._problem, self._seed, self._threads = problem, seed, threads
        self.members: Indices = np.empty(0, np.uint32)  # in order by group
        self.block: Whole | Lazy = Whole(np.empty((0, 0)))
        self.is_local = self.has_all = False  # "all" are the active multipliers
        self.apart: list[Indices] = []  # more neighbourhoods, which touch neither it nor each other
        self._n_rounds = 0

    def choose(self, iterate: Iterate, dtype: Any) -> None:
        self._n_rounds += 1
        size, period = _SIZE, 1
        if iterate.n_free > LOCAL_FROM:
            size, period = (
                _IF_SHARP if self._problem.kernel.is_sharp else (_SIZE, ROUNDS_PER_GLOBAL)
            )
        self.has_all, self.apart = iterate.n_active <= _WHOLE_UP_TO, []
        self.is_local = self._n_rounds % period > 0 and not self.has_all
        if self.has_all:
            members = iterate.pool
        elif self.is_local:
            members, *self.apart = iterate.neighbourhoods(size)
        else:
            size = min(size, len(iterate.dual) // _ROWS_PER_MEMBER) // len(iterate.levels)
            groups = range(len(iterate.levels))
            members = np.concatenate([self._violators(iterate, g, size) for g in groups])
        if not np.array_equal(members, self.members) or self.block.values.dtype != dtype:
            self.block = self._problem.working_block(members, dtype, self._threads)
        self.members = members

    def _violators(self, iterate: Iterate, group: int, size: int) -> Indices:
        coefs, _, lower, upper, _ = iterate.state
        pool, last = (iterate.whole.split(own)[group] for own in (iterate.pool, self.members))
        kept = last[(lower[last] < coefs[last]) & (coefs[last] < upper[last])][-size // 2 :]
        if not len(self.members):  # Gradients tie, and the first rows of sorted data are all alike.
            shuffle(pool := pool.copy(), self._seed)
        is_fresh = np.zeros(len(coefs), bool)
        for way, _ in iterate.most_eager(group, pool, (size - len(kept)) // 2):
            is_fresh[way] = True
        return np.concatenate([kept[~is_fresh[kept]], is_fresh.nonzero()[0].astype(np.uint32)])
