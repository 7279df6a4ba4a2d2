"""A plan's subproblems, for one fit or for several, as a list for the driver."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxmargin._backends.cpu.stack import Stack
from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import ClassPairs, Targets
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.duals import Duals, Views
from maxmargin._types import Array, Floats, Indices

# A tile of the kernel between two groups of about this many rows stays in a core's own cache.
_GROUP_ROWS = 256


class Folds(NamedTuple):
    """The `Targets` of several fits, with a row for each. A fit leaves rows out by weight 0."""

    values: Array
    weights: Floats
    views: Array | None = None  # which of X's views each is on, if they have rows of their own

    @property
    def view_of_each(self) -> Array:
        return np.zeros(len(self.weights), int) if self.views is None else self.views


class Planned(Duals):
    def __init__(self, plan: Plan, whole: Targets, folds: Folds | None = None) -> None:
        """Each of the `folds`, if any, has all the subproblems."""
        self._plan, self._whole, self._folds = plan, whole, folds
        self._subproblems = subproblems = plan.reduction.subproblems
        self._sides = subproblems.sides if isinstance(subproblems, ClassPairs) else None
        self.rows, self.share_rows = whole.rows, self._sides is None and not folds
        if folds and plan.n_strata == 2:
            self._sides = np.array([[1, 0]])
        if self._sides is not None:
            self.sizes = self._flat.counts[self._flat_sides].sum(axis=1)
        else:
            sizes = np.count_nonzero(folds.weights, axis=1) if folds else np.array([len(self.rows)])
            self.sizes = sizes.repeat(len(subproblems))
        if folds and folds.views is not None:
            self.views = Views(folds.views.repeat(len(subproblems)), folds.weights.shape[1])

    def pose(self, k: int) -> Any:
        fold, own = divmod(k, len(self._subproblems))
        targets = self._whole
        if self._folds:
            targets = Targets(self._folds.values[fold], self._folds.weights[fold])
        dual = self._plan.dual(self._subproblems[own], targets)
        if not self.views:
            return dual
        return replace(dual, points=dual.points + np.uint32(self.views.of[k] * self.views.size))

    def constant(self, k: int, has_free_intercept: bool) -> tuple[float, Bounds]:
        subproblem = self._subproblems[k % len(self._subproblems)]
        return self._plan.constant(subproblem, has_free_intercept)

    def stack(self, chosen: Array) -> Stack:
        if self._sides is None:
            return super().stack(chosen)
        assert isinstance(self._plan, ClassPlan)
        stack = self._plan.pairs(self._flat_sides[chosen], self._flat)
        if not self._folds:
            return stack
        views = self.views.of[chosen] if self.views else 0
        shifts = (views - chosen // len(self._subproblems)) * self._folds.weights.shape[1]
        points = stack.points + shifts.repeat(self.sizes[chosen])
        return stack._replace(points=points.astype(np.uint32))

    def groups(self) -> tuple[Sequence[Indices], Array | None]:
        """Classes go in groups, so that pairs need bounded memory however many there are."""
        if not self._plan.reduction.is_pairwise or self.views or len(self.rows) <= _GROUP_ROWS:
            return super().groups()
        ends = self._whole.counts.cumsum()
        _, firsts, homes = np.unique((ends - 1).clip(0) // _GROUP_ROWS, True, True)
        groups = np.split(self._whole.by_class, ends[firsts[1:] - 1])
        return groups, homes[self._flat_sides % self._plan.n_strata]

    @cached_property
    def _flat(self) -> Targets:
        """All the folds end to end, as if each had classes of its own."""
        if not self._folds:
            return self._whole
        values, weights, _ = self._folds
        codes = values + self._plan.n_strata * np.arange(len(weights))[:, None]
        return Targets(codes.ravel(), weights.ravel())

    @cached_property
    def _flat_sides(self) -> Array:
        assert self._sides is not None
        if not self._folds:
            return self._sides
        firsts = self._plan.n_strata * np.arange(len(self._folds.weights))
        return (firsts[:, None, None] + self._sides).reshape(-1, 2)
