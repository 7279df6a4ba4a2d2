"""A built-in kernel whose points are not in this process. What it must do here, it fetches for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxmargin._arrays import Elsewhere, on_host
from maxmargin._kernels import Kernel
from maxmargin._kernels.analytic import Analytic
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._kernels.posing import matrices_against
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats, Indices

# The largest radius. It is more than the host's, which gives float64 to far points alone.
_FLOAT32_UP_TO = 400.0


class Remote(Analytic):
    """A subclass has its products made where the points are."""

    def __init__(
        self, kernel: Kernel, X: Elsewhere, left_sizes: Floats, right_sizes: Floats,
        longest_row: int, used: Array | None,
    ) -> None:  # fmt: skip
        super().__init__(kernel.formula, left_sizes, right_sizes, longest_row, used)
        self._kernel, self._X = kernel, X
        self._last: tuple[Indices, Callable[[Data], KernelMatrix]] | None = None
        if self._suits_float32 and self._radius <= _FLOAT32_UP_TO:
            self._offer_float32(self._radius)

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        if not (len(rows) and len(columns)):
            return np.empty((len(rows), len(columns)), dtype)
        return self._here(rows, columns).block(_all(rows), _all(columns), dtype)

    def block_in_threads(
        self, rows: Indices, columns: Indices, dtype: Any, threads: Threads
    ) -> Array:
        return self.block(rows, columns, dtype)

    def extended_product(self, rows: Indices, columns: Indices, coefs: Floats) -> Array:
        return self._here(rows, columns).extended_product(_all(rows), _all(columns), coefs)

    def extended_terms(self, columns: Indices, coefs: Floats) -> Floats:
        return self._here(columns, columns).extended_terms(_all(columns), coefs)

    def _here(self, rows: Indices, columns: Indices) -> KernelMatrix:
        """As a model on these columns would set it. An audit asks for the same ones many times."""
        if not (last := self._last) or not np.array_equal(last[0], columns):
            vectors, shape = on_host(self._X[columns]).astype(np.float64), self._X.shape[1:]
            self._last = last = (
                columns,
                matrices_against(self._kernel, vectors, columns, shape, Threads()),
            )
        return last[1](on_host(self._X[rows]))


def _all(points: Indices) -> Indices:
    return np.arange(len(points), dtype=np.uint32)
