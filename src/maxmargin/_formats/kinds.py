"""The kinds of object that a model file may hold: what is stored of each, and what must agree.

These tables, with the values' fields, are the file format. Changing the meaning of an entry, or the
name of a value or a field, needs a new format version.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from maxmargin._data.encoder import TableEncoder, columns_of
from maxmargin._estimators.classification import SVC, LinearSVC, NuSVC
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.pipelines import final_step
from maxmargin._estimators.regression import SVR, LinearSVR, NuSVR
from maxmargin._estimators.search import PathSearchCV
from maxmargin._estimators.sgd import SGDSVC
from maxmargin._estimators.structured import StructuredSVM
from maxmargin._formats.model_checks import check_model, check_structured_model, expect
from maxmargin._kernels import Kernel
from maxmargin._model import DescentState, Model, Proof, StructuredModel, source
from maxmargin._model.heads import Classes, Outlier, Regression, TopScore, Votes
from maxmargin._model.scorers import KernelScorer, LinearScorer
from maxmargin._model.support import Support, SupportCounts
from maxmargin.structures import Chain, Multiclass

# A value is stored as its fields, under its class's name.
VALUES = {
    kind.__name__: kind
    for kind in (
        Model, StructuredModel, Proof, DescentState, LinearScorer, KernelScorer, Kernel, Support,
        SupportCounts, TopScore, Votes, Regression, Outlier,
    )
}  # fmt: skip
# An object is stored as its parameters and its state. Other state is the attribute of that name.
ATTRIBUTES = {"model": "__model__", "columns": "__columns__", "source": source.ATTRIBUTE}
OPTIONAL_STATE = ("n_features_in_", "feature_names_in_", "source")
_SEARCH = (
    "cv_results_", "best_estimator_", "best_index_", "best_params_", "best_score_", "at_edge_",
    "n_splits_", "refit_time_", "multimetric_",
)  # fmt: skip


class Kind(NamedTuple):
    type: type
    state: tuple[str, ...]
    check: Callable[[Any], None]


def _check_machine(head_type: type, svm: Any) -> None:
    svm.__validate__()
    if svm.__model__ is None:
        return  # A template, such as the estimator that a search was given.
    check_model(svm.__model__, head_type, svm.n_features_in_)
    if hasattr(svm, "feature_names_in_"):
        expect(svm, "feature_names_in_", "O", svm.n_features_in_)
    if (svm.__model__.descent is not None) != isinstance(svm, SGDSVC):
        raise ValueError("an SGDSVC, and nothing else, holds the state of its descent")


def _machine(estimator_type: type, head_type: type) -> Kind:
    return Kind(estimator_type, ("model",), partial(_check_machine, head_type))


def _check_structure(structure: Any) -> None:
    if hasattr(structure, "labels_"):
        if not 2 <= len(set(structure.labels_)) == len(structure.labels_):
            raise ValueError("labels_ must hold at least two labels, all different")
        if isinstance(structure, Chain) and len(expect(structure, "feature_names_", "O", None)):
            expect(structure, "feature_names_", "O", structure.n_features_)


def _check_structured(svm: Any) -> None:
    svm.__validate__()
    check_structured_model(svm.__model__)


def _check_scaler(scaler: Any) -> None:
    if (
        hasattr(scaler, "scale_")
        and not (expect(scaler, "scale_", "f", scaler.n_features_in_) > 0).all()
    ):
        raise ValueError("scale_ must be positive")


def _check_encoder(encoder: Any) -> None:
    if not (columns := columns_of(encoder)):
        return
    expect(encoder, "feature_names_in_", "O", len(columns))
    for column in (SimpleNamespace(**fields) for fields in columns):
        if column.role in ("number", "date"):
            if not np.isfinite([column.fill, column.shift, 1 / column.divisor]).all():
                raise ValueError(f"column {column.name!r} has a scaling that is not finite")
        elif column.role == "category":
            expect(column, "levels", "O", len(set(expect(column, "keys", "O", None))))
            expect(column, "keys", "O", len(column.levels))
        elif column.role == "text":
            expect(column, "idf", "f", len(expect(column, "vocabulary", "O", None)))
        elif column.role != "dropped":
            raise ValueError(f"column {column.name!r} has an unknown role")
    if list(encoder.summary_) != encoder.feature_names_in_.tolist():
        raise ValueError("the columns and their names disagree")


def _check_search(search: Any) -> None:
    if search.cv_results_["params"][search.best_index_] != search.best_params_:
        raise ValueError("the search's results and its best parameters disagree")
    search.scorer_ = check_scoring(final_step(search.estimator), search.scoring)


def _check_pipeline(pipeline: Any) -> None:
    *transformers, last = (step for _, step in pipeline.steps)
    if not all(hasattr(step, "transform") for step in transformers) or not hasattr(last, "predict"):
        raise ValueError("a Pipeline must be transformers and then a predictor")
    if transformers and hasattr(last, "n_features_in_"):
        n_features = len(transformers[-1].get_feature_names_out())
        if n_features != last.n_features_in_:
            raise ValueError(f"{n_features} features are made for a model of {last.n_features_in_}")
    if pipeline.memory is not None:
        raise ValueError("a Pipeline's memory is a folder of this machine; set it to None")


KINDS = {
    "LinearSVC": _machine(LinearSVC, Classes),
    "SGDSVC": _machine(SGDSVC, Classes),
    "SVC": _machine(SVC, Classes),
    "NuSVC": _machine(NuSVC, Classes),
    "LinearSVR": _machine(LinearSVR, Regression),
    "SVR": _machine(SVR, Regression),
    "NuSVR": _machine(NuSVR, Regression),
    "OneClassSVM": _machine(OneClassSVM, Outlier),
    "StructuredSVM": Kind(StructuredSVM, ("model",), _check_structured),
    "Chain": Kind(Chain, ("labels_", "n_features_", "feature_names_"), _check_structure),
    "Multiclass": Kind(Multiclass, ("labels_", "n_features_"), _check_structure),
    "MaxAbsScaler": Kind(MaxAbsScaler, ("scale_", "max_abs_", "n_samples_seen_"), _check_scaler),
    "TableEncoder": Kind(TableEncoder, ("columns",), _check_encoder),
    "PathSearchCV": Kind(PathSearchCV, _SEARCH, _check_search),
    "Pipeline": Kind(Pipeline, (), _check_pipeline),
}
