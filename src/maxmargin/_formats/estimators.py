"""Turns estimators into `Stored` data, and back. Only the listed classes are ever built."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from maxmargin._data.encoder import TableEncoder
from maxmargin._estimators.base import CertifiedEstimator
from maxmargin._estimators.classification import SVC, LinearSVC, NuSVC
from maxmargin._estimators.machine import SupportVectorMachine, model_of
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.regression import SVR, LinearSVR, NuSVR
from maxmargin._estimators.search import PathSearchCV
from maxmargin._estimators.search_scoring import Scoring
from maxmargin._estimators.sgd import SGDSVC
from maxmargin._estimators.structured import StructuredSVM
from maxmargin._formats.kinds import KINDS
from maxmargin._formats.stored import Stored
from maxmargin._model import StructuredModel, source
from maxmargin.structures import Chain, Multiclass

CLASSES = {
    kind.__name__: kind
    for kind in (
        LinearSVC, SGDSVC, SVC, NuSVC, LinearSVR, SVR, NuSVR, OneClassSVM, StructuredSVM, Chain,
        Multiclass, MaxAbsScaler, StandardScaler, TableEncoder, PathSearchCV, Pipeline,
    )
}  # fmt: skip
# Other state is the attribute of the same name.
_ATTRIBUTES = {"model": "__model__", "columns": "__columns__", "source": source.ATTRIBUTE}


def to_stored(value: Any) -> Any:
    """Return the value with each estimator in it as data. Arrays are shared, not copied."""
    kind = type(value).__name__
    if CLASSES.get(kind) is not type(value):
        return _with_each(to_stored, value)
    places = {key: _ATTRIBUTES.get(key, key) for key in KINDS[kind].keys}
    state = {key: vars(value)[place] for key, place in places.items() if place in vars(value)}
    if "model" in state and isinstance(value, SupportVectorMachine):
        state["model"] = model_of(value)
    return Stored(kind, to_stored(value.get_params(deep=False)), to_stored(state))


def from_stored(value: Any) -> Any:
    if not isinstance(value, Stored):
        return _with_each(from_stored, value)
    estimator = CLASSES[value.kind](**from_stored(value.parameters))
    for key, part in value.state.items():
        setattr(estimator, _ATTRIBUTES.get(key, key), from_stored(part))
    if isinstance(estimator, CertifiedEstimator):
        estimator.__validate__()
    if isinstance(estimator, PathSearchCV):
        estimator.scorer_ = Scoring(estimator.estimator, estimator.scoring).public
    return estimator


def _with_each(convert: Callable[[Any], Any], value: Any) -> Any:
    """Convert the parts of any value that may hold an estimator."""
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    if type(value) is dict:
        return {key: convert(part) for key, part in value.items()}
    if isinstance(value, StructuredModel):
        return replace(value, structure=convert(value.structure))
    return value
