"""The linear solvers' work on each multiplier of a `Dual`.

`alphas` are the multipliers over their costs, `alpha / C`, between 0 and `Box.limit`. A shortfall
is `margin - sign * score`. `dual_w` is `w(alpha) = sum(alpha * sign * [x, 1])`.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.dual import Box, clip, gap_of, margin_of
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.order import look_ahead, prefetch_row
from maxmargin._backends.cpu.rows import Rows, add_row, entry, score, span
from maxmargin._types import Array, Floats, Indices

# Multipliers are shrunk if they are held at a bound by more than this times the worst violation.
SHRINKING_THRESHOLD = 0.2


class State(NamedTuple):
    """What a shard knows of each of its multipliers."""

    rows: Indices
    signs: Array
    costs: Floats
    margins: Floats
    alphas: Floats
    shortfalls: Floats


class Working(NamedTuple):
    """The rows that Newton steps visit, packed so that loops over them vectorise."""

    members: Indices  # positions in State
    costs: Floats
    targets: Floats  # alphas before clipping
    rates: Floats  # change in margin per unit of step
    crossings: Array  # +1 if the row has just entered the band, -1 if it has left


@helper()
def in_band(target: float, limit: float) -> bool:
    return (target > 0.0) & (target < limit)


@loop(reorder_sums=True)
def class_totals(state: State) -> tuple[float, float]:
    """Return the sums of the negative and of the positive rows' multipliers."""
    negative = positive = 0.0
    for k in range(len(state.rows)):
        multiplier = state.costs[k] * state.alphas[k]
        negative += multiplier * (state.signs[k] < 0)
        positive += multiplier * (state.signs[k] > 0)
    return negative, positive


@loop()
def measure(X: Rows, state: State, coef: Floats, dual_ws: Floats) -> None:
    """Refresh every shortfall, and add the negative and positive rows' w(alpha) to `dual_ws`."""
    margins, negative, positive = state.margins, 0.0, 0.0
    stride = np.uint64(len(margins) > 1)
    for k, row in enumerate(state.rows):
        prefetch_row(X, state.rows[min(k + 6, len(state.rows) - 1)])
        sign = state.signs[k]
        state.shortfalls[k] = margins[stride * np.uint64(k)] - sign * score(X, row, coef)
        if state.alphas[k] > 0.0:
            scale = sign * state.costs[k] * state.alphas[k]
            add_row(X, row, scale, dual_ws[np.uint8(sign > 0)])
            negative, positive = negative + min(scale, 0.0), positive + max(scale, 0.0)
    dual_ws[0, -1] += negative
    dual_ws[1, -1] += positive


@loop()
def choose_working(
    state: State, limit: float, memory: float, stiffness: float, threshold: float, out: Working
) -> int:
    """Pack the rows that are off their bound, or within `threshold` of leaving it. Count them."""
    count = 0
    beyond = stiffness * threshold
    for k in range(len(state.rows)):
        alpha = state.alphas[k]
        target = memory * alpha + stiffness * state.shortfalls[k]
        out.members[count], out.costs[count], out.targets[count] = k, state.costs[k], target
        count += not (
            (alpha == 0) & (target < -beyond) | (alpha == limit) & (target > limit + beyond)
        )
    return count


@loop()
def set_direction(X: Rows, state: State, working: Working, direction: Floats) -> None:
    for k, member in enumerate(working.members):
        look_ahead(X, state.rows, working.members, k)
        working.rates[k] = state.signs[member] * score(X, state.rows[member], direction)


@loop(reorder_sums=True)
def line_derivatives(working: Working, limit: float, length: float) -> tuple[float, float]:
    """Return how the rows' slope changes if targets fall by `length * rate`, and its curvature."""
    change = curvature = 0.0
    for k in range(len(working.members)):
        rate, before = working.rates[k], working.targets[k]
        after = before - length * rate
        change += working.costs[k] * rate * (clip(before, limit) - clip(after, limit))
        curvature += working.costs[k] * rate * rate * in_band(after, limit)
    return change, curvature


@loop()
def move_targets(
    state: State, working: Working, limit: float, length: float, fresh: bool
) -> tuple[int, int]:
    """Lower the targets by `length * rate`, and leave each multiplier's change in `rates`.

    Fresh targets are compared with the alphas in `state`. Returns the number of rows in the band
    and the number that crossed its edges.
    """
    n_band = n_crossed = 0
    changes = working.rates  # The rates are used up here, so their space is free.
    for k in range(len(working.members)):
        before = state.alphas[working.members[k]] if fresh else working.targets[k]
        after = working.targets[k] if fresh else before - length * working.rates[k]
        working.targets[k] = after
        crossing = np.int8(in_band(after, limit)) - np.int8(in_band(before, limit))
        working.crossings[k] = crossing
        n_band += in_band(after, limit)
        n_crossed += crossing != 0
        changes[k] = working.costs[k] * (clip(after, limit) - clip(before, limit))
    return n_band, n_crossed


