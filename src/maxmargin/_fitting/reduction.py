"""Turns a fit into subproblems, each of which fills one of the model's outputs, or several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from maxmargin import _limits as limits
from maxmargin._model.votes import class_pairs
from maxmargin._types import Array, Data, Floats, Indices

_SIGNS = np.array([-1, 1], np.int8)


@dataclass(frozen=True)
class Targets:
    """What the model should answer on each training row, and how much that counts."""

    values: Data  # positions among the classes, numbers, or a CSC matrix of labels
    weights: Floats  # sample weight times class weight

    @cached_property
    def rows(self) -> Indices:
        """Those that have any weight."""
        return self.weights.nonzero()[0].astype(np.uint32)

    @cached_property
    def counts(self) -> Array:
        """How many of those each class has."""
        return np.bincount(self.values[self.rows])

    @cached_property
    def by_class(self) -> Indices:
        return self.rows[self.values[self.rows].argsort(kind="stable")]

    def costs(self, C: float, rows: Array) -> Floats:
        """Return some rows' factors on their loss. Under a hard margin, all count alike."""
        if math.isinf(C):
            return np.ones(len(rows))
        weights = (
            self.weights
            if rows is self.rows and len(rows) == len(self.weights)
            else self.weights[rows]
        )
        return weights if C == 1 else C * weights


class TwoSides(NamedTuple):
    """One class against another, or against the rest."""

    output: int
    positive: int
    negative: int | None  # None is all the rest
    mirror: int | None = None  # an output that is this one's negative

    def select(self, targets: Targets) -> tuple[Indices, Array]:
        """Return the rows that take part, and their signs."""
        rows, codes = targets.rows, targets.values
        codes = codes if len(rows) == len(codes) else codes[rows]
        if self.negative is not None:
            takes_part = (codes == self.positive) | (codes == self.negative)
            rows, codes = rows[takes_part], codes[takes_part]
        return rows, _SIGNS.take(codes == self.positive)


@dataclass(frozen=True)
class ClassPairs(Sequence[TwoSides]):
    """One against one. There may be millions, so they are kept as arrays."""

    outputs: Array
    sides: Array  # each one's positive class, and its negative one

    def __len__(self) -> int:
        return len(self.outputs)

    def __getitem__(self, k: Any) -> Any:
        return TwoSides(int(self.outputs[k]), *self.sides[k].tolist())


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

    @property
    def is_pairwise(self) -> bool:
        return isinstance(self.subproblems, ClassPairs)

    @property
    def outputs(self) -> Array:
        """Those that are fitted, in the order of the subproblems."""
        if isinstance(self.subproblems, ClassPairs):
            return self.subproblems.outputs
        return np.ravel([subproblem.output for subproblem in self.subproblems])

    @property
    def n_outputs(self) -> int:
        return len(self.idle_intercepts)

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
        outputs[self.outputs] = fitted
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
    if strategy == "ovo":
        pairs, is_live = np.array(class_pairs(n_classes)).T, np.zeros(n_classes)
        is_live[live] = 1.0
        first, second = is_live[pairs.T]
        fitted = (first * second).nonzero()[0]
        return Reduction(ClassPairs(fitted, pairs[fitted]), first - second)
    never = np.full(n_classes, -np.inf)
    if len(live) == 2:
        first, second = live.tolist()
        return Reduction([TwoSides(second, second, None, mirror=first)], never)
    if strategy != "ovr":
        return Reduction([AllClasses(live.tolist())], never)
    return Reduction([TwoSides(code, code, None) for code in live.tolist()], never)
