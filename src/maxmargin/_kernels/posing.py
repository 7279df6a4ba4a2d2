"""Sets a kernel on data: among the training rows, or between new rows and a model's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import Elsewhere, is_mostly_empty, without_empty_columns
from maxmargin._kernels import Kernel
from maxmargin._kernels.builtin import Builtin, lay_out
from maxmargin._kernels.given import Called, Precomputed
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._kernels.measures import PRODUCT
from maxmargin._matrix import Columns, Matrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats


def training_matrix(
    kernel: Kernel, X: Data, gamma: Any, weights: Floats, threads: Threads
) -> tuple[Kernel, KernelMatrix]:
    """Return the kernel with the `gamma` that is asked for, and its training matrix."""
    rows = weights.nonzero()[0].astype(np.uint32)
    if callable(kernel.function):
        return kernel, Called(kernel.function, X, X).examined(rows)
    if kernel.function == "precomputed":
        return kernel, Precomputed(X).examined(rows)
    kept, columns = measured(X, weights, threads)
    kernel = _with_gamma(kernel, gamma, kept, X.shape[1], weights, lambda: columns)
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
    right = lay_out(formula := kernel.formula, vectors, columns, threads)
    power = formula.measure.power
    return lambda X: Builtin(
        formula, right.alike(X if used is None else _projected(X, used, power)), right
    )


def with_gamma(kernel: Kernel, gamma: Any, X: Data, weights: Floats, threads: Threads) -> Kernel:
    """Return the kernel with the number that `gamma` stands for."""
    if isinstance(X, Elsewhere):
        return _with_gamma(kernel, gamma, X, X.shape[1], weights, lambda: X.moments(weights))
    kept, columns = measured(X, weights, threads)
    return _with_gamma(kernel, gamma, kept, X.shape[1], weights, lambda: columns)


def rounding_of(X: Data, weights: Floats, threads: Threads) -> float:
    """Return how far a row may have moved as it was scaled. A stationary kernel moves no more."""
    columns = X.moments(weights) if isinstance(X, Elsewhere) else measured(X, weights, threads)[1]
    return 2.0**-53 * float(np.linalg.norm(columns.extents(np.zeros(1))))


def measured(X: Data, weights: Floats, threads: Threads) -> tuple[Data, Columns]:
    """Check X. Return the columns that are worth keeping, and their moments."""
    kept = without_empty_columns(X)[0] if is_mostly_empty(X) else X
    return kept, Matrix.of(kept, dense_from=np.inf).moments(weights, threads, X)


def _with_gamma(
    kernel: Kernel, gamma: Any, kept: Data, n_features: int, weights: Floats,
    moments: Callable[[], Columns],
) -> Kernel:  # fmt: skip
    """The scale is one over the rows' weighted mean distance from their centre.

    For products that is `1 / (n_features * X.var())`, with one mean for all, as in scikit-learn.
    """
    if "gamma" not in kernel.parameters:
        return kernel
    if gamma != "scale":
        return replace(kernel, gamma=1 / n_features if gamma == "auto" else float(gamma))
    columns, measure = moments(), kernel.formula.measure
    if measure is PRODUCT:
        mean, n_empty = columns.mean.sum() / n_features, n_features - len(columns.mean)
        between = np.square(columns.mean - mean).sum() + n_empty * mean**2
        spread = float(columns.variance.sum() + between)
    elif isinstance(kept, Elsewhere):
        spread = kept.total_distance(measure, weights / weights.sum(), columns.mean)
    else:
        spread = measure.total_distance(kept, weights / weights.sum(), columns.mean)
    return replace(kernel, gamma=1 / spread if spread > 0 and columns.variance.any() else 1.0)


def _projected(X: Data, columns: Array, power: int) -> Data:
    """Keep some columns, and fold the others into one more that keeps each row's size."""
    cells = scipy.sparse.coo_array(X, dtype=np.float64)
    is_kept, shape = np.isin(cells.col, columns), (X.shape[0], len(columns))
    places = cells.row[is_kept], np.searchsorted(columns, cells.col[is_kept])
    kept = scipy.sparse.csr_array((cells.data[is_kept], places), shape)
    rest = np.bincount(cells.row[~is_kept], np.abs(cells.data[~is_kept]) ** power, X.shape[0])
    return scipy.sparse.hstack([kept, scipy.sparse.csr_array(rest[:, None] ** (1 / power))], "csr")
