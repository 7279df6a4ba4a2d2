"""Checks and conversions of users' arrays, dense and sparse."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._types import Array

# Squares of larger values, summed over rows, would overflow.
LARGEST_VALUE = 1e140
_ROWS_PER_BLOCK, _FEW_ROWS = 1024, 4


class Elsewhere(ABC):
    """Rows that a device or a cluster holds."""

    ndim = 2
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def __getitem__(self, rows: Any) -> Any:
        """Return some of them, which may be elsewhere too."""

    @abstractmethod
    def on_host(self) -> Any: ...

    @abstractmethod
    def require_finite(self, positive_for: str = "") -> None: ...

    @abstractmethod
    def scaled_columns(self, scales: Array) -> "Elsewhere": ...

    @abstractmethod
    def total_distance(self, measure: Any, weights: Array, point: Array) -> float:
        """As `Measure.total_distance`."""

    @abstractmethod
    def moments(self, weights: Array) -> Any:
        """As `Matrix.moments`."""


def is_tensor(values: Any) -> bool:
    """Say whether it is another library's array, which speaks DLPack."""
    if isinstance(values, np.ndarray) or hasattr(type(values), "__arrow_c_array__"):
        return False
    return hasattr(type(values), "__dlpack__")


def on_host(values: Any) -> Any:
    """Return a tensor, or rows from elsewhere, as NumPy or SciPy holds them. Leave all else."""
    if isinstance(values, Elsewhere):
        return values.on_host()
    if not is_tensor(values):
        return values
    values = values.detach() if hasattr(values, "detach") else values
    if "bfloat16" in str(getattr(values, "dtype", "")):  # NumPy has none.
        from array_api_compat import array_namespace

        values = (xp := array_namespace(values)).astype(values, xp.float32)
    return np.from_dlpack(values, device="cpu")


def like(model: Any, answers: Any) -> Any:
    """Return an array of numbers as the kind of tensor that `model` is, and on its device."""
    from array_api_compat import array_namespace, device, is_array_api_obj

    if (
        not (is_array_api_obj(model) and type(answers) is np.ndarray)
        or answers.dtype.kind not in "biuf"
    ):
        return answers
    return array_namespace(model).asarray(np.ascontiguousarray(answers), device=device(model))


def canonical_csr(X: Any) -> Any:
    """Return X as valid floating-point CSR with sorted, distinct columns. X is never changed."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, but has shape {X.shape}.")
    X = X.tocsr()
    starts, columns = X.indptr, X.indices
    if (
        len(starts) != X.shape[0] + 1
        or starts[0] != 0
        or starts[-1] > min(len(columns), len(X.data))
        or (starts[1:] < starts[:-1]).any()
        or (starts[-1] and not 0 <= columns.min() <= columns.max() < X.shape[1])
    ):
        raise ValueError(
            f"X is not a valid CSR matrix: its indices don't fit its shape {X.shape}. "
            "Build it again, and test it with X.check_format()."
        )
    if X.dtype.kind in "biu":
        # Not `astype`, which would first merge repeated entries in the caller's matrix.
        X = type(X)((X.data.astype(np.float64), columns, starts), shape=X.shape)
    if not scipy.sparse.csr_array(X).has_canonical_format:  # X's own flag may be stale.
        X = X.copy()
        X.has_sorted_indices = X.has_canonical_format = False
        X.sum_duplicates()
    return X


def require_finite(X: Any, first_row: int = 0, positive_for: str = "") -> None:
    """Raise an error that names the first value that is NaN, infinite or too large to square.

    `positive_for` names a kernel that takes no negative value either.
    """
    if isinstance(X, Elsewhere):
        return X.require_finite(positive_for)

    def is_fit(values: Array) -> Array:
        is_finite = np.abs(values, dtype=np.float64) <= LARGEST_VALUE
        return is_finite & (values >= 0) if positive_for else is_finite

    for start in range(0, X.shape[0], _ROWS_PER_BLOCK):
        block = X[start : start + _ROWS_PER_BLOCK]
        values = block if isinstance(block, np.ndarray) else block.data
        if np.count_nonzero(is_fit(values)) == values.size:
            continue
        cells = scipy.sparse.coo_array(block, dtype=np.float64)
        bad = np.argmin(is_fit(cells.data))
        value, place = cells.data[bad], first_row + start + cells.row[bad]
        where = f"row {place}, column {cells.col[bad]} (counted from 0)"
        if np.isnan(value):
            raise ValueError(f"X holds NaN at {where}. Impute missing values, or drop the row.")
        if np.isinf(value):
            raise ValueError(f"X holds infinity at {where}. Correct the value, or drop the row.")
        if positive_for and value < 0:
            raise ValueError(
                f"X holds {value:g} at {where}, but the {positive_for} kernel takes no negative "
                "values. Scale the features without centring them, or use the laplacian kernel."
            )
        raise ValueError(f"X holds {value:g} at {where}, which overflows. Scale the features.")
    return None


def as_dense(X: Any) -> Any:
    return X.toarray() if scipy.sparse.issparse(X) else X


def as_csr(X: Any) -> Any:
    """SciPy's own conversion looks for non-zeros among floats, which is several times as slow."""
    if scipy.sparse.issparse(X):
        return scipy.sparse.csr_array(X)
    rows, columns = np.divmod(np.flatnonzero(X != 0), X.shape[1])
    starts = np.searchsorted(rows, np.arange(len(X) + 1))
    return scipy.sparse.csr_array((X[rows, columns], columns, starts), X.shape)


