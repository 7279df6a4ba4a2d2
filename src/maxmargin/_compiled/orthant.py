"""Coordinate descent on the quadratic model of a step, whose every entry has bounds."""

import math

from maxmargin._compiled.jit import loop
from maxmargin._compiled.order import shuffle
from maxmargin._compiled.rows import Rows, entry, score, span
from maxmargin._compiled.smo import Multipliers
from maxmargin._types import Floats, Indices


@loop()
def sweep_columns(
    columns: Rows, order: Indices, seed: int, state: Multipliers, weights: Floats,
    diagonal: Floats, changes: Floats,
) -> tuple[float, int]:  # fmt: skip
    """Visit the listed entries. Return the largest violation met, and how many have moved.

    Those are put first in the list, since the others are likely held by a bound.

    The Hessian is `columns diag(weights) columns' + diag(ridges)`. The state's gradient is that at
    0, and `changes` keeps each row's weighted change in score, and then a 0.
    """
    steps, gradient, lower, upper, ridges = state
    shuffle(order, seed)
    worst, n_moved = 0.0, 0
    for k, j in enumerate(order):
        descent = gradient[j] - score(columns, j, changes) - ridges[j] * steps[j]
        step = min(max(steps[j] + descent / diagonal[j], lower[j]), upper[j])
        change, steps[j] = step - steps[j], step
        if change != 0:
            order[k], order[n_moved], n_moved = order[n_moved], j, n_moved + 1
            worst = max(worst, abs(change) * math.sqrt(diagonal[j]))
            start, stop = span(columns, j)
            for position in range(start, stop):
                row, value = entry(columns, j, position)
                changes[row] += change * weights[row] * value
    return worst, n_moved
