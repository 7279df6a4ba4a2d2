"""A kernel model's outputs on many rows, a tile of the kernel at a time."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from maxmargin._arrays import on_host
from maxmargin._kernels import Kernel
from maxmargin._kernels.matrix import TILE_COLUMNS, TILE_ROWS, KernelMatrix
from maxmargin._kernels.posing import matrices_against
from maxmargin._kernels.sharp import FEWEST_POINTS, SAMPLE, seems_sharp, sharpened
from maxmargin._model.support import Support
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats, Indices

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device

_ROWS_AT_A_TIME = 4096
_ROWS_IN_CELLS = 2**16  # The more there are, the smaller is each cell.
_VALUES_ON_A_DEVICE = 2**26
_EXTENDED_VALUES = 2**18


def add_outputs(
    kernel: Kernel, support: Support, X: Data, n_jobs: int | None, scores: Floats
) -> None:
    dual_coef, runs = support.dual_coef, list(support.runs())
    vectors = np.arange(dual_coef.shape[1], dtype=np.uint32)

    def add(matrix: KernelMatrix, out: Floats, threads: Threads) -> None:
        rows = np.arange(len(out), dtype=np.uint32)
        for run, outputs in runs:
            out[:, outputs] += _product(matrix, rows, vectors[run], dual_coef[:, run], threads)

    with Threads(kernel.usable_jobs(n_jobs)) as threads:
        against = matrices_against(kernel, support.vectors, support.rows, X.shape[1:], threads)
        n_rows, n_vectors, alone = X.shape[0], len(vectors), threads.alone()
        if min(n_rows, n_vectors) >= FEWEST_POINTS and kernel.function == "rbf":
            sample = against(X[:: n_rows // SAMPLE])
            if seems_sharp(sample, SAMPLE, n_vectors, len(dual_coef)):
                for part in _parts(n_rows, _ROWS_IN_CELLS, 1):
                    plain, out = against(X[part]), scores[part]
                    add(
                        sharpened(plain, len(out), n_vectors, threads, len(dual_coef)), out, threads
                    )
                return
        parts = _parts(n_rows, _ROWS_AT_A_TIME, threads.worth(n_rows * n_vectors))
        threads.map(lambda part: add(against(X[part]), scores[part], alone), parts)


def add_extended_outputs(
    kernel: Kernel, support: Support, X: Data, n_jobs: int | None, scores: Floats
) -> None:
    """As the proof's audit does, in long double. Only the sum with the intercept is rounded."""
    coefs = scipy.sparse.csr_array(support.by_output())

    def add(part: slice) -> None:
        matrix, out = against(X[part]), scores[part]
        for output, (start, end) in enumerate(pairwise(coefs.indptr)):
            threads.checkpoint()
            rows, own = np.arange(len(out), dtype=np.uint32), slice(start, end)
            out[:, output] += matrix.extended_product(rows, coefs.indices[own], coefs.data[own])

    with Threads(kernel.usable_jobs(n_jobs)) as threads:
        against = matrices_against(kernel, support.vectors, support.rows, X.shape[1:], threads)
        threads.map(add, _parts(X.shape[0], max(1, _EXTENDED_VALUES // coefs.shape[1]), 1))


def add_outputs_on(
    device: "Device", kernel: Kernel, support: Support, X: Data, n_jobs: int | None, scores: Floats
) -> None:
    from maxmargin._backends.cuda.kernel import against

    vectors = np.arange(support.dual_coef.shape[1], dtype=np.uint32)
    with Threads(n_jobs) as threads:
        on_device = against(device, kernel, support.vectors, X, threads)
        for part in _parts(X.shape[0], max(_ROWS_AT_A_TIME, _VALUES_ON_A_DEVICE // X.shape[1]), 1):
            matrix, out = on_device(X[part]), scores[part]
            if not matrix.can_run:
                add_outputs(kernel, support, on_host(X[part]), n_jobs, out)
                continue
            rows = np.arange(len(out), dtype=np.uint32)
            for run, outputs in support.runs():
                coefs = support.dual_coef[:, run].T
                out[:, outputs] += matrix.product(rows, vectors[run], coefs, np.float64, threads)


def _parts(n_rows: int, most: int, n_threads: int) -> list[slice]:
    n_parts = -(-n_rows // (most * n_threads)) * n_threads
    step = -(-n_rows // n_parts)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _product(
    kernel: KernelMatrix, rows: Indices, columns: Indices, coefs: Floats, threads: Threads
) -> Floats:
    if len(coefs) == 1 or kernel.is_sharp:
        return np.column_stack(
            [kernel.product(rows, columns, c, np.float64, threads) for c in coefs]
        )
    out = np.zeros((len(rows), len(coefs)))
    height = 4 * TILE_ROWS if kernel.cost > 1 else TILE_ROWS

    def fill(top: int) -> None:
        part = slice(top, top + height)
        for left in range(0, len(columns), TILE_COLUMNS):
            threads.checkpoint()
            panel = slice(left, left + TILE_COLUMNS)
            out[part] += kernel.block(rows[part], columns[panel], np.float64) @ coefs[:, panel].T

    threads.map(fill, range(0, len(rows), height))
    return out
