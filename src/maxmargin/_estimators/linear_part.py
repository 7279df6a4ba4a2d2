"""Some training rows on a Dask worker: the shards of a cluster fit."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from maxmargin._dask.collections import Block
from maxmargin._dask.store import Store
from maxmargin._estimators.base import top_codes
from maxmargin._estimators.inputs import (
    Targets,
    check_features,
    check_labels,
    check_sample_weight,
    encode_labels,
)
from maxmargin._estimators.linear_base import Plan
from maxmargin._estimators.reduction import Subproblem
from maxmargin._matrix import Matrix, checked_moments
from maxmargin._solvers.linear.problem import Examples
from maxmargin._solvers.linear.shards import Shard
from maxmargin._solvers.linear.workspace import shard_type
from maxmargin._sums import caller
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

_ROWS_AT_A_TIME = 20_000


@dataclass(frozen=True)
class Census:
    """What a fit must know of all the rows before it starts."""

    classes: Array
    class_weights: Array  # the sum of each class's sample weights
    mean: Floats
    variance: Floats
    is_dense: bool

    def __add__(self, other: "Census") -> "Census":
        if len(self.mean) != len(other.mean):
            raise ValueError(f"Partitions have {len(self.mean)} and {len(other.mean)} columns.")
        sides = self.classes, other.classes
        if len({isinstance(side[0], str) for side in sides}) > 1:
            raise ValueError("Some partitions' labels are text, and others' are numbers.")
        classes, codes = np.unique(np.concatenate(sides), return_inverse=True)
        totals = np.bincount(codes, np.append(self.class_weights, other.class_weights))
        share, shift = other.class_weights.sum() / (totals.sum() or 1), other.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * other.variance
        is_dense = self.is_dense and other.is_dense
        return Census(classes, totals, self.mean + share * shift, variance, is_dense)


@dataclass(frozen=True)
class Setting:
    """What the subproblems of one fit share."""

    plan: Plan
    classes: Array
    class_factors: Floats
    live: Array
    centre: Floats
    squared_norm: float


class Part:
    def __init__(self, block: Block, store: Store) -> None:
        self._threads = Threads()
        with block.naming_places():
            X = block.X.tocsr() if hasattr(block.X, "tocsr") else block.X
            X = check_features(BaseEstimator(), X, reset=True)
            self._classes, codes = encode_labels(check_labels(block.y, X.shape[0]))
            weights = check_sample_weight(block.weights, X.shape[0])
        self._name, self._store, self._matrix = block.name, store, Matrix.of(X).kept_by(store.keep)
        self._codes, self._weights = store.keep(codes), store.keep(weights)
        self._is_support = np.zeros(len(codes), dtype=bool)
        self._room: dict[str, Array] = {}
        self._shard: Shard | None = None

    def census(self) -> Census:
        matrix, weights = self._matrix, self._weights
        counted = weights if weights.any() else np.ones(len(weights))
        with Block(self._name, matrix).naming_places():
            moments = checked_moments(matrix, matrix.stored, counted, self._threads)
        return Census(self._classes, np.bincount(self._codes, weights), *moments, matrix.is_dense)

    def pose(self, setting: Setting, subproblem: Subproblem) -> Floats:
        """Make the shard of a subproblem. Return its number of rows, and their total cost."""
        if not np.array_equal(self._matrix.centre, setting.centre):
            self._matrix = self._matrix.less(setting.centre)
            if not self._matrix.is_dense:  # Centring has copied the rows.
                self._matrix = self._matrix.kept_by(self._store.keep)
        codes = self._codes_in(setting.classes)
        weights = self._weights * setting.class_factors[codes]
        targets = Targets(setting.classes, codes, weights, setting.live, setting.class_factors)
        dual = setting.plan.dual(subproblem, targets)
        rows, costs = dual.points, dual.costs
        arrays = {field.name: getattr(dual, field.name) for field in fields(dual)[:3]}
        dual = replace(dual, **{name: self._in_room(name, a) for name, a in arrays.items()})  # type: ignore[arg-type]
        examples = Examples(self._matrix, dual, setting.squared_norm)
        zeros = np.zeros((len(rows), *setting.plan.objective.shape[1:]))
        state = self._in_room("alphas", zeros), self._in_room("shortfalls", zeros)
        shard = shard_type(setting.plan.objective)(
            setting.plan.objective, examples, self._threads, *state
        )
        self._shard = shard if len(rows) else None
        return np.array([len(rows), costs.sum()])

    def ask_shard(self, method: Callable[..., Any], *arguments: Any) -> Any:
        if self._shard is None:
            return None
        answer = caller(method, arguments)(self._shard)
        self._shard.shed_gram()
        return answer

    def mark_support(self, classes: Array) -> Array:
        """End a subproblem. Count, by class, the rows that support it or an earlier one."""
        if self._shard is not None:
            self._is_support[self._shard.dual_point()[0]] = True
        self._shard = None
        return np.bincount(self._codes_in(classes)[self._is_support], minlength=len(classes))

    def count_answers(self, model: Any) -> Array:
        """Return, for each class, its number of rows and how many of those the model gets right."""
        codes, matrix = self._codes_in(model.classes_), self._matrix
        is_right = np.empty(len(codes), dtype=bool)
        offsets = model.intercept_ + model.coef_ @ matrix.centre
        for start in range(0, len(codes), _ROWS_AT_A_TIME):
            rows = np.arange(start, min(start + _ROWS_AT_A_TIME, len(codes)), dtype=np.uint32)
            scores = model._decide(matrix.take(rows) @ model.coef_.T + offsets)
            is_right[rows] = top_codes(scores) == codes[rows]
        sides = codes, codes[is_right]
        return np.array([np.bincount(side, minlength=len(model.classes_)) for side in sides])

    def _codes_in(self, classes: Array) -> Array:
        return np.searchsorted(classes, self._classes).astype(np.int32)[self._codes]

    def _in_room(self, name: str, values: Array) -> Array:
        """Copy per-row state into stored room, which each subproblem uses in turn."""
        if name not in self._room:
            shape = self._matrix.n_rows, *values.shape[1:]
            self._room[name] = self._store.keep(np.zeros(shape, values.dtype))
        room = self._room[name][: len(values)]
        room[...] = values
        return room
