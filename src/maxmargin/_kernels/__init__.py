"""Kernel matrices, which are never held whole: solvers ask for blocks and for products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._kernels.builtin import Builtin, Formula, lay_out
from maxmargin._kernels.given import Called, Precomputed
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._matrix import Matrix, checked_moments
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class Kernel:
    """A kernel function, with the values of its parameters."""

    function: str | Callable[[Data, Data], Data]  # "rbf", "poly", "sigmoid" or "precomputed"
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_given(self) -> bool:
        return callable(self.function) or self.function == "precomputed"

    @property
    def formula(self) -> Formula:
        return Formula(str(self.function), self.gamma, self.degree, self.coef0)

    def usable_jobs(self, n_jobs: int | None) -> int | None:
        return 1 if callable(self.function) else n_jobs  # A function may not be thread-safe.

    def among(
        self, X: Data, gamma: float | str, weights: Floats, threads: Threads
    ) -> tuple["Kernel", KernelMatrix]:
        """Return this kernel with the `gamma` that is asked for, and its training matrix."""
        if callable(self.function):
            return self, Called(self.function, X, X)
        if self.function == "precomputed":
            return self, Precomputed(X)
        moments = checked_moments(Matrix.of(X, dense_from=np.inf), X, weights, threads)
        kernel = Kernel(self.function, resolve_gamma(gamma, *moments), self.degree, self.coef0)
        matrix = lay_out(kernel.formula, X, *moments)
        return kernel, Builtin(kernel.formula, matrix, matrix, weights > 0)

    def against(
        self, vectors: Data, rows: Array, row_shape: tuple[int, ...], threads: Threads
    ) -> Callable[[Data], KernelMatrix]:
        """Return a maker of the matrix between new rows and some training rows, or their vectors.

        New rows may have more features than training had; the vectors are 0 there.
        """
        if callable(self.function):
            return partial(Called, self.function, right=vectors)
        if self.function == "precomputed":
            return partial(Precomputed, columns=rows)
        if row_shape != vectors.shape[1:]:
            vectors = scipy.sparse.csr_array(vectors, copy=True)
            vectors.resize(vectors.shape[0], *row_shape)
        moments = Matrix.of(vectors, dense_from=np.inf).moments(np.ones(vectors.shape[0]), threads)
        right = lay_out(self.formula, vectors, *moments)
        return lambda X: Builtin(self.formula, right.alike(X), right)


def resolve_gamma(gamma: Any, mean: Floats, variance: Floats) -> float:
    """Under "scale", gamma is `1 / (n_features * X.var())`, where rows count by their weight."""
    if gamma == "scale":
        spread = float(variance.sum() + np.square(mean - mean.sum() / len(mean)).sum())
        return 1 / spread if spread > 0 else 1.0
    return 1 / len(mean) if gamma == "auto" else float(gamma)
