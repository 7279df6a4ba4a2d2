"""Sequential minimal optimisation, on the coefficients `sign * alpha` of a `Dual`.

The dual's gradient in a coefficient is `sign * margin - score - ridge * coefficient`, where the
score has no intercept. At the optimum, no coefficient that can rise has a gradient above that of
one in its group that can fall. The largest such difference is the KKT violation.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._backends.cpu.dual import Box, gap_of
from maxmargin._backends.cpu.jit import case, helper, loop, shared
from maxmargin._backends.cpu.lanes import use_widest_registers
from maxmargin._types import Array, Floats, Indices

MAX_BLOCK = 2**11
_FLAT = 1e-12


class Multipliers(NamedTuple):
    coefs: Floats
    gradient: Floats
    lower: Floats
    upper: Floats
    ridges: Floats  # `smoothing / cost`


class Whole(NamedTuple):
    """A block of the kernel, all of whose rows are at hand."""

    values: Array


@shared
def steps_per_set(size: int) -> int:
    """Return the most pairwise steps in one iteration, on a working set of this size."""
    return 6 * size + 1000


def slot_of(block: Any, i: int) -> int:
    """Return the row of `block.values` that holds the kernel row of multiplier i."""
    raise NotImplementedError


@case(slot_of, Whole)
def _own_slot(block: Whole, i: int) -> int:
    return i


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


@helper()
def _part(state: Multipliers, start: int, stop: int) -> Multipliers:
    coefs, gradient, lower, upper, ridges = state
    own = slice(start, stop)
    return Multipliers(coefs[own], gradient[own], lower[own], upper[own], ridges[own])


@helper(fuse=True)
def _step(state: Multipliers, first: Array, second: Array, length: float) -> tuple[int, int]:
    """Lower the gradient by `length * (first - second)`. Find the best to rise, and to fall."""
    coefs, gradient, lower, upper, _ = state
    rise = fall = -(2**63)
    for t in range(len(coefs)):
        value = gradient[t] - length * (np.float64(first[t]) - np.float64(second[t]))
        gradient[t] = value
        rise = max(rise, _ranked(value if coefs[t] < upper[t] else -np.inf, t))
        fall = max(fall, _ranked(-value if coefs[t] > lower[t] else -np.inf, t))
    return rise & (MAX_BLOCK - 1), fall & (MAX_BLOCK - 1)


@helper(fuse=True)
def _partner(state: Multipliers, diagonal: Floats, kernel_row: Array, i: int) -> int:
    """Find the coefficient whose fall, against i's rise, gains most (Fan, Chen and Lin, 2005)."""
    coefs, gradient, lower, _, _ = state
    best, own_gradient, own_diagonal = -(2**63), gradient[i], diagonal[i]
    for t in range(len(coefs)):
        excess = own_gradient - gradient[t]
        curvature = own_diagonal + diagonal[t] - 2 * np.float64(kernel_row[t])
        # A float's bits are about its logarithm, so this ranks `excess^2 / curvature`, undivided.
        gain = _bits(excess * excess) - _bits(curvature if curvature > _FLAT else _FLAT)
        is_open = (excess > 0) & (coefs[t] > lower[t])
        best = max(best, (gain if is_open else -(2**63)) & -MAX_BLOCK | t)
    return best & (MAX_BLOCK - 1)


@helper()
def _shift(state: Multipliers, t: int, length: float) -> None:
    """Move a coefficient, landing exactly on a bound if the step reaches it."""
    coef, lower, upper = state.coefs[t], state.lower[t], state.upper[t]
    state.coefs[t] = (
        upper if length >= upper - coef else lower if length <= lower - coef else coef + length
    )
    state.gradient[t] -= state.ridges[t] * length


