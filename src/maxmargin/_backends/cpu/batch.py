"""Solves and proves many small duals in one call, off kernel values that they share.

Each dual sets the multipliers of one label against those of another, or against all the rest. It is
solved by `smo.optimise`, and proven from scores that are computed afresh.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.dual import (
    Box,
    effects_of_errors,
    hinge_intercept,
    loss_and_gain,
    margin_of,
    smooth_intercept,
)
from maxmargin._backends.cpu.jit import case, helper, loop
from maxmargin._backends.cpu.lanes import use_widest_registers
from maxmargin._backends.cpu.smo import Multipliers, optimise, slot_of
from maxmargin._types import Array, Floats, Indices

REST = -1
N_VECTORS = 13
# The columns of a dual's row of figures.
N_FIGURES = 6
IS_PROVEN, PRIMAL, DUAL, ALLOWANCE, SQUARED_NORM, INTERCEPT = range(N_FIGURES)

# After a check that fails, the violation must fall by this factor. Few duals need a third.
_TIGHTER, _MOST_CHECKS = 0.2, 8


class Tiles(NamedTuple):
    """The kernel among two sets of points. The second's places follow the first's."""

    first: Floats
    cross: Floats  # a row for each of the first set
    second: Floats


class Pool(NamedTuple):
    """The multipliers that the duals draw on, in order of place, with the terms of a `Dual`."""

    places: Indices
    labels: Array
    costs: Floats
    margins: Floats
    norms: Floats  # as `KernelMatrix.norms`
    box: Box
    has_intercept: bool
    has_twins: bool  # side by side
    score_unit: float
    score_centre: float


class Goal(NamedTuple):
    tol: float
    violation: float  # at which the first check is made
    overshoot: float  # as in `Iterate`
    most_steps: int
    rounding: float  # bounds a sum's error, over the sum of its terms' sizes
    tie: float  # as in `hinge_intercept`
    objective_accuracy: float


class Duals(NamedTuple):
    """Dual k has the multipliers from `starts[k]` to `starts[k + 1]`."""

    sides: Array  # its positive label and its negative one
    starts: Array
    coefs: Floats  # feasible ones to start from, and then the answer
    members: Indices  # is given each multiplier's position in the pool
    figures: Floats


class Workspace(NamedTuple):
    """It has room for the largest dual."""

    kernel_rows: Floats  # empty if the first tile is each dual's own block
    vectors: Floats
    places: Indices
    order: Indices
    slots: Array  # and then the number in use
    signs: Array
    edges: Array


class _Gathered(NamedTuple):
    """One dual's block of the kernel. A row is copied from the tiles when it is first asked for."""

    values: Floats
    slots: Array
    tiles: Tiles
    places: Indices
    n_first: int  # of the multipliers, in the first set


class _Posed(NamedTuple):
    signs: Array
    costs: Floats
    margins: Floats  # from the scores' centre
    norms: Floats
    diagonal: Floats
    state: Multipliers
    block: _Gathered


@case(slot_of, _Gathered)
def _gathered_slot(block: _Gathered, i: int) -> int:
    if block.slots[i] < 0:
        block.slots[i] = block.slots[-1]
        block.slots[-1] += 1
        (first, cross, second), places, row = (
            block.tiles,
            block.places,
            block.values[block.slots[i]],
        )
        place, shift = np.uint64(places[i]), np.uint64(len(first))
        split, end = np.uint64(block.n_first), np.uint64(len(places))
        if place < shift:
            for t in range(split):
                row[t] = first[place, places[t]]
            for t in range(split, end):
                row[t] = cross[place, places[t] - shift]
        else:
            for t in range(split):
                row[t] = cross[places[t], place - shift]
            for t in range(split, end):
                row[t] = second[place - shift, places[t] - shift]
    return block.slots[i]


@helper()
def _pose(tiles: Tiles, pool: Pool, duals: Duals, k: int, room: Workspace) -> _Posed:
    own = slice(duals.starts[k], duals.starts[k + 1])
    coefs, members, size = duals.coefs[own], duals.members[own], own.stop - own.start
    v, signs, places = room.vectors, room.signs[:size], room.places[:size]
    costs, margins, norms, diagonal = v[0][:size], v[1][:size], v[2][:size], v[3][:size]
    state = Multipliers(coefs, v[4][:size], v[5][:size], v[6][:size], v[7][:size])
    positive, negative, t, n_first = duals.sides[k, 0], duals.sides[k, 1], 0, 0
    is_whole = len(room.kernel_rows) == 0
    for member in range(len(pool.labels)):
        label = pool.labels[member]
        if label != positive and label != negative and negative != REST:
            continue
        sign, place, cost = 2 * (label == positive) - 1, pool.places[member], pool.costs[member]
        members[t], signs[t], places[t], costs[t] = member, sign, place, cost
        room.slots[t] = t if is_whole else -1
        margins[t] = margin_of(pool.margins, member) - sign * pool.score_centre
        end = sign * pool.box.limit * cost
        state.lower[t], state.upper[t] = min(end, 0.0), max(end, 0.0)
        state.ridges[t], norms[t] = pool.box.smoothing / cost, pool.norms[member]
        later = place - len(tiles.first)
        own_value = tiles.first[place, place] if later < 0 else tiles.second[later, later]
        diagonal[t], n_first, t = own_value + state.ridges[t], n_first + (later < 0), t + 1
    room.slots[-1], room.edges[1] = 0, size
    values = tiles.first if is_whole else room.kernel_rows
    block = _Gathered(values, room.slots, tiles, places, n_first)
    return _Posed(signs, costs, margins, norms, diagonal, state, block)


