"""Checks X, y and the weights, and puts them in the form that the solvers take."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from maxmargin._arrays import Elsewhere, canonical_csr, on_host, require_finite, unless_arrow
from maxmargin._backends.dask import in_memory, is_dask
from maxmargin._types import Array, Data, Floats

_FLOATS: list[type] = [np.float64, np.float32]
# Each type of value costs a compilation, which is worth it from this many cells.
_LARGE_FROM = 2**21


def check_features(estimator: Any, X: Data, *, reset: bool) -> Data:
    """Return X as an array or canonical CSR. Its values are checked where they are read."""
    if is_dask(X):
        raise ValueError(
            f"{type(estimator).__name__} can't train on a Dask cluster. "
            "Bring the rows into memory with X.compute()."
        )
    if isinstance(X, Elsewhere):
        names = getattr(X, "columns", ())
        validate_data(estimator, _outline(X.shape[1], names), reset=reset, skip_check_array=True)
        return X
    X = canonical_csr(X) if scipy.sparse.issparse(X) else X
    X, kept = X if type(X) is np.ndarray else unless_arrow(on_host(X)), _FLOATS
    # A kernel function's own products of small integers would overflow.
    if _is_large_and_narrow(X) and not callable(getattr(estimator, "kernel", None)):
        X, kept = _narrow(X), [*_FLOATS, np.int8, np.uint8]
    is_plain = type(X) in (np.ndarray, scipy.sparse.csr_array, scipy.sparse.csr_matrix)
    is_ready = is_plain and X.ndim == 2 and X.size > 0 and X.dtype in kept
    if is_ready and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's checks take longer than a small fit, and this input needs only one.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    try:
        return validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=kept, ensure_all_finite=False
        )
    except (TypeError, ValueError):
        _require_numeric_columns(X)
        raise


def check_points(estimator: Any, X: Data, *, reset: bool) -> Data:
    """As `check_features`, but a kernel function may take any objects: strings, images or NaN."""
    kernel = getattr(estimator, "kernel", None)
    X = on_host(X) if callable(kernel) or kernel == "precomputed" else X
    if callable(kernel) and not scipy.sparse.issparse(X):
        objects = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        if objects.ndim == 1 and objects.dtype.kind in "OSU":
            return objects
        if objects.ndim > 2:
            return check_array(X, dtype=_FLOATS, allow_nd=True, ensure_all_finite=False)
    X = check_features(estimator, X, reset=reset)
    if kernel == "precomputed" and reset and X.shape[0] != X.shape[1]:
        raise ValueError(
            f"A precomputed kernel must be square in training, but X has shape {X.shape}. "
            "Pass the kernel between all the training rows."
        )
    if reset and kernel == "precomputed":
        require_finite(X)
    return X


def _outline(n_features: int, names: Any) -> Data:
    """Return what scikit-learn's checks should see of rows that are elsewhere."""
    if not len(names):
        return np.empty((1, n_features))
    import pandas as pd  # The names are a Dask DataFrame's.

    return pd.DataFrame(columns=names)


def _is_large_and_narrow(X: Data) -> bool:
    is_large = type(X) is np.ndarray and X.size >= _LARGE_FROM
    return is_large and X.dtype.kind in "biu" and X.itemsize <= 2


def _narrow(X: Array) -> Array:
    """Bytes, such as pixels and genotypes, are read in place. float32 holds 16 bits exactly."""
    return X.astype(np.float32) if X.itemsize == 2 else X.view(np.uint8) if X.dtype == bool else X


def _require_numeric_columns(X: Data) -> None:
    for name in getattr(X, "columns", ()):
        if isinstance(text := next(iter(X[name]), None), str):
            raise ValueError(
                f"The column {name!r} holds text, such as {text!r}. "
                "Put maxmargin.TableEncoder in front of the SVM, in a Pipeline."
            ) from None


def check_column(y: Data, n_rows: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(in_memory(y, "y"), warn=True)
    if y.dtype.kind == "O" and all(isinstance(value, Real | np.bool_) for value in y):
        y = np.array(y.tolist())  # scikit-learn's splitters and metrics take no such objects.
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} labels."
        )
    return y


def check_sample_weight(sample_weight: Data, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = sample_weight
    if type(weights) is not np.ndarray or weights.dtype.kind not in "biuf":
        weights = check_array(
            in_memory(weights, "sample_weight"), ensure_2d=False, dtype=np.float64,
            ensure_all_finite=False, input_name="sample_weight",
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
    return np.array(weights, np.float64)
