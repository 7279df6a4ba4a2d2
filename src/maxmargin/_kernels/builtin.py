"""The RBF, polynomial and sigmoid kernels, each a function of an inner product."""

import math
import threading
from typing import Any

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist

from maxmargin._arrays import as_csr, as_dense
from maxmargin._compiled import kernel as compiled
from maxmargin._compiled import lanes
from maxmargin._compiled.rows import Rows, gather, sparse_products
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.matrix import TILE_ROWS, KernelMatrix
from maxmargin._matrix import Columns, Matrix
from maxmargin._types import Array, Floats, Indices

_KINDS = {"rbf": compiled.RBF, "poly": compiled.POLY, "sigmoid": compiled.SIGMOID}
# Below this share of non-zeros, skipping the zeros beats BLAS.
_SPARSE_UP_TO = 0.25
# Up to this many dense features, BLAS spends more on writing its products than on finding them.
_FUSED_UP_TO = 48
_PACKED_ROWS, _PACKED_VALUES = 512, 4096
# A dense panel of wider sparse data would be nearly all zeros.
_WIDEST_PANEL = 4096
# `|x|^2 + |z|^2 - 2 x.z` cancels. These are the largest `gamma * |x|^2` that each precision bears.
_FLOAT32_UP_TO, _FLOAT64_UP_TO = 100.0, 1e4
# If no more than this share of the points is too far out for float32, only those need float64.
_MOST_FAR = 0.05


