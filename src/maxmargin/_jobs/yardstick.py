"""scikit-learn's gradient boosting at its defaults, on the rows that scored the model.

It tells whether another kind of model would do much better. It is never the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from maxmargin import _clock
from maxmargin._arrays import as_dense
from maxmargin._data.encoder import used_columns
from maxmargin._estimators.budget import TimeBudget
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Recipe
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.trainer import Prepared
from maxmargin._threads import thread_count
from maxmargin._types import Array, Data

_MOST_FEATURES, _MOST_VALUES, _MOST_LEVELS = 2000, 2**26, 255
# Its threads spin while they wait, so on a busy machine they make small trees far slower.
_VALUES_PER_THREAD = 2**20
# The trees after which it looks at the clock. The last is the default.
_STAGES = 4, 25, 100
# Seconds for a tree, for each of its features, and for each of their values.
_TREE, _FEATURE, _VALUE = 2e-3, 1e-5, 2e-9


@dataclass(frozen=True)
class Yardstick:
    task: Task
    prepared: Prepared
    recipe: Recipe

    @property
    def is_possible(self) -> bool:
        n_rows, width = self.prepared.features.shape
        is_narrow = width <= _MOST_FEATURES and n_rows * width <= _MOST_VALUES
        return type(self.task) in (Classification, Regression) and is_narrow

    @property
    def seconds(self) -> float:
        """A forecast, for one fit."""
        n_classes, n_rows = len(getattr(self.task, "classes", ())), len(self.prepared.data)
        n_trees = _STAGES[-1] * (n_classes if n_classes > 2 else 1)
        width = self.prepared.features.shape[1]
        return n_trees * (_TREE + width * (_FEATURE + _VALUE * n_rows))

    def answers(
        self, trials: Sequence[tuple[Array, Data, Dataset]], budget: TimeBudget
    ) -> list[Answers]:
        """Each trial has the rows to learn from, and the features and the rows to answer.

        There are no answers unless there is time for all.
        """
        (X, is_category), data, found = self._table(self.prepared.features), self.prepared.data, []
        assert data.y is not None
        n_threads = min(thread_count(self.recipe.jobs), 1 + X.size // _VALUES_PER_THREAD)
        with threadpool_limits(n_threads, "openmp"):
            for rows, features, scored in trials:
                model = self._model(is_category)
                weights = None if data.weights is None else data.weights[rows]
                if not _fit(model, X[rows], data.y[rows], weights, budget):
                    return []
                found.append(self._answers(model, self._table(features)[0], scored))
        return found

    def _table(self, features: Data) -> tuple[Array, Array]:
        """Return the features with each category as one code, and which those are."""
        X = as_dense(features)
        columns = used_columns(self.prepared.preparation)
        owners = self.prepared.owners
        coded = [
            k for k, own in enumerate(columns)
            if own["role"] == "category" and 2 < len(own["keys"]) <= _MOST_LEVELS
        ]  # fmt: skip
        blocks = (X[:, np.flatnonzero(owners == k)] for k in coded)
        codes = [np.where(own.any(axis=1), own.argmax(axis=1), np.nan) for own in blocks]
        table = np.column_stack([*codes, X[:, np.flatnonzero(~np.isin(owners, coded))]])
        return table, np.arange(table.shape[1]) < len(codes)

    def _model(self, is_category: Array) -> Any:
        options = {"categorical_features": is_category, "random_state": self.recipe.seed or 0}
        if not isinstance(self.task, Regression):
            return HistGradientBoostingClassifier(**options)
        if self.task.quantile != 0.5:
            options |= {"loss": "quantile", "quantile": self.task.quantile}
        return HistGradientBoostingRegressor(**options)

    def _answers(self, model: Any, X: Array, data: Dataset) -> Answers:
        if not isinstance(self.task, Classification):
            return Answers(model.predict(X), truth=data.y, weights=data.weights)
        shares = np.zeros((len(X), len(self.task.classes)))
        shares[:, model.classes_] = model.predict_proba(X)
        scores = shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares
        return Answers(shares.argmax(axis=1), scores, shares, data.y, weights=data.weights)


def _fit(model: Any, X: Array, y: Array, weights: Data, budget: TimeBudget) -> bool:
    """Say whether it was done in time. It can't be interrupted, so it grows in stages."""
    if len(y) > 10_000 and hasattr(model, "predict_proba") and 1 in np.bincount(y):
        model.early_stopping = False  # That would need two rows of each class.
    seconds_each, n_done = 0.0, 0
    for count in _STAGES:
        if budget.less(seconds_each * (count - n_done) / 2).is_spent:
            return False
        started = _clock.now()
        model.set_params(max_iter=count, warm_start=True).fit(X, y, weights)
        if model.n_iter_ < count:
            break
        seconds_each, n_done = (_clock.now() - started) / (count - n_done), count
    return True
