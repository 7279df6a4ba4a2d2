"""Block coordinate descent for the joint losses: all of one row's shares at a time, exactly.

A change d in a row's shares gains `shortfalls . d - cost * |x|^2 / 2 * (|d|^2 + sum(d)^2)`.
The best shares are `clip(target - level)`, where the level is their own sum, or whatever higher
level keeps a shared budget (Crammer and Singer, 2001; Wang and Scott, 2021).
"""

from typing import NamedTuple

import numpy as np

from maxmargin._compiled.binary import clip, in_band
from maxmargin._compiled.jit import helper, loop
from maxmargin._compiled.joint import Budget, Scratch, State, above, loss_and_slack, project
from maxmargin._compiled.rows import Rows, add_to_classes, score_some_classes
from maxmargin._types import Array, Floats, Indices

# A sum of shares this near its limit is at it, but for rounding.
_FULL = 1 - 1e-12


class Rivals(NamedTuple):
    """For each row, the rivals that are still in play: `classes[row, :counts[row]]`."""

    classes: Indices
    counts: Indices


@helper()
def _solve_block(budget: Budget, targets: Floats, shares: Floats) -> None:
    """Find the level by Newton's method within a bracket, which ends exactly."""
    limit = np.inf if budget.is_shared else budget.limit
    level, low, high = 0.0, 0.0, above(targets, 0.0)[0]
    for _ in range(64):
        total, n_free = 0.0, 0
        for t in range(len(targets)):
            shares[t] = clip(targets[t] - level, limit)
            total += shares[t]
            n_free += in_band(shares[t], limit)
        if abs(total - level) <= 1e-14 * total:
            break
        low, high = (level, high) if total > level else (low, level)
        level += (total - level) / (1 + n_free)
        if not low < level < high:
            level = (low + high) / 2
    if budget.is_shared and total > budget.limit:
        project(budget, targets, shares)


@helper()
def _price(budget: Budget, shares: Floats, shortfalls: Floats) -> float:
    """Return the shortfall above which a rival's share should grow."""
    total, lowest = 0.0, np.inf
    for t in range(len(shares)):
        total += shares[t]
        lowest = min(lowest, shortfalls[t]) if shares[t] > 0.0 else lowest
    return max(lowest, 0.0) if budget.is_shared and total >= _FULL * budget.limit else 0.0


@helper()
def _violation(budget: Budget, share: float, ascent: float) -> float:
    """Return how far a share is from optimal. If negative, how firmly it is held at a bound."""
    if share == 0.0:
        return ascent
    return -ascent if share == budget.limit and not budget.is_shared else abs(ascent)


@helper()
def _stays(budget: Budget, shares: Floats, in_play: Indices, price: float, reach: float) -> bool:
    """A row leaves when no rival is in play, or when one firmly holds all of a shared budget."""
    if len(in_play) == 1 and budget.is_shared and shares[in_play[0]] == budget.limit:
        return price <= reach
    return len(in_play) > 0


@loop()
def choose_rivals(state: State, budget: Budget, reach: float, rivals: Rivals, stays: Array) -> None:
    """Put back in play every rival that the last measure found within `reach` of moving."""
    for member, label in enumerate(state.labels):
        shares, shortfalls = state.shares[member], state.shortfalls[member]
        price, count = _price(budget, shares, shortfalls), 0
        for t in range(len(shares)):
            rivals.classes[member, count] = t
            count += t != label and _violation(budget, shares[t], shortfalls[t] - price) >= -reach
        rivals.counts[member] = count
        stays[member] = _stays(budget, shares, rivals.classes[member, :count], price, reach)


@loop()
def sweep(
    X: Rows, state: State, budget: Budget, norms: Floats, order: Indices, weights: Floats,
    intercept_rate: float, reach: float, gains: Floats, rivals: Rivals, scratch: Scratch,
    room: Floats, imbalance: Floats,
) -> tuple[float, float]:  # fmt: skip
    """As `binary.sweep`, but rivals leave one by one, and the imbalance is added to an array."""
    slack = worst = 0.0
    for k, member in enumerate(order):
        row, label, cost = state.rows[member], state.labels[member], state.costs[member]
        count, classes = np.int64(rivals.counts[member]), rivals.classes[member]
        classes[count] = label
        score_some_classes(X, row, classes[: count + 1], weights, scratch.some_scores)
        shortfalls = scratch.some_scores[:count]
        old = room[0, :count]
        new = room[1, :count]
        targets = room[2, :count]
        own_score, old_total = scratch.some_scores[count], 0.0
        for i in range(count):
            shortfalls[i] += budget.margin - own_score
            old[i] = state.shares[member, classes[i]]
            old_total += old[i]
        slack += cost * loss_and_slack(budget, old, shortfalls)[1]
        price = _price(budget, old, shortfalls)
        # An all-zero row has no curvature. A little makes its shares grow, as they should.
        curvature = cost * (norms[member] + intercept_rate)
        compliance = 1.0 / curvature if curvature > 0 else (1.0 + old_total) / budget.margin
        for i in range(count):
            targets[i] = old[i] + old_total + compliance * shortfalls[i]
        _solve_block(budget, targets, new)

        n_kept, n_changed, own_change, gain = 0, 0, 0.0, 0.0
        for i in range(count):
            t, violation = classes[i], _violation(budget, old[i], shortfalls[i] - price)
            worst = max(worst, violation)
            classes[n_kept], state.shares[member, t] = t, new[i]
            n_kept += violation >= -reach or new[i] != old[i]
            scratch.classes[n_changed], scratch.values[n_changed] = t, cost * (old[i] - new[i])
            n_changed += new[i] != old[i]
            own_change += cost * (new[i] - old[i])
            gain += cost * (new[i] - old[i]) * shortfalls[i]
        rivals.counts[member] = n_kept
        stays = _stays(budget, state.shares[member], classes[:n_kept], price, reach)
        gains[k] = abs(gain) if stays else -1.0
        if n_changed:
            scratch.classes[n_changed], scratch.values[n_changed] = label, own_change
            changed = scratch.classes[: n_changed + 1]
            add_to_classes(X, row, changed, scratch.values, intercept_rate, weights)
            for i, t in enumerate(changed):
                imbalance[t] += scratch.values[i]
    return slack, worst
