"""The linear kernel, for problems so small that their inner products are the quickest way in."""

from typing import Any

import numpy as np

from maxmargin._backends.cpu.kernel import MEASURES, sparse_overlaps
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# Centred copies of this size stay in the cache, and need no fresh memory.
_VALUES_AT_A_TIME = 2**15


class InnerProducts(KernelMatrix):
    """`x . z + constant`, as if each row had one more feature."""

    is_definite = True

    def __init__(self, matrix: Matrix, constant: float) -> None:
        self._matrix, self._constant = matrix, constant
        self.cost = matrix.row_size * (
            0.02 if matrix.is_dense else matrix.row_size / matrix.n_features
        )

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        matrix = self._matrix
        if not matrix.is_dense:
            products = np.empty((len(rows), len(columns)), dtype)
            right = matrix.transposed(columns, np.ones(len(columns)))
            sparse_overlaps(matrix.rows, rows, MEASURES.index("product"), right.rows, products)
            return np.add(products, self._constant, out=products) if self._constant else products
        return self._dense_block(rows, columns, dtype, Threads())

    def square_block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        if not self._matrix.is_dense:
            return self.block(members, members, dtype)
        return self._dense_block(members, members, dtype, threads)

    def square_blocks(self, groups: Indices, threads: Threads) -> Floats:
        if not self._matrix.is_dense:
            return super().square_blocks(groups, threads)
        own = self._matrix.take(groups)
        return (np.matmul(own, own.mT) + self._constant).reshape(groups.size, -1)

    def norms(self, points: Indices) -> Floats:
        """They include the centre, since the user's model is for rows that still hold it."""
        centre = self._matrix.centre
        squares = self._matrix.squared_norms(points) + self._constant
        return np.sqrt(squares) + np.sqrt(centre @ centre)

    def entry_error(self, dtype: Any) -> float:
        return float(np.finfo(dtype).eps) * (1 + self._matrix.longest_row**0.5 / 4)

    def _dense_block(self, rows: Indices, columns: Indices, dtype: Any, threads: Threads) -> Array:
        X, centre = self._matrix.stored, self._matrix.centre
        products = np.full((len(rows), len(columns)), self._constant, dtype)
        step = min(max(len(rows), _VALUES_AT_A_TIME // len(rows)), len(centre))
        sides = (rows,) if rows is columns else (rows, columns)
        buffers = [np.empty((len(side), step), dtype) for side in sides]
        for start in range(0, len(centre), step):
            threads.checkpoint()
            part = slice(start, start + step)
            centred = [
                np.subtract(X[side, part], centre[part], out=buffer[:, : len(centre) - start])
                for side, buffer in zip(sides, buffers, strict=True)
            ]
            products += centred[0] @ centred[-1].T
        return products
