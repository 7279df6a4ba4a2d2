"""Newton steps on the coefficients that are strictly inside their bounds."""

import math

import numpy as np

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.rows import dot
from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._types import Array, Floats


@helper(reorder_sums=True)
def _solve(factor: Floats, vector: Floats) -> None:
    """Solve `factor' factor x = vector` in place, where `factor` is upper triangular."""
    for t in range(len(vector)):
        vector[t] /= factor[t, t]
        rest, row, value = vector[t + 1 :], factor[t, t + 1 :], vector[t]
        for k in range(len(rest)):
            rest[k] -= value * row[k]
    for t in range(len(vector) - 1, -1, -1):
        vector[t] = (vector[t] - dot(factor[t, t + 1 :], vector[t + 1 :])) / factor[t, t]


@helper(fuse=True)
def _remove(factor: Floats, gone: int) -> None:
    """Replace a row and column of the factored matrix by the identity's, with Givens rotations."""
    for t in range(gone + 1, len(factor)):
        size = math.hypot(factor[t, t], factor[gone, t])
        cosine, sine = factor[t, t] / size, factor[gone, t] / size
        row, spare = factor[t, t:], factor[gone, t:]
        for k in range(len(row)):
            row[k], spare[k] = cosine * row[k] + sine * spare[k], cosine * spare[k] - sine * row[k]
    for t in range(len(factor)):
        factor[t, gone] = factor[gone, t] = t == gone


@helper()
def _direction(
    factor: Floats, gradient: Floats, is_free: Floats, edges: Array, has_intercept: bool,
    direction: Floats, balances: Floats,
) -> None:  # fmt: skip
    """Find Newton's direction, along which each group's sum stays as it is.

    Each group's mean is taken out of the gradient, which changes no such step.
    """
    n_groups = (len(edges) - 1) * has_intercept
    for g in range(n_groups):
        _centre(gradient, is_free, edges[g], edges[g + 1])
    for t in range(len(gradient)):
        direction[t] = is_free[t] * gradient[t]
    _solve(factor, direction)
    for g in range(n_groups):
        own, balance = slice(edges[g], edges[g + 1]), balances[g]
        for t in range(len(gradient)):
            balance[t] = is_free[t] * (edges[g] <= t < edges[g + 1])
        _solve(factor, balance)
        for earlier in range(g):
            other = slice(edges[earlier], edges[earlier + 1])
            _cancel_sum(balance, balances[earlier], is_free, other)
        _cancel_sum(direction, balance, is_free, own)
    for g in range(n_groups):  # Rounding leaves a little of each sum.
        _centre(direction, is_free, edges[g], edges[g + 1])


@helper()
def _centre(values: Floats, is_free: Floats, start: int, stop: int) -> None:
    own = is_free[start:stop]
    mean = dot(own, values[start:stop]) / max(dot(own, own), 1.0)
    for t in range(start, stop):
        values[t] -= mean * is_free[t]


@helper()
def _cancel_sum(vector: Floats, balance: Floats, is_free: Floats, group: slice) -> None:
    """Subtract the multiple of `balance` that brings the group's sum to 0."""
    size = dot(is_free[group], balance[group])
    multiple = dot(is_free[group], vector[group]) / size if size else 0.0
    for t in range(len(vector)):
        vector[t] -= multiple * balance[t]


@loop()
def step_until_inside(
    curvature: Floats, factor: Floats, state: Multipliers, edges: Array, has_intercept: bool,
    max_steps: int, workspace: Floats,
) -> tuple[int, bool]:  # fmt: skip
    """Step towards the best coefficients, and fix each one that meets a bound on the way.

    Returns the number of steps, and whether the last one ended inside the bounds. The gradient
    is used up. `workspace` has three rows, and one for each group.
    """
    coefs, gradient, lower, upper, _ = state
    is_free, direction, bend = workspace[0], workspace[1], workspace[2]
    for t in range(len(coefs)):
        is_free[t] = 1.0
    for n_steps in range(1, max_steps + 1):
        _direction(factor, gradient, is_free, edges, has_intercept, direction, workspace[3:])
        rise, longest, blocker = 0.0, np.inf, -1
        for t in range(len(coefs)):
            bend[t] = dot(curvature[t], direction) if is_free[t] else 0.0
            rise += gradient[t] * direction[t]
            bound = upper[t] if direction[t] > 0 else lower[t]
            if direction[t] != 0 and (bound - coefs[t]) / direction[t] < longest:
                longest, blocker = (bound - coefs[t]) / direction[t], t
        if not rise > 0:
            return n_steps, True
        total_bend = dot(bend, direction)
        length = min(longest, rise / total_bend if total_bend > 0 else 1.0)
        for t in range(len(coefs)):
            coefs[t] = min(max(coefs[t] + length * direction[t], lower[t]), upper[t])
            gradient[t] -= length * bend[t]
        if length < longest:
            return n_steps, True
        coefs[blocker] = upper[blocker] if direction[blocker] > 0 else lower[blocker]
        is_free[blocker] = 0.0
        _remove(factor, blocker)
    return max_steps, False
