"""The intercepts that are best for a model's scores."""

import numpy as np

from maxmargin._backends.cpu.dual import Box, Terms, clip, group_of, margin_of
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.rows import dot
from maxmargin._rounding import TIE
from maxmargin._types import Array, Floats, Indices

# How far inside a boundary its rows are put, relative to a typical score. It is far above the
# rounding in a prediction, and far below any `tol` in common use.
_CLEARANCE = 1e-9


@helper()
def _quantile(values: Floats, weights: Floats, order: Indices, level: float) -> float:
    """Return the least value at which the weight reaches `level`, or else the last: quickselect."""
    start, stop = 0, len(order)
    while True:
        pivot, below, tied = values[order[(start + stop) // 2]], 0.0, 0.0
        less, t, more = start, start, stop
        while t < more:
            member = order[t]
            if values[member] < pivot:
                order[t], order[less], below = order[less], member, below + weights[member]
                less, t = less + 1, t + 1
            elif values[member] > pivot:
                more -= 1
                order[t], order[more] = order[more], member
            else:
                t, tied = t + 1, tied + weights[member]
        if less > start and below >= level:
            stop = less
        elif more == stop or below + tied >= level:
            return pivot
        else:
            start, level = more, level - below - tied


@helper()
def _hinge_intercept(terms: Terms, group: int, residuals: Floats, order: Indices) -> float:
    """Return the midpoint of the intercepts that minimise the hinge: a weighted quantile."""
    start, stop, total = group_of(terms, group)
    level, whole, middle = -total, 0.0, 0.0
    for t in range(start, stop):
        level, whole = level + terms.costs[t] * (terms.signs[t] > 0), whole + terms.costs[t]
        order[t] = t
    noise = TIE * np.sqrt(stop - start) * whole
    for end in (level - noise, level + noise):
        middle += _quantile(residuals, terms.costs, order[start:stop], end) / 2
    return middle


@helper(reorder_sums=True)
def _descent(box: Box, signs: Array, costs: Floats, residuals: Floats, intercept: float) -> float:
    """Return minus a smooth loss's derivative in the intercept."""
    total, steepness = 0.0, 1 / box.smoothing
    for k in range(len(signs)):
        shortfall = signs[k] * (residuals[k] - intercept)
        total += signs[k] * costs[k] * clip(shortfall * steepness, box.limit)
    return total


@helper()
def _smooth_intercept(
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


@loop()
def best_intercepts(
    terms: Terms, coefs: Floats, scores: Floats, guess: float, tol: float, residuals: Floats,
    order: Indices,
) -> tuple[float, float]:  # fmt: skip
    """Return the first and the last group's: of an interval, the midpoint.

    `residuals` and `order` are workspace.
    """
    if not terms.n_groups:
        return 0.0, 0.0
    box, signs, low, high, is_constant = terms.box, terms.signs, -np.inf, np.inf, True
    for t in range(len(coefs)):  # A residual is the intercept at which a shortfall is 0.
        residuals[t] = residual = signs[t] * margin_of(terms.margins, t) - scores[t]
        low = max(low, residual if signs[t] > 0 else -np.inf)
        high = min(high, residual if signs[t] < 0 else np.inf)
        is_constant &= coefs[t] == 0
    if (box.limit == np.inf and not box.smoothing) or (is_constant and low <= high):
        return (low + high) / 2, (low + high) / 2  # Between these, there is no loss at all.
    if box.smoothing:
        first = _smooth_intercept(box, signs, terms.costs, residuals, guess, terms.score_unit)
        return first, first
    first = last = 0.0
    for group in range(terms.n_groups):
        last = _hinge_intercept(terms, group, residuals, order)
        first = first if group else last
    if terms.includes_boundary:
        for t in range(len(coefs)):
            first = max(first, residuals[t] if coefs[t] < terms.costs[t] else -np.inf)
        first = last = first + min(tol / 16, _CLEARANCE) * abs(dot(coefs, scores)) / terms.total
    return first, last
