"""One Newton step on a round's smooth problem: its direction, and how far to go."""

import math
from functools import partial

import numpy as np
from scipy.linalg import blas

from maxmargin._backends.cpu.newton_rules import LINE_ACCURACY, MOST_TRIALS, next_trial
from maxmargin._backends.shards.base import Shard, Shards
from maxmargin._problems.linear import Objective, Scale
from maxmargin._solvers import costs
from maxmargin._solvers.newton.systems import (
    Operator,
    cholesky,
    cholesky_for_classes,
    conjugate_gradients,
)
from maxmargin._threads import Threads
from maxmargin._types import Floats

_CG_ACCURACY = 0.1
_MAX_CG_STEPS = 500
# A narrow band leaves most eigenvalues at exactly 1, and the full diagonal would scatter them.
_DIAGONAL_SHARE = 0.01
# An old factor is a preconditioner until that has cost as much as a new one would.
_LAGGED_ACCURACY, _FEWEST_LAGGED = 0.01, 10


class NewtonStep:
    """Finds directions by Cholesky's method, or by conjugate gradients while those cost less.

    Few rows cross the band in a step, so the last factor is a good preconditioner for the next.
    """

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
        self._n_products, self.is_exact = 0, False  # of the last direction
        self._inverse: Operator | None = None
        self._share_of_factorising = 1.0  # that it cost
        self._credit = self._most_lagged = costs.lagged_products(self._penalties.size)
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
        if is_stalling:
            self._most_lagged = self._credit = 0

    def _count(self) -> None:
        direct = self._factorisation * self._share_of_factorising
        solving = direct if self.is_direct else self._n_products * self._pass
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
        self._n_products, self.is_exact = 0, False
        if not self.is_direct:
            gram: Operator = partial(self._shards.sum, Shard.gram_product)  # type: ignore[call-arg]
            scales = diagonal + _DIAGONAL_SHARE * stiffness * band_diagonal
            multiply = partial(self._multiply, gram, stiffness, diagonal)
            return conjugate_gradients(
                multiply, lambda rhs: rhs / scales, -gradient, _CG_ACCURACY, _MAX_CG_STEPS
            )
        if self._inverse and (most := min(self._credit, self._most_lagged // 2)) >= _FEWEST_LAGGED:
            gram = partial(_symmetric_product, curvature)
            multiply = partial(self._multiply, gram, stiffness, diagonal)
            found = conjugate_gradients(multiply, self._inverse, -gradient, _LAGGED_ACCURACY, most)
            self._credit -= self._n_products
            if 0 < self._n_products < most:
                self._share_of_factorising = self._n_products / self._most_lagged
                return found
        self._inverse = None  # Two factors need not be in memory at once.
        self._inverse = self._factorised(curvature, stiffness, diagonal)
        self._credit, self._share_of_factorising, self.is_exact = self._most_lagged, 1.0, True
        return self._inverse(-gradient)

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

    def _multiply(
        self, gram: Operator, stiffness: float, diagonal: Floats, vector: Floats
    ) -> Floats:
        self._threads.checkpoint()
        self._n_products += 1
        product = gram(vector)
        product *= stiffness
        product += diagonal * vector
        if not self._objective.has_intercept:
            product[-1] = 0.0
        return product

    def _factorised(self, gram: Floats, stiffness: float, diagonal: Floats) -> Operator:
        n_free = len(diagonal) - (not self._objective.has_intercept)
        size = diagonal[:n_free].size
        factorise = cholesky_for_classes if self._objective.joint_loss else cholesky
        inverse = factorise(gram[:size, :size], stiffness, diagonal[:n_free], self._threads)

        def solve(rhs: Floats) -> Floats:
            solution = np.zeros(rhs.shape)
            solution[:n_free] = inverse(rhs[:n_free])
            return solution

        return solve


def _symmetric_product(lower: Floats, vector: Floats) -> Floats:
    return blas.dsymv(1.0, lower.T, vector.ravel()).reshape(vector.shape)