@loop()
def optimise(
    block: Any, state: Multipliers, edges: Array, has_intercept: bool, diagonal: Floats,
    zeros: Array, factor: float, floor: float, max_steps: int,
) -> int:  # fmt: skip
    """Step until the violation falls by `factor`, or to `floor`. Return the number of steps.

    Group g runs from `edges[g]` to `edges[g + 1]`. Each step is in the most violating group.
    `diagonal` is the kernel's, plus the ridges.
    """
    use_widest_registers()
    coefs, gradient, lower, upper, _ = state
    first, second, length, goal = zeros, zeros, 0.0, floor
    for n_steps in range(max_steps + 1):
        violation, i, start, stop = -np.inf, 0, 0, 0
        for g in range(len(edges) - 1):
            low, high = edges[g], edges[g + 1]
            if low == high:
                continue
            rise, fall = _step(_part(state, low, high), first[low:high], second[low:high], length)
            rise, fall = low + rise, low + fall
            top = gradient[rise] if coefs[rise] < upper[rise] else -np.inf
            bottom = gradient[fall] if coefs[fall] > lower[fall] else np.inf
            own = top - bottom if has_intercept else max(top, -bottom)
            if own > violation:
                violation, start, stop = own, low, high
                i = rise if has_intercept or top >= -bottom else fall
        goal = max(goal, factor * violation) if n_steps == 0 else goal
        if not violation > goal or n_steps == max_steps:
            return n_steps
        first = block.values[slot_of(block, i)]
        if has_intercept:
            group = _part(state, start, stop)
            j = start + _partner(group, diagonal[start:stop], first[start:stop], i - start)
            curvature = diagonal[i] + diagonal[j] - 2 * np.float64(first[j])
            length = (gradient[i] - gradient[j]) / max(curvature, _FLAT)
            length = min(length, upper[i] - coefs[i], coefs[j] - lower[j])
            _shift(state, j, -length)
            second = block.values[slot_of(block, j)]
        else:
            length = gradient[i] / max(diagonal[i], _FLAT)
            length = max(min(length, upper[i] - coefs[i]), lower[i] - coefs[i])
        _shift(state, i, length)
    return max_steps


@loop()
def rank_ways(state: Multipliers, order: Indices, keys: Floats, found: Indices) -> tuple[int, int]:
    """List and count those that can rise, and fall. The most eager have the least keys."""
    coefs, gradient, lower, upper, _ = state
    n_rising = n_falling = np.uint64(0)
    for t in order:
        keys[0, n_rising], found[0, n_rising] = -gradient[t], t
        keys[1, n_falling], found[1, n_falling] = gradient[t], t
        n_rising += np.uint64(coefs[t] < upper[t])
        n_falling += np.uint64(coefs[t] > lower[t])
    return int(n_rising), int(n_falling)


@loop()
def find_movers(
    state: Multipliers, members: Indices, level: float, movers: Indices, violations: Floats
) -> int:
    """List the members that no bound holds against their gradient. Return how many they are."""
    count = 0
    for t in members:
        excess = state.gradient[t] - level
        movers[count], violations[count] = t, abs(excess)
        count += state.coefs[t] != (state.upper[t] if excess > 0 else state.lower[t])
    return count


@loop()
def find_unheld(
    state: Multipliers, members: Indices, level: float, threshold: float, is_kept: Array,
    found: Indices,
) -> int:  # fmt: skip
    """List the members that no bound holds by more than `threshold`. Return how many they are."""
    count = 0
    for t in members:
        excess, found[count] = state.gradient[t] - level, t
        is_held = state.coefs[t] == (state.upper[t] if excess > 0 else state.lower[t])
        count += is_kept[t] | (not is_held) | (abs(excess) <= threshold)
    return count


@loop()
def lower_at(gradient: Floats, members: Indices, changes: Floats) -> None:
    for k, t in enumerate(members):
        gradient[t] -= changes[k]


@loop()
def gradient_range(state: Multipliers, members: Indices) -> tuple[float, float, float, int]:
    """Return the top gradient that can rise, the least that can fall, the free sum and count."""
    coefs, gradient, lower, upper, _ = state
    top, bottom, total, n_free = -np.inf, np.inf, 0.0, 0
    for t in members:
        can_rise, can_fall = coefs[t] < upper[t], coefs[t] > lower[t]
        top = max(top, gradient[t] if can_rise else -np.inf)
        bottom = min(bottom, gradient[t] if can_fall else np.inf)
        total += gradient[t] * (can_rise & can_fall)
        n_free += can_rise & can_fall
    return top, bottom, total, n_free


@loop(reorder_sums=True)
def running_gap(
    box: Box, signs: Array, costs: Floats, state: Multipliers, members: Indices, intercept: float,
    overshoot: float,
) -> float:  # fmt: skip
    """Return some multipliers' part of the duality gap, as far as the gradient tells."""
    total = 0.0
    for t in members:
        residual = state.gradient[t] + state.ridges[t] * state.coefs[t] - intercept
        alpha = abs(state.coefs[t]) / costs[t]
        total += costs[t] * gap_of(box, alpha, signs[t] * residual - overshoot)
    return total
