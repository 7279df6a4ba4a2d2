"""Scorers turn rows that have been checked into a column for each output, in float64."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

from maxmargin._arrays import (
    Elsewhere,
    as_dense,
    is_mostly_empty,
    on_host,
    products,
    require_finite,
    without_empty_columns,
)
from maxmargin._backends.cuda import find_device
from maxmargin._kernels import Kernel
from maxmargin._kernels.direct import direct_block
from maxmargin._model.support import Support, SupportCounts
from maxmargin._types import Data, Floats


@dataclass(frozen=True)
class LinearScorer:
    coef: Data  # a row for each output; sparse after `sparsify`, or if imported and very wide
    intercept: Floats
    support: Support | SupportCounts | None = None
    is_extended: bool = False  # Its terms cancel so far that it adds them in long double.

    # Features that training never saw weigh nothing in a product.
    counts_unseen_features = False

    def require_fit(self, X: Data) -> None:
        require_finite(X)

    def outputs(
        self, X: Data, n_jobs: int | None = None, is_cold: bool = False, device: str = "cpu"
    ) -> Floats:
        """Return `X @ coef.T + intercept`, without a float64 copy of X. BLAS picks the threads.

        A device is used only for rows that are there, since a copy would take longer than this.
        """
        if isinstance(X, Elsewhere):
            rows: Any = X
            if self.is_extended or not rows.is_tensor:
                return self.outputs(rows.on_host())
            rows.require_finite()
            return rows.times(as_dense(self.coef).T) + self.intercept
        coef = self.coef.astype(np.longdouble) if self.is_extended else self.coef
        with np.errstate(all="ignore"):
            if scipy.sparse.issparse(coef):
                scores = (scipy.sparse.csr_array(X) @ coef.T).toarray()
            elif scipy.sparse.issparse(X) and X.shape[0] == 1:  # It needs no sparse product.
                scores = (coef[:, X.indices[: X.nnz]] @ X.data[: X.nnz])[None]
            elif is_mostly_empty(X) and len(coef) > 1:  # SciPy would copy all of `coef.T`.
                kept, columns = without_empty_columns(X)
                scores = kept @ coef[:, columns].T
            elif scipy.sparse.issparse(X):
                scores = X @ coef.T
            elif X.dtype == coef.dtype:
                scores = products(X, coef)
            else:
                scores = np.empty((X.shape[0], len(coef)), np.promote_types(coef.dtype, float))
                step = max(1, 2**17 // X.shape[1])
                for start in range(0, X.shape[0], step):
                    np.matmul(X[start : start + step], coef.T, out=scores[start : start + step])
        if not np.isfinite(scores).all():
            require_finite(X)
        return (scores + self.intercept).astype(np.float64, copy=False)


@dataclass(frozen=True)
class KernelScorer:
    kernel: Kernel
    intercept: Floats
    support: Support
    is_extended: bool = False

    @property
    def counts_unseen_features(self) -> bool:
        """They count in a row's size. A gamma for each feature gives them none."""
        kernel = self.kernel
        has_sizes = not kernel.is_given and kernel.formula.link in ("exp", "ratio")
        return has_sizes and not np.ndim(kernel.gamma)

    def require_fit(self, X: Data) -> None:
        """Name a value that it can't take. A user's function decides that for itself."""
        if not callable(self.kernel.function):
            require_finite(X, positive_for=self.kernel.refuses_negatives)

    def outputs(
        self, X: Data, n_jobs: int | None = None, is_cold: bool = False, device: str = "cpu"
    ) -> Floats:
        """Each kernel value is computed once, in bounded memory.

        `is_cold` says that the process is too short-lived to load compiled code for a little work.
        The CPU stands in for a `device` that this machine lacks.
        """
        self.require_fit(X)
        kernel, X, vectors = self.kernel.with_one_gamma(X, self.support.vectors)
        support = self.support if kernel is self.kernel else replace(self.support, vectors=vectors)
        scores = np.zeros((X.shape[0], len(self.intercept))) + self.intercept
        if not support.dual_coef.shape[1]:
            return scores
        is_there = isinstance(X, Elsewhere) and not self.is_extended
        X = X if is_there else on_host(X)
        if not (kernel.is_given or self.is_extended or is_there):
            block = direct_block(kernel.formula, X, support.vectors, is_cold)
            if block is not None:
                return scores + support.outputs(block, is_cold)
        # Only these ways need compiled code.
        from maxmargin._model.tiles import add_extended_outputs, add_outputs, add_outputs_on

        if self.is_extended:
            add_extended_outputs(kernel, support, X, n_jobs, scores)
        elif found := X.device if is_there else not kernel.is_given and find_device(device):
            add_outputs_on(found, kernel, support, X, n_jobs, scores)
        else:
            add_outputs(kernel, support, X, n_jobs, scores)
        return scores


Scorer: TypeAlias = LinearScorer | KernelScorer
