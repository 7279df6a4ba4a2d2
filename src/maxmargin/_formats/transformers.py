"""scikit-learn's objects as plain data, in terms that no release of scikit-learn changes.

A file holds only the parameters listed here, and public fitted attributes. Where an object has
private state too, it is fitted again on rows made to give the same result.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

Fields = dict[str, Any]

PARAMETERS: dict[Any, tuple[str, ...]] = {
    Pipeline: ("steps", "memory", "verbose"),
    MaxAbsScaler: ("copy",),
    MinMaxScaler: ("copy", "feature_range", "clip"),
    StandardScaler: ("copy", "with_mean", "with_std"),
    SimpleImputer: (
        "missing_values", "strategy", "fill_value", "copy", "add_indicator", "keep_empty_features",
    ),
    TfidfVectorizer: (
        "input", "encoding", "decode_error", "strip_accents", "lowercase", "preprocessor",
        "tokenizer", "analyzer", "stop_words", "token_pattern", "ngram_range", "max_df", "min_df",
        "max_features", "vocabulary", "binary", "dtype", "norm", "use_idf", "smooth_idf",
        "sublinear_tf",
    ),
}  # fmt: skip
# Not every release has these, so they are stored only where they are in use.
_LATER = {MaxAbsScaler: ("clip",), Pipeline: ("transform_input",)}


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
    if kind is SimpleImputer:
        parameters["missing_values"] = gap_of(step)
        state = _imputer_state(step, state) if "statistics_" in state else state
    if kind is TfidfVectorizer:
        parameters, state = _vectoriser_data(step, parameters, state)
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
    return step, _REFITS[kind](step, dict(state)) if kind in _REFITS else state


def gap_of(imputer: SimpleImputer) -> Any:
    """Among numbers, pandas' NA becomes NaN."""
    return np.nan if repr(imputer.missing_values) == "<NA>" else imputer.missing_values


def indicated(imputer: SimpleImputer) -> Any:
    """Return the features whose gaps the imputer marks."""
    return imputer.indicator_.features_ if imputer.add_indicator else np.empty(0, np.intp)


def _imputer_state(imputer: SimpleImputer, state: Fields) -> Fields:
    try:
        statistics = np.asarray(state["statistics_"], np.float64)
    except ValueError:
        raise TypeError(
            "A model file holds only an imputer of numbers. TableEncoder fills gaps in text."
        ) from None
    return state | {"statistics_": statistics, "indicated": indicated(imputer)}


def _refit_imputer(imputer: SimpleImputer, state: Fields) -> Fields:
    if "statistics_" in state:
        gap = imputer.missing_values
        rows = np.full((2, state["n_features_in_"]), 1.0 if gap == 0 else 0.0)
        rows[1, state.pop("indicated")] = gap
        imputer.fit(rows)
    return state


def _vectoriser_data(step: Any, parameters: Fields, state: Fields) -> tuple[Fields, Fields]:
    parameters["dtype"] = np.dtype(step.dtype).name
    if not isinstance(step.stop_words, str | None):
        parameters["stop_words"] = sorted(step.stop_words)
    if isinstance(step.vocabulary, set | frozenset):
        parameters["vocabulary"] = sorted(step.vocabulary)
    if hasattr(step, "vocabulary_"):
        state = {"terms": step.get_feature_names_out()} | state
        state |= {"idf_": step.idf_} if step.use_idf else {}
    return parameters, state


def _refit_vectoriser(step: TfidfVectorizer, state: Fields) -> Fields:
    step.dtype = np.dtype(step.dtype).type
    if "terms" in state:
        given, step.vocabulary = step.vocabulary, state.pop("terms").tolist()
        step.fit([""])
        step.vocabulary, step.fixed_vocabulary_ = given, given is not None
    return state


_REFITS: dict[Any, Callable[[Any, Fields], Fields]] = {
    SimpleImputer: _refit_imputer,
    TfidfVectorizer: _refit_vectoriser,
}
