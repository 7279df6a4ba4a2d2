"""Non-negative least squares: minimise `|A x - b|` subject to `x >= 0`.

SciPy's is the same method, but can't be interrupted, and takes many seconds on a thousand rows.

Lawson and Hanson, Solving least squares problems, 1974, chapter 23.
"""

import numpy as np
import scipy.linalg

from maxmargin._rounding import EPSILON
from maxmargin._threads import Threads
from maxmargin._types import Floats

_STEPS_PER_COLUMN = 5


def nonnegative_least_squares(A: Floats, b: Floats, threads: Threads) -> Floats:
    x, passive = np.zeros(A.shape[1]), _PassiveSet(A)
    noise = EPSILON * np.linalg.norm(A, axis=0)
    for _ in range(_STEPS_PER_COLUMN * len(x)):
        threads.checkpoint()
        residual = passive.split(b)[1]
        size, descent = np.linalg.norm(residual), residual @ A
        descent[passive.columns] = 0.0
        best = int(descent.argmax())
        if size <= EPSILON * np.linalg.norm(b) or descent[best] <= 4 * noise[best] * size:
            break
        passive.add(best)
        _solve_within_bounds(passive, b, x)
    return x


class _PassiveSet:
    """The columns whose weights may be above 0, with their thin QR factorisation."""

    def __init__(self, A: Floats) -> None:
        self._A, self.columns = A, list[int]()
        self._Q = np.zeros((len(A), min(A.shape)), order="F")
        self._R = np.zeros((min(A.shape),) * 2, order="F")

    def split(self, vector: Floats) -> tuple[Floats, Floats]:
        """Return a vector's coordinates in Q, and the rest. One pass leaves some of Q in it."""
        Q = self._Q[:, : len(self.columns)]
        first = vector @ Q
        rest = vector - Q @ first
        second = rest @ Q
        return first + second, rest - Q @ second

    def add(self, column: int) -> None:
        k, (coordinates, rest) = len(self.columns), self.split(self._A[:, column])
        self._R[:k, k], self._R[k, k] = coordinates, np.linalg.norm(rest)
        self._Q[:, k] = rest / self._R[k, k]
        self.columns.append(column)

    def remove(self, position: int) -> None:
        k = len(self.columns)
        Q, R = scipy.linalg.qr_delete(
            self._Q[:, :k], self._R[:k, :k], position, which="col", check_finite=False
        )
        self._Q[:, : k - 1], self._R[: k - 1, : k - 1] = Q[:, : k - 1], R[: k - 1]
        del self.columns[position]

    def solve(self, b: Floats) -> Floats:
        k = len(self.columns)
        return scipy.linalg.solve_triangular(
            self._R[:k, :k], b @ self._Q[:, :k], check_finite=False
        )


def _solve_within_bounds(passive: _PassiveSet, b: Floats, x: Floats) -> None:
    """Move x towards the passive columns' best weights, and drop each that reaches 0."""
    while ((goal := passive.solve(b)) < 0).any():
        weights, blocked = x[passive.columns], np.flatnonzero(goal < 0)
        lengths = weights[blocked] / (weights[blocked] - goal[blocked])
        x[passive.columns] = np.maximum(weights + lengths.min() * (goal - weights), 0.0)
        first = int(blocked[lengths.argmin()])
        x[passive.columns[first]] = 0.0
        passive.remove(first)
    x[passive.columns] = goal
