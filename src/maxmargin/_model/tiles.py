"""A kernel model's outputs on many rows, a tile of the kernel at a time."""

import numpy as np

from maxmargin._kernels import Kernel
from maxmargin._kernels.matrix import TILE_COLUMNS, TILE_ROWS, KernelMatrix
from maxmargin._kernels.posing import matrices_against
from maxmargin._model.support import Support
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats, Indices

_ROWS_AT_A_TIME = 4096


def add_outputs(
    kernel: Kernel, support: Support, X: Data, n_jobs: int | None, scores: Floats
) -> None:
    dual_coef, runs = support.dual_coef, list(support.runs())
    vectors = np.arange(dual_coef.shape[1], dtype=np.uint32)

    def fill(part: slice) -> None:
        matrix, out = against(X[part]), scores[part]
        rows = np.arange(len(out), dtype=np.uint32)
        if len(dual_coef) == 1:
            out[:, 0] += matrix.product(rows, vectors, dual_coef[0], np.float64, alone)
            return
        for run, outputs in runs:
            out[:, outputs] += _product(matrix, rows, vectors[run], dual_coef[:, run], alone)

    with Threads(kernel.usable_jobs(n_jobs)) as threads:
        against = matrices_against(kernel, support.vectors, support.rows, X.shape[1:], threads)
        n_threads, alone = threads.worth(X.shape[0] * len(vectors)), threads.alone()
        n_parts = -(-X.shape[0] // (_ROWS_AT_A_TIME * n_threads)) * n_threads
        step = -(-X.shape[0] // n_parts)
        threads.map(fill, [slice(start, start + step) for start in range(0, X.shape[0], step)])


def _product(
    kernel: KernelMatrix, rows: Indices, columns: Indices, coefs: Floats, threads: Threads
) -> Floats:
    out = np.zeros((len(rows), len(coefs)))
    height = 4 * TILE_ROWS if kernel.cost > 1 else TILE_ROWS
    for left in range(0, len(columns), TILE_COLUMNS):
        panel = slice(left, left + TILE_COLUMNS)
        for top in range(0, len(rows), height):
            threads.checkpoint()
            part = slice(top, top + height)
            out[part] += kernel.block(rows[part], columns[panel], np.float64) @ coefs[:, panel].T
    return out
