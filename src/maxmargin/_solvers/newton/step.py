"""One Newton step on a round's smooth problem: its direction, and how far to go."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from maxmargin._backends.shards.base import Shard, Shards
from maxmargin._problems.linear import Objective, Scale
from maxmargin._threads import Threads
from maxmargin._types import Floats

# Beyond this many weights, conjugate gradients replace the Gram matrix and its factorisation.
MAX_DIRECT_SIZE = 2500
# Up to there they are still tried first, if a factorisation costs more than this many passes.
DEAR_FACTORISATION = 50

_CG_ACCURACY = 0.1
_MAX_CG_STEPS = 500
# A narrow band leaves most eigenvalues at exactly 1, and the full diagonal would scatter them.
_DIAGONAL_SHARE = 0.01
LINE_ACCURACY = 0.05
_MAX_TRIALS = 100


def factorisation_passes(n_weights: int, n_classes: int, pass_size: float) -> float:
    """Its operations run about 50 times as fast as a pass's, and a pass has a fixed cost."""
    return (n_weights * max(1, n_classes - 1) / n_classes) ** 3 / 3 / 50 / max(pass_size, 20_000)


class NewtonStep:
    def __init__(
        self, objective: Objective, shards: Shards, scale: Scale, threads: Threads
    ) -> None:
        self._objective, self._shards, self._threads = objective, shards, threads
        self._cost, self._penalties = scale.cost, objective.penalties()
        size = self._penalties.size
        self._may_factorise = size <= MAX_DIRECT_SIZE
        self._direct_cost = factorisation_passes(size, objective.n_classes, scale.pass_size)
        self.is_direct = self._may_factorise and self._direct_cost <= DEAR_FACTORISATION
        self._n_products = 0  # for the last direction

    @property
    def is_overspending(self) -> bool:
        """Say whether conjugate gradients have turned out dearer than a factorisation."""
        has_choice = self._may_factorise and not self.is_direct
        return has_choice and self._n_products >= min(self._direct_cost, _MAX_CG_STEPS)

    def factorise_from_now_on(self) -> None:
        """Do so if there are few enough weights. It may be called only between rounds."""
        self.is_direct = self._may_factorise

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
            curvature[:size, :size], stiffness, diagonal[:n_free], -gradient[:n_free]
        )
        return direction

    def length(self, direction: Floats, first_slope: float, longest: float) -> float:
        """Find the root of the piecewise linear slope, by Newton's method within a bracket."""
        bend = 2 * self._objective.quadratic(direction)
        low, high, length = 0.0, math.inf, 1.0
        change, curvature = self._shards.sum(Shard.set_direction, direction).tolist()
        for n_trials in range(1, _MAX_TRIALS):
            slope = first_slope + length * bend + change
            if abs(slope) <= -LINE_ACCURACY * first_slope:
                return length
            if slope < 0 and length >= longest:
                return longest
            low, high = (length, high) if slope < 0 else (low, length)
            length -= slope / (bend + curvature) if bend + curvature > 0 else -length
            # Newton's method can bounce between two pieces, so it doesn't get every turn.
            if not low < length < high or (n_trials % 4 == 0 and high < math.inf):
                if low > 0:  # Roots span many orders of magnitude.
                    length = math.sqrt(low * high)
                else:
                    length = high * min(first_slope / (first_slope - slope), 0.5)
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


def _solve_by_cholesky(gram: Floats, stiffness: float, diagonal: Floats, rhs: Floats) -> Floats:
    """Solve `(diag(diagonal) + stiffness * gram) x = rhs`, given the lower triangle of `gram`."""
    # Where rounding swamps the diagonal, a slightly heavier one still gives a descent direction.
    for jitter in (0.0, 1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        hessian = np.multiply(stiffness, gram, order="F")  # The layout that LAPACK is fastest on.
        entries = hessian.T.reshape(-1)[:: len(rhs) + 1]
        if jitter:
            entries[:] = np.abs(entries) * (1 + jitter)
        entries += diagonal
        _, solution, failed = lapack.dposv(hessian, rhs, lower=True, overwrite_a=True)
        if not failed:
            return solution
    return rhs / (diagonal + stiffness * np.abs(gram.diagonal()))


def _solve_for_classes(gram: Floats, stiffness: float, diagonal: Floats, rhs: Floats) -> Floats:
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
