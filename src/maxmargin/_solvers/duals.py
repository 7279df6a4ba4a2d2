"""The unit of work: a list of problems on one X. They are posed only as they are needed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from maxmargin._backends.cpu.dual import Box
from maxmargin._backends.cpu.stack import Stack
from maxmargin._problems.dual import Dual
from maxmargin._proof.bounds import Bounds
from maxmargin._types import Array, Floats, Indices


class Views(NamedTuple):
    """X is several versions of the same rows, one below another. A problem is on just one."""

    of: Array  # each problem
    size: int  # the rows in one


class Duals(ABC):
    """Each is a `Dual`, a `JointDual` or a `RankingProblem`, and they are all of one form."""

    sizes: Array  # each one's number of rows
    rows: Indices  # of them all
    share_rows: bool  # whether each has all of those
    views: Views | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, k: int) -> Any:
        return self.pose(k) if k else self.first

    @cached_property
    def first(self) -> Any:
        return self.pose(0)

    @abstractmethod
    def pose(self, k: int) -> Any: ...

    def constant(self, k: int, has_free_intercept: bool) -> tuple[float, Bounds]:
        """Return the intercept and the bounds of a model with `w = 0`. No row is read."""
        return 0.0, Bounds(np.inf, -np.inf)

    def stack(self, chosen: Array) -> Stack:
        return joined([stack_of(self[k]) for k in chosen.tolist()])

    def groups(self) -> tuple[Sequence[Indices], Array | None]:
        """Return groups of rows, and for each problem the two that hold its own, if not the one."""
        return [self.rows], None


class One(Duals):
    def __init__(self, dual: Any, rows: Indices) -> None:
        self._dual, self.rows, self.sizes, self.share_rows = dual, rows, np.array([len(rows)]), True

    def pose(self, k: int) -> Any:
        return self._dual


class Sampled(Duals):
    """Some problems on a share of their rows. Their multipliers are feasible in the whole ones."""

    share_rows = False

    def __init__(self, whole: Duals, chosen: Array, share: float, seed: int) -> None:
        self._whole, self._chosen, self._share = whole, chosen, share
        self._lots = np.random.default_rng(seed).random(int(whole.rows[-1]) + 1)
        self.rows, self.sizes = whole.rows, np.ceil(share * whole.sizes[chosen]).astype(np.int64)

    def pose(self, k: int) -> Any:
        dual = self._whole[int(self._chosen[k])]
        lots, sides = self._lots[dual.points], dual.signs if isinstance(dual, Dual) else dual.labels
        is_kept = lots < self._share
        for side in np.unique(sides):  # No class may be missing.
            is_kept |= lots == lots[sides == side].min()
        return dual[np.flatnonzero(is_kept)]

    def groups(self) -> tuple[Sequence[Indices], Array]:
        return [self[k].rows for k in range(len(self))], np.arange(len(self)).repeat(2).reshape(
            -1, 2
        )


class Smoothed(Duals):
    """The same problems, with any kink in the loss rounded over this share of a score unit."""

    def __init__(self, whole: Duals, share: float) -> None:
        self._whole, (smoothing, limit) = whole, whole.first.box
        self._box = Box(smoothing or share * whole.first.score_unit, limit)
        self.rows, self.sizes, self.share_rows = whole.rows, whole.sizes, whole.share_rows

    def pose(self, k: int) -> Dual:
        return replace(self._whole[k], box=self._box)

    def stack(self, chosen: Array) -> Stack:
        return self._whole.stack(chosen)._replace(box=self._box)

    def groups(self) -> tuple[Sequence[Indices], Array | None]:
        return self._whole.groups()


def stack_of(dual: Dual, starts: Array | None = None, totals: Floats | None = None) -> Stack:
    """`dual` is one problem, or else it holds the multipliers of several end to end."""
    starts = np.array([0, len(dual)]) if starts is None else starts
    totals = np.array([dual.totals[0]] * (len(starts) - 1)) if totals is None else totals
    return Stack(
        starts, dual.points, dual.signs, dual.costs, dual.margins, totals, dual.box,
        len(dual.totals), dual.includes_boundary, dual.has_twins, float(dual.score_unit),
        float(dual.score_centre),
    )  # fmt: skip


def joined(stacks: Sequence[Stack]) -> Stack:
    if len(stacks) == 1:
        return stacks[0]
    starts, points, signs, costs, margins, totals, *_ = zip(*stacks, strict=True)
    ends = accumulate(map(len, points), initial=0)
    return stacks[0]._replace(
        starts=np.concatenate([[0], *(a[1:] + end for a, end in zip(starts, ends, strict=False))]),
        points=np.concatenate(points), signs=np.concatenate(signs), costs=np.concatenate(costs),
        margins=margins[0] if len(margins[0]) == 1 else np.concatenate(margins),
        totals=np.concatenate(totals),
    )  # fmt: skip
