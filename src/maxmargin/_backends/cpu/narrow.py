"""Whole rounds of `_solvers.linear.newton` in one call, for rows of few features.

The tiles hold `sign * [x, 1]`, so that a shortfall is `margin - row . coef`.
"""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.binary import Working, in_band, line_derivatives
from maxmargin._backends.cpu.dual import Box, clip, gap_of, loss_of
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.lanes import load, store, use_widest_registers
from maxmargin._backends.cpu.rows import dot
from maxmargin._backends.cpu.tiles import HEIGHT, add_gram, multiply, subtract_rows
from maxmargin._types import Array, Floats

_MAX_TRIALS = 40


class Rules(NamedTuple):
    """The constants of `Newton` and `NewtonStep`."""

    growth: float
    growth_after_one_step: float
    round_accuracy: float
    line_accuracy: float


class Problem(NamedTuple):
    tiles: Floats
    margins: Floats
    penalties: Floats
    box: Box
    typical_cost: float
    score_unit: float


class Iterate(NamedTuple):
    coef: Floats
    alphas: Floats  # where the round began
    shortfalls: Floats
    band: Array  # 1 for the rows that `gram` holds
    gram: Floats  # with room for lanes that start in its last column, as `factor` has


class Scratch(NamedTuple):
    working: Working  # with every row in it
    weights: Floats  # of the rows, for one sum at a time
    gradient: Floats
    direction: Floats
    factor: Floats
    spare: Floats


@helper(reorder_sums=True)
def _move(
    box: Box, at: Iterate, scratch: Scratch, memory: float, stiffness: float, length: float
) -> tuple[float, float, int, int]:
    """Return the rows' loss and part of the gap, and count those in the band and those crossing."""
    _, costs, targets, rates, crossings = scratch.working
    loss = gap = n_band = n_crossed = 0.0
    for k in range(len(costs)):
        shortfall = at.shortfalls[k] = at.shortfalls[k] - length * rates[k]
        target = targets[k] = memory * at.alphas[k] + stiffness * shortfall
        alpha = clip(target, box.limit)
        scratch.weights[k] = costs[k] * alpha
        loss += costs[k] * loss_of(box, shortfall)
        gap += costs[k] * gap_of(box, alpha, shortfall)
    for k in range(len(costs)):
        is_in = np.int8(in_band(targets[k], box.limit))
        crossing = np.int8(is_in - at.band[k])
        at.band[k], crossings[k] = is_in, crossing
        n_band, n_crossed = n_band + is_in, n_crossed + (crossing != 0)
    return loss, gap, int(n_band), int(n_crossed)


@helper()
def _update_gram(tiles: Floats, at: Iterate, scratch: Scratch, afresh: bool) -> None:
    changes, rows, count = (
        at.band if afresh else scratch.working.crossings,
        scratch.working.members,
        0,
    )
    for i in range(len(at.gram) * afresh):
        for j in range(i, len(at.gram)):
            at.gram[i, j] = 0.0
    for start in range(0, len(changes), 16):  # Late in a run, most stretches have no change.
        changed = 0
        for k in range(16):
            changed |= changes[np.uint64(start + k)]
        for k in range(start, start + 16 * (changed != 0)):
            rows[np.uint64(count)] = k
            count += changes[np.uint64(k)] != 0
    for t, row in enumerate(rows[:count]):
        scratch.weights[t] = changes[row] * scratch.working.costs[row]
    add_gram(tiles, rows[:count], scratch.weights, scratch.spare, at.gram)


@helper()
def _find_direction(problem: Problem, gram: Floats, stiffness: float, scratch: Scratch) -> None:
    """Solve `(penalties + stiffness * gram) direction = -gradient` by Cholesky's method.

    The factor is upper triangular. The right side is its next column, and so is solved with it.
    Its diagonal holds reciprocals.
    """
    factor, direction, (size, width) = scratch.factor, scratch.direction, gram.shape
    for j in range(size):
        own, gram[j, size] = abs(gram[j, j]), -scratch.gradient[j] / stiffness
        for start in range(j, size + 1, HEIGHT):
            row = load(gram, j * width + start)
            for i in range(j):
                row = row - load(factor, i * width + start) * factor[i, j]
            store(factor, j * width + start, row)
        least = problem.penalties[j] / stiffness + 1e-14 * own  # Any less is all rounding.
        if j == size - 1:  # An empty band gives a free intercept no curvature: lend it a row's.
            least += 1e-10 * own if own > 1e-9 * problem.typical_cost else problem.typical_cost
        scale = 1 / math.sqrt(least + max(factor[j, j], 0.0))
        for start in range(j * width + j, j * width + size + 1, HEIGHT):
            store(factor, start, load(factor, start) * scale)
        factor[j, j] = scale
    for j in range(size - 1, -1, -1):
        known = dot(direction[j + 1 :], factor[j, j + 1 :])
        direction[j] = (factor[j, size] - known) * factor[j, j]


