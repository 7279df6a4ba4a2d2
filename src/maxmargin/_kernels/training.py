"""One problem's part of a training kernel, with a cache of kernel rows where that pays."""

from typing import Any

import numpy as np

from maxmargin._backends.cpu.kernel import Lazy, add_rows, pick
from maxmargin._kernels.matrix import TILE_COLUMNS, KernelMatrix
from maxmargin._kernels.sharp import sharpened
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# Cheaper entries are computed again about as fast as fresh memory is written and read.
_WORTH_CACHING = 2.0
# This much of a product stays in a core's nearest cache while kernel rows are added to it.
_CHUNK = 2048


def kernel_among(
    whole: KernelMatrix, points: Indices, cache_bytes: float, threads: Threads
) -> KernelMatrix:
    """Return the kernel among some points, which are then known by their positions."""
    if whole.place != "cpu":
        return Submatrix(whole, points)
    own = sharpened(Submatrix(whole, points), len(points), len(points), threads)
    if whole.cost >= _WORTH_CACHING and not own.is_sharp:
        return _Cached(whole, points, cache_bytes)
    return own


class Submatrix(KernelMatrix):
    def __init__(self, whole: KernelMatrix, points: Indices) -> None:
        self._whole, self._points = whole, points
        self._is_in_place = np.array_equal(points, np.arange(len(points)))
        self.cost, self.float32_error = whole.cost, whole.float32_error
        self.is_definite, self.n_rbf_features = whole.is_definite, whole.n_rbf_features

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        return self._whole.block(self._at(rows), self._at(columns), dtype)

    def rbf_points(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        return self._whole.rbf_points(self._at(rows), self._at(columns))

    def norms(self, points: Indices) -> Floats:
        return self._whole.norms(self._at(points))

    def entry_error(self, dtype: Any) -> float:
        return self._whole.entry_error(dtype)

    def neighbourhoods(self, points: Indices, urgencies: Floats, size: int) -> list[Array]:
        return self._whole.neighbourhoods(self._at(points), urgencies, size)

    def block_in_threads(
        self, rows: Indices, columns: Indices, dtype: Any, threads: Threads
    ) -> Array:
        return self._whole.block_in_threads(self._at(rows), self._at(columns), dtype, threads)

    def working_block(self, members: Indices, dtype: Any, threads: Threads) -> Array | Lazy:
        return self._whole.working_block(self._at(members), dtype, threads)

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        return self._whole.product(self._at(rows), self._at(columns), coefs, dtype, threads)

    def extended_product(self, rows: Indices, columns: Indices, coefs: Floats) -> Array:
        return self._whole.extended_product(self._at(rows), self._at(columns), coefs)

    def extended_terms(self, columns: Indices, coefs: Floats) -> Floats:
        return self._whole.extended_terms(self._at(columns), coefs)

    def _at(self, positions: Indices) -> Indices:
        return positions if self._is_in_place else self._points[positions]


class _Cached(Submatrix):
    """Nothing is evicted. When the cache is full, the solver shrinks and computes rows anew."""

    def __init__(self, whole: KernelMatrix, points: Indices, cache_bytes: float) -> None:
        super().__init__(whole, points)
        self._cache_bytes = cache_bytes
        self._cached = np.empty((0, 0))
        self._n_cached = 0
        self.has_cache = self.is_caching = True

    def working_block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        return self.square_block(members, dtype, threads)

    def square_block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        if not self._n_cached or self._cached.dtype != dtype:
            return super().square_block(members, dtype, threads)
        slots = self._slots[members]
        block, missing = np.empty((len(members), len(members)), dtype), np.flatnonzero(slots < 0)
        fresh = self.block_in_threads(members[missing], members[missing], dtype, threads)
        pick(self._cached, slots, members, missing, fresh, block)
        return block

    def recurring_product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        if len(rows) < len(self._points):
            return self.product(rows, columns, coefs, dtype, threads)
        self._keep(columns, dtype, threads)
        slots = self._slots[columns]
        is_kept = slots >= 0
        out = self.product(rows, columns[~is_kept], coefs[~is_kept], dtype, threads)
        kept = slots[is_kept].astype(np.uint32), coefs[is_kept]

        def add(part: slice) -> None:
            add_rows(self._cached, *kept, part.start, out[part])

        threads.map(add, _chunks(len(out), threads.worth(len(out) * len(columns) / 4)))
        return out

    def _keep(self, columns: Indices, dtype: Any, threads: Threads) -> None:
        n = len(self._points)
        if self._cached.dtype != dtype or not self._cached.size:
            capacity = int(min(n, self._cache_bytes // (n * np.dtype(dtype).itemsize)))
            self._cached = np.empty((capacity, n), dtype)  # Pages cost memory only once written.
            self._slots, self._n_cached = np.full(n, -1), 0
        missing = columns[self._slots[columns] < 0]
        self.is_caching = self._n_cached + len(missing) <= len(self._cached)
        missing = missing[: len(self._cached) - self._n_cached]
        fresh = self._cached[self._n_cached : self._n_cached + len(missing)]
        everyone = np.arange(n, dtype=np.uint32)

        def fill(part: slice) -> None:
            for start in range(0, len(missing), TILE_COLUMNS):
                threads.checkpoint()
                panel = slice(start, start + TILE_COLUMNS)
                fresh[panel, part] = self.block(everyone[part], missing[panel], dtype).T

        threads.map(fill, _chunks(n, threads.count))
        self._slots[missing] = np.arange(self._n_cached, self._n_cached + len(missing))
        self._n_cached += len(missing)


def _chunks(length: int, n_threads: int) -> list[slice]:
    n_chunks = -(-length // (_CHUNK * n_threads)) * n_threads
    step = -(-length // n_chunks)
    return [slice(start, start + step) for start in range(0, length, step)]
