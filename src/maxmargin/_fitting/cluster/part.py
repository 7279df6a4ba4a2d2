"""Some training rows on a Dask worker: the shards of a cluster fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from maxmargin._backends.dask.collections import Block
from maxmargin._backends.dask.store import Store
from maxmargin._backends.shards.base import Shard
from maxmargin._fitting.inputs import check_features
from maxmargin._fitting.moments import Moments
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Subproblem
from maxmargin._matrix import Columns, Matrix
from maxmargin._model import Model
from maxmargin._model.heads import Classes
from maxmargin._model.scorers import LinearScorer
from maxmargin._problems.linear import Objective
from maxmargin._solvers.linear_data import LinearLayout
from maxmargin._solvers.workspace import shard_type
from maxmargin._sums import caller
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

_ROWS_AT_A_TIME = 20_000


@dataclass(frozen=True)
class Census:
    """What a fit must know of all the rows before it starts."""

    tally: Any  # of y
    features: Moments
    lowest: Floats
    highest: Floats
    is_dense: bool

    def __add__(self, other: "Census") -> "Census":
        widths = len(self.features.mean), len(other.features.mean)
        if widths[0] != widths[1]:
            raise ValueError(f"Partitions have {widths[0]} and {widths[1]} columns.")
        is_dense = self.is_dense and other.is_dense
        ends = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return Census(self.tally + other.tally, self.features + other.features, *ends, is_dense)

    @property
    def columns(self) -> Columns:
        return Columns(self.features.mean, self.features.variance, self.lowest, self.highest)


@dataclass(frozen=True)
class Posed:
    """A subproblem, as some parts see it."""

    objective: Objective
    n_multipliers: int
    cost: float

    def __add__(self, other: "Posed") -> "Posed":
        return Posed(
            self.objective, self.n_multipliers + other.n_multipliers, self.cost + other.cost
        )


class Part:
    def __init__(
        self, check_y: Callable[[Data, Data, int], Any], block: Block, store: Store
    ) -> None:
        self._threads = Threads()
        with block.naming_places():
            X = block.X.tocsr() if hasattr(block.X, "tocsr") else block.X
            X = check_features(BaseEstimator(), X, reset=True)
            y = check_y(block.y, block.weights, X.shape[0])
        self._name, self._store, self._matrix = block.name, store, Matrix.of(X).kept_by(store.keep)
        self._y = replace(y, values=store.keep(y.values), weights=store.keep(y.weights))
        self._is_support = np.zeros(X.shape[0], dtype=bool)
        self._stored: dict[str, Array] = {}
        self._shard: Shard | None = None

    def census(self, weights: Floats | None = None) -> Census:
        matrix, weights = self._matrix, self._y.weights if weights is None else weights
        counted = weights if weights.any() else np.ones(len(weights))
        with Block(self._name, matrix).naming_places():
            columns = matrix.moments(counted, self._threads)
        moments = Moments(float(weights.sum()), columns.mean, columns.variance)
        return Census(self._y.tally(), moments, columns.lowest, columns.highest, matrix.is_dense)

    def pose(
        self, plan: Plan, subproblem: Subproblem, layout: LinearLayout, intercept_penalty: float
    ) -> Posed:
        """Make the shard of a subproblem."""
        if not np.array_equal(self._matrix.centre, layout.centre):
            self._matrix = self._matrix.less(layout.centre)
            if not self._matrix.is_dense:  # Centring has copied the rows.
                self._matrix = self._matrix.kept_by(self._store.keep)
        dual: Any = plan.dual(subproblem, plan.targets(self._y))
        arrays = {name: a for name, a in vars(dual).items() if isinstance(a, np.ndarray)}
        dual = replace(dual, **{name: self._in_store(name, a) for name, a in arrays.items()})
        examples = layout.examples(self._matrix, dual)
        objective = Objective.of(examples, intercept_penalty)
        zeros = np.zeros((len(dual), *objective.shape[1:]))
        state = self._in_store("alphas", zeros), self._in_store("shortfalls", zeros)
        shard = shard_type(objective)(objective, examples, self._threads, *state)
        self._shard = shard if len(dual) else None
        return Posed(objective, len(dual), float(dual.costs.sum()))

    def ask_shard(self, method: Callable[..., Any], *arguments: Any) -> Any:
        if self._shard is None:
            return None
        answer = caller(method, arguments)(self._shard)
        self._shard.shed_gram()
        return answer

    def mark_support(self, plan: Plan) -> Array:
        """End a subproblem. Count, by class, the rows that support it or an earlier one."""
        if self._shard is not None:
            self._is_support[self._shard.dual_point()[0]] = True
        self._shard = None
        strata = plan.strata(plan.targets(self._y))
        return np.bincount(strata[self._is_support], minlength=plan.n_strata)

    def count_answers(self, model: Model) -> Array:
        """Return, for each class, its rows and those that are right: as counts, then as weights."""
        head = model.head
        assert isinstance(head, Classes)
        codes = self._y.codes_in(head.classes)
        is_right = np.concatenate([head.codes(block) for block in self._outputs(model)]) == codes
        sides = None, is_right, self._y.weights, self._y.weights * is_right
        return np.array([np.bincount(codes, side, len(head.classes)) for side in sides])

    def sum_errors(self, model: Model) -> Floats:
        """Return the rows' number, and a regression's weighted sum of squared errors."""
        errors = np.concatenate(list(self._outputs(model)))[:, 0] - self._y.values
        return np.array([len(errors), self._y.weights @ errors**2])

    def _outputs(self, model: Model) -> Iterator[Floats]:
        scorer, matrix, n_rows = model.scorer, self._matrix, len(self._y.values)
        if isinstance(scorer, LinearScorer):
            scorer = replace(scorer, intercept=scorer.intercept + scorer.coef @ matrix.centre)
        for start in range(0, n_rows, _ROWS_AT_A_TIME):
            rows = np.arange(start, min(start + _ROWS_AT_A_TIME, n_rows), dtype=np.uint32)
            yield scorer.outputs(matrix.take(rows), n_jobs=1)

    def _in_store(self, name: str, values: Floats) -> Array:
        """Copy a subproblem's array into stored space, which each subproblem uses in turn."""
        if name not in self._stored or len(self._stored[name]) < len(values):
            length = max(self._matrix.n_rows, len(values)) if len(values) > 1 else 1
            shape = length, *values.shape[1:]
            self._stored[name] = self._store.keep(np.zeros(shape, values.dtype))
        stored = self._stored[name][: len(values)]
        stored[...] = values
        return stored