@loop()
def move(
    X: Rows, state: State, working: Working, limit: float, length: float, fresh: bool,
    dual_w: Floats,
) -> tuple[int, int]:  # fmt: skip
    """As `move_targets`, and add the change in w(alpha) to `dual_w`."""
    n_band, n_crossed = move_targets(state, working, limit, length, fresh)
    changes, imbalance = working.rates, 0.0
    for k in range(len(working.members)):
        if changes[k] != 0.0:
            member = working.members[k]
            add_row(X, state.rows[member], state.signs[member] * changes[k], dual_w)
            imbalance += state.signs[member] * changes[k]
    dual_w[-1] += imbalance
    return n_band, n_crossed


@loop(reorder_sums=True)
def gap_and_drift(
    state: State, working: Working, box: Box, memory: float, stiffness: float
) -> tuple[float, float]:
    """Return the working rows' part of the gap, and the sum of their squared drifts in score."""
    gap = drift = 0.0
    compliance = 1.0 / stiffness
    for k in range(len(working.members)):
        member, target = working.members[k], working.targets[k]
        shortfall = (target - memory * state.alphas[member]) * compliance
        gap += working.costs[k] * gap_of(box, clip(target, box.limit), shortfall)
        drift += (shortfall - state.shortfalls[member]) ** 2
    return gap, drift


@loop()
def list_band(
    state: State, working: Working, limit: float, whole: bool, rows: Indices, costs: Floats
) -> None:
    """Fill the lists with the band and its costs, or else the crossed rows and signed costs."""
    count = 0
    for k, member in enumerate(working.members):
        if count == len(rows):
            break
        weight = np.int8(in_band(working.targets[k], limit)) if whole else working.crossings[k]
        rows[count], costs[count] = state.rows[member], weight * working.costs[k]
        count += weight != 0


@loop()
def settle(state: State, working: Working, limit: float) -> None:
    for k, member in enumerate(working.members):
        state.alphas[member] = clip(working.targets[k], limit)


@loop()
def damped_norms(X: Rows, rows: Indices, rates: Floats, out: Floats) -> None:
    """Write each row's squared norm, in which each column counts by its rate."""
    for k, row in enumerate(rows):
        total = 0.0
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            total += rates[column] * value * value
        out[k] = total


@loop()
def sweep(
    X: Rows, state: State, box: Box, has_twins: bool, norms: Floats, order: Indices, coef: Floats,
    rates: Floats, intercept_rate: float, threshold: float, gains: Floats,
) -> tuple[float, float, float]:  # fmt: skip
    """Maximise the dual along each listed row in turn, keeping `coef` equal to w(alpha).

    Of twins, the first is listed, and they move as one: apart, they would zigzag.
    If `rates` is not empty, each weight follows w(alpha) only at its rate.
    `gains` gets about what each row gained, or -1 if a bound holds it by more than `threshold`.
    Returns the change in `sum(multiplier * sign)`, the rows' part of the gap as it was met, and the
    largest violation.
    """
    imbalance = gap = worst = 0.0
    for k, first in enumerate(order):
        look_ahead(X, state.rows, order, k)
        row, norm, scale, gain = state.rows[first], norms[first] + intercept_rate, 0.0, -1.0
        own_score, in_use = score(X, row, coef), has_twins and state.alphas[first] == 0.0
        for turn in range(1 + has_twins):
            member = np.uint64(first + (turn ^ in_use))
            sign, cost, alpha = state.signs[member], state.costs[member], state.alphas[member]
            shortfall = margin_of(state.margins, member) - sign * (own_score + scale * norm)
            ascent = shortfall - box.smoothing * alpha
            if (alpha == 0.0 and ascent <= 0.0) or (alpha == box.limit and ascent >= 0.0):
                gain = max(gain, 0.0) if abs(ascent) <= threshold else gain
                continue
            gap, worst = gap + cost * gap_of(box, alpha, shortfall), max(worst, abs(ascent))
            # An all-zero row has no curvature: its alpha just grows.
            curvature = cost * norm + box.smoothing
            moved = clip(alpha + (ascent / curvature if curvature > 0 else 1.0 + alpha), box.limit)
            state.alphas[member], gain = moved, max(gain, 0.0) + cost * ascent * (moved - alpha)
            scale += sign * cost * (moved - alpha)
        gains[k] = gain
        if not scale:
            continue
        if len(rates):
            start, stop = span(X, row)
            for position in range(start, stop):
                column, value = entry(X, row, position)
                coef[column] += scale * value * rates[column]
        else:
            add_row(X, row, scale, coef)
        coef[-1] += intercept_rate * scale
        imbalance += scale
    return imbalance, gap, worst


@loop()
def list_unsettled(
    state: State, box: Box, has_twins: bool, threshold: float, order: Indices, keys: Floats
) -> tuple[int, int]:
    """List the rows within `threshold` of moving, as `sweep` takes them. Urgent keys are low.

    Returns their number, and that of the support.
    """
    count = n_support = 0
    for first in range(0, len(state.alphas), 1 + has_twins):
        key, is_settled = np.inf, True
        for k in range(first, first + 1 + has_twins):
            alpha = state.alphas[k]
            ascent = state.shortfalls[k] - box.smoothing * alpha
            key, n_support = min(key, -np.inf if alpha > 0 else -ascent), n_support + (alpha > 0)
            is_settled &= (alpha == 0) & (ascent < -threshold) | (alpha == box.limit) & (
                ascent > threshold
            )
        order[count], keys[count] = first, key
        count += not is_settled
    return count, n_support
