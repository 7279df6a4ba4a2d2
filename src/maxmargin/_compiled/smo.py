"""Sequential minimal optimisation, in signed multipliers.

A row's coefficient is `multiplier * sign`, between `low` and `high`. Its slope is the dual's
derivative in it: `margin * sign - score - ridge * coefficient`, where the score has no intercept.
At the optimum, no coefficient that can rise has a slope above one that can fall.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._compiled.binary import Box, clip, gap_of, loss_of
from maxmargin._compiled.jit import helper, loop
from maxmargin._compiled.lanes import use_widest_registers
from maxmargin._types import Array, Floats, Indices

MAX_BLOCK = 2**11
_FLAT = 1e-12


class Duals(NamedTuple):
    coefs: Floats
    slopes: Floats
    low: Floats
    high: Floats
    ridges: Floats


@helper()
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)


@helper()
def _ranked(value: float, position: int) -> int:
    """Pack a position into the low bits of an integer that sorts as `value` does.

    An integer maximum vectorises, whereas a search for the position of a maximum does not.
    """
    bits = _bits(value)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) & -MAX_BLOCK | position


@helper(fuse=True)
def _step(duals: Duals, first: Array, second: Array, length: float) -> tuple[int, int]:
    """Lower the slopes by `length * (first - second)`. Find the best to rise, and to fall."""
    coefs, slopes, low, high, _ = duals
    rise = fall = -(2**63)
    for t in range(len(coefs)):
        slope = slopes[t] - length * (np.float64(first[t]) - np.float64(second[t]))
        slopes[t] = slope
        rise = max(rise, _ranked(slope if coefs[t] < high[t] else -np.inf, t))
        fall = max(fall, _ranked(-slope if coefs[t] > low[t] else -np.inf, t))
    return rise & (MAX_BLOCK - 1), fall & (MAX_BLOCK - 1)


@helper(fuse=True)
def _partner(duals: Duals, diagonal: Floats, line: Array, i: int) -> int:
    """Find the row whose fall, against row i's rise, gains most (Fan, Chen and Lin, 2005)."""
    coefs, slopes, low, _, _ = duals
    best, own_slope, own_diagonal = -(2**63), slopes[i], diagonal[i]
    for t in range(len(coefs)):
        excess = own_slope - slopes[t]
        curvature = own_diagonal + diagonal[t] - 2 * np.float64(line[t])
        # A float's bits are about its logarithm, so this ranks `excess^2 / curvature`, undivided.
        gain = _bits(excess * excess) - _bits(curvature if curvature > _FLAT else _FLAT)
        is_open = (excess > 0) & (coefs[t] > low[t])
        best = max(best, (gain if is_open else -(2**63)) & -MAX_BLOCK | t)
    return best & (MAX_BLOCK - 1)


@helper()
def _shift(duals: Duals, t: int, length: float) -> None:
    """Move a coefficient, landing exactly on a bound if the step reaches it."""
    coef, low, high = duals.coefs[t], duals.low[t], duals.high[t]
    duals.coefs[t] = (
        high if length >= high - coef else low if length <= low - coef else coef + length
    )
    duals.slopes[t] -= duals.ridges[t] * length


@loop()
def optimise(
    block: Array, duals: Duals, diagonal: Floats, zeros: Array, has_intercept: bool, factor: float,
    floor: float, max_steps: int,
) -> int:  # fmt: skip
    """Step until the violation falls by `factor`, or to `floor`. Return the number of steps."""
    use_widest_registers()
    coefs, slopes, low, high, ridges = duals
    for t in range(len(coefs)):
        diagonal[t] = block[t, t] + ridges[t]
    i, j = _step(duals, zeros, zeros, 0.0)
    goal = floor
    for n_steps in range(max_steps):
        top = slopes[i] if coefs[i] < high[i] else -np.inf
        bottom = slopes[j] if coefs[j] > low[j] else np.inf
        violation = top - bottom if has_intercept else max(top, -bottom)
        goal = max(goal, factor * violation) if n_steps == 0 else goal
        if not violation > goal:
            return n_steps
        if has_intercept:
            j = _partner(duals, diagonal, block[i], i)
            curvature = diagonal[i] + diagonal[j] - 2 * np.float64(block[i, j])
            length = (top - slopes[j]) / max(curvature, _FLAT)
            length = min(length, high[i] - coefs[i], coefs[j] - low[j])
            _shift(duals, j, -length)
            other = block[j]
        else:
            i, other = i if top >= -bottom else j, zeros
            length = slopes[i] / max(diagonal[i], _FLAT)
            length = max(min(length, high[i] - coefs[i]), low[i] - coefs[i])
        _shift(duals, i, length)
        i, j = _step(duals, block[i], other, length)
    return max_steps


