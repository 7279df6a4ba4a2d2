"""Per-row work of the Crammer-Singer and Weston-Watkins solvers.

A row holds an alpha against each rival class t, whose shortfall is `margin + s_t - s_y`. Its own
class has alpha 0 and shortfall -inf. Weights have a row per feature and a column per class, so
that one value of X meets all its weights at once. Names otherwise follow `binary`.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.binary import in_band
from maxmargin._backends.cpu.dual import clip
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.rows import Rows, add_to_classes, score_classes
from maxmargin._types import Array, Floats, Indices


class Limits(NamedTuple):
    """Limits on a row's alphas: on each (Weston-Watkins), or on their sum (Crammer-Singer)."""

    margin: float
    limit: float
    is_shared: bool


class State(NamedTuple):
    rows: Indices
    labels: Indices
    costs: Floats
    alphas: Floats
    shortfalls: Floats


class Working(NamedTuple):
    members: Indices
    targets: Floats
    alphas: Floats
    rates: Floats  # change in each shortfall per unit of step, negated
    patterns: Array  # see `_mark_band`


class Scratch(NamedTuple):
    """One row's temporaries, each with a place for every class."""

    scores: Floats
    values: Floats
    classes: Indices
    some_scores: Floats  # twice as long, for `score_some_classes`


def scratch(n_classes: int) -> Scratch:
    k = n_classes
    return Scratch(np.empty(k), np.empty(k), np.empty(k, np.uint32), np.empty(2 * k))


@helper(reorder_sums=True)
def above(values: Floats, level: float) -> tuple[float, int]:
    """Return the sum and the number of the values above a level."""
    total, count = 0.0, 0
    for t in range(len(values)):
        total += clip(values[t] - level, np.inf)
        count += values[t] > level
    return total + count * level, count


@helper()
def project(limits: Limits, targets: Floats, alphas: Floats) -> bool:
    """Write the feasible alphas nearest to `targets`. Say whether their sum is at its limit."""
    level, count = 0.0, len(targets) + 1
    while limits.is_shared:  # Michelot's method: each level rules out more classes.
        total, fewer = above(targets, level)
        if fewer >= count or total <= limits.limit:
            break
        level, count = (total - limits.limit) / fewer, fewer
    for t in range(len(targets)):
        alphas[t] = clip(targets[t] - level, limits.limit)
    if level > 0.0:  # Large targets leave rounding errors, which must not pass the limit.
        total = above(alphas, 0.0)[0]
        for t in range(len(targets)):
            alphas[t] = limits.limit * (alphas[t] / total) if alphas[t] > 0.0 else 0.0
    return level > 0.0


@helper()
def _write_shortfalls(scores: Floats, label: int, margin: float, out: Floats) -> None:
    offset = margin - scores[label]
    for t in range(len(scores)):
        out[t] = scores[t] + offset
    out[label] = -np.inf


@helper()
def add_dual_w(
    X: Rows, row: int, label: int, cost: float, scratch: Scratch, dual_w: Floats
) -> None:
    """Add w(alpha) of the rivals' alphas in `scratch.values`, which is used up."""
    count, total = 0, 0.0
    for t in range(len(scratch.values)):
        alpha = scratch.values[t]
        scratch.classes[count], scratch.values[count] = t, -cost * alpha
        count += alpha != 0.0
        total += alpha
    if count:
        scratch.classes[count], scratch.values[count] = label, cost * total
        add_to_classes(X, row, scratch.classes[: count + 1], scratch.values, 1.0, dual_w)


@helper(reorder_sums=True)
def loss_and_gap(limits: Limits, alphas: Floats, shortfalls: Floats) -> tuple[float, float]:
    """Return a row's loss, and its part of the duality gap, per unit of cost."""
    total = worst = met = unmet = 0.0
    for t in range(len(alphas)):
        violation = clip(shortfalls[t], np.inf)
        total += violation
        worst = violation if violation > worst else worst
        met += alphas[t] * violation
        unmet += alphas[t] * clip(-shortfalls[t], 1e300)
    loss = worst if limits.is_shared else total
    return loss, (met if limits.limit == np.inf else loss - met) + unmet


@loop()
def add_flows(state: State, flows: Floats) -> None:
    for k, label in enumerate(state.labels):
        for t in range(len(flows)):
            flows[label, t] += state.costs[k] * state.alphas[k, t]


@loop()
def measure(
    X: Rows, state: State, limits: Limits, coef: Floats, scales: Floats, scratch: Scratch,
    dual_w: Floats, excess: Floats,
) -> float:  # fmt: skip
    """Refresh the shortfalls, add up w(alpha) and what balancing removes, and return the loss."""
    loss = 0.0
    for k, row in enumerate(state.rows):
        label, cost = state.labels[k], state.costs[k]
        score_classes(X, row, coef, scratch.scores)
        _write_shortfalls(scratch.scores, label, limits.margin, state.shortfalls[k])
        loss += cost * loss_and_gap(limits, state.alphas[k], state.shortfalls[k])[0]
        for is_excess in range(1 + (len(excess) > 0)):
            for t in range(len(scales)):
                scratch.values[t] = state.alphas[k, t] * (1.0 - is_excess * scales[label, t])
            add_dual_w(X, row, label, cost, scratch, excess if is_excess else dual_w)
    return loss


