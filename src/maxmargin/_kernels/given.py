"""Kernels that the user supplies: as a matrix, or as a function."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from maxmargin._arrays import as_dense
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._types import Array, Data, Floats, Indices

_SAMPLE_SIZE = 512
# A matrix that has been through float32 may be this far from symmetric, and from definite.
_ASYMMETRY, _ROUGHNESS = 1e-4, 2e-7
_DIAGONAL_BLOCK = 32


class _Given(KernelMatrix):
    """Its values stand for those of a definite kernel, rounded by someone else."""

    _entry_error = 2.0**-53
    _known_norms: tuple[Indices, Floats] | None = None  # Labels and paths ask again and again.

    def examined(self, rows: Indices) -> Self:
        """Test a sample of a training kernel. This can disprove definiteness, but not prove it."""
        sample = rows[:: -(-len(rows) // _SAMPLE_SIZE)]
        block = self.block(sample, sample, np.float64)
        size = np.abs(block).max() or 1.0
        if np.abs(block - block.T).max() > _ASYMMETRY * size:
            raise ValueError("The kernel is not symmetric: K(a, b) must equal K(b, a) in training.")
        norms = np.sqrt(np.abs(block.diagonal()))
        norms[norms == 0] = math.sqrt(size)
        cosines = block / np.outer(norms, norms)
        self.is_definite = _is_nearly_definite(cosines, 8 * self._entry_error)
        if not self.is_definite and _is_nearly_definite(block, _ROUGHNESS * size):
            # Independent errors spread the eigenvalues by `2 sqrt(n)` deviations to each side.
            deviation = -np.linalg.eigvalsh(cosines)[0] / (2 * math.sqrt(len(block)))
            self.is_definite, self._entry_error = True, max(self._entry_error, deviation)
        self._entry_error = max(self._entry_error, float((cosines - cosines.T).std()))
        return self

    def norms(self, points: Indices) -> Floats:
        if (known := self._known_norms) and np.array_equal(known[0], points):
            return known[1]
        parts = np.array_split(points, -(-len(points) // _DIAGONAL_BLOCK))
        diagonal = [self.block(part, part, np.float64).diagonal() for part in parts]
        self._known_norms = known = points, np.sqrt(np.abs(np.concatenate(diagonal)))
        return known[1]

    def entry_error(self, dtype: Any) -> float:
        return self._entry_error


class Precomputed(_Given):
    cost = 4.0

    def __init__(self, values: Data, columns: Array | None = None) -> None:
        """`columns` are those of `values` that make up the right side, if not all."""
        self._values, self._columns = values, columns

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        if self._columns is not None:
            columns = self._columns[columns]
        return _as_array(self._values[np.ix_(rows, columns)], dtype)


class Called(_Given):
    cost = 20.0

    def __init__(self, function: Callable[[Data, Data], Data], left: Data, right: Data) -> None:
        self._function, self._left, self._right = function, left, right

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        if not (len(rows) and len(columns)):  # Many functions refuse an empty side.
            return np.empty((len(rows), len(columns)), dtype)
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


def _is_nearly_definite(block: Floats, entry_error: float) -> bool:
    try:
        np.linalg.cholesky(block + entry_error * len(block) * np.eye(len(block)))
    except np.linalg.LinAlgError:
        return False
    return True


def _as_array(values: Data, dtype: Any) -> Array:
    return np.require(as_dense(values), dtype, ["C", "W", "E"])
