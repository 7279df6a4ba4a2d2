"""One problem's part of a kernel matrix, with rows kept within a memory budget."""

from typing import Any

import numpy as np

from maxmargin._compiled.kernel import add_rows, pick
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# Cheaper entries are computed again about as fast as fresh memory is written and read.
_WORTH_KEEPING = 2.0
_CHUNK = 2048


class RowCache:
    """Rows and columns are given as positions in `rows`.

    Nothing is evicted. When the budget is spent, the solver shrinks and rows are computed anew.
    """

    def __init__(self, matrix: KernelMatrix, rows: Indices, budget: float) -> None:
        self.matrix, self.rows = matrix, rows
        self._budget = budget if matrix.cost >= _WORTH_KEEPING else 0.0
        self._lines = np.empty((0, 0))
        self._n_kept = 0
        self.is_keeping = self._budget > 0

    def forget(self) -> None:
        self._lines, self._n_kept = np.empty((0, 0)), 0

    def block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        """Return the kernel among some rows."""
        rows = self.rows[members]
        if not self._n_kept or self._lines.dtype != dtype:
            return self.matrix.shared_block(rows, rows, dtype, threads)
        slots = self._slots[members]
        block, is_kept = np.empty((len(rows), len(rows)), dtype), slots >= 0
        pick(self._lines, slots, members, block)
        block[~is_kept] = self.matrix.shared_block(rows[~is_kept], rows, dtype, threads)
        return block

    def fresh_product(
        self, members: Indices, columns: Indices, weights: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """Return `K[members][:, columns] @ weights`, without the cache."""
        return self.matrix.product(self.rows[members], self.rows[columns], weights, dtype, threads)

    def product(
        self, members: Indices, columns: Indices, weights: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """As `fresh_product`, but keep whole columns while there is room."""
        if not self._budget or len(members) < len(self.rows):
            return self.fresh_product(members, columns, weights, dtype, threads)
        self._keep(columns, dtype, threads)
        slots = self._slots[columns]
        is_kept = slots >= 0
        out = self.fresh_product(members, columns[~is_kept], weights[~is_kept], dtype, threads)
        kept = slots[is_kept].astype(np.uint32), weights[is_kept]

        def add(part: slice) -> None:
            add_rows(self._lines, *kept, part.start, out[part])

        threads.map(add, _chunks(len(out), threads.worth(len(out) * len(columns) / 4)))
        return out

    def _keep(self, columns: Indices, dtype: Any, threads: Threads) -> None:
        n = len(self.rows)
        if self._lines.dtype != dtype or not self._lines.size:
            capacity = int(min(n, self._budget // (n * np.dtype(dtype).itemsize)))
            self._lines = np.empty((capacity, n), dtype)  # Pages cost memory only once written.
            self._slots, self._n_kept = np.full(n, -1), 0
        missing = columns[self._slots[columns] < 0]
        self.is_keeping = self._n_kept + len(missing) <= len(self._lines)
        missing = missing[: len(self._lines) - self._n_kept]
        lines = self._lines[self._n_kept : self._n_kept + len(missing)]

        def fill(part: slice) -> None:
            for start in range(0, len(missing), 512):
                threads.checkpoint()
                panel = slice(start, start + 512)
                lines[panel, part] = self.matrix.block(
                    self.rows[part], self.rows[missing[panel]], dtype
                ).T

        threads.map(fill, _chunks(n, threads.count))
        self._slots[missing] = np.arange(self._n_kept, self._n_kept + len(missing))
        self._n_kept += len(missing)


def _chunks(length: int, n_threads: int) -> list[slice]:
    n_chunks = -(-length // (_CHUNK * n_threads)) * n_threads
    step = -(-length // n_chunks)
    return [slice(start, start + step) for start in range(0, length, step)]