@helper()
def _offer(keys: Floats, members: Indices, key: float, member: int) -> None:
    """Put an entry in place of the smallest one of a heap."""
    place = 0
    while 2 * place + 1 < len(keys):
        left, right = 2 * place + 1, min(2 * place + 2, len(keys) - 1)
        child = right if keys[right] < keys[left] else left
        if keys[child] >= key:
            break
        keys[place], members[place], place = keys[child], members[child], child
    keys[place], members[place] = key, member


@loop()
def most_violating(duals: Duals, order: Indices, keys: Floats, members: Indices) -> None:
    """Fill two heaps, which start at -inf, with the rows most eager to rise, and to fall."""
    coefs, slopes, low, high, _ = duals
    for t in order:
        if (slopes[t] > keys[0, 0]) & (coefs[t] < high[t]):
            _offer(keys[0], members[0], slopes[t], t)
        if (-slopes[t] > keys[1, 0]) & (coefs[t] > low[t]):
            _offer(keys[1], members[1], -slopes[t], t)


@loop()
def survey(duals: Duals, active: Indices) -> tuple[float, float, float, int]:
    """Return the top slope that can rise, the lowest that can fall, and the free sum and count."""
    coefs, slopes, low, high, _ = duals
    top, bottom, total, n_free = -np.inf, np.inf, 0.0, 0
    for t in active:
        can_rise, can_fall = coefs[t] < high[t], coefs[t] > low[t]
        top = max(top, slopes[t] if can_rise else -np.inf)
        bottom = min(bottom, slopes[t] if can_fall else np.inf)
        total += slopes[t] * (can_rise & can_fall)
        n_free += can_rise & can_fall
    return top, bottom, total, n_free


@loop(reorder_sums=True)
def objectives(
    box: Box, signs: Array, costs: Floats, coefs: Floats, scores: Floats, intercept: float
) -> tuple[float, float, float]:
    """Return `|w|^2`, the primal's loss, and the dual's gain."""
    square = loss = gain = 0.0
    for t in range(len(coefs)):
        square += coefs[t] * scores[t]
        loss += costs[t] * loss_of(box, box.margin - signs[t] * (scores[t] + intercept))
        gain += abs(coefs[t]) * (box.margin - 0.5 * box.smoothing * abs(coefs[t]) / costs[t])
    return square, loss, gain


@loop(reorder_sums=True)
def slack(
    box: Box,
    signs: Array,
    costs: Floats,
    coefs: Floats,
    scores: Floats,
    intercept: float,
    active: Indices,
) -> float:
    """Return the active rows' part of the duality gap."""
    total = 0.0
    for t in active:
        shortfall = box.margin - signs[t] * (scores[t] + intercept)
        total += costs[t] * gap_of(box, abs(coefs[t]) / costs[t], shortfall)
    return total


@helper(reorder_sums=True)
def _pull(box: Box, signs: Array, costs: Floats, scores: Floats, intercept: float) -> float:
    """Return minus the loss's derivative in the intercept."""
    total, steepness = 0.0, 1 / max(box.smoothing, 1e-300)
    for t in range(len(signs)):
        shortfall = box.margin - signs[t] * (scores[t] + intercept)
        total += signs[t] * costs[t] * clip(shortfall * steepness, box.limit)
    return total


@loop()
def best_intercept(box: Box, signs: Array, costs: Floats, scores: Floats, guess: float) -> float:
    """Return the midpoint of the intercepts that minimise the loss, by bisection for each end."""
    noise = total = 0.0
    for t in range(len(costs)):
        noise += 1e-15 * costs[t]
    for level in (noise, -noise):
        width = 1e-6 * (box.margin + abs(guess))
        while width < 1e300 and not (
            _pull(box, signs, costs, scores, guess - width) > level
            and _pull(box, signs, costs, scores, guess + width) <= level
        ):
            width *= 16
        low, high = guess - width, guess + width
        while high - low > 1e-15 * (box.margin + abs(low)):
            middle = (low + high) / 2
            is_below = _pull(box, signs, costs, scores, middle) > level
            low, high = (middle, high) if is_below else (low, middle)
        total += (low + high) / 2
    return total / 2
