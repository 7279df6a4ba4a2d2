"""One multiplier's terms in the objectives of `_problems.dual`, and their sums.

`alphas` are the multipliers over their costs, `alpha / C`, between 0 and `Box.limit`.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._types import Array, Floats


class Box(NamedTuple):
    """A loss as `max over 0 <= alpha <= limit of alpha * shortfall - smoothing * alpha^2 / 2`."""

    smoothing: float
    limit: float


class Terms(NamedTuple):
    """A `Dual` without its points."""

    box: Box
    signs: Array
    costs: Floats
    margins: Floats
    n_groups: int  # or intercepts: 0, 1 or 2
    n_first: int  # the multipliers of the first group
    total: float  # that group's. The second's is its negative.
    includes_boundary: bool
    score_unit: float


@helper()
def group_of(terms: Terms, group: int) -> tuple[int, int, float]:
    """Return where a group starts and stops, and its total."""
    if group:
        return terms.n_first, len(terms.signs), -terms.total
    return 0, terms.n_first, terms.total


@helper()
def clip(value: float, limit: float) -> float:
    value = value if value > 0.0 else 0.0
    return value if value < limit else limit


@helper()
def margin_of(margins: Floats, k: int) -> float:
    return margins[k] if len(margins) > 1 else margins[0]


@helper()
def loss_of(box: Box, shortfall: float) -> float:
    """Return a loss. Under a hard margin it is a measure of violation only."""
    if box.smoothing == 0.0:
        return shortfall if shortfall > 0.0 else 0.0
    alpha = clip(shortfall / box.smoothing, box.limit)
    return alpha * (shortfall - 0.5 * box.smoothing * alpha)


@helper()
def gap_of(box: Box, alpha: float, shortfall: float) -> float:
    """Return a multiplier's part of the duality gap, per unit of cost."""
    if box.smoothing == 0.0 and box.limit == np.inf:
        return alpha * abs(shortfall)
    return loss_of(box, shortfall) - alpha * (shortfall - 0.5 * box.smoothing * alpha)


@loop(reorder_sums=True)
def loss_and_gain(
    box: Box, signs: Array, costs: Floats, margins: Floats, alphas: Floats, shortfalls: Floats,
    negative: float, positive: float,
) -> tuple[float, float]:  # fmt: skip
    """Return the primal's loss, and the dual's gain once each sign's multipliers are scaled."""
    loss = gain = 0.0
    for k in range(len(signs)):
        alpha = alphas[k] * (positive if signs[k] > 0 else negative)
        loss += costs[k] * loss_of(box, shortfalls[k])
        gain += costs[k] * alpha * (margin_of(margins, k) - 0.5 * box.smoothing * alpha)
    return loss, gain
