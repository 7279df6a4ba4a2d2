"""Checks X, y and the weights, and puts them in the form that the solvers take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from maxmargin._dask import is_dask
from maxmargin._matrix import canonical_csr
from maxmargin._types import Array, Data, Floats

_FLOATS = [np.float64, np.float32]


@dataclass(frozen=True)
class Targets:
    """The labels of the training rows, and how much each row counts."""

    classes: Array
    codes: Array  # positions in `classes`
    weights: Floats  # sample weight times class weight
    live: Array  # the codes of the classes that have any weight
    factors: Floats  # the class weights

    def costs(self, C: float, rows: Array) -> Floats:
        """Return some rows' factors on their loss. Under a hard margin, all count alike."""
        if math.isinf(C):
            return np.ones(len(rows))
        weights = self.weights if len(rows) == len(self.weights) else self.weights[rows]
        return weights if C == 1 else C * weights


def check_features(estimator: Any, X: Data, *, reset: bool) -> Data:
    """Return X as a float array or canonical CSR. Its values are checked where they are read."""
    if is_dask(X):
        raise ValueError(
            f"{type(estimator).__name__} can't train on a Dask cluster. "
            "Use LinearSVC, or bring the rows into memory with X.compute()."
        )
    if scipy.sparse.issparse(X):
        X = canonical_csr(X)
    is_ready = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS
    if is_ready and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's checks take longer than a small fit, and this input needs only one.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    try:
        return validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=_FLOATS, ensure_all_finite=False
        )
    except (TypeError, ValueError):
        _require_numeric_columns(X)
        raise


def _require_numeric_columns(X: Data) -> None:
    for name in getattr(X, "columns", ()):
        if isinstance(text := next(iter(X[name]), None), str):
            raise ValueError(
                f"The column {name!r} holds text, such as {text!r}. "
                "Put maxmargin.TableEncoder in front of the SVM, in a Pipeline."
            ) from None


def check_targets(y: Data, sample_weight: Data, class_weight: Any, n_rows: int) -> Targets:
    classes, codes = encode_labels(check_labels(y, n_rows))
    weights = check_sample_weight(sample_weight, n_rows)
    totals: Array = np.bincount(codes, weights, len(classes))
    factors = np.ones(len(classes))
    if class_weight is not None:
        factors = class_factors(class_weight, classes, totals)
        weights, totals = weights * factors[codes], totals * factors
    return Targets(classes, codes, weights, live_classes(classes, totals), factors)


def live_classes(classes: Array, totals: Floats) -> Array:
    """Return the codes of the classes that have any weight, which must be at least two."""
    live = np.flatnonzero(totals > 0)
    if len(live) == 0:
        raise ValueError("Every row's weight is zero. Give weight to rows of at least two classes.")
    if len(live) == 1:
        which = "y holds" if len(classes) == 1 else "the rows with a weight above zero hold"
        raise ValueError(
            f"Training needs at least two classes, but {which} only one class: "
            f"{classes.tolist()[live[0]]!r}. Add rows of another class."
        )
    return live


def check_labels(y: Data, n_rows: int) -> Array:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} labels."
        )
    return y


def encode_labels(y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them."""
    if y.dtype.kind in "biu" and 0 <= int(y.max()) - int(y.min()) < 1024 and y.max() < 2**62:
        offsets = y.astype(np.intp)
        lowest = offsets.min()
        offsets -= lowest
        is_present = np.bincount(offsets) > 0
        positions = np.cumsum(is_present, dtype=np.int32) - 1
        return (np.flatnonzero(is_present) + lowest).astype(y.dtype), positions[offsets]
    if y.dtype.kind == "O":
        if set(map(type, y)) == {str}:  # Hashing texts is far faster than sorting them.
            places = {label: code for code, label in enumerate(sorted(set(y)))}
            codes = np.fromiter(map(places.get, y), np.int32, len(y))
            return np.array(list(places), dtype=object), codes
        _require_one_kind(y)
        y = y if isinstance(y[0], str) else np.array(y.tolist())
    classes = np.unique(y)
    if classes.dtype.kind == "f":
        _require_whole_numbers(y)
    return classes, np.searchsorted(classes, y).astype(np.int32)


def _require_one_kind(y: Array) -> None:
    is_text = isinstance(y[0], str)
    for row, label in enumerate(y):
        if isinstance(label, str) and is_text:
            continue
        is_number = isinstance(label, int | float | np.number | np.bool_)
        if is_number and label == label and not is_text:
            continue
        raise ValueError(
            f"Unknown label type: y holds {label!r} at row {row} (counted from 0). "
            "Labels must be all text or all numbers, with none missing."
        )


def _require_whole_numbers(y: Array) -> None:
    is_whole = np.isfinite(y) & (y == np.round(y))
    if is_whole.all():
        return
    row = int(np.argmin(is_whole))
    where = f"at row {row} (counted from 0)"
    if not np.isfinite(y[row]):
        name = "NaN" if np.isnan(y[row]) else "infinity"
        raise ValueError(f"y holds {name} {where}. Drop the rows that have no label.")
    raise ValueError(
        f"Unknown label type: y is continuous, with {y[row]:g} {where}. "
        "A classifier needs classes: whole numbers or text."
    )


def check_sample_weight(sample_weight: Data, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_all_finite=False,
        input_name="sample_weight",
    )  # fmt: skip
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    is_valid = (weights >= 0) & (weights < np.inf)
    if not is_valid.all():
        row = int(np.argmin(is_valid))
        value = weights[row]
        cause = "NaN" if np.isnan(value) else "negative" if value < 0 else "infinite"
        raise ValueError(
            f"sample_weight is {cause} at row {row} (counted from 0). "
            "Weights must be finite and at least zero."
        )
    return np.array(weights)


def class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """Return each class's weight, given the total sample weight of its rows."""
    if not isinstance(class_weight, Mapping):
        is_live = totals > 0
        return np.divide(totals.sum(), is_live.sum() * totals, out=0 * totals, where=is_live)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so an extra key is a mistake only if some class goes without.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}.")
    for label, factor in class_weight.items():
        if not isinstance(factor, int | float | np.number) or not 0 <= factor < math.inf:
            raise ValueError(
                f"class_weight gives {factor!r} to class {label!r}. "
                "Weights must be finite and at least zero."
            )
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
