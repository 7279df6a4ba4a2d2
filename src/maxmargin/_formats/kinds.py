"""The kinds of object that a model file may hold: what is stored of each, and what must agree.

This table is the file format. Changing the meaning of an entry needs a new format version.
"""

import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from maxmargin._data.encoder import TableEncoder
from maxmargin._estimators.base import HISTORY
from maxmargin._estimators.kernel import SVC
from maxmargin._estimators.linear import LinearSVC
from maxmargin._estimators.pipelines import final_step
from maxmargin._estimators.search import PathSearchCV
from maxmargin._estimators.sgd import SGDSVC
from maxmargin._estimators.structured import StructuredSVM
from maxmargin.structures import Chain, Multiclass


class Kind(NamedTuple):
    type: type
    state: tuple[str, ...]
    check: Callable[[Any], None]


# `_source` is what the command line knows of the training file, such as its index base.
OPTIONAL_STATE = ("n_features_in_", "feature_names_in_", "_source")
_FIT = ("objective_", "duality_gap_", "converged_", "n_iter_", "history_")
_MARGIN = (
    *_FIT,
    "classes_",
    "intercept_",
    "support_",
    "dual_coef_",
    "margin_width_",
    "_pairwise",
    "_sharpness",
    "_ranks",
)
_SEARCH = (
    "cv_results_", "best_estimator_", "best_index_", "best_params_", "best_score_", "at_edge_",
    "n_splits_", "refit_time_", "multimetric_",
)  # fmt: skip
_KERNEL = ("n_support_", "support_vectors_", "class_weight_", "shape_fit_", "_gamma", "_coef")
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
    if not 0 < getattr(model, "_sharpness", 1.0) < np.inf:
        raise ValueError("the calibration must be a positive number")
    if hasattr(model, "_ranks"):
        _expect(model, "_ranks", "i", n_classes)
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


def _check_kernel(model: Any) -> None:
    model._check_parameters()
    if vars(model).keys().isdisjoint(_FIT):
        return
    n_outputs, n_classes = _count_outputs(model), len(model.classes_)
    support = _expect(model, "support_", "i", None)
    counts = _expect(model, "n_support_", "i", n_classes)
    _expect(model, "dual_coef_", "f", n_classes - 1 if model._pairwise else n_outputs, len(support))
    if (counts < 0).any() or sum(counts.tolist()) != len(support) or not 0 <= model._gamma < np.inf:
        raise ValueError("n_support_ or gamma does not fit the support vectors")
    if model.kernel == "precomputed":
        if not ((support >= 0) & (support < model.n_features_in_)).all():
            raise ValueError("support_ points outside the kernel")
    elif (
        _expect(model, "support_vectors_", "f", len(support), model.n_features_in_).dtype
        != np.float64
    ):
        raise TypeError("support_vectors_ must be float64")
    if model.kernel == "linear":
        _expect(model, "_coef", "f", n_outputs, model.n_features_in_)


def _check_structure(structure: Any) -> None:
    if hasattr(structure, "labels_"):
        if not 2 <= len(set(structure.labels_)) == len(structure.labels_):
            raise ValueError("labels_ must hold at least two labels, all different")
        if isinstance(structure, Chain) and len(_expect(structure, "feature_names_", "O", None)):
            _expect(structure, "feature_names_", "O", structure.n_features_)


def _check_structured(model: Any) -> None:
    model._check_parameters()
    _check_fit(model)
    structure, n_labels = model.structure_, len(model.structure_.labels_)
    n_rows = operator.index(structure.n_features_) + (1 + n_labels) * structure._is_sequential
    if (
        structure.n_features_ < 1
        or _expect(model, "coef_", "f", n_rows * n_labels).dtype != np.float64
    ):
        raise ValueError("coef_ must be float64, for at least one feature")


def _check_scaler(scaler: Any) -> None:
    if (
        hasattr(scaler, "scale_")
        and not (_expect(scaler, "scale_", "f", scaler.n_features_in_) > 0).all()
    ):
        raise ValueError("scale_ must be positive")


def _check_encoder(encoder: Any) -> None:
    if not hasattr(encoder, "_columns"):
        return
    _expect(encoder, "feature_names_in_", "O", len(encoder._columns))
    for column in (SimpleNamespace(**fields) for fields in encoder._columns):
        if column.role in ("number", "date"):
            if not np.isfinite([column.fill, column.shift, 1 / column.divisor]).all():
                raise ValueError(f"column {column.name!r} has a scaling that is not finite")
        elif column.role == "category":
            _expect(column, "levels", "O", len(set(_expect(column, "keys", "O", None))))
            _expect(column, "keys", "O", len(column.levels))
        elif column.role == "text":
            _expect(column, "idf", "f", len(_expect(column, "vocabulary", "O", None)))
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
        raise ValueError("a Pipeline must be transformers and then a classifier")
    if transformers and hasattr(last, "n_features_in_"):
        n_features = len(transformers[-1].get_feature_names_out())
        if n_features != last.n_features_in_:
            raise ValueError(f"{n_features} features are made for a model of {last.n_features_in_}")
    if pipeline.memory is not None:
        raise ValueError("a Pipeline's memory is a folder of this machine; set it to None")


KINDS = {
    "LinearSVC": Kind(LinearSVC, (*_MARGIN, "coef_", "n_support_"), _check_linear),
    "SGDSVC": Kind(SGDSVC, (*_MARGIN, "coef_", "n_support_", *_DESCENT), _check_sgd),
    "SVC": Kind(SVC, (*_MARGIN, *_KERNEL), _check_kernel),
    "StructuredSVM": Kind(StructuredSVM, (*_FIT, "coef_", "structure_"), _check_structured),
    "Chain": Kind(Chain, ("labels_", "n_features_", "feature_names_"), _check_structure),
    "Multiclass": Kind(Multiclass, ("labels_", "n_features_"), _check_structure),
    "MaxAbsScaler": Kind(MaxAbsScaler, ("scale_", "max_abs_", "n_samples_seen_"), _check_scaler),
    "TableEncoder": Kind(TableEncoder, ("_columns",), _check_encoder),
    "PathSearchCV": Kind(PathSearchCV, _SEARCH, _check_search),
    "Pipeline": Kind(Pipeline, (), _check_pipeline),
}
