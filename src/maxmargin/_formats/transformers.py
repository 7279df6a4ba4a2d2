"""scikit-learn's objects as plain data, in terms that no release of scikit-learn changes.

A file holds only the parameters listed here, and public fitted attributes. Where an object has
private state too, it is fitted again on rows made to give the same result.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import sklearn
from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, SelectPercentile, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

Fields = dict[str, Any]

_WORDS = (
    "input", "encoding", "decode_error", "strip_accents", "lowercase", "preprocessor", "tokenizer",
    "analyzer", "stop_words", "token_pattern", "ngram_range", "max_df", "min_df", "max_features",
    "vocabulary", "binary", "dtype",
)  # fmt: skip
_WEIGHTING = "norm", "use_idf", "smooth_idf", "sublinear_tf"
_CATEGORIES = "categories", "dtype", "handle_unknown", "min_frequency", "max_categories"
_SVD = "n_components", "tol", "n_oversamples", "power_iteration_normalizer", "random_state"
_BRANCHES = "n_jobs", "transformer_weights", "verbose", "verbose_feature_names_out"

PARAMETERS: dict[Any, tuple[str, ...]] = {
    Pipeline: ("steps", "memory", "verbose"),
    MaxAbsScaler: ("copy",),
    MinMaxScaler: ("copy", "feature_range", "clip"),
    StandardScaler: ("copy", "with_mean", "with_std"),
    SimpleImputer: (
        "missing_values", "strategy", "fill_value", "copy", "add_indicator", "keep_empty_features",
    ),
    CountVectorizer: _WORDS,
    TfidfVectorizer: (*_WORDS, *_WEIGHTING),
    TfidfTransformer: _WEIGHTING,
    RobustScaler: ("with_centering", "with_scaling", "quantile_range", "copy", "unit_variance"),
    Normalizer: ("norm", "copy"),
    Binarizer: ("threshold", "copy"),
    FunctionTransformer: (
        "func", "inverse_func", "validate", "accept_sparse", "check_inverse", "feature_names_out",
    ),
    PowerTransformer: ("method", "standardize", "copy"),
    QuantileTransformer: (
        "n_quantiles", "output_distribution", "ignore_implicit_zeros", "subsample", "random_state",
        "copy",
    ),
    PolynomialFeatures: ("degree", "interaction_only", "include_bias", "order"),
    OneHotEncoder: (*_CATEGORIES, "drop", "sparse_output"),
    OrdinalEncoder: (*_CATEGORIES, "unknown_value", "encoded_missing_value"),
    PCA: (*_SVD, "copy", "whiten", "svd_solver", "iterated_power"),
    TruncatedSVD: (*_SVD, "algorithm", "n_iter"),
    SelectKBest: ("score_func", "k"),
    SelectPercentile: ("score_func", "percentile"),
    VarianceThreshold: ("threshold",),
    Nystroem: (
        "kernel", "gamma", "coef0", "degree", "kernel_params", "n_components", "random_state",
        "n_jobs",
    ),
    RBFSampler: ("gamma", "n_components", "random_state"),
    FeatureUnion: ("transformer_list", *_BRANCHES),
    ColumnTransformer: ("transformers", "remainder", "sparse_threshold", *_BRANCHES),
}  # fmt: skip
# Not every release has these, so they are stored only where they are in use.
_LATER = {
    MaxAbsScaler: ("clip",),
    Pipeline: ("transform_input",),
    ColumnTransformer: ("force_int_remainder_cols",),
}
# Functions that are stored by name.
_FUNCTIONS = {
    function.__name__: function
    for function in (
        np.log, np.log1p, np.exp, np.expm1, np.sqrt, feature_selection.chi2,
        feature_selection.f_classif, feature_selection.f_regression, feature_selection.r_regression,
        feature_selection.mutual_info_classif, feature_selection.mutual_info_regression,
    )
}  # fmt: skip
_TAKE_FUNCTIONS = {"score_func", "func", "inverse_func"}


def take_apart(step: Any, state: Fields) -> tuple[Fields, Fields]:
    """Return the parameters and the state to store, given the attributes that are stored as is."""
    kind, parameters = type(step), {}
    signature = inspect.signature(kind).parameters
    for name, value in step.get_params(deep=False).items():
        is_set = name in signature and value is not signature[name].default
        if name in PARAMETERS[kind] or (is_set and name in _LATER.get(kind, ())):
            parameters[name] = value
        elif is_set and value != signature[name].default:
            raise TypeError(
                f"A model file can't hold a {kind.__name__} with {name}={value!r}. "
                "Leave that at its default, or use pickle."
            )
    if "dtype" in parameters:
        parameters["dtype"] = np.dtype(step.dtype).name
    for name in _TAKE_FUNCTIONS.intersection(parameters):
        if parameters[name] in _FUNCTIONS.values():
            parameters[name] = parameters[name].__name__
    output = getattr(step, "_sklearn_output_config", {}).get("transform")
    if output in ("pandas", "polars"):
        state = state | {"output": output}
    if kind in _PRIVATE:
        _PRIVATE[kind][0](step, parameters, state := dict(state))
    return parameters, state


def build(kind: Any, parameters: Fields, state: Fields) -> tuple[Any, Fields]:
    """Return the object, and the attributes that are still to be set."""
    known = inspect.signature(kind).parameters
    for name in parameters.keys() - known:
        if parameters[name]:
            raise ImportError(
                f"This model's {kind.__name__} has {name}={parameters[name]!r}, which "
                f"scikit-learn {sklearn.__version__} lacks. Upgrade scikit-learn."
            )
    step = kind(**{name: value for name, value in parameters.items() if name in known})
    if "dtype" in parameters:
        step.dtype = np.dtype(step.dtype).type
    for name in _TAKE_FUNCTIONS.intersection(parameters):
        setattr(step, name, parameters[name] and _FUNCTIONS[parameters[name]])
    output = (state := dict(state)).pop("output", None)
    if kind in _PRIVATE and state.keys() - {"source"}:
        _PRIVATE[kind][1](step, state)
    if output:
        step.set_output(transform=output)
    return step, state


def positions_of(step: ColumnTransformer, chosen: Any) -> list[int]:
    """Return the columns that names, positions, a mask or a slice pick."""
    names = list(getattr(step, "feature_names_in_", ()))
    if isinstance(chosen, slice):
        start, stop = (
            names.index(end) + k if isinstance(end, str) else end
            for k, end in enumerate((chosen.start, chosen.stop))
        )
        return list(range(step.n_features_in_))[start : stop : chosen.step]
    own: list[Any] = [chosen] if np.isscalar(chosen) else list(chosen)
    own = [names.index(name) if isinstance(name, str) else name for name in own]
    return np.arange(step.n_features_in_)[own].tolist()


def gap_of(imputer: SimpleImputer) -> Any:
    """Among numbers, pandas' NA becomes NaN."""
    return np.nan if repr(imputer.missing_values) == "<NA>" else imputer.missing_values


