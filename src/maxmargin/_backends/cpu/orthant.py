"""Coordinate descent on the quadratic model of a step, whose every entry has bounds.

Bertrand and Massias, Anderson acceleration of coordinate descent, 2021.
"""

import math
from typing import NamedTuple

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.order import shuffle
from maxmargin._backends.cpu.rows import Rows, add_row, copy, dot, score
from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._types import Floats, Indices

SWEEPS_PER_CYCLE = 5


class Quadratic(NamedTuple):
    """Its Hessian is `columns columns' + diag(ridges)`, and the state's gradient is that at 0.

    A free intercept is never visited. It follows each weight's move, which centres the columns.
    """

    columns: Rows
    state: Multipliers
    diagonal: Floats  # once the intercept has followed
    followed: Floats  # how far the intercept falls as each entry rises by 1
    intercept_curvature: float


class Scratch(NamedTuple):
    order: Indices  # the entries to visit
    changes: Floats  # `columns' steps`, apart from an intercept that follows, and then a 0
    trial_changes: Floats
    history: Floats  # the steps after each sweep of a cycle
    products: Floats  # of their differences, with one more column


@helper()
def _move(model: Quadratic, j: int, step: float, steps: Floats, changes: Floats) -> None:
    change, steps[j] = step - steps[j], step
    steps[-1] -= model.followed[j] * change
    add_row(model.columns, j, change, changes)


@helper()
def _sweep(model: Quadratic, order: Indices, changes: Floats) -> float:
    """Return the largest violation met."""
    (steps, gradient, lower, upper, ridges), worst = model.state, 0.0
    for j in order:
        descent = gradient[j] - score(model.columns, j, changes) - ridges[j] * steps[j]
        descent -= model.followed[j] * model.intercept_curvature * steps[-1]
        step = min(max(steps[j] + descent / model.diagonal[j], lower[j]), upper[j])
        if step != steps[j]:
            worst = max(worst, abs(step - steps[j]) * math.sqrt(model.diagonal[j]))
            _move(model, j, step, steps, changes)
    return worst


@helper()
def _value(model: Quadratic, steps: Floats, changes: Floats) -> float:
    """Return it, but for a constant."""
    total = (dot(changes, changes) - model.intercept_curvature * steps[-1] ** 2) / 2
    for j in range(len(steps) - (model.intercept_curvature > 0)):
        total += steps[j] * (model.state.ridges[j] * steps[j] / 2 - model.state.gradient[j])
    return total


@helper()
def _mix(model: Quadratic, order: Indices, history: Floats, products: Floats) -> None:
    """Leave in the last column the shares, up to a factor, at which the moves best cancel."""
    size = len(products)
    for a in range(size):
        for b in range(size):
            products[a, b] = 0.0
            for j in order:
                first, second = history[a + 1, j] - history[a, j], history[b + 1, j] - history[b, j]
                products[a, b] += first * second * model.diagonal[j]
        products[a, a], products[a, size] = products[a, a] * (1 + 1e-12), 1.0
    for a in range(size):  # Gauss-Jordan elimination
        for t in range(size, a - 1, -1):
            products[a, t] /= products[a, a]
        for b in range(size):
            for t in range(size, a - 1, -1):
                products[b, t] -= (a != b) * products[b, a] * products[a, t]


@helper()
def _extrapolate(model: Quadratic, order: Indices, scratch: Scratch) -> None:
    steps, _, lower, upper, _ = model.state
    history = scratch.history
    shares = scratch.products[:, -1]
    _mix(model, order, history, scratch.products)
    trial, total = history[0], 0.0
    for share in shares:
        total += share
    copy(steps, trial)
    copy(scratch.changes, scratch.trial_changes)
    for j in order:
        if lower[j] < steps[j] < upper[j]:
            mixed = 0.0
            for a, share in enumerate(shares):
                mixed += share / total * history[a + 1, j]
            _move(model, j, min(max(mixed, lower[j]), upper[j]), trial, scratch.trial_changes)
    if _value(model, trial, scratch.trial_changes) < _value(model, steps, scratch.changes):
        copy(trial, steps)
        copy(scratch.trial_changes, scratch.changes)


@loop()
def run_cycles(
    model: Quadratic, scratch: Scratch, seed: int, n_cycles: int, accuracy: float, goal: float
) -> tuple[int, float, bool]:
    """Sweep until the violation meets the goal, which if NaN is `accuracy` times the first.

    A cycle visits every entry, then a few times those within their bounds, and then extrapolates.
    Return the number of cycles, the goal, and whether it was met.
    """
    (steps, _, lower, upper, _), order = model.state, scratch.order
    for cycle in range(n_cycles):
        shuffle(order, seed + cycle)
        violation = _sweep(model, order, scratch.changes)
        goal = accuracy * violation if math.isnan(goal) else goal
        if not violation > goal:
            return cycle + 1, goal, True
        n_free = 0
        for k, j in enumerate(order):
            if lower[j] < steps[j] < upper[j]:
                order[k], order[n_free], n_free = order[n_free], j, n_free + 1
        copy(steps, scratch.history[0])
        for after in scratch.history[1:]:
            violation = _sweep(model, order[:n_free], scratch.changes)
            copy(steps, after)
            if violation <= goal:
                break
        else:
            _extrapolate(model, order[:n_free], scratch)
    return n_cycles, goal, False
