"""A whole model as the commands see it. They start several times as fast without estimators."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import require_finite
from maxmargin._data.codings import Column
from maxmargin._data.columns import encode
from maxmargin._formats.stored import Stored
from maxmargin._jobs.inputs.dataset import spell
from maxmargin._model import StructuredModel
from maxmargin._model.heads import Classes
from maxmargin._types import Array, Data


@dataclass(frozen=True)
class Predictor:
    """Until its SVM is fitted, it can only say what rows it takes, and prepare them."""

    stored: Stored
    preparation: list[Stored]
    svm: Stored

    @classmethod
    def of(cls, stored: Stored) -> "Predictor":
        *preparation, svm = stored.steps()
        if svm.kind == "PathSearchCV":
            raise ValueError("this search kept no model, since refit was False")
        return cls(stored, preparation, svm)

    @classmethod
    def of_estimator(cls, estimator: Any) -> "Predictor":
        from maxmargin._formats.estimators import to_stored

        return cls.of(to_stored(estimator))

    @cached_property
    def estimator(self) -> Any:
        from maxmargin._formats.estimators import from_stored

        return from_stored(self.stored)

    @property
    def source(self) -> dict[str, Any]:
        """What it remembers of its training file: nothing, if Python trained it."""
        return self.stored.state.get("source", {})

    @property
    def columns(self) -> list[Column] | None:
        """What has been learnt of each column, if it encodes a table."""
        first = self.preparation[0] if self.preparation else self.source.get("encoder")
        if isinstance(first, Stored) and first.kind == "TableEncoder":
            return first.state.get("columns", [])
        return None

    @property
    def input_names(self) -> list[str]:
        return list([*self.preparation, self.svm][0].state.get("feature_names_in_", []))

    @property
    def n_inputs(self) -> int:
        return self.preparation[0].state["n_features_in_"] if self.preparation else self.n_features

    @property
    def n_features(self) -> int:
        """The number that the SVM takes."""
        if self.structure is not None:
            return self.structure.state["n_features_"]
        return self.svm.state["n_features_in_"]

    @property
    def model(self) -> Any:
        return self.svm.state["model"]

    @property
    def structure(self) -> Stored | None:
        model = self.svm.state.get("model")
        return model.structure if isinstance(model, StructuredModel) else None

    @property
    def classes(self) -> Array | None:
        if self.structure is not None:
            return np.fromiter(self.structure.state["labels_"], object)
        return self.model.head.classes if isinstance(self.model.head, Classes) else None

    @property
    def spelled_classes(self) -> Array:
        """The classes as the training file wrote them."""
        spellings, labels = self.source.get("spellings", {}), np.asarray(self.classes).tolist()
        return np.array([spellings.get(label) or spell(label) for label in labels], dtype=object)

    def prepare(self, X: Data) -> Data:
        for step in self.preparation:
            X = encode(step.state["columns"], X) if "columns" in step.state else _scaled(step, X)
        return X


def _scaled(scaler: Stored, X: Data) -> Data:
    """Do what scikit-learn's MaxAbsScaler does, to the last bit."""
    require_finite(X)
    scale, limit = scaler.state["scale_"], 1 if scaler.parameters.get("clip") else np.inf
    if not scipy.sparse.issparse(X):
        return (X / scale).clip(-limit, limit)
    values = (X.data * (1 / scale)[X.indices]).clip(-limit, limit)
    return type(X)((values, X.indices, X.indptr), X.shape)