def indicated(imputer: SimpleImputer) -> Any:
    """Return the features whose gaps the imputer marks."""
    return imputer.indicator_.features_ if imputer.add_indicator else np.empty(0, np.intp)


def _store_imputer(imputer: SimpleImputer, parameters: Fields, state: Fields) -> None:
    parameters["missing_values"] = gap_of(imputer)
    if "statistics_" in state:
        values = state["statistics_"]
        state["indicated"] = indicated(imputer)
        state["statistics_"] = values.tolist() if values.dtype == object else values.astype(float)


def _refit_imputer(imputer: SimpleImputer, state: Fields) -> None:
    """Statistics that are a list may hold text."""
    gap, kind = imputer.missing_values, object if isinstance(state["statistics_"], list) else float
    rows = np.full((2, state["n_features_in_"]), 1.0 if gap == 0 else 0.0, kind)
    rows[1, state.pop("indicated")] = gap
    imputer.fit(rows)
    state["statistics_"] = np.array(state["statistics_"], kind)


def _store_vectoriser(step: Any, parameters: Fields, state: Fields) -> None:
    if not isinstance(step.stop_words, str | None):
        parameters["stop_words"] = sorted(step.stop_words)
    if isinstance(step.vocabulary, set | frozenset):
        parameters["vocabulary"] = sorted(step.vocabulary)
    if hasattr(step, "vocabulary_"):
        state["terms"] = step.get_feature_names_out()
        state |= {"idf_": step.idf_} if parameters.get("use_idf") else {}


def _refit_vectoriser(step: Any, state: Fields) -> None:
    given, step.vocabulary = step.vocabulary, state.pop("terms").tolist()
    step.fit([""])
    step.vocabulary, step.fixed_vocabulary_ = given, given is not None


def _store_encoder(step: Any, parameters: Fields, state: Fields) -> None:
    """Levels may mix text, numbers and gaps, so they are kept as lists."""
    if not isinstance(step.categories, str):
        parameters["categories"] = [list(own) for own in step.categories]
    if not isinstance(parameters.get("drop"), str | None):
        parameters["drop"] = list(step.drop)
    if "categories_" in state:
        rare = getattr(step, "infrequent_categories_", [None] * step.n_features_in_)
        state["infrequent"] = [[] if own is None else own.tolist() for own in rare]
        state["categories_"] = [(own.dtype.str, own.tolist()) for own in step.categories_]


