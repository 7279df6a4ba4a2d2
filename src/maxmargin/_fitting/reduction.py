"""Turns a fit into subproblems, each of which fills one of the model's outputs, or several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from maxmargin import _limits as limits
from maxmargin._types import Array, Data, Floats, Indices


@dataclass(frozen=True)
class Targets:
    """What the model should answer on each training row, and how much that counts."""

    values: Data  # positions among the classes, numbers, or a CSC matrix of labels
    weights: Floats  # sample weight times class weight

    @cached_property
    def rows(self) -> Indices:
        """Those that have any weight."""
        return np.flatnonzero(self.weights > 0).astype(np.uint32)

    def costs(self, C: float, rows: Array) -> Floats:
        """Return some rows' factors on their loss. Under a hard margin, all count alike."""
        if math.isinf(C):
            return np.ones(len(rows))
        weights = self.weights if len(rows) == len(self.weights) else self.weights[rows]
        return weights if C == 1 else C * weights


class TwoSides(NamedTuple):
    """One class against another, or against the rest."""

    output: int
    positive: int
    negative: int | None  # None is all the rest
    mirror: int | None = None  # an output that is this one's negative

    def select(self, targets: Targets) -> tuple[Indices, Array]:
        """Return the rows that take part, and their signs."""
        takes_part = targets.weights > 0
        if self.negative is not None:
            takes_part &= (targets.values == self.positive) | (targets.values == self.negative)
        is_positive = (targets.values == self.positive)[takes_part]
        return takes_part.nonzero()[0].astype(np.uint32), 2 * is_positive.view(np.int8) - 1


@dataclass(frozen=True)
class AllClasses:
    """The one problem of a joint loss."""

    output: list[int]
    mirror = None

    def select(self, targets: Targets) -> tuple[Indices, Array]:
        """Return the rows that take part, and the position of each one's class in `output`."""
        rows = targets.rows
        return rows, np.searchsorted(self.output, targets.values[rows]).astype(np.uint32)


@dataclass(frozen=True)
class EveryRow:
    """The one problem of a model that has no classes."""

    output = 0
    mirror = None

    def select(self, targets: Targets) -> tuple[Indices, Array]:
        """Return the rows that take part, and their targets."""
        return targets.rows, targets.values[targets.rows]


@dataclass(frozen=True)
class OneLabel:
    """The rows that have a label, against those that lack it."""

    output: int
    mirror = None

    def select(self, targets: Targets) -> tuple[Indices, Array]:
        """Return the rows that take part, and their signs."""
        labels, signs = targets.values, np.full(len(targets.weights), -1, np.int8)
        signs[labels.indices[labels.indptr[self.output] : labels.indptr[self.output + 1]]] = 1
        return targets.rows, signs if len(targets.rows) == len(signs) else signs[targets.rows]


Subproblem: TypeAlias = TwoSides | AllClasses | EveryRow | OneLabel


@dataclass(frozen=True)
class Reduction:
    subproblems: Sequence[Subproblem]
    idle_intercepts: Floats  # for each output, the constant score it has if nothing fits it
    row_share: float = 1.0  # of all rows, in a typical subproblem
    is_pairwise: bool = False

    @property
    def n_outputs(self) -> int:
        return len(self.idle_intercepts)

    @property
    def is_multilabel(self) -> bool:
        return isinstance(self.subproblems[0], OneLabel)

    def spread(self, rows: Floats) -> Floats:
        """Turn a row for each fitted output into a row for every output."""
        if len(rows) == self.n_outputs:
            return rows
        return self._fill(np.zeros((self.n_outputs, rows.shape[1])), rows)

    def spread_intercepts(self, intercepts: Floats) -> Floats:
        if len(intercepts) == self.n_outputs:
            return intercepts
        return self._fill(self.idle_intercepts.copy(), intercepts)

    def _fill(self, outputs: Floats, fitted: Floats) -> Floats:
        outputs[np.ravel([subproblem.output for subproblem in self.subproblems])] = fitted
        if (first := self.subproblems[0]).mirror is not None:
            outputs[first.mirror] = -fitted[0]
        return outputs


def reduce_classes(n_classes: int, live: Array, strategy: str) -> Reduction:
    """Plan the subproblems. A class that is not `live` gets none, and can never win."""
    if n_classes == 2:
        return Reduction([TwoSides(0, 1, None)], np.zeros(1))
    limits.CLASSES.require(n_classes, "y holds {} classes", "If y is a quantity, use regression")
    if strategy != "ovr":
        fact = f"y holds {{}} classes under multi_class={strategy!r}"
        limits.PAIRED_CLASSES.require(n_classes, fact, "Use multi_class='ovr'")
    alive = set(live.tolist())
    if strategy == "ovo":
        pairs = list(combinations(range(n_classes), 2))
        return Reduction(
            [TwoSides(k, *pair) for k, pair in enumerate(pairs) if alive.issuperset(pair)],
            np.array([float(first in alive) - float(second in alive) for first, second in pairs]),
            2 / len(live),
            is_pairwise=True,
        )
    never = np.full(n_classes, -np.inf)
    if len(live) == 2:
        first, second = live.tolist()
        return Reduction([TwoSides(second, second, None, mirror=first)], never)
    if strategy != "ovr":
        return Reduction([AllClasses(live.tolist())], never)
    return Reduction([TwoSides(code, code, None) for code in live.tolist()], never)
