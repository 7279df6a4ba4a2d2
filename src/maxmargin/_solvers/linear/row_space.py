"""Solves a problem of few rows and many features in the space that the rows span.

The optimal w is a combination of the rows, so a rotation that leaves only as many features as rows
changes nothing. Householder's QR, on sorted features and with pivoting, keeps each feature's own
digits however they differ in scale. A Gram matrix would lose the small ones.

Cox and Higham, Stability of Householder QR factorization for weighted least squares problems, 1998.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import scipy.linalg
import scipy.sparse

from maxmargin._arrays import without_empty_columns
from maxmargin._matrix import Matrix
from maxmargin._problems.linear import Examples
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.driver import Solver
from maxmargin._solvers.linear.workspace import Workspace
from maxmargin._solvers.newton.step import MAX_DIRECT_SIZE
from maxmargin._types import Floats

# The factorisation can't be interrupted, and this many multiply-adds take about half a second.
_MOST_WORK = 2e9
# It needs the rows as a dense array, which may have this many cells however sparse they are.
_MOST_CELLS = 1e7


def rotation_work(space: Workspace) -> float | None:
    """Return the work of finding the rows' space, or None if that doesn't suit this problem."""
    examples = space.examples
    n_rows, width = examples.n_points, min(space.objective.n_features, examples.size)
    is_small = (n_rows + 2) * space.objective.n_classes <= MAX_DIRECT_SIZE
    fits = n_rows * width <= max(2 * examples.size, _MOST_CELLS)
    work = n_rows**2 * width
    return work if n_rows < width and is_small and fits and work <= _MOST_WORK else None


class Iterative(Solver, Protocol):
    coef: Floats


class RowSpace:
    """Each check is of the model that is rotated back, on the rows as they were given."""

    def __init__(
        self, space: Workspace, coef: Floats, tol: float,
        solver_for: Callable[[Workspace, Floats], Iterative],
    ) -> None:  # fmt: skip
        objective, examples = space.objective, space.examples
        rows, positions = np.unique(examples.dual.points, return_inverse=True)
        X, columns = examples.matrix.take(rows), np.arange(objective.n_features)
        if scipy.sparse.issparse(X):
            X, columns = without_empty_columns(X)
            X = X.toarray()
        order = np.argsort(-np.abs(X).max(axis=0), kind="stable")
        self._space, self._columns = space, columns[order]
        self._basis, triangle, pivots = scipy.linalg.qr(
            X[:, order].T, overwrite_a=True, mode="economic", pivoting=True, check_finite=False
        )
        features = triangle.T[np.argsort(pivots)]
        dual = replace(examples.dual, points=positions.astype(np.uint32))
        rotated = Examples(
            Matrix.of(features), dual, examples.squared_norm, np.abs(features).max(axis=0)
        )
        inner = replace(objective, centre=rotated.matrix.centre, extents=rotated.extents)
        self._inner = type(space)(inner, rotated, tol, space.threads)
        self._inner.alphas[...] = space.alphas
        first = np.concatenate([self._basis.T @ coef[self._columns], coef[objective.n_features :]])
        self._solver = solver_for(self._inner, first)
        self.max_iter, self.patience = self._solver.max_iter, self._solver.patience

    def advance(self) -> bool:
        return self._solver.advance()

    def certify(self) -> Bounds:
        self._solver.certify()
        space, rotated, size = self._space, self._solver.coef, self._inner.objective.n_features
        coef = np.zeros(space.objective.shape)
        coef[self._columns] = self._basis @ rotated[:size]
        coef[space.objective.n_features :] = rotated[size:]
        space.alphas[...] = self._inner.alphas
        space.checker.check(coef)
        return space.checker.bounds
