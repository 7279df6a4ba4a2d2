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


@loop(reorder_sums=True)
def effects_of_errors(
    box: Box, costs: Floats, alphas: Floats, shortfalls: Floats, errors: Floats
) -> tuple[float, float]:
    """Return how far errors in the shortfalls may raise the loss, and `alpha . shortfall`."""
    in_loss = in_product = 0.0
    has_loss = box.smoothing > 0.0 or box.limit < np.inf
    for k in range(len(costs)):
        rise = loss_of(box, shortfalls[k] + errors[k]) - loss_of(box, shortfalls[k])
        in_loss += costs[k] * has_loss * rise
        in_product += costs[k] * alphas[k] * errors[k]
    return in_loss, in_product


@loop()
def hinge_intercept(
    signs: Array, costs: Floats, residuals: Floats, order: Array, total: float, rounding: float
) -> float:
    """Return the midpoint of the intercepts that minimise the hinge: a weighted quantile.

    `order` sorts the residuals. An interval with no end is cut off at the last of them.
    """
    level, whole = -total, 0.0
    for k in range(len(costs)):
        level, whole = level + costs[k] * (signs[k] > 0), whole + costs[k]
    noise, below, low = rounding * np.sqrt(len(costs)) * whole, 0.0, residuals[order[0]]
    for k in order:
        low = residuals[k] if below < level - noise else low
        below += costs[k]
        if below >= level + noise:
            break
    return (low + residuals[k]) / 2


@helper(reorder_sums=True)
def _descent(box: Box, signs: Array, costs: Floats, residuals: Floats, intercept: float) -> float:
    """Return minus a smooth loss's derivative in the intercept."""
    total, steepness = 0.0, 1 / box.smoothing
    for k in range(len(signs)):
        shortfall = signs[k] * (residuals[k] - intercept)
        total += signs[k] * costs[k] * clip(shortfall * steepness, box.limit)
    return total


@loop()
def smooth_intercept(
    box: Box, signs: Array, costs: Floats, residuals: Floats, guess: float, unit: float
) -> float:
    """Return the midpoint of the intercepts that minimise a smooth loss, by bisection."""
    noise = total = 0.0
    for k in range(len(costs)):
        noise += 1e-15 * costs[k] * min(unit, 1.0)
    for level in (noise, -noise):
        width = 1e-6 * (unit + abs(guess))
        while width < 1e300 and not (
            _descent(box, signs, costs, residuals, guess - width) > level
            and _descent(box, signs, costs, residuals, guess + width) <= level
        ):
            width *= 16
        low, high = guess - width, guess + width
        while high - low > 1e-15 * (unit + abs(low)):
            middle = (low + high) / 2
            is_below = _descent(box, signs, costs, residuals, middle) > level
            low, high = (middle, high) if is_below else (low, middle)
        total += (low + high) / 2
    return total / 2
