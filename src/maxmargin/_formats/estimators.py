"""Turns estimators into `Stored` data, and back. Only the listed classes are ever built."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from maxmargin._data.encoder import TableEncoder
from maxmargin._estimators.base import CertifiedEstimator
from maxmargin._estimators.classification import SVC, LinearSVC, NuSVC
from maxmargin._estimators.machine import SupportVectorMachine, model_of
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.pipelines import with_arrays_inside
from maxmargin._estimators.ranking import RankSVM
from maxmargin._estimators.regression import SVR, LinearSVR, NuSVR
from maxmargin._estimators.sgd import SGDSVC
from maxmargin._estimators.structured import StructuredSVM
from maxmargin._formats import transformers
from maxmargin._formats.kinds import KINDS
from maxmargin._formats.stored import Stored
from maxmargin._formats.svm_scale import RangeScaler
from maxmargin._model import StructuredModel, source
from maxmargin._search.scoring import Scoring
from maxmargin._search.search import PathSearchCV
from maxmargin.structures import Chain, Multiclass

CLASSES = {
    kind.__name__: kind
    for kind in (
        LinearSVC, SGDSVC, SVC, NuSVC, LinearSVR, SVR, NuSVR, OneClassSVM, RankSVM, StructuredSVM,
        Chain, Multiclass, TableEncoder, PathSearchCV, RangeScaler, *transformers.PARAMETERS,
    )
}  # fmt: skip
# Other state is the attribute of the same name.
_ATTRIBUTES = {"model": "__model__", "columns": "__columns__", "source": source.ATTRIBUTE}


def to_stored(value: Any) -> Any:
    """Return the value with each estimator in it as data. Arrays are shared, not copied."""
    kind = type(value).__name__
    if CLASSES.get(kind) is not type(value):
        if hasattr(value, "best_estimator_"):  # Another library's search is much else than data.
            return to_stored(value.best_estimator_)
        return _with_each(to_stored, value)
    places = {key: _ATTRIBUTES.get(key, key) for key in KINDS[kind].keys}
    state = {key: vars(value)[place] for key, place in places.items() if place in vars(value)}
    if "model" in state and isinstance(value, SupportVectorMachine):
        state["model"] = model_of(value)
    parameters = value.get_params(deep=False)
    if type(value) in transformers.PARAMETERS:
        parameters, state = transformers.take_apart(value, state)
    return Stored(kind, to_stored(parameters), to_stored(state))


def from_stored(value: Any) -> Any:
    if not isinstance(value, Stored):
        return _with_each(from_stored, value)
    kind = CLASSES[value.kind]
    parameters, state = from_stored(value.parameters), from_stored(value.state)
    if kind in transformers.PARAMETERS:
        estimator, state = transformers.build(kind, parameters, state)
    else:
        estimator = kind(**parameters)
    for key, part in state.items():
        setattr(estimator, _ATTRIBUTES.get(key, key), part)
    if isinstance(estimator, CertifiedEstimator):
        estimator.__validate__()
    if isinstance(estimator, PathSearchCV):
        estimator.scorer_ = Scoring(estimator.estimator, estimator.scoring).public
    return with_arrays_inside(estimator) if value.kind == "Pipeline" else estimator


def _with_each(convert: Callable[[Any], Any], value: Any) -> Any:
    """Convert the parts of any value that may hold an estimator."""
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    if type(value) is dict:
        return {key: convert(part) for key, part in value.items()}
    if isinstance(value, StructuredModel):
        return replace(value, structure=convert(value.structure))
    return value
