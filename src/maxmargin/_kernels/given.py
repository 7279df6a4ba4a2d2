"""Kernels that the user supplies: as a matrix, or as a function."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._types import Array, Data, Indices


class Precomputed(KernelMatrix):
    cost = 4.0

    def __init__(self, values: Data, columns: Array | None = None) -> None:
        """`columns` are those of `values` that make up the right side, if not all."""
        self._values, self._columns = values, columns

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        if self._columns is not None:
            columns = self._columns[columns]
        return _as_array(self._values[np.ix_(rows, columns)], dtype)


class Called(KernelMatrix):
    cost = 20.0

    def __init__(self, function: Callable[[Data, Data], Data], left: Data, right: Data) -> None:
        self._function, self._left, self._right = function, left, right

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        values = _as_array(self._function(self._left[rows], self._right[columns]), dtype)
        if values.shape != (len(rows), len(columns)):
            raise ValueError(
                f"The kernel function returned shape {values.shape} for {len(rows)} and "
                f"{len(columns)} rows. kernel(A, B) must have a row for each of A's, "
                "and a column for each of B's."
            )
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity. Scale the features.")
        return values


def _as_array(values: Data, dtype: Any) -> Array:
    return np.require(
        values.toarray() if scipy.sparse.issparse(values) else values, dtype, ["C", "W", "E"]
    )


def looks_definite(kernel: KernelMatrix, rows: Indices) -> bool:
    """Test a sample of a training kernel. This can disprove definiteness, but not prove it."""
    sample = rows[:: -(-len(rows) // 512)]
    block = kernel.block(sample, sample, np.float64)
    # The tolerances allow for a matrix that has been through float32.
    size = np.abs(block).max() or 1.0
    if np.abs(block - block.T).max() > 1e-4 * size:
        raise ValueError("The kernel is not symmetric: K(a, b) must equal K(b, a) in training.")
    try:
        np.linalg.cholesky(block + 2e-7 * len(block) * size * np.eye(len(block)))
    except np.linalg.LinAlgError:
        return False
    return True
