"""Scorers turn rows that have been checked into a column for each output, in float64."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy.sparse

from maxmargin._arrays import is_mostly_empty, require_finite, without_empty_columns
from maxmargin._kernels import Kernel
from maxmargin._kernels.direct import direct_block
from maxmargin._kernels.matrix import TILE_COLUMNS, TILE_ROWS, KernelMatrix
from maxmargin._model.support import Support, SupportCounts
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats, Indices

_ROWS_AT_A_TIME = 4096


@dataclass(frozen=True)
class LinearScorer:
    coef: Data  # a row for each output; sparse in a very wide imported model
    intercept: Floats
    support: Support | SupportCounts | None = None

    # Features that training never saw weigh nothing in a product.
    counts_unseen_features = False

    def outputs(self, X: Data, n_jobs: int | None = None) -> Floats:
        """Return `X @ coef.T + intercept`, without a float64 copy of X. BLAS picks the threads."""
        coef = self.coef
        with np.errstate(all="ignore"):
            if scipy.sparse.issparse(coef):
                scores = (scipy.sparse.csr_array(X) @ coef.T).toarray()
            elif is_mostly_empty(X) and len(coef) > 1:  # SciPy would copy all of `coef.T`.
                kept, columns = without_empty_columns(X)
                scores = kept @ coef[:, columns].T
            elif scipy.sparse.issparse(X) or X.dtype == np.float64:
                scores = X @ coef.T
            else:
                scores = np.empty((X.shape[0], len(coef)))
                step = max(1, 2**17 // X.shape[1])
                for start in range(0, X.shape[0], step):
                    np.matmul(X[start : start + step], coef.T, out=scores[start : start + step])
        if not np.isfinite(scores).all():
            require_finite(X)
        return scores + self.intercept


@dataclass(frozen=True)
class KernelScorer:
    kernel: Kernel
    intercept: Floats
    support: Support

    @property
    def counts_unseen_features(self) -> bool:
        """They count in a distance."""
        return self.kernel.function == "rbf"

    def outputs(self, X: Data, n_jobs: int | None = None) -> Floats:
        """Each kernel value is computed once, in bounded memory."""
        if X.ndim == 2:
            require_finite(X)
        support, kernel = self.support, self.kernel
        scores = np.full((X.shape[0], len(self.intercept)), self.intercept, np.float64)
        if not support.dual_coef.shape[1]:
            return scores
        block = None if kernel.is_given else direct_block(kernel.formula, X, support.vectors)
        if block is not None:
            return scores + support.outputs(block)
        with Threads(kernel.usable_jobs(n_jobs)) as threads:
            against = kernel.against(support.vectors, support.rows, X.shape[1:], threads)
            self._add_products(X, against, threads, scores)
        return scores

    def _add_products(
        self, X: Data, against: Callable[[Data], KernelMatrix], threads: Threads, scores: Floats
    ) -> None:
        dual_coef, runs, alone = self.support.dual_coef, list(self.support.runs()), threads.alone()
        vectors = np.arange(dual_coef.shape[1], dtype=np.uint32)

        def fill(part: slice) -> None:
            kernel, out = against(X[part]), scores[part]
            rows = np.arange(len(out), dtype=np.uint32)
            if len(dual_coef) == 1:
                out[:, 0] += kernel.product(rows, vectors, dual_coef[0], np.float64, alone)
                return
            for run, outputs in runs:
                out[:, outputs] += _product(kernel, rows, vectors[run], dual_coef[:, run], alone)

        n_threads = threads.worth(X.shape[0] * len(vectors))
        n_parts = -(-X.shape[0] // (_ROWS_AT_A_TIME * n_threads)) * n_threads
        step = -(-X.shape[0] // n_parts)
        threads.map(fill, [slice(start, start + step) for start in range(0, X.shape[0], step)])


Scorer: TypeAlias = LinearScorer | KernelScorer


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
