"""One Newton step on a round's smooth problem: its direction, and how far to go."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from maxmargin._backends.cpu.newton_rules import LINE_ACCURACY, MOST_TRIALS, next_trial
from maxmargin._backends.shards.base import Shard, Shards
from maxmargin._problems.linear import Objective, Scale
from maxmargin._solvers import costs
from maxmargin._threads import Threads
from maxmargin._types import Floats

_CG_ACCURACY = 0.1
_MAX_CG_STEPS = 500
# A narrow band leaves most eigenvalues at exactly 1, and the full diagonal would scatter them.
_DIAGONAL_SHARE = 0.01
# A factorisation of this many more columns comes between two checkpoints.
_PANEL = 1024


class NewtonStep:
    """Finds directions by Cholesky's method, or by conjugate gradients while those cost less."""

    def __init__(
        self, objective: Objective, shards: Shards, scale: Scale, threads: Threads
    ) -> None:
        self._objective, self._shards, self._threads = objective, shards, threads
        self._cost, self._penalties = scale.cost, objective.penalties()
        self._pass = costs.newton_product(self._penalties.size, scale)
        self._factorisation = costs.factorisation(
            self._penalties.size, objective.n_classes, scale, threads.count
        )
        self.is_direct = self._factorisation <= costs.PRODUCTS_PER_STEP * self._pass
        self._n_products = 0  # for the last direction
        self.spent = 0.0

    @property
    def is_overspending(self) -> bool:
        """Say whether conjugate gradients have turned out dearer than a factorisation."""
        is_lost = self._n_products >= _MAX_CG_STEPS and self.spent >= self._factorisation
        return not self.is_direct and (
            is_lost or self._n_products * self._pass >= self._factorisation
        )

    def review(self, is_stalling: bool = False) -> None:
        """Factorise from now on, if that seems better. It may be called only between rounds."""
        self.is_direct |= self.is_overspending or (
            is_stalling and self.spent >= self._factorisation
        )

    def _count(self) -> None:
        solving = self._factorisation if self.is_direct else self._n_products * self._pass
        self.spent += costs.NEWTON_STEP + 2 * self._pass + solving

    def direction(self, gradient: Floats, curvature: Floats, stiffness: float) -> Floats:
        """Solve `(penalties + stiffness * Gram) direction = -gradient`."""
        shape = gradient.shape
        band_diagonal = (curvature.diagonal() if self.is_direct else curvature).reshape(shape)
        # An empty band gives a free intercept no curvature, so it is lent that of one row.
        intercepts = slice(self._objective.n_features, None)
        own, diagonal = band_diagonal[intercepts], self._penalties.copy()
        diagonal[intercepts] += stiffness * np.where(
            own > 1e-9 * self._cost, 1e-10 * own, self._cost
        )
        if not self.is_direct:
            self._n_products = 0
            preconditioner = diagonal + _DIAGONAL_SHARE * stiffness * band_diagonal
            return _solve_by_cg(
                lambda vector: self._multiply(vector, stiffness, diagonal),
                preconditioner,
                -gradient,
            )
        n_free = len(gradient) - (not self._objective.has_intercept)
        size, direction = gradient[:n_free].size, np.zeros(shape)
        solve = _solve_for_classes if self._objective.joint_loss else _solve_by_cholesky
        direction[:n_free] = solve(
            curvature[:size, :size], stiffness, diagonal[:n_free], -gradient[:n_free], self._threads
        )
        return direction

    def length(self, direction: Floats, first_slope: float, longest: float) -> float:
        """Find the root of the piecewise linear slope, by Newton's method within a bracket."""
        bend = 2 * self._objective.quadratic(direction)
        self._count()
        low, high, length = 0.0, math.inf, 1.0
        change, curvature = self._shards.sum(Shard.set_direction, direction).tolist()
        for n_trials in range(1, MOST_TRIALS):
            slope = first_slope + length * bend + change
            if abs(slope) <= -LINE_ACCURACY * first_slope:
                return length
            if slope < 0 and length >= longest:
                return longest
            low, high = (length, high) if slope < 0 else (low, length)
            length = next_trial(length, slope, bend + curvature, first_slope, low, high, n_trials)
            length = min(length, longest)
            if not low < length < high:
                break
            change, curvature = self._shards.sum(Shard.line_derivatives, length).tolist()
        return low

    def _multiply(self, vector: Floats, stiffness: float, diagonal: Floats) -> Floats:
        self._threads.checkpoint()
        self._n_products += 1
        product = self._shards.sum(Shard.gram_product, vector)
        product *= stiffness
        product += diagonal * vector
        if not self._objective.has_intercept:
            product[-1] = 0.0
        return product


def _solve_by_cholesky(
    gram: Floats, stiffness: float, diagonal: Floats, rhs: Floats, threads: Threads
) -> Floats:
    """Solve `(diag(diagonal) + stiffness * gram) x = rhs`, given the lower triangle of `gram`."""
    # Where rounding swamps the diagonal, a slightly heavier one still gives a descent direction.
    for jitter in (0.0, 1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        hessian = np.multiply(stiffness, gram, order="F")  # The layout that LAPACK is fastest on.
        entries = hessian.T.reshape(-1)[:: len(rhs) + 1]
        if jitter:
            entries[:] = np.abs(entries) * (1 + jitter)
        entries += diagonal
        if _factorise(hessian, threads):
            return lapack.dpotrs(hessian, rhs, lower=True)[0]
    return rhs / (diagonal + stiffness * np.abs(gram.diagonal()))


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


def _solve_for_classes(
    gram: Floats, stiffness: float, diagonal: Floats, rhs: Floats, threads: Threads
) -> Floats:
    """As `_solve_by_cholesky`, with a column for each class, by factorising one class fewer.

    A shift of all classes alike changes no loss, so each feature's shift is eliminated exactly.
    What remains is each class's step relative to the last one's.
    """
    n, k = rhs.shape
    own, totals, features = diagonal[:, :-1], diagonal.sum(axis=1, keepdims=True), np.arange(n)
    fractions, sums = own / totals, rhs.sum(axis=1, keepdims=True)
    reduced = gram.reshape(n, k, n, k)[:, :-1, :, :-1].copy()
    reduced[features, :, features, :] -= own[:, :, None] * fractions[:, None, :] / stiffness
    relative = _solve_by_cholesky(
        reduced.reshape(own.size, -1),
        stiffness,
        own.ravel(),
        (rhs[:, :-1] - fractions * sums).ravel(),
        threads,
    ).reshape(own.shape)
    shifts = sums / totals - (fractions * relative).sum(axis=1, keepdims=True)
    return shifts + np.column_stack([relative, np.zeros(n)])


def _solve_by_cg(
    multiply: Callable[[Floats], Floats], preconditioner: Floats, rhs: Floats
) -> Floats:
    solution, residual = np.zeros_like(rhs), rhs.copy()
    search = residual / preconditioner
    size = first_size = np.vdot(residual, search)
    for _ in range(_MAX_CG_STEPS):
        if size <= _CG_ACCURACY**2 * first_size:
            break
        product = multiply(search)
        curvature = np.vdot(search, product)
        if not curvature > 0:  # Rounding has taken over.
            break
        solution += size / curvature * search
        residual -= size / curvature * product
        scaled = residual / preconditioner
        size, earlier = np.vdot(residual, scaled), size
        search *= size / earlier
        search += scaled
    return solution
