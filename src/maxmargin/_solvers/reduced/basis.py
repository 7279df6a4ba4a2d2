"""The span of a few vectors in a kernel's feature space, in orthonormal coordinates.

With `L L'` the kernel among the vectors, a row's coordinates are `inverse(L) k(x)`. A linear model
`w` on those is the kernel model with coefficients `inverse(L') w`, and has the same norm.

Williams and Seeger, Using the Nystrom method to speed up kernel machines, 2001.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._matrix import Matrix
from maxmargin._solvers.budget import Stop
from maxmargin._solvers.linear_data import LinearData
from maxmargin._solvers.solutions import Solutions
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

_VALUES_AT_A_TIME = 2**19


class Basis:
    def __init__(self, kernel: KernelMatrix, vectors: Indices, factor: Floats) -> None:
        self.kernel, self.vectors, self.factor = kernel, vectors, factor
        self.inverse = solve_triangular(factor, np.eye(len(factor)), lower=True)

    def parts(self, n_rows: int) -> list[slice]:
        step = max(1, _VALUES_AT_A_TIME // len(self.vectors))
        return [slice(top, top + step) for top in range(0, n_rows, step)]

    def coordinates(self, rows: Indices, threads: Threads, first: int = 0) -> Floats:
        """Return some rows' coordinates, from the `first` on."""
        out = np.empty((len(rows), len(self.vectors) - first))

        def fill(part: slice) -> None:
            threads.checkpoint()
            block = self.kernel.block(rows[part], self.vectors, np.float64)
            np.matmul(block, self.inverse[first:].T, out=out[part])

        threads.map(fill, self.parts(len(rows)))
        return out

    def data(self, rows: Indices, cache_bytes: float, threads: Threads) -> LinearData:
        """Return some rows' coordinates for the linear solvers, stored if there is room."""
        size = len(self.vectors)
        if 8 * len(rows) * size <= cache_bytes:
            return LinearData.of(self.coordinates(rows, threads), np.ones(len(rows)), threads)
        norms = self.kernel.norms(rows)
        matrix: Any = ComputedMatrix(self, rows, threads)
        sizes = np.full(size, norms.max()), float(norms @ norms) / len(rows)
        return LinearData(np.zeros(size), *sizes, size, slice(None), matrix)

    def restate(self, solutions: Solutions, rows: Indices, tol: float, threads: Threads) -> None:
        """Turn linear solutions on these rows into kernel models, and widen each gap for that.

        The basis is orthonormal only to within `skew`, and rounding in the kernel is magnified by
        the coefficients, which may be large and cancel.
        """
        kernel, inverse, figures = self.kernel, self.inverse, solutions.figures
        block = kernel.square_block(self.vectors, np.float64, threads)
        skew = np.linalg.norm(inverse @ block @ inverse.T - np.eye(len(block)))
        reaches = np.linalg.norm(inverse * kernel.norms(self.vectors), axis=1)
        norms, error = kernel.norms(rows), 4 * kernel.entry_error(np.float64)
        for k, w in enumerate(solutions.coefs):
            assert w is not None
            size = np.linalg.norm(w * reaches)
            pull = np.abs(solutions.dual_coefs[k]) @ norms[solutions.supports[k]]
            figures["allowance"][k] += skew * (w @ w) + error * size * (size + 2 * pull)
            bounds = solutions.bounds(k).in_float64()
            figures["allowance"][k], figures["scoring_error"][k] = bounds.allowance, 0.0
            figures["error"][k] = bounds.error
            solutions.supports[k], solutions.dual_coefs[k] = self.vectors, w @ inverse
        is_lost = (figures["stop"] == Stop.CONVERGED) & (figures["error"] > tol)
        figures["stop"][is_lost] = Stop.ROUNDING


class ComputedMatrix:
    """It stands in for a `Matrix` of coordinates that are too many to store. A row is `[x, 1]`."""

    place, is_dense, is_exact = "kernel", True, True

    def __init__(self, basis: Basis, rows: Indices, threads: Threads) -> None:
        self._basis, self._rows, self._threads = basis, rows, threads
        self.n_rows, self.n_features = len(rows), len(basis.vectors)
        self.row_size = self.longest_row = self.n_features
        self.centre = np.zeros(self.n_features)

    def take(self, rows: Array, dtype: Any = np.float64) -> Array:
        return self._basis.coordinates(self._rows[rows], self._threads).astype(dtype, copy=False)

    def scores(self, rows: Indices, coef: Floats) -> Floats:
        basis = self._basis
        return self._product(self._rows[rows], basis.vectors, coef[:-1] @ basis.inverse) + coef[-1]

    def combine(self, rows: Indices, weights: Floats, power: int = 1) -> Floats:
        """Return the weighted sum of the rows, or of the squares of their entries."""
        if power == 2:
            return self.gram(rows, weights).diagonal()
        sums = self._product(self._basis.vectors, self._rows[rows], weights)
        return np.append(self._basis.inverse @ sums, weights.sum())

    def gram(self, rows: Indices, weights: Floats) -> Floats:
        threads, alone = self._threads, self._threads.alone()

        def add_up(share: slice) -> Floats:
            gram = np.zeros((self.n_features + 1,) * 2)
            for part in self._basis.parts(len(own := self._rows[rows[share]])):
                matrix = Matrix.of(self._basis.coordinates(own[part], alone))
                everyone = np.arange(matrix.n_rows, dtype=np.uint32)
                matrix.add_gram(everyone, weights[share][part], gram, alone)
            return gram

        return np.sum(
            threads.map(add_up, threads.split(len(rows), len(rows) * self.row_size**2)), 0
        )

    def _product(self, rows: Indices, columns: Indices, coefs: Floats) -> Floats:
        if not (len(rows) and len(columns)):
            return np.zeros(len(rows))
        return self._basis.kernel.product(rows, columns, coefs, np.float64, self._threads)
