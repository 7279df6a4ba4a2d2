"""Keeps a few heavy columns, such as the counts of "the", from slowing coordinate descent.

A step is as short as its row is long. So within an epoch, a heavy column's weight follows
`w(alpha)` at a rate below 1, and is otherwise held where the last epoch left it:

    w = rate * w(alpha) + (1 - rate) * anchor

This is a proximal step on those weights, whose fixed point is the optimum. Since one epoch solves
it only roughly, it need not converge, and so is used only where Newton's method stands by.

Rockafellar, Augmented Lagrangians and applications of the proximal point algorithm, 1976.
"""

import numpy as np

from maxmargin._backends.cpu.rows import add_gram_diagonal
from maxmargin._problems.linear import Examples
from maxmargin._types import Floats

# The rows hold a weight in place only if its column keeps this many rows' share of a row's norm.
_ROWS = 10
_LOWEST_RATE = 1e-5
# Damping has a cost, so it must leave at most this share of the mean squared norm.
_WORTHWHILE = 0.6


class Damping:
    def __init__(self, rates: Floats) -> None:
        self.rates, self._heavy = rates, np.flatnonzero(rates < 1)
        self._holds, self._anchor = 1 - rates[self._heavy], np.zeros(len(self._heavy))

    def anchor_at(self, coef: Floats) -> None:
        self._anchor = coef[self._heavy]

    def move_anchor(self, coef: Floats) -> None:
        """End an epoch. The weights move with their anchor."""
        before = self._anchor
        self.anchor_at(coef)
        coef[self._heavy] += self._holds * (self._anchor - before)

    def apply(self, coef: Floats) -> None:
        """Turn `w(alpha)` into the weights."""
        coef[self._heavy] += self._holds * (self._anchor - coef[self._heavy])


def damping_for(examples: Examples, score_unit: float) -> Damping | None:
    """Cap the columns' mean squares, if that shortens the rows enough."""
    dual, matrix = examples.dual, examples.matrix
    # Below this norm, a step is stopped by its bound and not by its row's length.
    least_norm = score_unit / float(dual.costs.mean())
    if least_norm >= _WORTHWHILE * examples.squared_norm:
        return None
    squares = np.zeros(matrix.n_features + 1)
    add_gram_diagonal(matrix.rows, dual.points, np.full(len(dual), 1 / len(dual)), squares)
    squares, share = squares[:-1], _ROWS / examples.n_points
    falling = np.sort(squares[squares > share * least_norm])[::-1]
    # For each k, cap the first k columns at the size of the k-th.
    capped, light = np.arange(1, len(falling) + 1) * falling, squares.sum() - falling.cumsum()
    # The light columns are what damps the heavy weights' swings, so they must keep most of a norm.
    is_allowed = (falling >= share * (capped + light)) & (capped <= light)
    if not is_allowed.any():
        return None
    last = np.flatnonzero(is_allowed)[-1]
    if max(capped[last] + light[last], least_norm) > _WORTHWHILE * squares.sum():
        return None
    return Damping(np.maximum(falling[last] / np.maximum(squares, falling[last]), _LOWEST_RATE))
