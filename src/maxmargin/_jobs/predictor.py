"""A whole model as a job sees it. A command starts several times as fast without estimators."""

import re
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._data.columns import encode
from maxmargin._data.dialect import Dialect
from maxmargin._data.schema import Column, Schema
from maxmargin._data.surprises import Surprise
from maxmargin._formats import read
from maxmargin._formats.stored import Stored
from maxmargin._model import StructuredModel
from maxmargin._model.heads import Classes, Multilabel
from maxmargin._model.source import Source
from maxmargin._types import Array, Data, Floats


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
        encoder = stored.state.get("source", {}).get("encoder")
        return cls(stored, [encoder] if isinstance(encoder, Stored) else preparation, svm)

    @classmethod
    def of_estimator(cls, estimator: Any) -> "Predictor":
        from maxmargin._formats.estimators import to_stored

        stored = to_stored(estimator)
        for step in stored.steps() if isinstance(stored, Stored) else [stored]:
            if not isinstance(step, Stored):
                raise TypeError(
                    f"This takes what maxmargin.save takes, and so no {type(step).__name__}. "
                    "Prepare the rows yourself, and pass the SVM alone."
                )
        return cls.of(stored)

    @classmethod
    def of_any(cls, model: Any, scale_file: Path | None = None) -> "Predictor":
        """Take a model's file, or a fitted estimator."""
        if isinstance(model, Path):
            return read(model, cls.of, scale_file)
        if "model" not in (predictor := cls.of_estimator(model)).svm.state:
            raise ValueError(f"This {predictor.svm.kind} is no fitted model. Call fit first.")
        return predictor

    def on(self, device: str) -> "Predictor":
        """Return the same model, to predict on another device than it was trained on."""
        return replace(
            self, svm=replace(self.svm, parameters=self.svm.parameters | {"device": device})
        )

    @cached_property
    def estimator(self) -> Any:
        from maxmargin._formats.estimators import from_stored

        return from_stored(self.stored)

    @property
    def source(self) -> Source:
        """What it remembers of its training file: nothing, if Python trained it."""
        return self.stored.state.get("source", {})

    @property
    def columns(self) -> list[Column] | None:
        """What has been learnt of each column, if it encodes a table."""
        if self.preparation and self.preparation[0].kind == "TableEncoder":
            return self.preparation[0].state.get("columns", [])
        return None

    @cached_property
    def schema(self) -> Schema:
        """What it knows of the tables that it takes."""
        schema, columns = schema_of(self.source), self.columns or []
        known = [column["levels"] for column in columns if "levels" in column]
        if "model" in self.svm.state and self.classes is not None:
            known.append(self.classes)
        # Format version 1 kept single quotes as a part of the value.
        has_quotes = any(re.fullmatch("'.*'", str(value)) for values in known for value in values)
        names = schema.names or self.input_names
        return replace(schema, names=names, features=columns, keeps_single_quotes=has_quotes)

    @property
    def input_names(self) -> list[str]:
        return list([*self.preparation, self.svm][0].state.get("feature_names_in_", []))

    @property
    def n_inputs(self) -> int:
        first = self.preparation[0].state if self.preparation else {}
        return first.get("n_features_in_", 1 if self.takes_texts else self.n_features)

    @property
    def takes_texts(self) -> bool:
        """Its input is a list of texts, and no table."""
        return any(step.kind.endswith("Vectorizer") for step in self.preparation)

    @property
    def picks_columns(self) -> bool:
        """scikit-learn tells its columns apart, and needs them as they were in Python."""
        kinds = ("ColumnTransformer", "OneHotEncoder", "OrdinalEncoder")
        return any(step.kind in kinds for step in self.preparation)

    @property
    def mixes_columns(self) -> bool:
        """Its SVM's features can't be traced to the columns."""
        kinds = (step.kind for step in self.preparation)
        return not all(
            k.endswith("Scaler") or k in ("TableEncoder", "SimpleImputer") for k in kinds
        )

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
    def is_multilabel(self) -> bool:
        head = getattr(self.svm.state.get("model"), "head", None)
        return "labels" in self.source or isinstance(head, Multilabel)

    @property
    def classes(self) -> Array | None:
        if self.structure is not None:
            return np.fromiter(self.structure.state["labels_"], object)
        return self.model.head.classes if isinstance(self.model.head, Classes) else None

    def prepare(self, X: Data) -> tuple[Data, list[Surprise]]:
        """Return the SVM's features. svmlight columns that are new since training come last."""
        if self.preparation and scipy.sparse.issparse(X) and X.shape[1] > (width := self.n_inputs):
            known = self.prepare(X[:, :width])[0]
            if self.preparation[0].kind == "RangeScaler":  # svm-scale drops them.
                return known, []
            return scipy.sparse.hstack([known, X[:, width:]], format="csr"), []
        X, surprises = (X, []) if self.columns is None else encode(self.columns, X)
        return self.prepare_after_encoding(X), surprises

    def prepare_after_encoding(self, X: Data) -> Data:
        for step in self.preparation[self.columns is not None :]:
            X = _transformed(step, X)
        return X

    def outputs(self, features: Data) -> Floats:
        scorer, width = self.model.scorer, self.n_features
        if features.shape[1] > width and not scorer.counts_unseen_features:
            features = features[:, :width]
        n_jobs, device = (self.svm.parameters.get(name) for name in ("n_jobs", "device"))
        return scorer.outputs(features, n_jobs, is_cold=True, device=device or "cpu")


def schema_of(source: Source) -> Schema:
    sep, decimal, encoding = source.get("sep"), source.get("decimal"), source.get("encoding")
    dialect = Dialect(sep, decimal, encoding, source.get("header"), None, source.get("missing", ()))
    return Schema(
        dialect, source.get("columns", ()), source.get("signs", {}), source.get("units", {})
    )


def _transformed(step: Stored, X: Data) -> Data:
    if step.kind == "TableEncoder":
        return encode(step.state["columns"], X)[0]
    if step.kind in ("MaxAbsScaler", "StandardScaler"):  # The command line's own need no import.
        return _scaled(step, X)
    from maxmargin._formats.estimators import from_stored

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        X = from_stored(step).transform(X.copy())
    return X if scipy.sparse.issparse(X) else np.asarray(X)


def _scaled(scaler: Stored, X: Data) -> Data:
    """Do what scikit-learn's MaxAbsScaler or StandardScaler does, to the last bit."""
    if scaler.parameters.get("with_mean"):
        X = as_dense(X) - scaler.state["mean_"]
    if (scale := scaler.state["scale_"]) is None:
        return X
    limit = 1 if scaler.parameters.get("clip") else np.inf
    if not scipy.sparse.issparse(X):
        return (X / scale).clip(-limit, limit)
    values = (X.data * (1 / scale)[X.indices]).clip(-limit, limit)
    return type(X)((values, X.indices, X.indptr), X.shape)
