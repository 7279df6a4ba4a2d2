"""The folds of a search. Each passes through the model's own pipeline once, for all its fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from maxmargin._caller import silenced
from maxmargin._estimators.pipelines import final_step, take_rows, with_final_step
from maxmargin._fitting.inputs import check_sample_weight
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class Rows:
    X: Data
    y: Array
    options: dict[str, Any] = field(default_factory=dict)  # for a fit, or by metric for the scorers

    @property
    def weights(self) -> Data:
        return self.options.get("sample_weight")

    @property
    def all_weights(self) -> Floats:
        return check_sample_weight(self.weights, len(self.y))

    def take(self, rows: Array) -> "Rows":
        """As in scikit-learn, an option that is as long as y has a value for each row."""

        def cut(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: cut(part) for name, part in value.items()}
            return take_rows(value, rows) if _length(value) == len(self.y) else value

        return Rows(take_rows(self.X, rows), self.y[rows], cut(self.options))


@dataclass(frozen=True)
class Fold:
    pipeline: Any  # fitted, up to its last step
    training: Rows  # as the last step takes them
    held_out: Rows
    held_out_features: Data
    whole: Rows | None  # all the rows, if `training` is just some of them
    positions: Array  # of the training rows

    @classmethod
    def of(
        cls, model: Any, fitted: Rows, scored: Rows, config: dict[str, Any], split: Sequence[Array]
    ) -> "Fold":
        """`config` is scikit-learn's, which a thread doesn't inherit."""
        training, held_out = fitted.take(split[0]), scored.take(split[1])
        whole = fitted if final_step(model) is model else None
        if get_tags(model).input_tags.pairwise:
            whole = None
            training, held_out = (_with_columns(rows, split[0]) for rows in (training, held_out))
        with config_context(**config):
            pipeline, prepared = prepare(model, training)
            with silenced():  # A rare category is bound to be new to some fold.
                features = pipeline.predict(held_out.X)
        return cls(pipeline, prepared, held_out, features, whole, split[0])

    def training_in_place(self) -> Rows:
        """Return the same problem on all the rows, if there is one: the others have no weight."""
        if (whole := self.whole) is None:
            return self.training
        counts = np.bincount(np.arange(len(whole.y))[self.positions], minlength=len(whole.y))
        return Rows(whole.X, whole.y, {"sample_weight": whole.all_weights * counts})


def prepare(model: Any, rows: Rows) -> tuple[Any, Rows]:
    """Fit all steps but the last. Return them, and what they hand to it."""
    pipeline = clone(with_final_step(model, _StandIn(final_step(model))))
    return pipeline.fit(rows.X, rows.y, **rows.options), final_step(pipeline).given_


class _StandIn(BaseEstimator):
    """Takes the SVM's place, so that a pipeline samples, routes and transforms in its own way."""

    def __init__(self, svm: Any) -> None:
        self.svm = svm

    def fit(self, X: Data, y: Array, sample_weight: Data = None, **by_row: Data) -> Self:
        self.given_ = Rows(X, y, {"sample_weight": sample_weight, **by_row})
        return self

    def predict(self, X: Data) -> Data:
        return X

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.svm)


def _length(value: Any) -> int | None:
    if getattr(value, "shape", ()):
        return value.shape[0]
    return len(value) if isinstance(value, list | tuple) else None


def _with_columns(rows: Rows, columns: Array) -> Rows:
    X = rows.X if scipy.sparse.issparse(rows.X) else np.asarray(rows.X)
    return Rows(X[:, columns], rows.y, rows.options)
