"""Subgradient steps, at the cost of a row's non-zeros.

The weights are `scale * direction`, so that shrinking them all is one multiplication. Their
weighted sum over steps is `mass * direction - debt`, so that averaging is as sparse as the steps.
"""

from typing import NamedTuple

from maxmargin._backends.cpu.dual import clip
from maxmargin._backends.cpu.jit import case, loop
from maxmargin._backends.cpu.joint import Limits, Scratch
from maxmargin._backends.cpu.order import look_ahead, prefetch
from maxmargin._backends.cpu.rows import Rows, add_to_classes, entry, score, score_classes, span
from maxmargin._types import Array, Floats, Indices


class Hinge(NamedTuple):
    """A two-class loss: a margin, and the fields of a `Box`."""

    margin: float
    smoothing: float
    limit: float


class Schedule(NamedTuple):
    batch_size: int
    intercept_factor: float  # on the rate, for the intercept
    row_share: float  # of the regulariser
    smoothing: float  # if above 0, the rate is held low enough to be stable on such a loss


class Iterate(NamedTuple):
    direction: Floats  # these two have the weights' shape, but their intercepts stay 0
    debt: Floats
    flat_direction: Floats  # views of the same memory
    flat_debt: Floats
    intercepts: Floats
    intercept_sums: Floats


class Progress(NamedTuple):
    scale: float
    mass: float
    total_weight: float  # of the iterates in the sum
    n_visits: float


class Visited(NamedTuple):
    rows: Indices
    labels: Array
    costs: Floats
    norms: Floats
    alphas: Floats  # a running mean of each row's slopes, with a column for each intercept


_SMALLEST_SCALE = 1e-4


def find_slopes(
    loss: Hinge | Limits, X: Rows, row: int, label: int, at: Iterate, scale: float, out: Floats
) -> bool:
    """Write the loss's slope in each of the row's shortfalls, and say whether any is not 0."""
    raise NotImplementedError


def push(
    loss: Hinge | Limits, X: Rows, row: int, label: int, slopes: Floats, step: float, mass: float,
    at: Iterate, scratch: Scratch, intercept_step: float,
) -> None:  # fmt: skip
    """Move the direction by `step` times the row's w(alpha), and the intercepts likewise."""
    raise NotImplementedError


@case(find_slopes, Hinge)
def _binary_slope(
    loss: Hinge, X: Rows, row: int, label: int, at: Iterate, scale: float, out: Floats
) -> bool:
    shortfall = loss.margin - label * (scale * score(X, row, at.direction) + at.intercepts[0])
    out[0] = (
        clip(shortfall / loss.smoothing, loss.limit) if loss.smoothing else 1.0 * (shortfall > 0)
    )
    return shortfall > 0


@case(find_slopes, Limits)
def _joint_slopes(
    loss: Limits, X: Rows, row: int, label: int, at: Iterate, scale: float, out: Floats
) -> bool:
    score_classes(X, row, at.direction, out)
    own = scale * out[label] + at.intercepts[label]
    worst, worst_rival = 0.0, -1
    for t in range(len(out)):
        shortfall = 0.0 if t == label else loss.margin + (scale * out[t] + at.intercepts[t] - own)
        out[t] = shortfall > 0 and not loss.is_shared
        if shortfall > worst:
            worst, worst_rival = shortfall, t
    if worst_rival >= 0:
        out[worst_rival] = 1.0
    return worst_rival >= 0


@case(push, Hinge)
def _binary_push(
    loss: Hinge, X: Rows, row: int, label: int, slopes: Floats, step: float, mass: float,
    at: Iterate, scratch: Scratch, intercept_step: float,
) -> None:  # fmt: skip
    step *= label * slopes[0]
    start, stop = span(X, row)
    for position in range(start, stop):
        column, value = entry(X, row, position)
        at.direction[column] += step * value
        at.debt[column] += mass * step * value
    at.intercepts[0] += intercept_step * label * slopes[0]


@case(push, Limits)
def _joint_push(
    loss: Limits, X: Rows, row: int, label: int, slopes: Floats, step: float, mass: float,
    at: Iterate, scratch: Scratch, intercept_step: float,
) -> None:  # fmt: skip
    classes, count = scratch.classes, 0
    for t in range(len(slopes)):
        classes[count], scratch.values[count] = t, -1.0
        count += slopes[t] > 0
    classes[count], scratch.values[count] = label, count
    for i in range(count + 1):
        at.intercepts[classes[i]] += intercept_step * scratch.values[i]
        scratch.values[i] *= step
        scratch.scores[i] = mass * scratch.values[i]
    add_to_classes(X, row, classes[: count + 1], scratch.values, 0.0, at.direction)
    add_to_classes(X, row, classes[: count + 1], scratch.scores, 0.0, at.debt)


@loop()
def descend(
    X: Rows, loss: Hinge | Limits, data: Visited, order: Indices, rates: Floats, schedule: Schedule,
    at: Iterate, progress: Progress, novelty: float, slopes: Floats, is_charged: Array,
    scratch: Scratch,
) -> tuple[float, float, float, float]:  # fmt: skip
    """Take a step for each batch of `order`, at its rate, and return the new `Progress`.

    Each row's slopes enter its alphas with weight `novelty`.
    """
    scale, mass, total_weight, n_visits = progress
    for number, rate in enumerate(rates):
        first = number * schedule.batch_size
        batch, curvature = order[first : first + schedule.batch_size], 0.0
        for k, member in enumerate(batch):
            coming = look_ahead(X, data.rows, order, first + k)
            prefetch(data.costs, coming)
            prefetch(data.alphas, coming * slopes.shape[1])
            row, label = data.rows[member], data.labels[member]
            is_charged[k] = find_slopes(loss, X, row, label, at, scale, slopes[k])
            for t in range(slopes.shape[1]):
                data.alphas[member, t] += novelty * (slopes[k, t] - data.alphas[member, t])
            if schedule.smoothing and is_charged[k]:
                curvature += data.costs[member] * (data.norms[member] + schedule.intercept_factor)

        n_visits += len(batch)
        if rate * curvature > schedule.smoothing:
            rate = schedule.smoothing / curvature
        scale *= 1.0 - rate * len(batch) * schedule.row_share
        if abs(scale) < _SMALLEST_SCALE:
            for j in range(len(at.flat_direction)):
                at.flat_debt[j] -= mass * at.flat_direction[j]
                at.flat_direction[j] *= scale
            scale, mass = 1.0, 0.0
        for k, member in enumerate(batch):
            if is_charged[k]:
                row, label, step = data.rows[member], data.labels[member], rate * data.costs[member]
                intercept_step = step * schedule.intercept_factor
                push(
                    loss, X, row, label, slopes[k], step / scale, mass, at, scratch, intercept_step
                )

        weight = n_visits * n_visits * len(batch)  # Later iterates count for more.
        mass, total_weight = mass + weight * scale, total_weight + weight
        for t in range(len(at.intercepts)):
            at.intercept_sums[t] += weight * at.intercepts[t]
    return scale, mass, total_weight, n_visits
