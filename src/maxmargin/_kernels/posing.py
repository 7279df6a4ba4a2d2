"""Sets a kernel on data: among the training rows, or between new rows and a model's."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse

from maxmargin._arrays import Elsewhere, is_mostly_empty, without_empty_columns
from maxmargin._kernels import Kernel
from maxmargin._kernels.builtin import Builtin, lay_out
from maxmargin._kernels.given import Called, Precomputed
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._matrix import Columns, Matrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats


def training_matrix(
    kernel: Kernel, X: Data, gamma: float | str, weights: Floats, threads: Threads
) -> tuple[Kernel, KernelMatrix]:
    """Return the kernel with the `gamma` that is asked for, and its training matrix."""
    rows = weights.nonzero()[0].astype(np.uint32)
    if callable(kernel.function):
        return kernel, Called(kernel.function, X, X).examined(rows)
    if kernel.function == "precomputed":
        return kernel, Precomputed(X).examined(rows)
    kept, columns = measured(X, weights, threads)
    is_scale = gamma == "scale"
    gamma = (
        _scale_gamma(columns, X.shape[1]) if is_scale else resolve_gamma(gamma, X, weights, threads)
    )
    kernel = Kernel(kernel.function, gamma, kernel.degree, kernel.coef0)
    matrix = lay_out(formula := kernel.formula, kept, columns, threads)
    return kernel, Builtin(formula, matrix, matrix, weights > 0)


def matrices_against(
    kernel: Kernel, vectors: Data, rows: Array, row_shape: tuple[int, ...], threads: Threads
) -> Callable[[Data], KernelMatrix]:
    """Return a maker of the matrix between new rows and some training rows, or their vectors.

    New rows may have more features than training had; the vectors are 0 there.
    """
    if callable(kernel.function):
        return partial(Called, kernel.function, right=vectors)
    if kernel.function == "precomputed":
        return partial(Precomputed, columns=rows)
    used = None
    if row_shape != vectors.shape[1:] or is_mostly_empty(vectors):
        vectors, used = without_empty_columns(scipy.sparse.csr_array(vectors))
        vectors.resize(vectors.shape[0], len(used) + 1)
    columns = Matrix.of(vectors, dense_from=np.inf).moments(np.ones(vectors.shape[0]), threads)
    right = lay_out(kernel.formula, vectors, columns, threads)
    return lambda X: Builtin(
        kernel.formula, right.alike(X if used is None else _projected(X, used)), right
    )


def resolve_gamma(gamma: float | str, X: Data, weights: Floats, threads: Threads) -> float:
    if gamma != "scale":
        return 1 / X.shape[1] if gamma == "auto" else float(gamma)
    is_here = not isinstance(X, Elsewhere)
    columns = measured(X, weights, threads)[1] if is_here else X.moments(weights)
    return _scale_gamma(columns, X.shape[1])


def measured(X: Data, weights: Floats, threads: Threads) -> tuple[Data, Columns]:
    """Check X. Return the columns that are worth keeping, and their moments."""
    kept = without_empty_columns(X)[0] if is_mostly_empty(X) else X
    return kept, Matrix.of(kept, dense_from=np.inf).moments(weights, threads, X)


def _scale_gamma(columns: Columns, n_features: int) -> float:
    """Return `1 / (n_features * X.var())`, where rows count by their weight."""
    mean, n_empty = columns.mean.sum() / n_features, n_features - len(columns.mean)
    between = np.square(columns.mean - mean).sum() + n_empty * mean**2
    spread = float(columns.variance.sum() + between)
    return 1 / spread if spread > 0 else 1.0


def _projected(X: Data, columns: Array) -> Data:
    """Keep some columns, and fold the others into one more that keeps each row's length."""
    cells = scipy.sparse.coo_array(X, dtype=np.float64)
    is_kept, shape = np.isin(cells.col, columns), (X.shape[0], len(columns))
    places = cells.row[is_kept], np.searchsorted(columns, cells.col[is_kept])
    kept = scipy.sparse.csr_array((cells.data[is_kept], places), shape)
    rest = np.bincount(cells.row[~is_kept], cells.data[~is_kept] ** 2, X.shape[0])
    return scipy.sparse.hstack([kept, scipy.sparse.csr_array(np.sqrt(rest)[:, None])], "csr")