@helper()
def _is_settled(limits: Limits, alphas: Floats, targets: Floats, drift: float) -> bool:
    """Say whether the alphas are at a corner, and stay there if targets move by `drift`."""
    highest_empty, lowest_full = -np.inf, np.inf
    for t in range(len(alphas)):
        if alphas[t] == 0.0:
            highest_empty = max(highest_empty, targets[t])
        elif alphas[t] == limits.limit:
            lowest_full = min(lowest_full, targets[t] - limits.limit)
        else:
            return False
    if limits.is_shared and lowest_full < np.inf:
        return lowest_full > drift + max(highest_empty, 0.0)
    return lowest_full > drift and highest_empty < -drift


@loop()
def choose_working(
    state: State, limits: Limits, sigma: float, threshold: float, out: Working
) -> int:
    count = 0
    for k in range(len(state.rows)):
        for t in range(state.alphas.shape[1]):
            out.targets[count, t] = state.alphas[k, t] + sigma * state.shortfalls[k, t]
            out.alphas[count, t], out.rates[count, t] = state.alphas[k, t], 0.0
        out.members[count] = k
        count += not _is_settled(limits, state.alphas[k], out.targets[count], sigma * threshold)
    return count


@loop()
def set_direction(
    X: Rows, state: State, working: Working, direction: Floats, scratch: Scratch
) -> None:
    for k, member in enumerate(working.members):
        score_classes(X, state.rows[member], direction, scratch.scores)
        own = scratch.scores[state.labels[member]]
        for t in range(len(scratch.scores)):
            working.rates[k, t] = own - scratch.scores[t]


@loop(reorder_sums=True)
def line_derivatives(
    state: State, working: Working, limits: Limits, length: float, scratch: Scratch
) -> tuple[float, float]:
    change = curvature = 0.0
    targets, alphas = scratch.scores, scratch.values
    for k, member in enumerate(working.members):
        for t in range(len(targets)):
            targets[t] = working.targets[k, t] - length * working.rates[k, t]
        is_full = project(limits, targets, alphas)
        own_change = squares = total = count = 0.0
        for t in range(len(targets)):
            rate, is_free = working.rates[k, t], in_band(alphas[t], limits.limit)
            own_change += rate * (working.alphas[k, t] - alphas[t])
            squares += rate * rate * is_free
            total += rate * is_free
            count += is_free
        change += state.costs[member] * own_change
        curvature += state.costs[member] * (squares - is_full * total * total / max(count, 1.0))
    return change, curvature


@helper()
def _mark_band(limits: Limits, alphas: Floats, label: int, is_full: bool, pattern: Array) -> bool:
    """Mark the classes that the row's curvature links, and say whether there are any.

    Rivals in the band are each linked to the row's own class, which is then marked too. If the
    alphas' sum is at its limit, they are linked to each other instead.
    """
    is_linked = False
    for t in range(len(alphas)):
        pattern[t] = in_band(alphas[t], limits.limit)
        is_linked |= pattern[t]
    pattern[label] = is_linked and not is_full
    return is_linked


@loop()
def move(
    X: Rows, state: State, working: Working, limits: Limits, length: float, patterns: Array,
    scratch: Scratch, dual_w: Floats,
) -> tuple[int, int]:  # fmt: skip
    """As `binary.move`. A row has crossed if its pattern differs from that in `patterns`."""
    n_band = n_crossed = 0
    for k, member in enumerate(working.members):
        label, alphas = state.labels[member], scratch.scores
        for t in range(len(alphas)):
            working.targets[k, t] -= length * working.rates[k, t]
        is_full = project(limits, working.targets[k], alphas)
        n_band += _mark_band(limits, alphas, label, is_full, working.patterns[k])
        has_crossed = False
        for t in range(len(alphas)):
            has_crossed |= working.patterns[k, t] != patterns[member, t]
            scratch.values[t] = alphas[t] - working.alphas[k, t]
            working.alphas[k, t] = alphas[t]
        n_crossed += has_crossed
        add_dual_w(X, state.rows[member], label, state.costs[member], scratch, dual_w)
    return n_band, n_crossed


@loop(reorder_sums=True)
def gap_and_drift(
    state: State, working: Working, limits: Limits, sigma: float, scratch: Scratch
) -> tuple[float, float]:
    gap = drift = 0.0
    shortfalls, compliance = scratch.scores, 1.0 / sigma
    for k, member in enumerate(working.members):
        for t in range(len(shortfalls)):
            shortfalls[t] = (working.targets[k, t] - state.alphas[member, t]) * compliance
            # The clip drops the own class, whose difference is NaN.
            drift += clip((shortfalls[t] - state.shortfalls[member, t]) ** 2, np.inf)
        gap += state.costs[member] * loss_and_gap(limits, working.alphas[k], shortfalls)[1]
    return gap, drift / (len(shortfalls) - 1)