def scaled_columns(X: Any, scales: Array) -> Any:
    if isinstance(X, Elsewhere):
        return X.scaled_columns(scales)
    if scipy.sparse.issparse(X):
        return scipy.sparse.csr_array((X.data * scales[X.indices], X.indices, X.indptr), X.shape)
    return X * scales


def without_empty_columns(X: Any) -> tuple[Any, Array]:
    """Return a CSR matrix with only the columns that hold an entry, and which those are."""
    columns, renumbered = np.unique(X.indices[: X.nnz], return_inverse=True)
    parts = X.data[: X.nnz], renumbered, X.indptr
    return scipy.sparse.csr_array(parts, shape=(X.shape[0], len(columns))), columns


def is_mostly_empty(X: Any) -> bool:
    """Say whether empty columns, as among hashed features, would cost more than all the entries."""
    return scipy.sparse.issparse(X) and 0 < X.nnz < X.shape[1]


def unless_arrow(X: Any) -> Any:
    """Return an Arrow table as a Polars frame. scikit-learn would read some by position."""
    if not hasattr(type(X), "column_names") or not hasattr(X, "__arrow_c_stream__"):
        return X
    if len(set(X.column_names)) < len(X.column_names):
        raise ValueError("Two columns have the same name. Rename one.")
    import polars as pl

    return pl.DataFrame(X)


def is_missing(value: object) -> bool:
    """None, NaN or pandas' NA, which is not even unequal to itself: comparing it gives NA."""
    if isinstance(same := value == value, bool | np.bool_):
        return value is None or not same
    return same is value


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """Return the first of each distinct row, and which of those each row is."""
    rows = np.ascontiguousarray(table).view(f"V{table.shape[1] * table.itemsize}")[:, 0]
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


def runs(starts: Array, lengths: Array) -> Array:
    """Return `arange(start, start + length)` for each, end to end."""
    return np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)


def products(rows: Any, others: Any) -> Array:
    """Return `rows @ others.T`. For a few rows, waking BLAS's threads would take far longer."""
    if not isinstance(others, np.ndarray):
        return (others @ rows.T).T
    return rows @ others.T if len(rows) > _FEW_ROWS else np.vecdot(rows[:, None], others)


def sums_by_code(codes: Array, values: Array | None, n_codes: int) -> Array:
    """As `np.bincount`, for each row of `codes`. `values` are flat."""
    size = len(codes) * n_codes
    cells = codes + np.arange(0, size, n_codes)[:, None]
    return np.bincount(cells.ravel(), values, size).reshape(-1, n_codes)
