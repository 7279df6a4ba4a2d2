"""Solves a stack of linear problems by the rounds of `_solvers.newton.rounds`, and proves each.

The tiles hold `sign * [x, 1]`, so that a shortfall is `margin - row . coef`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from maxmargin._backends.cpu import linear_proof
from maxmargin._backends.cpu import newton_rules as rules
from maxmargin._backends.cpu.binary import Working, in_band, line_derivatives
from maxmargin._backends.cpu.dual import Box, Terms, clip, gap_of, loss_of, margin_of
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.lanes import load, store, use_widest_registers
from maxmargin._backends.cpu.linear_proof import Regulariser, Room
from maxmargin._backends.cpu.rows import Rows, copy, dot
from maxmargin._backends.cpu.stack import Stack, terms_of
from maxmargin._backends.cpu.tiles import HEIGHT, add_gram, fill, multiply, subtract_rows
from maxmargin._types import Array, Floats, Indices

N_VECTORS = 9
# After a check that fails, the gap must seem to fall by this factor.
_TIGHTER, _MOST_CHECKS = 0.2, 3
# One row in this many is sampled. A prime takes both twins, and seldom meets a period in the data.
STRIDE, _FEWEST_ROWS = 13, 4000
# Under an L1 penalty, a step's quadratic is swept until its changes have fallen by this factor.
_SWEEP_ACCURACY, _MOST_SWEEPS = 1e-2, 200


class Goal(NamedTuple):
    tol: float
    most_steps: Array  # for each problem
    steps_per_call: int
    squared_norm: float  # a typical row's


class Workspace(NamedTuple):
    """It has room for the largest problem, in whole tiles."""

    tiles: Floats
    vectors: Floats
    marks: Array
    order: Indices
    by_weight: Floats
    gram: Floats
    factor: Floats
    spare: Floats


class Problem(NamedTuple):
    tiles: Floats
    margins: Floats
    regulariser: Regulariser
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
    spare_weights: Floats
    best: Floats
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
    changes = at.band if afresh else scratch.working.crossings
    rows = scratch.working.members
    count = 0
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
        least = (
            problem.regulariser.penalties[j] / stiffness + 1e-14 * own
        )  # Any less is all rounding.
        if j == size - 1:  # An empty band gives a free intercept no curvature: lend it a row's.
            least += 1e-10 * own if own > 1e-9 * problem.typical_cost else problem.typical_cost
        scale = 1 / math.sqrt(least + max(factor[j, j], 0.0))
        for start in range(j * width + j, j * width + size + 1, HEIGHT):
            store(factor, start, load(factor, start) * scale)
        factor[j, j] = scale
    for j in range(size - 1, -1, -1):
        known = dot(direction[j + 1 :], factor[j, j + 1 :])
        direction[j] = (factor[j, size] - known) * factor[j, j]


@helper(fuse=True)
def _sweep_direction(problem: Problem, at: Iterate, stiffness: float, scratch: Scratch) -> None:
    """Minimise the same quadratic plus an L1 penalty, by coordinate descent. No sign changes."""
    penalties, thresholds, extents, _ = problem.regulariser
    hessian = scratch.factor
    direction = scratch.direction
    slopes = scratch.spare_weights
    size = len(at.coef)
    for j in range(size):
        direction[j], slopes[j] = 0.0, scratch.gradient[j]
        for i in range(j, size):
            hessian[i, j] = hessian[j, i] = stiffness * at.gram[j, i]
        # The band may give a weight no curvature, so each is lent a little of a row's.
        lent = 1e-9 * stiffness * problem.typical_cost * extents[j] ** 2
        hessian[j, j] = abs(hessian[j, j]) + penalties[j] + lent + 1e-300
    goal = 0.0
    for n_sweeps in range(_MOST_SWEEPS):
        gained = 0.0
        for j in range(size):
            free = at.coef[j] + direction[j] - slopes[j] / hessian[j, j]
            weight = math.copysign(max(abs(free) - thresholds[j] / hessian[j, j], 0.0), free)
            weight = 0.0 if thresholds[j] and weight * at.coef[j] < 0 else weight
            change, direction[j] = weight - at.coef[j] - direction[j], weight - at.coef[j]
            gained, row = gained + hessian[j, j] * change * change, hessian[j]
            for i in range(size if change else 0):
                slopes[i] += change * row[i]
        goal = goal if n_sweeps else _SWEEP_ACCURACY**2 * gained
        if gained <= goal:
            return


@helper()
def _find_length(
    problem: Problem, scratch: Scratch, stiffness: float, first_slope: float, longest: float
) -> float:
    bend, low, high, length = 0.0, 0.0, np.inf, 1.0
    for j, step in enumerate(scratch.direction):
        bend += problem.regulariser.penalties[j] * step * step
    for n_trials in range(1, rules.MOST_TRIALS):
        change, curvature = line_derivatives(scratch.working, problem.box.limit, length * stiffness)
        slope = first_slope + length * bend + change
        if abs(slope) <= -rules.LINE_ACCURACY * first_slope or (slope < 0 and length >= longest):
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        whole = bend + stiffness * curvature
        length = min(
            longest, rules.next_trial(length, slope, whole, first_slope, low, high, n_trials)
        )
        if not low < length < high:
            break
    return low


@helper()
def _find_gradient(
    problem: Problem, coef: Floats, loss: float, scratch: Scratch
) -> tuple[float, float]:
    """Return the objective, and the part of the gap that is due to the gradient."""
    regulariser, gradient, dual_w = problem.regulariser, scratch.gradient, scratch.spare_weights
    for j in range(len(coef)):
        gradient[j] = 0.0
    subtract_rows(problem.tiles, scratch.weights, gradient)
    penalty, residual = linear_proof.value(regulariser, coef), 0.0
    for j in range(len(coef)):
        own, threshold = regulariser.penalties[j], regulariser.thresholds[j]
        dual_w[j], gradient[j] = -gradient[j], gradient[j] + own * coef[j]
        if threshold:
            residual -= coef[j] * dual_w[j]
        else:
            residual += (
                gradient[j] ** 2 / (2 * own) if own else problem.score_unit * abs(gradient[j])
            )
    if regulariser.thresholds[0]:
        paid, factor = linear_proof.conjugate(regulariser, dual_w, 0.0)
        residual = abs(residual + penalty + min(paid, (1 - factor) * (penalty + loss)))
    return penalty + loss, residual


@helper()
def _find_shortfalls(problem: Problem, at: Iterate) -> None:
    multiply(problem.tiles, at.coef, at.shortfalls)
    for t in range(len(at.shortfalls)):
        at.shortfalls[t] = problem.margins[t] - at.shortfalls[t]


@helper(inline=False)
def _run_rounds(
    problem: Problem, at: Iterate, scratch: Scratch, sigma: float, tol: float, most_steps: int
) -> tuple[float, int]:
    """Step until the gap seems to be within `tol`. Return `sigma`, and the number of steps."""
    use_widest_registers()
    box = problem.box
    coef = at.coef
    rates = scratch.working.rates
    thresholds = problem.regulariser.thresholds
    _find_shortfalls(problem, at)
    length, decrease, has_l1, is_cut = 0.0, 0.0, thresholds[0] > 0, False
    n_steps, n_in_round, n_updated, lowest = 0, 0, 2**62, np.inf
    while True:
        memory = 1 / (1 + sigma * box.smoothing)
        stiffness = sigma * memory
        loss, gap, n_band, n_crossed = _move(box, at, scratch, memory, stiffness, length)
        objective, residual = _find_gradient(problem, coef, loss, scratch)
        for j in range(len(coef) * (objective < lowest)):
            scratch.best[j] = coef[j]
        lowest = min(lowest, objective)
        # Rows that leave the Gram matrix leave their rounding errors behind.
        afresh = n_band <= n_crossed or n_updated + n_crossed > 16 * n_band
        n_updated = 0 if afresh else n_updated + n_crossed

        allowed, negligible = tol * objective, rules.ROUND_ACCURACY * gap
        is_over = not (is_cut or allowed < gap + residual < np.inf) or n_steps == most_steps
        # Badly scaled features inflate the residual, so a full step may end an early round.
        is_near = length > 0.5 and ((n_crossed == 0 and not has_l1) or decrease <= negligible)
        if not is_over:
            _update_gram(problem.tiles, at, scratch, afresh)
        if is_over or (n_in_round and (residual <= negligible or (is_near and 2 * gap > allowed))):
            for t in range(len(rates)):
                at.alphas[t] = clip(scratch.working.targets[t], box.limit)
            if n_steps == most_steps and lowest < np.inf:  # A round's steps may go uphill.
                copy(scratch.best, coef)
            if is_over:
                return sigma, n_steps
            sigma *= rules.growth(n_in_round, False)
            n_in_round, length = 0, 0.0
            continue

        if has_l1:
            _sweep_direction(problem, at, stiffness, scratch)
        else:
            _find_direction(problem, at.gram, stiffness, scratch)
        multiply(problem.tiles, scratch.direction, rates)
        slope = dot(scratch.gradient, scratch.direction)
        for j in range(len(coef) * has_l1):
            slope += thresholds[j] * (abs(coef[j] + scratch.direction[j]) - abs(coef[j]))
        if not -np.inf < slope <= 0:  # Rounding has taken over.
            return sigma, n_steps
        length = _find_length(problem, scratch, stiffness, slope, 1.0 if has_l1 else np.inf)
        for j in range(len(coef)):
            coef[j] += length * scratch.direction[j]
        is_cut = has_l1 and 0 < length < 1  # That leaves small weights where zeros belong.
        decrease, n_in_round, n_steps = -slope * length / 2, n_in_round + 1, n_steps + 1


@helper()
def _lay_out(
    terms: Terms,
    regulariser: Regulariser,
    coefs: Floats,
    coef: Floats,
    stride: int,
    room: Workspace,
) -> tuple[Problem, Iterate, Scratch]:
    """Take one multiplier in `stride`. Rows of no cost fill up the last tile."""
    n, total, v, marks = (len(coefs) + stride - 1) // stride, 0.0, room.vectors, room.marks
    end = (n + HEIGHT - 1) // HEIGHT * HEIGHT
    margins, costs, alphas, rates = v[0][:end], v[1][:end], v[2][:end], v[3][:end]
    for t in range(end):
        margins[t] = costs[t] = alphas[t] = rates[t] = 0.0
    for t in range(n):
        own = t * stride
        margins[t], costs[t] = margin_of(terms.margins, own), stride * terms.costs[own]
        alphas[t] = clip(terms.signs[own] * coefs[own] / terms.costs[own], terms.box.limit)
        total += terms.costs[own]
    working = Working(room.order[:end], costs, v[4][:end], rates, marks[0][:end])
    w, tiles = room.by_weight, room.tiles[: end // HEIGHT]
    return (
        Problem(tiles, margins, regulariser, terms.box, total / n, terms.score_unit),
        Iterate(coef, alphas, v[5][:end], marks[1][:end], room.gram),
        Scratch(working, v[6][:end], w[0], w[1], w[2], w[3], room.factor, room.spare),
    )


@helper(inline=False)
def _solve_and_prove(
    terms: Terms, has_twins: bool, laid: tuple[Problem, Iterate, Scratch], sigma: float, tol: float,
    most_steps: int, room: Workspace, coefs: Floats, figures: Any,
) -> None:  # fmt: skip
    use_widest_registers()
    (problem, at, scratch), n, aim = laid, len(coefs), 0.9 * tol
    for _ in range(_MOST_CHECKS):
        sigma, n_steps = _run_rounds(problem, at, scratch, sigma, aim, most_steps - figures.n_iter)
        figures.n_iter, aim, dual_w = figures.n_iter + n_steps, _TIGHTER * aim, scratch.gradient
        linear_proof.balance(terms, at.alphas, has_twins, coefs)
        for t in range(len(scratch.weights)):
            scratch.weights[t] = -abs(coefs[t]) if t < n else 0.0
        for j in range(len(dual_w)):
            dual_w[j] = 0.0
        subtract_rows(problem.tiles, scratch.weights, dual_w)
        _find_shortfalls(problem, at)
        own = Room(room.vectors[7], room.vectors[8], room.order)
        linear_proof.prove(
            terms, problem.regulariser, coefs, dual_w, at.coef, at.shortfalls[:n], own, figures
        )
        if figures.error <= tol or figures.n_iter == most_steps:
            break
    figures.n_iter = max(1, figures.n_iter)


@loop()
def solve_each(
    X: Rows, stack: Stack, regulariser: Regulariser, goal: Goal, room: Workspace, k: int,
    coefs: Floats, models: Floats, figures: Array,
) -> int:  # fmt: skip
    """From problem k on, step until each is proven or has had its steps. Return the next's number.

    `coefs` and `models` hold the starts, and are given the answers.
    """
    all_steps, n_weights = 0, models.shape[1]
    while k < len(figures) and all_steps < goal.steps_per_call:
        own, terms = slice(stack.starts[k], stack.starts[k + 1]), terms_of(stack, k)
        is_tall = len(terms.signs) >= max(_FEWEST_ROWS, rules.ROWS_PER_WEIGHT * n_weights)
        sigma, is_cold = 0.0, not dot(coefs[own], coefs[own])
        for is_whole in range(0 if is_tall and is_cold else 1, 2):
            stride = 1 if is_whole else STRIDE
            laid = _lay_out(terms, regulariser, coefs[own], models[k], stride, room)
            problem, at, scratch = laid
            fill(X, stack.points[own], terms.signs, stride, regulariser.extents[-1], problem.tiles)
            first = rules.first_sigma(terms.score_unit, problem.typical_cost, goal.squared_norm)
            sigma = max(sigma, first)
            if is_whole:
                _solve_and_prove(
                    terms, stack.has_twins, laid, sigma, goal.tol, goal.most_steps[k], room,
                    coefs[own], figures[k],
                )  # fmt: skip
                continue
            _run_rounds(problem, at, scratch, sigma, rules.SAMPLE_TOL, np.int64(100))
            n_support = 0
            for alpha in at.alphas:
                n_support += alpha > 0
            sigma = 1 / (rules.BAND * rules.sample_error(terms.score_unit, n_weights, n_support))
        k, all_steps = k + 1, all_steps + figures[k].n_iter
    return k
