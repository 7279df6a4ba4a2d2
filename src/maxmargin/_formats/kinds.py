"""The kinds of object that a model file may hold: what is stored of each, and what must agree.

This table is the file format. Changing the meaning of an entry needs a new format version.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from maxmargin._estimators.base import HISTORY
from maxmargin._estimators.linear import LinearSVC
from maxmargin._estimators.sgd import SGDSVC


class Kind(NamedTuple):
    type: type
    state: tuple[str, ...]
    check: Callable[[Any], None]


# `_source` is what the command line knows of the training file, such as its index base.
OPTIONAL_STATE = ("n_features_in_", "feature_names_in_", "_source")
_FIT = ("objective_", "duality_gap_", "converged_", "n_iter_", "history_")
_MARGIN = (*_FIT, "classes_", "intercept_", "support_", "dual_coef_", "margin_width_", "_pairwise")
_DESCENT = ("_live", "_iterates", "_averages", "_clocks", "_seen")


def _expect(owner: Any, name: str, kinds: str, *shape: int | None) -> Any:
    """Return an array, after checking its dtype's kind and its shape. None allows any length."""
    value = getattr(owner, name)
    if not isinstance(value, np.ndarray) and not scipy.sparse.issparse(value):
        raise TypeError(f"{name} is not an array")
    fits = len(shape) == value.ndim and all(
        wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=True)
    )
    if value.dtype.kind not in kinds or not fits:
        raise ValueError(f"{name} is {value.dtype} of shape {value.shape}, not of shape {shape}")
    if (
        value.dtype.kind == "f"
        and np.isnan(value.data if scipy.sparse.issparse(value) else value).any()
    ):
        raise ValueError(f"{name} holds NaN")
    return value


def _check_fit(model: Any) -> None:
    if not all(isinstance(figure, float) for figure in (model.objective_, model.duality_gap_)):
        raise TypeError("the objective or the gap is not a number")
    if _expect(model, "history_", "V", None).dtype != HISTORY:
        raise ValueError("history_ has other fields than it should")
    if not isinstance(model.converged_, bool | None) or np.asarray(model.n_iter_).dtype.kind != "i":
        raise TypeError("converged_ or n_iter_ has the wrong type")


def _count_outputs(model: Any) -> int:
    """Check what all margin classifiers hold, and return the number of their outputs."""
    _check_fit(model)
    if hasattr(model, "feature_names_in_"):
        _expect(model, "feature_names_in_", "O", model.n_features_in_)
    n_classes = len(_expect(model, "classes_", "biufOSUMm", None))
    if n_classes < 2 or not (model.classes_[:-1] < model.classes_[1:]).all():
        raise ValueError("classes_ must hold at least two labels, in order")
    n_outputs = n_classes * (n_classes - 1) // 2 if model._pairwise or n_classes == 2 else n_classes
    _expect(model, "intercept_", "f", n_outputs)
    if np.size(model.margin_width_) not in (n_outputs, n_classes * (n_classes - 1) // 2):
        raise ValueError("margin_width_ does not match the classes")
    return n_outputs


def _check_linear(model: Any) -> None:
    model._check_parameters()
    if vars(model).keys().isdisjoint(_FIT):
        return  # A template, such as the estimator that a search was given.
    n_outputs = _count_outputs(model)
    _expect(model, "coef_", "f", n_outputs, model.n_features_in_)
    if hasattr(model, "support_") or hasattr(model, "dual_coef_"):
        _expect(model, "dual_coef_", "f", n_outputs, len(_expect(model, "support_", "i", None)))


def _check_sgd(model: Any) -> None:
    _check_linear(model)
    if model.__sklearn_is_fitted__():
        live = _expect(model, "_live", "i", None)
        if len(live) < 2 or not np.array_equal(
            live, np.intersect1d(live, range(len(model.classes_)))
        ):
            raise ValueError("_live must list at least two of the classes")
        shape = _expect(model, "_iterates", "f", *model._iterates.shape).shape
        _expect(model, "_averages", "f", *shape)
        _expect(model, "_clocks", "f", shape[0], 2)
        _expect(model, "_seen", "f", 3)


def _check_scaler(scaler: Any) -> None:
    if not (_expect(scaler, "scale_", "f", scaler.n_features_in_) > 0).all():
        raise ValueError("scale_ must be positive")


def _check_pipeline(pipeline: Any) -> None:
    *transformers, last = (step for _, step in pipeline.steps)
    if not all(hasattr(step, "transform") for step in transformers) or not hasattr(last, "predict"):
        raise ValueError("a Pipeline must be transformers and then a classifier")
    if pipeline.memory is not None:
        raise ValueError("a Pipeline's memory is a folder of this machine; set it to None")


KINDS = {
    "LinearSVC": Kind(LinearSVC, (*_MARGIN, "coef_", "n_support_"), _check_linear),
    "SGDSVC": Kind(SGDSVC, (*_MARGIN, "coef_", "n_support_", *_DESCENT), _check_sgd),
    "MaxAbsScaler": Kind(MaxAbsScaler, ("scale_", "max_abs_", "n_samples_seen_"), _check_scaler),
    "Pipeline": Kind(Pipeline, (), _check_pipeline),
}