@helper(fuse=True)
def _score(dual: _Posed, overshoot: float, scores: Floats) -> None:
    """Find the scores afresh, and from them the gradient."""
    coefs, gradient, _, _, ridges = dual.state
    for t in range(len(coefs)):
        scores[t] = 0.0
    for i in range(len(coefs)):
        coef = coefs[i]
        if coef != 0:
            row = dual.block.values[slot_of(dual.block, i)]
            for t in range(len(coefs)):
                scores[t] += coef * row[t]
    for t in range(len(coefs)):
        target = dual.signs[t] * (dual.margins[t] + overshoot)
        gradient[t] = target - scores[t] - ridges[t] * coefs[t]


@helper()
def _offer(keys: Floats, members: Indices, key: float, member: int) -> None:
    """Put an entry in place of the smallest one of a heap."""
    place = 0
    while 2 * place + 1 < len(keys):
        left, right = 2 * place + 1, min(2 * place + 2, len(keys) - 1)
        child = right if keys[right] < keys[left] else left
        if keys[child] >= key:
            break
        keys[place], members[place], place = keys[child], members[child], child
    keys[place], members[place] = key, member


@helper()
def _best_intercept(pool: Pool, dual: _Posed, scores: Floats, tie: float, room: Workspace) -> float:
    size = len(scores)
    residuals, keys = room.vectors[10][:size], room.vectors[11][:size]
    members, order = room.order[:size], room.order[size : 2 * size]
    for t in range(size):
        residuals[t], keys[t], members[t] = dual.signs[t] * dual.margins[t] - scores[t], -np.inf, 0
    if pool.box.smoothing:
        return smooth_intercept(pool.box, dual.signs, dual.costs, residuals, 0.0, pool.score_unit)
    for t in range(2 * size):  # A heap sort.
        order[t % size] = members[0]
        _offer(keys, members, residuals[t] if t < size else np.inf, t % size)
    return hinge_intercept(dual.signs, dual.costs, residuals, order, 0.0, tie)


@helper()
def _prove(
    pool: Pool, dual: _Posed, scores: Floats, goal: Goal, room: Workspace, figures: Floats
) -> None:
    """Bound the gap with a plain allowance: twice all that rounding may do to either objective."""
    coefs, size, v = dual.state.coefs, len(scores), room.vectors
    intercept = 0.0
    if pool.has_intercept:
        intercept = _best_intercept(pool, dual, scores, goal.tie, room)
    alphas, shortfalls, errors = v[10][:size], v[11][:size], v[12][:size]
    square = balance = mass = reach = 0.0
    for t in range(size):
        square, balance = square + coefs[t] * scores[t], balance + coefs[t]
        mass, reach = mass + abs(coefs[t]), reach + abs(coefs[t]) * dual.norms[t]
    level = abs(intercept) + 2 * abs(pool.score_centre)
    for t in range(size):
        alphas[t] = abs(coefs[t]) / dual.costs[t]
        shortfalls[t] = dual.margins[t] - dual.signs[t] * (scores[t] + intercept)
        errors[t] = goal.rounding * (reach * dual.norms[t] + level + abs(dual.margins[t]))
    terms = pool.box, dual.signs, dual.costs, dual.margins, alphas, shortfalls
    loss, gain = loss_and_gain(*terms, 1.0, 1.0)
    in_loss, in_product = effects_of_errors(pool.box, dual.costs, alphas, shortfalls, errors)
    primal, lower_bound = square / 2 + loss, gain - square / 2
    error = in_loss + in_product + goal.rounding * primal
    allowance = 2 * (error + pool.has_intercept * abs(balance) * level)
    figures[IS_PROVEN] = (
        abs(primal - lower_bound) + allowance <= 0.999 * goal.tol * primal < np.inf
        and error <= goal.objective_accuracy * primal
        and pool.has_intercept * abs(balance) <= 16 * goal.rounding * mass
    )
    figures[PRIMAL], figures[DUAL], figures[ALLOWANCE] = primal, lower_bound, allowance
    figures[SQUARED_NORM], figures[INTERCEPT] = square, intercept + pool.score_centre


@loop()
def solve_each(tiles: Tiles, pool: Pool, duals: Duals, goal: Goal, room: Workspace) -> None:
    """Step until each dual is proven, or has had its steps."""
    use_widest_registers()
    for k in range(len(duals.sides)):
        dual, floor = _pose(tiles, pool, duals, k, room), goal.violation
        coefs, zeros = dual.state.coefs, room.vectors[8]
        scores = room.vectors[9][: len(coefs)]
        steps_left = goal.most_steps
        for n_checks in range(_MOST_CHECKS + 1):
            _score(dual, goal.overshoot, scores)
            if n_checks:
                _prove(pool, dual, scores, goal, room, duals.figures[k])
                if duals.figures[k, IS_PROVEN] or not steps_left or n_checks == _MOST_CHECKS:
                    break
                floor *= _TIGHTER
            steps_left -= optimise(
                dual.block, dual.state, room.edges, pool.has_intercept, dual.diagonal, zeros, 0.0,
                floor, steps_left,
            )  # fmt: skip
            for t in range(0, len(coefs) * pool.has_twins, 2):  # Twins that cancel add to the gap.
                net = coefs[t] + coefs[t + 1]
                coefs[t], coefs[t + 1] = max(net, 0.0), min(net, 0.0)