class Builtin(KernelMatrix):
    def __init__(
        self, formula: Formula, left: Matrix, right: Matrix, used: Array | None = None
    ) -> None:
        """`used` marks the rows that will be asked for, if not all. Both sides share a centre."""
        self._formula, self._left, self._right = formula, left, right
        self._longest_row = left.longest_row
        self._float32_left: Array | None = None
        self._float32_lock = threading.Lock()
        self._is_far: Array | None = None

        left_norms = left.squared_norms()
        right_norms = left_norms if right is left else right.squared_norms()
        self._scale, self._row_offsets, self._column_offsets = formula.terms(
            left_norms, right_norms
        )
        used_norms = left_norms if used is None else left_norms[used]
        radius = formula.gamma * float(
            max(used_norms.max(), 0 if right is left else right_norms.max())
        )
        formula.require_finite(radius)
        self._squared_norms, self._radius, is_rbf = left_norms, radius, formula.name == "rbf"
        self.is_definite = is_rbf or (formula.name == "poly" and formula.coef0 >= 0)

        self.n_rbf_features = left.n_features * is_rbf
        self._by_distance = is_rbf and radius > _FLOAT64_UP_TO
        self._is_fused = left.n_features <= (_FUSED_UP_TO if left.is_dense else _WIDEST_PANEL)
        self.cost = 0.3 + left.row_size / (100 if left.is_dense else 40)
        if self._by_distance or not (left.is_dense or self._is_fused):
            self.cost *= 20
        elif is_rbf and 1e-30 < formula.gamma < 1e30:
            if radius > _FLOAT32_UP_TO:
                self._is_far = formula.gamma * right_norms > _FLOAT32_UP_TO
                if self._is_far.mean() > _MOST_FAR:
                    return
                # Against a near point, a far one's error grows with its norm, but vanishes with
                # the kernel's value sooner.
                radius = 1.2 * _FLOAT32_UP_TO
            # Each product and each partial sum rounds once, and so do the inputs and `exp`.
            self.float32_error = 2.0**-24 * ((self._longest_row + 12) * 2 * radius + 16)

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        if self._by_distance:
            return self._from_distances(rows, columns)
        if dtype is np.longdouble:
            return self._in_extended_precision(rows, columns)
        block = np.empty((len(rows), len(columns)), dtype)
        if block.size:
            self._evaluate(rows, *self._panel(columns, np.empty(0), dtype), block, np.empty(0))
        if len(far := self._far_among(columns, dtype)):
            block[:, far] = self.block(rows, columns[far], np.float64)
        return block

    def add_product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, out: Floats
    ) -> None:
        if self._by_distance:
            super().add_product(rows, columns, coefs, dtype, out)
            return
        if len(far := self._far_among(columns, dtype)):
            self.add_product(rows, columns[far], coefs[far], np.float64, out)
            coefs = coefs.copy()
            coefs[far] = 0.0
        panel = self._panel(columns, coefs, dtype)
        if self._is_fused:
            self._evaluate(rows, *panel, np.empty((0, 0), dtype), out)
            return
        block = np.empty((min(TILE_ROWS, len(rows)), len(columns)), dtype)
        for start in range(0, len(rows), TILE_ROWS):
            part = slice(start, start + TILE_ROWS)
            self._evaluate(rows[part], *panel, block[: len(rows[part])], out[part])

    def rbf_points(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        scale = math.sqrt(self._scale / 2)
        left = _gathered(self._left, rows, scale, np.float64)
        if self._right is self._left and np.array_equal(rows, columns):
            return left, left
        return left, _gathered(self._right, columns, scale, np.float64)

    def norms(self, points: Indices) -> Floats:
        formula = self._formula
        if formula.name != "poly":
            return np.ones(len(points))
        bases = formula.gamma * self._squared_norms[points] + abs(formula.coef0)
        return bases ** (formula.degree / 2)

    def entry_error(self, dtype: Any) -> float:
        """An inner product's error is magnified by the degree, or by the terms that it cancels."""
        product_error = 1 + math.sqrt(self._longest_row) / 4
        if self._by_distance:
            return 2.0**-52 * product_error
        if self._formula.name == "poly":
            return float(np.finfo(dtype).eps) * product_error * self._formula.degree
        # A proof should also survive a recheck whose distances are in float64.
        return product_error * max(float(np.finfo(dtype).eps) * (1 + self._radius), 2.0**-55)

    def _far_among(self, columns: Indices, dtype: Any) -> Array:
        """Return the positions of the columns that need more precision than was asked for."""
        if self._is_far is None or dtype == np.float64:
            return np.empty(0, np.intp)
        return np.flatnonzero(self._is_far[columns])

    def _panel(self, columns: Indices, coefs: Floats, dtype: Any) -> tuple[Any, compiled.Panel]:
        """Return the right side's points, scaled and laid out, and what finishes their products."""
        width = lanes.BYTES // np.dtype(dtype).itemsize
        padded = np.concatenate([columns, columns[:1].repeat(-len(columns) % width)])
        points: Array | Rows
        if self._is_fused:
            points = _gathered(self._right, padded, self._scale, dtype)
            points = _aligned(points.reshape(-1, width, points.shape[1]).transpose(0, 2, 1))
        elif self._left.is_dense:
            points = _gathered(self._right, columns, self._scale, dtype).T
        else:
            points = Matrix.of(self._scale * self._right.take(columns).T.tocsr(), np.inf).rows
        factors = np.zeros(len(padded) if len(coefs) else 0, dtype)
        factors[: len(coefs)] = coefs
        kind, offsets = _KINDS[self._formula.name], self._column_offsets[padded].astype(dtype)
        return points, compiled.Panel(
            kind, self._formula.degree, offsets, factors, np.zeros(width, dtype)
        )

    def _evaluate(
        self, rows: Indices, points: Any, panel: compiled.Panel, block: Array, sums: Floats
    ) -> None:
        left, offsets = self._left, self._row_offsets[rows]
        if self._is_fused:
            size = max(_PACKED_VALUES, self._longest_row)
            indices = np.empty(size, np.uint32), np.empty(_PACKED_ROWS + 1, np.uint32)
            packed = compiled.Packed(np.empty(size, block.dtype), *indices)
            compiled.fused_rows(left.rows, rows, points, packed, panel, block, offsets, sums)
            return
        if left.is_dense:
            np.matmul(self._dense_rows(rows, block.dtype), points, out=block)
        else:
            sparse_products(left.rows, rows, points, block)
        compiled.finish_rows(panel, block, offsets, sums)

    def _dense_rows(self, rows: Indices, dtype: Any) -> Array:
        """Return rows of the left side. float32 ones come from a copy, which halves the reading."""
        if dtype != np.float32:
            return _gathered(self._left, rows, 1.0, dtype)
        with self._float32_lock:
            if self._float32_left is None:
                everyone = np.arange(self._left.n_rows, dtype=np.uint32)
                self._float32_left = _gathered(self._left, everyone, 1.0, dtype)
        if int(rows[-1]) - int(rows[0]) == len(rows) - 1 and (rows[:-1] < rows[1:]).all():
            return self._float32_left[rows[0] : rows[-1] + 1]
        return self._float32_left.take(rows, axis=0)

    def _from_distances(self, rows: Indices, columns: Indices) -> Floats:
        sides = [self._left.stored[rows], self._right.stored[columns]]  # Centring would round.
        if scipy.sparse.issparse(sides[0]):
            in_use = np.union1d(sides[0].indices, sides[1].indices)
            sides = [side[:, in_use] for side in sides]
        first, second = (as_dense(side) for side in sides)
        return np.exp(-self._formula.gamma * cdist(first, second, "sqeuclidean"))

    def _in_extended_precision(self, rows: Indices, columns: Indices) -> Array:
        first, second = (
            self._left.take(rows, np.longdouble),
            self._right.take(columns, np.longdouble),
        )
        products, formula = first @ second.T, self._formula
        products = as_dense(products)
        if formula.name == "rbf":
            squares = np.add.outer((first * first).sum(axis=1), (second * second).sum(axis=1))
            return np.exp(formula.gamma * (2 * products - squares))
        bases = formula.gamma * products + formula.coef0
        return bases**formula.degree if formula.name == "poly" else np.tanh(bases)


def _gathered(matrix: Matrix, rows: Indices, scale: float, dtype: Any) -> Array:
    out = (np.empty if matrix.is_dense else np.zeros)((len(rows), matrix.n_features), dtype)
    gather(matrix.rows, rows, np.full(len(rows), scale), out)
    return out


def _aligned(points: Array) -> Array:
    """Return a C-ordered copy that starts on a cache line."""
    memory = np.empty(points.size + 64, points.dtype)
    start = -memory.__array_interface__["data"][0] % 64 // points.itemsize
    copy = memory[start : start + points.size].reshape(points.shape)
    copy[...] = points
    return copy


def lay_out(formula: Formula, X: Any, columns: Columns) -> Matrix:
    """Wrap the right side in the layout that is fastest, and for RBF best conditioned."""
    is_rbf, mean = formula.name == "rbf", columns.mean
    if not scipy.sparse.issparse(X) and X.shape[1] <= _WIDEST_PANEL and X.size > 10_000:
        is_near_origin = not is_rbf or formula.gamma * float(mean @ mean) < 10
        sample = X[:: -(-len(X) // 1000)]
        if is_near_origin and np.count_nonzero(sample) <= _SPARSE_UP_TO * sample.size:
            return Matrix.of(as_csr(X))
    matrix = Matrix.of(X, dense_from=_SPARSE_UP_TO)
    return matrix.centred(columns) if is_rbf else matrix
