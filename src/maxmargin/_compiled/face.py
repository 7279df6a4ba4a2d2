"""Newton steps on the coefficients that are strictly inside their bounds."""

import math

import numpy as np

from maxmargin._compiled.jit import helper, loop
from maxmargin._compiled.smo import Duals
from maxmargin._types import Floats


@helper(reorder_sums=True)
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for t in range(len(first)):
        total += first[t] * second[t]
    return total


@helper(reorder_sums=True)
def _solve(factor: Floats, vector: Floats) -> None:
    """Solve `factor' factor x = vector` in place, where `factor` is upper triangular."""
    for t in range(len(vector)):
        vector[t] /= factor[t, t]
        rest, row, value = vector[t + 1 :], factor[t, t + 1 :], vector[t]
        for k in range(len(rest)):
            rest[k] -= value * row[k]
    for t in range(len(vector) - 1, -1, -1):
        vector[t] = (vector[t] - _dot(factor[t, t + 1 :], vector[t + 1 :])) / factor[t, t]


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


@loop()
def step_until_inside(
    curvature: Floats,
    factor: Floats,
    duals: Duals,
    has_intercept: bool,
    max_steps: int,
    room: Floats,
) -> tuple[int, bool]:
    """Step towards the best coefficients, and fix each one that meets a bound on the way.

    Returns the number of steps, and whether the last one ended inside the bounds.
    """
    coefs, slopes, low, high, _ = duals
    is_free, direction, balance, bend = room[0], room[1], room[2], room[3]
    for t in range(len(coefs)):
        is_free[t] = 1.0
    for n_steps in range(1, max_steps + 1):
        n_free = len(coefs) - n_steps + 1
        level = has_intercept * _dot(is_free, slopes) / n_free
        for t in range(len(coefs)):
            direction[t], balance[t] = is_free[t] * (slopes[t] - level), is_free[t]
        _solve(factor, direction)
        if has_intercept:  # The coefficients' sum must stay as it is.
            _solve(factor, balance)
            share = _dot(is_free, direction) / _dot(is_free, balance)
            for t in range(len(coefs)):
                direction[t] -= share * balance[t]
            rounding = _dot(is_free, direction) / n_free
            for t in range(len(coefs)):
                direction[t] -= rounding * is_free[t]

        rise, longest, blocker = 0.0, np.inf, -1
        for t in range(len(coefs)):
            bend[t] = _dot(curvature[t], direction) if is_free[t] else 0.0
            rise += (slopes[t] - level) * direction[t]
            bound = high[t] if direction[t] > 0 else low[t]
            if direction[t] != 0 and (bound - coefs[t]) / direction[t] < longest:
                longest, blocker = (bound - coefs[t]) / direction[t], t
        if not rise > 0:
            return n_steps, True
        total_bend = _dot(bend, direction)
        length = min(longest, rise / total_bend if total_bend > 0 else 1.0)
        for t in range(len(coefs)):
            coefs[t] = min(max(coefs[t] + length * direction[t], low[t]), high[t])
            slopes[t] -= length * bend[t]
        if length < longest:
            return n_steps, True
        coefs[blocker] = high[blocker] if direction[blocker] > 0 else low[blocker]
        is_free[blocker] = 0.0
        _remove(factor, blocker)
    return max_steps, False
