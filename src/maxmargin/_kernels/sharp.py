"""An RBF kernel that is negligible between most pairs of points, and skips those.

The distance between two boxes bounds every entry between their points. What is skipped in float64
is below its rounding, and the proof allows for it all the same.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from maxmargin._backends.cpu import cells as compiled
from maxmargin._backends.cpu.cells import CELL, Boxes, Sources
from maxmargin._backends.cpu.kernel import Lazy
from maxmargin._kernels.builtin import Builtin
from maxmargin._kernels.cells import Cells
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

_HALVING = Formula("rbf", math.log(2))
# Entries below 2 to the minus these powers are skipped, in floats of so many bytes.
REACH = {4: 27.0, 8: 56.0}
NEGLECTED = 2.0 ** -REACH[8]
# With fewer points on a side, cutting them into cells takes longer than it saves.
FEWEST_POINTS = 2000
_MOST_FEATURES = 256
SAMPLE = 128
# A neighbourhood is worth solving if it is at least this share as urgent as the first.
_LEAST_URGENCY, _MOST_NEIGHBOURHOODS = 0.3, 64
# Of entries that count, in a sample; and of the plain kernel's time, by the cells' forecast.
_LARGEST_SHARE, _LARGEST_COST = 0.4, 0.7
# Beyond these sizes of a scaled feature, its rounding would show in each precision.
_LARGEST_IN_FLOAT32, _LARGEST_IN_FLOAT64 = 100.0, 1e4


def seems_sharp(plain: KernelMatrix, n_rows: int, n_columns: int, n_outputs: int) -> bool:
    """Say whether few enough entries count, in a sample. Each output takes its own product."""
    if not 0 < plain.n_rbf_features <= _MOST_FEATURES:
        return False
    rows = np.arange(0, n_rows, n_rows // SAMPLE, dtype=np.uint32)
    columns = np.arange(1, n_columns, n_columns // SAMPLE, dtype=np.uint32)
    share = np.mean(plain.block(rows, columns, np.float64) > 2.0 ** -REACH[4])
    return bool(share * n_outputs <= _LARGEST_SHARE)


def sharpened(
    plain: KernelMatrix, n_rows: int, n_columns: int, threads: Threads, n_outputs: int = 1
) -> KernelMatrix:
    """Return the same kernel, in cells if that is faster."""
    is_large = min(n_rows, n_columns) >= FEWEST_POINTS
    if not (is_large and seems_sharp(plain, n_rows, n_columns, n_outputs)):
        return plain
    rows, columns = (np.arange(n, dtype=np.uint32) for n in (n_rows, n_columns))
    points = plain.rbf_points(rows, columns)
    if max(np.abs(side).max() for side in points) > _LARGEST_IN_FLOAT64:
        return plain
    left = Cells.of(points[0], threads)
    right = left if points[1] is points[0] else Cells.of(points[1], threads)
    if left is None or right is None:
        return plain
    sharp = Sharp(plain, left, right, threads)
    return sharp if sharp.cost * n_outputs < _LARGEST_COST * plain.cost else plain


class Sharp(KernelMatrix):
    """Blocks are small, or for an audit, so they skip nothing."""

    is_definite = is_sharp = True
    neglected = NEGLECTED

    def __init__(self, plain: KernelMatrix, left: Cells, right: Cells, threads: Threads) -> None:
        self._plain, self._left, self._right = plain, left, right
        self._packed = cache(left.packed)
        low, high = left.boxes
        self._is_near = np.empty((len(low), len(right.members)), bool)

        def mark(tickets: Array, part: slice) -> None:
            own, reach = Boxes(low[part], high[part]), REACH[8]
            compiled.mark_near(own, right.boxes, reach, tickets, self._is_near[part])

        threads.team(mark, len(low), len(low) * right.boxes.low.size / 4)
        # The time for a cell and one point: that of the bound, and that of the cell's entries.
        work = CELL * (0.3 + (low < high).sum(axis=1) / 70) + low.shape[1] / 4
        self._work = np.array([work[column].sum() for column in self._is_near.T])  # of a source
        self.cost = float(self._work[right.slots // CELL].mean()) / len(left.points)
        self._size = float(max(np.abs(side).max() for side in (low, high, *right.boxes)))
        if (widest := (high - low).max()) <= _LARGEST_IN_FLOAT32:
            self.float32_error = 2.0**-24 * (16 + 2 * widest * math.sqrt(low.shape[1]))

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        return self._plain.block(rows, columns, self._offered(dtype)).astype(dtype, copy=False)

    def square_block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        block = self._plain.square_block(members, self._offered(dtype), threads)
        return block.astype(dtype, copy=False)

    def working_block(self, members: Indices, dtype: Any, threads: Threads) -> Array | Lazy:
        """About their own centre, neighbours are small enough for float32, in few features."""
        if dtype is not np.float32:
            return self.square_block(members, dtype, threads)
        points = self._left.points[members]
        points = np.compress(np.ptp(points, axis=0) > 0, points - points.mean(axis=0), axis=1)
        if points.size:
            own = Builtin(_HALVING, side := Matrix.of(points), side)
            if own.float32_error < 1:
                return own.working_block(np.arange(len(members), dtype=np.uint32), dtype, threads)
        return self.square_block(members, dtype, threads)

    def _offered(self, dtype: Any) -> Any:
        return np.float64 if dtype is np.float32 and self._plain.float32_error >= 1 else dtype

    def neighbourhoods(self, points: Indices, urgencies: Floats, size: int) -> list[Array]:
        """Each is the free cells nearest to the most urgent one, and bars all within its reach."""
        cells, centres = self._left.slots[points] // CELL, self._left.centres
        counts, peaks = np.bincount(cells, minlength=len(centres)), np.zeros(len(centres))
        np.maximum.at(peaks, cells, urgencies)
        owners, is_free = np.full(len(centres), -1, np.int16), counts > 0
        least, squares = _LEAST_URGENCY * peaks.max(), np.einsum("ij,ij->i", centres, centres)
        for k in range(_MOST_NEIGHBOURHOODS):
            if not len(free := np.flatnonzero(is_free)) or peaks[free].max() < least:
                break
            seed = centres[free[peaks[free].argmax()]]
            nearest = free[np.argsort((squares - 2 * (centres @ seed))[free])]
            own = nearest[counts[nearest].cumsum() <= size]
            owners[own] = k
            is_free &= ~self._is_near[own].any(axis=0)
        own = owners[cells]
        return [np.flatnonzero(own == k) for k in range(owners.max() + 1)]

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
        is_wanted = np.zeros(len(self._is_near), bool)
        is_wanted[slots // CELL] = True
        wanted, out = np.flatnonzero(is_wanted).astype(np.uint32), np.zeros((len(is_wanted), CELL))

        def add(tickets: Array, part: slice) -> None:
            scratch = np.empty((2, max(CELL, points.shape[1])), dtype)
            compiled.add_products(
                boxes, packed, self._is_near, wanted[part], sources, REACH[scratch.itemsize],
                tickets, scratch, out,
            )  # fmt: skip

        work = self._work[cells] @ np.diff(starts) * len(wanted) / len(is_wanted)
        threads.team(add, len(wanted), work)
        return out.ravel()[slots]
