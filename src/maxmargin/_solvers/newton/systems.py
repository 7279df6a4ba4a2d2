"""Solves Newton's equations, `(diag(diagonal) + stiffness * gram) x = rhs`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from maxmargin._threads import Threads
from maxmargin._types import Floats

Operator = Callable[[Floats], Floats]

# A factorisation of this many more columns comes between two checkpoints.
_PANEL = 1024


def cholesky(gram: Floats, stiffness: float, diagonal: Floats, threads: Threads) -> Operator:
    """Return the inverse, given the lower triangle of `gram`."""
    # Where rounding swamps the diagonal, a slightly heavier one still gives a descent direction.
    for jitter in (0.0, 1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        hessian = np.multiply(stiffness, gram, order="F")  # The layout that LAPACK is fastest on.
        entries = hessian.T.reshape(-1)[:: len(diagonal) + 1]
        if jitter:
            entries[:] = np.abs(entries) * (1 + jitter)
        entries += diagonal
        if _factorise(hessian, threads):
            return partial(_substitute, hessian)
    whole_diagonal = diagonal + stiffness * np.abs(gram.diagonal())
    return lambda rhs: rhs / whole_diagonal


def _substitute(factor: Floats, rhs: Floats) -> Floats:
    return blas.dtrsv(factor, blas.dtrsv(factor, rhs, lower=1), lower=1, trans=1)


def _factorise(matrix: Floats, threads: Threads) -> bool:
    """Overwrite the lower triangle with its Cholesky factor, a panel at a time, if it has one."""
    for start in range(0, len(matrix), _PANEL):
        own, below = slice(start, start + _PANEL), slice(start + _PANEL, None)
        if start:
            threads.checkpoint()
            matrix[start:, own] -= (matrix[own, :start] @ matrix[start:, :start].T).T
        factor, failed = lapack.dpotrf(matrix[own, own], lower=True, clean=False, overwrite_a=True)
        if failed:
            return False
        matrix[own, own] = factor
        if below.start < len(matrix):
            matrix[below, own] = blas.dtrsm(
                1.0, factor, matrix[below, own], side=1, lower=1, trans_a=1
            )
    return True


def cholesky_for_classes(
    gram: Floats, stiffness: float, diagonal: Floats, threads: Threads
) -> Operator:
    """As `cholesky`, with a column for each class, by factorising one class fewer.

    A shift of all classes alike changes no loss, so each feature's shift is eliminated exactly.
    What remains is each class's step relative to the last one's.
    """
    n, k = diagonal.shape
    own, totals, features = diagonal[:, :-1], diagonal.sum(axis=1, keepdims=True), np.arange(n)
    fractions, reduced = own / totals, gram.reshape(n, k, n, k)[:, :-1, :, :-1].copy()
    reduced[features, :, features, :] -= own[:, :, None] * fractions[:, None, :] / stiffness
    inverse = cholesky(reduced.reshape(own.size, -1), stiffness, own.ravel(), threads)

    def solve(rhs: Floats) -> Floats:
        sums = rhs.sum(axis=1, keepdims=True)
        relative = inverse((rhs[:, :-1] - fractions * sums).ravel()).reshape(fractions.shape)
        shifts = sums / totals - (fractions * relative).sum(axis=1, keepdims=True)
        return shifts + np.column_stack([relative, np.zeros(n)])

    return solve


def conjugate_gradients(
    multiply: Operator, precondition: Operator, rhs: Floats, accuracy: float, most_steps: int
) -> Floats:
    solution, residual = np.zeros_like(rhs), rhs.copy()
    search = precondition(residual)
    size = first_size = np.vdot(residual, search)
    for _ in range(most_steps):
        if size <= accuracy**2 * first_size:
            break
        product = multiply(search)
        curvature = np.vdot(search, product)
        if not curvature > 0:  # Rounding has taken over.
            break
        solution += size / curvature * search
        residual -= size / curvature * product
        scaled = precondition(residual)
        size, earlier = np.vdot(residual, scaled), size
        search *= size / earlier
        search += scaled
    return solution
