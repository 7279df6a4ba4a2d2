"""An RBF kernel that is negligible between most pairs of points, and skips those.

The distance between two boxes bounds every entry between their points. What is skipped in float64
is below its rounding, and the proof allows for it all the same.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from maxmargin._compiled import cells as compiled
from maxmargin._compiled.cells import CELL, Boxes, Sources
from maxmargin._kernels.cells import Cells
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# Entries below 2 to the minus these powers are skipped.
_REACH = {np.float32: 27.0, np.float64: 56.0}
# With fewer points on a side, cutting them into cells takes longer than it saves.
_FEWEST_POINTS = 2000
_MOST_FEATURES = 256
_SAMPLE = 128
# Of entries that count, in a sample; and of the plain kernel's time, by the cells' forecast.
_LARGEST_SHARE, _LARGEST_COST = 0.4, 0.7
# Beyond these sizes of a scaled feature, its rounding would show in each precision.
_FLOAT32_UP_TO, _FLOAT64_UP_TO = 100.0, 1e4


def sharpened(
    plain: KernelMatrix, n_rows: int, n_columns: int, threads: Threads, n_outputs: int = 1
) -> KernelMatrix:
    """Return the same kernel, in cells if that is faster for products with `n_outputs` vectors."""
    if not 0 < plain.n_rbf_features <= _MOST_FEATURES or min(n_rows, n_columns) < _FEWEST_POINTS:
        return plain
    rows, columns = (np.arange(n, dtype=np.uint32) for n in (n_rows, n_columns))
    sample = (side[k :: len(side) // _SAMPLE].copy() for k, side in enumerate((rows, columns)))
    share = np.mean(plain.block(*sample, np.float64) > 2.0 ** -_REACH[np.float32])
    if share * n_outputs > _LARGEST_SHARE:
        return plain
    points = plain.rbf_points(rows, columns)
    if max(np.abs(side).max() for side in points) > _FLOAT64_UP_TO:
        return plain
    left = Cells.of(points[0], threads)
    right = left if points[1] is points[0] else Cells.of(points[1], threads)
    if left is None or right is None:
        return plain
    sharp = Sharp(plain, left, right, threads)
    return sharp if sharp.cost * n_outputs < _LARGEST_COST * plain.cost else plain


class Sharp(KernelMatrix):
    """Only products are its own. Blocks are small, or for an audit."""

    is_definite = is_sharp = True
    neglected = 2.0 ** -_REACH[np.float64]

    def __init__(self, plain: KernelMatrix, left: Cells, right: Cells, threads: Threads) -> None:
        self._plain, self._left, self._right = plain, left, right
        self._packed = cache(left.packed)
        low, high = left.boxes
        self._is_near = np.empty((len(low), len(right.members)), bool)

        def mark(part: slice) -> None:
            own = Boxes(low[part], high[part])
            compiled.mark_near(own, right.boxes, _REACH[np.float64], self._is_near[part])

        work_each = right.boxes.low.size
        threads.map(mark, threads.pieces(len(low), len(low) * work_each))
        # The time for a cell and one point: that of the bound, and that of the cell's entries.
        self._work = CELL * (0.3 + (low < high).sum(axis=1) / 70) + low.shape[1] / 4
        sizes = np.array([len(members) for members in right.members])
        n_sources = np.array([sizes[row].sum() for row in self._is_near])
        self.cost = float(self._work @ n_sources) / (len(left.points) * len(right.points))
        self._size = float(max(np.abs(side).max() for side in (low, high, *right.boxes)))
        if (widest := (high - low).max()) <= _FLOAT32_UP_TO:
            self.float32_error = 2.0**-24 * (16 + 2 * widest * math.sqrt(low.shape[1]))

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        if dtype is not np.float32 or self._plain.float32_error < 1:
            return self._plain.block(rows, columns, dtype)
        return self._plain.block(rows, columns, np.float64).astype(np.float32)

    def column(self, rows: Indices, column: int) -> Floats:
        alone = np.array([column], np.uint32)
        return self.product(rows, alone, np.ones(1), np.float64, Threads())

    @property
    def block_cost(self) -> float:
        return self._plain.cost

    def norms(self, points: Indices) -> Floats:
        return self._plain.norms(points)

    def entry_error(self, dtype: Any) -> float:
        own = 0.0 if dtype is np.longdouble else 2.0**-52 * (1 + self._size)
        return max(own, self._plain.entry_error(dtype))

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        order = np.argsort(self._right.slots[columns])
        owners = self._right.slots[columns[order]] // CELL
        cells, starts = np.unique(owners, return_index=True)
        points, starts = self._right.points[columns[order]], np.append(starts, len(order))
        sources = Sources(points, coefs[order].astype(dtype), starts, cells.astype(np.uint32))
        boxes, packed, slots = self._left.boxes, self._packed(dtype), self._left.slots[rows]
        is_wanted = np.zeros(len(self._work), bool)
        is_wanted[slots // CELL] = True
        wanted, out = np.flatnonzero(is_wanted).astype(np.uint32), np.zeros((len(is_wanted), CELL))

        def add(part: slice) -> None:
            room = np.empty((2, max(CELL, points.shape[1])), dtype)
            compiled.add_products(
                boxes, packed, self._is_near, wanted[part], sources, _REACH[dtype], room, out
            )

        threads.map(add, threads.pieces(len(wanted), len(rows) * len(columns) * self.cost))
        return out.ravel()[slots]