def _refit_encoder(step: Any, state: Fields) -> None:
    """An infrequent level comes once, and any other more often."""
    levels = [np.array(own, kind) for kind, own in state["categories_"]]
    rare = state.pop("infrequent")
    rows = np.empty((2 * max(map(len, levels)), len(levels)), object)
    for k, own in enumerate(levels):
        names = set(map(repr, rare[k]))  # NaN equals nothing.
        common = np.array([level for level in own.tolist() if repr(level) not in names], object)
        rows[:, k] = [*rare[k], *np.resize(common, len(rows) - len(rare[k]))]
    given = {
        name: getattr(step, name) for name in ("categories", "min_frequency", "max_categories")
    }
    is_grouping = given["min_frequency"] or given["max_categories"]
    step.set_params(
        categories=levels, min_frequency=2 if is_grouping else None, max_categories=None
    )
    step.fit(rows).set_params(**given)
    state["categories_"] = levels


def _store_columns(step: ColumnTransformer, parameters: Fields, state: Fields) -> None:
    """A function that picks columns is code, so what it picked is stored."""
    if not hasattr(step, "transformers_"):
        return
    names = list(getattr(step, "feature_names_in_", range(step.n_features_in_)))
    fitted = {name: (own, chosen) for name, own, chosen in step.transformers_}
    parameters["transformers"] = []
    for name, template, _ in step.transformers:
        chosen = [names[k] for k in positions_of(step, fitted[name][1])]
        is_one = np.isscalar(fitted[name][1])
        parameters["transformers"].append((name, template, chosen[0] if is_one else chosen))
    templates = {name: own for name, own, _ in step.transformers} | {"remainder": step.remainder}
    state["fitted"] = {
        n: own for n, (own, _) in fitted.items() if not isinstance(templates[n], str)
    }
    state["output_indices_"] = {n: (own.start, own.stop) for n, own in step.output_indices_.items()}


def _refit_columns(step: ColumnTransformer, state: Fields) -> None:
    """It finds its columns with no steps to fit, and then gets the fitted ones."""
    given = {"transformers": step.transformers, "remainder": step.remainder}
    fitted = state.pop("fitted")
    stubs = [(name, "drop" if name in fitted else own, at) for name, own, at in step.transformers]
    rows: Any = np.zeros((1, state["n_features_in_"]))
    if "feature_names_in_" in state:
        rows = pl.DataFrame(rows, list(state["feature_names_in_"]), orient="row")
    step.transformers, step.remainder = stubs, "drop" if step.remainder == "drop" else "passthrough"
    vars(step.fit(rows)).update(given)
    state["transformers_"] = [
        (name, fitted.get(name, own), at) for name, own, at in step.transformers_
    ]
    state["output_indices_"] = {
        name: slice(*ends) for name, ends in state["output_indices_"].items()
    }


def _store_scaler(step: PowerTransformer, _: Fields, state: Fields) -> None:
    state |= {"scaler": scaler} if (scaler := getattr(step, "_scaler", None)) else {}


def _restore_scaler(_: PowerTransformer, state: Fields) -> None:
    state |= {"_scaler": state.pop("scaler")} if "scaler" in state else {}


def _store_nothing(*_: Any) -> None:
    """Its public attributes say it all."""


def _refit_on_zeros(step: Any, state: Fields) -> None:
    step.fit(np.zeros((1, state["n_features_in_"])))


def _count_outputs(_: Any, state: Fields) -> None:
    state["_n_features_out"] = len(
        state["normalization_" if "components_" in state else "random_offset_"]
    )


# For each kind with private state: what adds to its stored form, and what restores it from that.
_PRIVATE: dict[Any, tuple[Callable[..., None], Callable[..., None]]] = {
    SimpleImputer: (_store_imputer, _refit_imputer),
    **dict.fromkeys((CountVectorizer, TfidfVectorizer), (_store_vectoriser, _refit_vectoriser)),
    **dict.fromkeys((OneHotEncoder, OrdinalEncoder), (_store_encoder, _refit_encoder)),
    **dict.fromkeys((Nystroem, RBFSampler), (_store_nothing, _count_outputs)),
    ColumnTransformer: (_store_columns, _refit_columns),
    PowerTransformer: (_store_scaler, _restore_scaler),
    PolynomialFeatures: (_store_nothing, _refit_on_zeros),
}
