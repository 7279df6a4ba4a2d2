"""Block coordinate descent for the joint losses: all of one row's alphas at a time, exactly.

A change d in a row's alphas gains `shortfalls . d - cost * |x|^2 / 2 * (|d|^2 + sum(d)^2)`.
The best alphas are `clip(target - level)`, where the level is their own sum, or whatever higher
level keeps a shared limit (Crammer and Singer, 2001; Wang and Scott, 2021).
"""

from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.binary import in_band
from maxmargin._backends.cpu.dual import clip
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.joint import Limits, Scratch, State, above, loss_and_gap, project
from maxmargin._backends.cpu.rows import Rows, add_to_classes, score_some_classes
from maxmargin._types import Array, Floats, Indices

# A sum of alphas this near its limit is at it, but for rounding.
_FULL = 1 - 1e-12


class Rivals(NamedTuple):
    """For each row, the rivals that are still in play: `classes[row, :counts[row]]`."""

    classes: Indices
    counts: Indices


@helper()
def _solve_block(limits: Limits, targets: Floats, alphas: Floats) -> None:
    """Find the level by Newton's method within a bracket, which ends exactly."""
    limit = np.inf if limits.is_shared else limits.limit
    level, low, high = 0.0, 0.0, above(targets, 0.0)[0]
    for _ in range(64):
        total, n_free = 0.0, 0
        for t in range(len(targets)):
            alphas[t] = clip(targets[t] - level, limit)
            total += alphas[t]
            n_free += in_band(alphas[t], limit)
        if abs(total - level) <= 1e-14 * total:
            break
        low, high = (level, high) if total > level else (low, level)
        level += (total - level) / (1 + n_free)
        if not low < level < high:
            level = (low + high) / 2
    if limits.is_shared and total > limits.limit:
        project(limits, targets, alphas)


@helper()
def _price(limits: Limits, alphas: Floats, shortfalls: Floats) -> float:
    """Return the shortfall above which a rival's alpha should grow."""
    total, lowest = 0.0, np.inf
    for t in range(len(alphas)):
        total += alphas[t]
        lowest = min(lowest, shortfalls[t]) if alphas[t] > 0.0 else lowest
    return max(lowest, 0.0) if limits.is_shared and total >= _FULL * limits.limit else 0.0


@helper()
def _violation(limits: Limits, alpha: float, ascent: float) -> float:
    """Return how far an alpha is from optimal. If negative, how firmly it is held at a bound."""
    if alpha == 0.0:
        return ascent
    return -ascent if alpha == limits.limit and not limits.is_shared else abs(ascent)


@helper()
def _stays(
    limits: Limits, alphas: Floats, in_play: Indices, price: float, threshold: float
) -> bool:
    """A row leaves when no rival is in play, or when one firmly holds all of a shared limit."""
    if len(in_play) == 1 and limits.is_shared and alphas[in_play[0]] == limits.limit:
        return price <= threshold
    return len(in_play) > 0


@loop()
def choose_rivals(
    state: State, limits: Limits, threshold: float, rivals: Rivals, stays: Array
) -> None:
    """Put back in play every rival that the last measure found within `threshold` of moving."""
    for member, label in enumerate(state.labels):
        alphas, shortfalls = state.alphas[member], state.shortfalls[member]
        price, count = _price(limits, alphas, shortfalls), 0
        for t in range(len(alphas)):
            rivals.classes[member, count] = t
            count += (
                t != label and _violation(limits, alphas[t], shortfalls[t] - price) >= -threshold
            )
        rivals.counts[member] = count
        stays[member] = _stays(limits, alphas, rivals.classes[member, :count], price, threshold)


@loop()
def sweep(
    X: Rows, state: State, limits: Limits, norms: Floats, order: Indices, coef: Floats,
    intercept_rate: float, threshold: float, gains: Floats, rivals: Rivals, scratch: Scratch,
    workspace: Floats, imbalance: Floats,
) -> tuple[float, float]:  # fmt: skip
    """As `binary.sweep`, but rivals leave one by one, and the imbalance is added to an array."""
    gap = worst = 0.0
    for k, member in enumerate(order):
        row, label, cost = state.rows[member], state.labels[member], state.costs[member]
        count, classes = np.int64(rivals.counts[member]), rivals.classes[member]
        classes[count] = label
        score_some_classes(X, row, classes[: count + 1], coef, scratch.some_scores)
        shortfalls = scratch.some_scores[:count]
        old = workspace[0, :count]
        new = workspace[1, :count]
        targets = workspace[2, :count]
        own_score, old_total = scratch.some_scores[count], 0.0
        for i in range(count):
            shortfalls[i] += limits.margin - own_score
            old[i] = state.alphas[member, classes[i]]
            old_total += old[i]
        gap += cost * loss_and_gap(limits, old, shortfalls)[1]
        price = _price(limits, old, shortfalls)
        # An all-zero row has no curvature. A little makes its alphas grow, as they should.
        curvature = cost * (norms[member] + intercept_rate)
        compliance = 1.0 / curvature if curvature > 0 else (1.0 + old_total) / limits.margin
        for i in range(count):
            targets[i] = old[i] + old_total + compliance * shortfalls[i]
        _solve_block(limits, targets, new)

        n_kept, n_changed, own_change, gain = 0, 0, 0.0, 0.0
        for i in range(count):
            t, violation = classes[i], _violation(limits, old[i], shortfalls[i] - price)
            worst = max(worst, violation)
            classes[n_kept], state.alphas[member, t] = t, new[i]
            n_kept += violation >= -threshold or new[i] != old[i]
            scratch.classes[n_changed], scratch.values[n_changed] = t, cost * (old[i] - new[i])
            n_changed += new[i] != old[i]
            own_change += cost * (new[i] - old[i])
            gain += cost * (new[i] - old[i]) * shortfalls[i]
        rivals.counts[member] = n_kept
        stays = _stays(limits, state.alphas[member], classes[:n_kept], price, threshold)
        gains[k] = abs(gain) if stays else -1.0
        if n_changed:
            scratch.classes[n_changed], scratch.values[n_changed] = label, own_change
            changed = scratch.classes[: n_changed + 1]
            add_to_classes(X, row, changed, scratch.values, intercept_rate, coef)
            for i, t in enumerate(changed):
                imbalance[t] += scratch.values[i]
    return gap, worst