@helper()
def _find_length(
    problem: Problem, scratch: Scratch, stiffness: float, first_slope: float, accuracy: float
) -> float:
    """Find the root of the piecewise linear slope, by Newton's method within a bracket."""
    bend, low, high, length = 0.0, 0.0, np.inf, 1.0
    for j, step in enumerate(scratch.direction):
        bend += problem.penalties[j] * step * step
    for n_trials in range(1, _MAX_TRIALS):
        change, curvature = line_derivatives(scratch.working, problem.box.limit, length * stiffness)
        slope = first_slope + length * bend + change
        if abs(slope) <= -accuracy * first_slope:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / (bend + stiffness * curvature)
        if not low < length < high or (n_trials % 4 == 0 and high < np.inf):
            secant = high * min(first_slope / (first_slope - slope), 0.5)
            length = min(math.sqrt(low * high), 16 * low) if low > 0 else secant
    return low


@helper()
def _find_gradient(problem: Problem, coef: Floats, scratch: Scratch) -> tuple[float, float]:
    """Return the regulariser, and the part of the gap that is due to the gradient."""
    gradient, penalty = scratch.gradient, problem.penalties[-1]
    for j in range(len(coef)):
        gradient[j] = problem.penalties[j] * coef[j]
    regulariser = dot(gradient, coef) / 2
    subtract_rows(problem.tiles, scratch.weights, gradient)
    last = abs(gradient[-1])
    in_intercept = last * last / (2 * penalty) if penalty else problem.score_unit * last
    return regulariser, dot(gradient[:-1], gradient) / 2 + in_intercept


@loop()
def run_rounds(
    problem: Problem, at: Iterate, scratch: Scratch, rules: Rules, sigma: float, tol: float,
    most_steps: int,
) -> tuple[float, int]:  # fmt: skip
    """Step until the gap seems to be within `tol`. Return `sigma`, and the number of steps."""
    use_widest_registers()
    box, coef, rates = problem.box, at.coef, scratch.working.rates
    multiply(problem.tiles, coef, rates)
    for k in range(len(rates)):
        at.shortfalls[k] = problem.margins[k] - rates[k]
    length = decrease = 0.0
    n_steps = n_in_round = n_updated = 0
    while True:
        memory = 1 / (1 + sigma * box.smoothing)
        stiffness = sigma * memory
        loss, gap, n_band, n_crossed = _move(box, at, scratch, memory, stiffness, length)
        regulariser, residual = _find_gradient(problem, coef, scratch)
        # Rows that leave the Gram matrix leave their rounding errors behind.
        afresh = n_band <= n_crossed or n_updated + n_crossed > 16 * n_band
        n_updated = 0 if afresh else n_updated + n_crossed
        _update_gram(problem.tiles, at, scratch, afresh)

        allowed, negligible = tol * (regulariser + loss), rules.round_accuracy * gap
        is_over = not allowed < gap + residual < np.inf or n_steps == most_steps
        # Badly scaled features inflate the residual, so a full step may end an early round.
        is_near = length > 0.5 and (n_crossed == 0 or decrease <= negligible)
        if is_over or (n_in_round and (residual <= negligible or (is_near and 2 * gap > allowed))):
            for k in range(len(rates)):
                at.alphas[k] = clip(scratch.working.targets[k], box.limit)
            if is_over:
                return sigma, n_steps
            sigma *= rules.growth_after_one_step if n_in_round == 1 else rules.growth
            n_in_round, length = 0, 0.0
            continue

        _find_direction(problem, at.gram, stiffness, scratch)
        multiply(problem.tiles, scratch.direction, rates)
        slope = dot(scratch.gradient, scratch.direction)
        if not -np.inf < slope <= 0:  # Rounding has taken over.
            return sigma, n_steps
        length = _find_length(problem, scratch, stiffness, slope, rules.line_accuracy)
        for j in range(len(coef)):
            coef[j] += length * scratch.direction[j]
        decrease, n_in_round, n_steps = -slope * length / 2, n_in_round + 1, n_steps + 1
