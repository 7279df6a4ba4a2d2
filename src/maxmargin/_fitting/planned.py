"""A plan's subproblems, under one weighting of the rows or several, as a list for the driver."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maxmargin._backends.cpu.stack import Stack
from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import ClassPairs, Targets
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.duals import Duals, joined
from maxmargin._types import Array, Indices

# A tile of the kernel between two groups of about this many rows stays in a core's own cache.
_GROUP_ROWS = 256


class Planned(Duals):
    def __init__(self, plan: Plan, whole: Targets, folds: Sequence[Targets] = ()) -> None:
        """Each of the `folds`, if any, has all the subproblems. It leaves rows out by weight 0."""
        self._plan, self._whole, self._weightings = plan, whole, folds or [whole]
        self._subproblems = subproblems = plan.reduction.subproblems
        self._sides = subproblems.sides if isinstance(subproblems, ClassPairs) else None
        self.rows, self.share_rows = whole.rows, self._sides is None and not folds
        if self._sides is None:
            self.sizes = np.array([len(own.rows) for own in self._weightings]).repeat(
                len(subproblems)
            )
        else:
            self.sizes = np.concatenate(
                [own.counts[self._sides].sum(axis=1) for own in self._weightings]
            )

    def pose(self, k: int) -> Any:
        fold, own = divmod(k, len(self._subproblems))
        return self._plan.dual(self._subproblems[own], self._weightings[fold])

    def constant(self, k: int, has_free_intercept: bool) -> tuple[float, Bounds]:
        return self._plan.constant(
            self._subproblems[k % len(self._subproblems)], has_free_intercept
        )

    def stack(self, chosen: Array) -> Stack:
        if self._sides is None:
            return super().stack(chosen)
        assert isinstance(self._plan, ClassPlan)
        folds, own = np.divmod(chosen, len(self._subproblems))
        return joined(
            [
                self._plan.pairs(self._sides[own[folds == fold]], self._weightings[fold])
                for fold in sorted(set(folds.tolist()))
            ]
        )

    def groups(self) -> tuple[Sequence[Indices], Array | None]:
        """Classes go in groups, so that pairs need bounded memory however many there are."""
        if self._sides is None or len(self.rows) <= _GROUP_ROWS:
            return super().groups()
        ends = self._whole.counts.cumsum()
        _, firsts, homes = np.unique((ends - 1).clip(0) // _GROUP_ROWS, True, True)
        groups = np.split(self._whole.by_class, ends[firsts[1:] - 1])
        return groups, np.tile(homes[self._sides], (len(self._weightings), 1))
