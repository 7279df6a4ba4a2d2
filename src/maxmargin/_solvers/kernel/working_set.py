"""Which multipliers are optimised next, and their block of the kernel."""

from typing import Any

import numpy as np

from maxmargin._compiled.order import shuffle
from maxmargin._compiled.smo import most_violating
from maxmargin._solvers.kernel.iterate import Iterate
from maxmargin._solvers.kernel.problem import Problem
from maxmargin._threads import Threads
from maxmargin._types import Array, Indices

# Smaller sets need more passes over the other rows, and larger ones slow each pairwise step.
SIZE = 1024
# Up to this size, one working set that holds everything beats two that take turns.
_WHOLE_UP_TO = 1536


class WorkingSet:
    """The last set's free multipliers, and the most violating others (Joachims, 1999)."""

    def __init__(self, problem: Problem, seed: int, threads: Threads) -> None:
        self._problem, self._seed, self._threads = problem, seed, threads
        self.members: Indices = np.empty(0, np.uint32)  # in order by group
        self.block: Array = np.empty((0, 0))

    def choose(self, iterate: Iterate, active: Indices, dtype: Any) -> None:
        members = active
        if len(active) > _WHOLE_UP_TO:
            groups = zip(
                iterate.whole.split(active), iterate.whole.split(self.members), strict=True
            )
            size = SIZE // len(iterate.levels)
            members = np.concatenate([self._in_group(iterate, *group, size) for group in groups])
        if not np.array_equal(members, self.members) or self.block.dtype != dtype:
            self.block = self._problem.block(members, dtype, self._threads)
        self.members = members

    def _in_group(self, iterate: Iterate, active: Indices, last: Indices, size: int) -> Indices:
        coefs, _, lower, upper, _ = iterate.state
        kept = last[(lower[last] < coefs[last]) & (coefs[last] < upper[last])][-size // 2 :]
        if not len(self.members):  # Gradients tie, and the first rows of sorted data are all alike.
            shuffle(active := active.copy(), self._seed)
        keys = np.full((2, (size - len(kept)) // 2), -np.inf)
        found = np.empty(keys.shape, np.uint32)
        most_violating(iterate.state, active, keys, found)
        fresh = np.unique(found[keys > -np.inf])
        return np.concatenate(
            [kept[~np.isin(kept, fresh, assume_unique=True, kind="table")], fresh]
        )
