"""The kinds of object that a model file may hold: what is stored of each, and what must agree.

These tables, with the values' fields, are the file format. Changing the meaning of an entry, or the
name of a value or a field, needs a new format version.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._data.columns import feature_names, summary
from maxmargin._data.cycles import CYCLES
from maxmargin._formats.model_checks import check_model, check_structured_model, expect, require
from maxmargin._formats.stored import Stored
from maxmargin._kernels import Kernel
from maxmargin._model import DescentState, Model, Proof, StructuredModel
from maxmargin._model.heads import (
    Classes,
    Interval,
    Multilabel,
    Outlier,
    Prior,
    Ranking,
    Regression,
    TopScore,
    Votes,
)
from maxmargin._model.scorers import KernelScorer, LinearScorer
from maxmargin._model.support import Support, SupportCounts

# A value is stored as its fields, under its class's name.
VALUES = {
    kind.__name__: kind
    for kind in (
        Model, StructuredModel, Proof, DescentState, LinearScorer, KernelScorer, Kernel, Support,
        SupportCounts, TopScore, Votes, Prior, Regression, Outlier, Multilabel, Ranking, Interval,
    )
}  # fmt: skip
_SEARCH = (
    "cv_results_", "best_estimator_", "best_index_", "best_params_", "best_score_", "at_edge_",
    "n_splits_", "refit_time_", "multimetric_",
)  # fmt: skip
# scikit-learn's steps that need no check of ours, since no compiled code of ours reads them.
_SPECTRUM = "components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"
_PLAIN_STEPS = {
    "RobustScaler": ("scale_", "center_"),
    "Normalizer": ("n_features_in_",),
    "Binarizer": ("n_features_in_",),
    "PowerTransformer": ("lambdas_", "scaler"),
    "QuantileTransformer": ("quantiles_", "references_", "n_quantiles_"),
    "PolynomialFeatures": ("n_features_in_",),
    "OneHotEncoder": ("categories_", "infrequent"),
    "OrdinalEncoder": ("categories_", "infrequent"),
    "PCA": (*_SPECTRUM, "mean_", "noise_variance_", "n_components_", "n_samples_"),
    "TruncatedSVD": _SPECTRUM,
    "SelectKBest": ("scores_", "pvalues_"),
    "SelectPercentile": ("scores_", "pvalues_"),
    "VarianceThreshold": ("variances_",),
    "Nystroem": ("components_", "component_indices_", "normalization_"),
    "RBFSampler": ("random_weights_", "random_offset_"),
    "TfidfTransformer": ("n_features_in_", "idf_"),
    "FunctionTransformer": (),
    "FeatureUnion": (),
    "ColumnTransformer": ("fitted", "sparse_output_", "output_indices_"),
}
_TRANSFORMERS = (
    "MaxAbsScaler", "MinMaxScaler", "StandardScaler", "SimpleImputer", "TfidfVectorizer",
    "CountVectorizer", "TableEncoder", "RangeScaler", *_PLAIN_STEPS,
)  # fmt: skip
_RANGES = ("scale_", "min_", "data_min_", "data_max_", "data_range_", "n_samples_seen_")
# The commands read these without building the estimator, which would check them all.
_NUMBER = int | float
_PARAMETERS = {
    "C": _NUMBER, "nu": _NUMBER, "epsilon": _NUMBER, "quantile": _NUMBER, "loss": str,
    "multi_class": str, "n_jobs": int | None, "device": str, "penalty": str, "l1_ratio": _NUMBER,
    "max_support": int | None,
}  # fmt: skip


class Kind(NamedTuple):
    """An object is stored as its parameters and its state."""

    state: tuple[str, ...]
    check: Callable[[Stored, Any], None]  # is also given the state, as attributes

    @property
    def keys(self) -> tuple[str, ...]:
        return *self.state, "n_features_in_", "feature_names_in_", "source", "output"


def check_object(stored: Stored) -> None:
    kind = KINDS[stored.kind]
    for key in stored.state:
        if key not in kind.keys:
            raise ValueError(f"a {stored.kind} has no {key!r}")
    for name, allowed in _PARAMETERS.items():
        if name in stored.parameters:
            require(stored.parameters[name], name, allowed)
    require(stored.state.get("source", {}), "the source", dict)
    kind.check(stored, SimpleNamespace(**stored.state))


def check_whole(stored: Stored) -> None:
    """Check that the outermost object is ready to predict."""
    *transformers, last = stored.steps()
    if last.kind in _TRANSFORMERS:
        raise TypeError(f"a {last.kind} alone can't predict; put it in a Pipeline")
    if "model" not in last.state and last.kind != "PathSearchCV":
        raise ValueError(f"the {last.kind} is no fitted predictor")
    for step in transformers:
        if not set(KINDS[step.kind].state[:1]) <= set(step.state):
            raise ValueError(f"the {step.kind} is not fitted")


def _check_machine(head_type: Any, svm: Stored, state: Any) -> None:
    if not hasattr(state, "model"):
        return  # A template, such as the estimator that a search was given.
    check_model(state.model, head_type, state.n_features_in_)
    if hasattr(state, "feature_names_in_"):
        expect(state, "feature_names_in_", "O", state.n_features_in_)
    names = getattr(state, "source", {}).get("labels")
    if names is not None and list(map(type, names)) != [str] * len(state.model.scorer.intercept):
        raise ValueError("the labels' names don't match the outputs")
    if state.model.descent is not None and svm.kind != "SGDSVC":
        raise ValueError("only an SGDSVC holds the state of its descent")


def _machine(head_type: Any) -> Kind:
    return Kind(("model",), partial(_check_machine, head_type))


def _check_structure(structure: Stored, state: Any) -> None:
    if hasattr(state, "labels_"):
        if not 2 <= len(set(state.labels_)) == len(state.labels_):
            raise ValueError("labels_ must hold at least two labels, all different")
        if structure.kind == "Chain" and len(expect(state, "feature_names_", "O", None)):
            expect(state, "feature_names_", "O", state.n_features_)


def _check_structured(_: Stored, state: Any) -> None:
    check_structured_model(state.model)


def _check_scaler(_: Stored, state: Any) -> None:
    if (
        hasattr(state, "scale_")
        and not (expect(state, "scale_", "f", state.n_features_in_) > 0).all()
    ):
        raise ValueError("scale_ must be positive")


def _check_standardiser(scaler: Stored, state: Any) -> None:
    if not hasattr(state, "scale_"):
        return
    if scaler.parameters["with_std"]:
        _check_scaler(scaler, state)
    if scaler.parameters["with_mean"]:
        expect(state, "mean_", "f", state.n_features_in_)


def _check_ranges(scaler: Stored, state: Any) -> None:
    if hasattr(state, "scale_"):
        _check_scaler(scaler, state)
        expect(state, "min_", "f", state.n_features_in_)


def _check_range_scaler(scaler: Stored, state: Any) -> None:
    for name in ("factors", "offsets"):
        expect(SimpleNamespace(**scaler.parameters), name, "f", state.n_features_in_)


def _check_imputer(_: Stored, state: Any) -> None:
    if hasattr(state, "statistics_"):
        if np.shape(state.statistics_) != (state.n_features_in_,):  # NaN marks an empty feature.
            raise ValueError("statistics_ must have a value for each feature")
        expect(state, "indicated", "i", None)


def _check_vectoriser(vectoriser: Stored, state: Any) -> None:
    if vectoriser.parameters["input"] != "content":
        raise ValueError(f"a {vectoriser.kind} that opens files is not data; give it the texts")
    if hasattr(state, "terms") and vectoriser.parameters.get("use_idf"):
        expect(state, "idf_", "f", len(expect(state, "terms", "O", None)))


def n_features_out(step: Stored) -> int | None:
    """Return the number of features that a fitted transformer makes, if that is known."""
    state = step.state
    if step.kind in (*_PLAIN_STEPS, "Pipeline") or isinstance(state.get("statistics_"), list):
        return None
    if step.kind == "TableEncoder":
        return len(feature_names(state["columns"]))
    if step.kind == "SimpleImputer":
        return int(np.count_nonzero(~np.isnan(state["statistics_"]))) + len(state["indicated"])
    return len(state["terms"]) if "terms" in state else state["n_features_in_"]


def _check_encoder(_: Stored, state: Any) -> None:
    if not hasattr(state, "columns"):
        return
    expect(state, "feature_names_in_", "O", len(state.columns))
    for column in (SimpleNamespace(**fields) for fields in state.columns):
        if column.role in ("number", "date", "time", "duration"):
            if not np.isfinite([column.fill, column.shift, 1 / column.divisor]).all():
                raise ValueError(f"column {column.name!r} has a scaling that is not finite")
            low, high = getattr(column, "range", (0, 0))
            if not np.isfinite([low, high, getattr(column, "mean", 0)]).all():
                raise ValueError(f"column {column.name!r} has a range that is not finite")
            low, high = getattr(column, "limits", (0, 0))
            sizes = [[end, 1 / size] for end, size in getattr(column, "excesses", ())]
            if not (low <= high and np.isfinite(sizes).all()):
                raise ValueError(f"column {column.name!r} has limits that make no sense")
            if hasattr(column, "knots"):
                expect(column, "ranks", "f", len(expect(column, "knots", "f", None)))
            if not set(getattr(column, "cycles", ())) <= set(CYCLES):
                raise ValueError(f"column {column.name!r} has an unknown cycle")
        elif column.role == "vector":
            for name in ("fill", "shift", "divisor"):
                expect(column, name, "f", column.width)
        elif column.role == "category":
            expect(column, "levels", "O", len(set(expect(column, "keys", "O", None))))
            expect(column, "keys", "O", len(column.levels))
            if hasattr(column, "shares"):
                expect(column, "shares", "f", len(column.levels))
        elif column.role == "text":
            expect(column, "idf", "f", len(expect(column, "vocabulary", "O", None)))
        elif column.role != "dropped":
            raise ValueError(f"column {column.name!r} has an unknown role")
    if list(summary(state.columns)) != state.feature_names_in_.tolist():
        raise ValueError("the columns and their names disagree")


def _check_search(_: Stored, state: Any) -> None:
    if not hasattr(state, "best_index_"):
        return
    point, best = state.cv_results_["params"][state.best_index_], state.best_params_
    if point.keys() != best.keys() or not all(np.array_equal(point[k], best[k]) for k in best):
        raise ValueError("the search's results and its best parameters disagree")


def _check_pipeline(pipeline: Stored, _: Any) -> None:
    steps = pipeline.own_steps()
    if not all(isinstance(step, Stored) for step in steps) or not all(
        inner.kind in _TRANSFORMERS for step in steps[:-1] for inner in step.steps()
    ):
        raise ValueError("a Pipeline must be transformers and then a predictor")
    for step, later in pairwise(steps):
        wanted = later.state.get("n_features_in_")
        if wanted is not None and (made := n_features_out(step)) not in (wanted, None):
            raise ValueError(f"{made} features are made for a model of {wanted}")
    if pipeline.parameters.get("memory") is not None:
        raise ValueError("a Pipeline's memory is a folder of this machine; set it to None")


KINDS = {
    "LinearSVC": _machine(Classes | Multilabel),
    "SGDSVC": _machine(Classes),
    "SVC": _machine(Classes | Multilabel),
    "NuSVC": _machine(Classes),
    "LinearSVR": _machine(Regression),
    "SVR": _machine(Regression),
    "NuSVR": _machine(Regression),
    "OneClassSVM": _machine(Outlier),
    "RankSVM": _machine(Ranking),
    "StructuredSVM": Kind(("model",), _check_structured),
    "Chain": Kind(("labels_", "n_features_", "feature_names_"), _check_structure),
    "Multiclass": Kind(("labels_", "n_features_"), _check_structure),
    "MaxAbsScaler": Kind(("scale_", "max_abs_", "n_samples_seen_"), _check_scaler),
    "StandardScaler": Kind(("scale_", "mean_", "var_", "n_samples_seen_"), _check_standardiser),
    "MinMaxScaler": Kind(_RANGES, _check_ranges),
    "RangeScaler": Kind(("n_features_in_",), _check_range_scaler),
    "SimpleImputer": Kind(("statistics_", "indicated"), _check_imputer),
    "TfidfVectorizer": Kind(("terms", "idf_"), _check_vectoriser),
    "CountVectorizer": Kind(("terms",), _check_vectoriser),
    **{name: Kind(state, lambda *_: None) for name, state in _PLAIN_STEPS.items()},
    "TableEncoder": Kind(("columns",), _check_encoder),
    "PathSearchCV": Kind(_SEARCH, _check_search),
    "Pipeline": Kind((), _check_pipeline),
}
