"""Solves a stack of duals by `smo.optimise`, off kernel values that they share, and proves each."""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._backends.cpu.dual import Terms, group_of, margin_of
from maxmargin._backends.cpu.intercepts import best_intercepts
from maxmargin._backends.cpu.jit import case, helper, loop
from maxmargin._backends.cpu.lanes import use_widest_registers
from maxmargin._backends.cpu.proof import objectives, record, sum_error, zero_of
from maxmargin._backends.cpu.rows import dot
from maxmargin._backends.cpu.smo import Multipliers, optimise, slot_of, steps_per_set
from maxmargin._backends.cpu.stack import Stack, make_feasible, net_twins, terms_of
from maxmargin._types import Array, Floats, Indices

N_VECTORS = 11
# After a check that fails, the violation must fall by this factor. Few duals need a third.
_TIGHTER, _MOST_CHECKS = 0.2, 10


class Tiles(NamedTuple):
    """The kernel among two sets of points. The second's places follow the first's."""

    first: Floats
    cross: Floats  # a row for each of the first set
    second: Floats
    norms: Floats  # as `KernelMatrix.norms`, by place
    entry_error: float
    is_definite: bool


class Goal(NamedTuple):
    tol: float
    overshoot: float  # as in `Iterate`
    most_sets: Array  # for each dual: iterations, each of `steps_per_set`
    most_steps: int  # for one dual
    steps_per_call: int


class Workspace(NamedTuple):
    """It has room for the largest dual."""

    kernel_rows: Floats
    vectors: Floats
    order: Indices
    slots: Array  # and then the number in use
    edges: Array


class _Gathered(NamedTuple):
    """One dual's block of the kernel. A row is copied from the tiles when it is first asked for."""

    values: Floats
    slots: Array
    tiles: Tiles
    places: Indices  # those in the first set come first
    n_first: int


class _Posed(NamedTuple):
    terms: Terms
    targets: Floats  # the gradient at 0
    diagonal: Floats
    state: Multipliers
    block: _Gathered


@case(slot_of, _Gathered)
def _gathered_slot(block: _Gathered, i: int) -> int:
    if block.slots[i] < 0:
        block.slots[i] = block.slots[-1]
        block.slots[-1] += 1
        first, cross, second = block.tiles.first, block.tiles.cross, block.tiles.second
        places, row = block.places, block.values[block.slots[i]]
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
def _pose(
    tiles: Tiles, terms: Terms, places: Indices, coefs: Floats, overshoot: float, centre: float,
    room: Workspace,
) -> _Posed:  # fmt: skip
    size, v, n_first = len(coefs), room.vectors, 0
    targets, diagonal, is_whole = v[0][:size], v[1][:size], size == len(tiles.first)
    state = Multipliers(coefs, v[2][:size], v[3][:size], v[4][:size], v[5][:size])
    for t, place in enumerate(places):
        sign, cost = terms.signs[t], terms.costs[t]
        targets[t] = sign * (margin_of(terms.margins, t) + overshoot) - centre
        end, later = sign * terms.box.limit * cost, place - len(tiles.first)
        state.lower[t], state.upper[t] = min(end, 0.0), max(end, 0.0)
        state.ridges[t] = terms.box.smoothing / cost
        own_value = tiles.first[place, place] if later < 0 else tiles.second[later, later]
        diagonal[t], n_first = own_value + state.ridges[t], n_first + (later < 0)
        is_whole &= place == t
    for t in range(size):
        room.slots[t] = t if is_whole else -1
    room.slots[-1], room.edges[1], room.edges[2] = 0, terms.n_first, size
    values = tiles.first if is_whole else room.kernel_rows
    block = _Gathered(values, room.slots, tiles, places, n_first)
    return _Posed(terms, targets, diagonal, state, block)


@helper(fuse=True)
def _score(dual: _Posed, n_rows: int, scores: Floats) -> float:
    """Find the scores afresh, and from them the gradient. Return a score's error, over its norm."""
    (coefs, gradient, _, _, ridges), tiles, reach = dual.state, dual.block.tiles, 0.0
    for t in range(len(coefs)):
        scores[t] = 0.0
    for i in range(n_rows):  # Twins in two groups mostly cancel, and are added up first.
        coef = coefs[i] + (coefs[n_rows + i] if n_rows < len(coefs) else 0.0)
        if coef != 0:
            row = dual.block.values[slot_of(dual.block, i)]
            reach += abs(coef) * tiles.norms[dual.block.places[i]]
            for t in range(len(coefs)):
                scores[t] += coef * row[t]
    for t in range(len(coefs)):
        gradient[t] = dual.targets[t] - scores[t] - ridges[t] * coefs[t]
    return (tiles.entry_error + sum_error(len(coefs))) * reach


@helper()
def _violation(dual: _Posed) -> float:
    (coefs, gradient, lower, upper, _), worst = dual.state, 0.0
    for group in range(max(1, dual.terms.n_groups)):
        (start, stop, _), top, bottom = group_of(dual.terms, group), -np.inf, np.inf
        for t in range(start, stop):
            top = max(top, gradient[t] if coefs[t] < upper[t] else -np.inf)
            bottom = min(bottom, gradient[t] if coefs[t] > lower[t] else np.inf)
        worst = max(worst, top - bottom if dual.terms.n_groups else max(top, -bottom))
    return worst


@helper()
def _prove(
    dual: _Posed, scores: Floats, noise: float, guess: float, tol: float, room: Workspace,
    figures: Any,
) -> float:  # fmt: skip
    """Do as `_proof.assessment` does, with no audit. Return the intercept."""
    terms, coefs, size, tiles = dual.terms, dual.state.coefs, len(scores), dual.block.tiles
    errors = room.vectors[8][:size]
    worst = room.vectors[9][:size]
    shortfalls = room.vectors[10][:size]
    for t in range(size):
        errors[t] = noise * tiles.norms[dual.block.places[t]]
    zero, square, in_square = zero_of(terms, coefs, scores, errors), dot(coefs, scores), 0.0
    for t in range(size):
        worst[t] = scores[t] - terms.signs[t] * errors[t] * (terms.includes_boundary and not zero)
    first, last = best_intercepts(terms, coefs, worst, guess, tol, shortfalls, room.order)
    for t in range(size):
        sign, margin = terms.signs[t], margin_of(terms.margins, t)
        shortfalls[t] = margin - sign * (first if sign > 0 else last) - sign * scores[t]
        errors[t] += sum_error(0) * (abs(first) + abs(last) + abs(margin))
        in_square += abs(coefs[t]) * errors[t]
    primal, bound, error, miss = objectives(
        terms, coefs, (first, last), shortfalls, errors, square / 2, square / 2
    )
    record(figures, primal, bound, error + in_square, miss, zero)
    if not tiles.is_definite and figures.error < np.inf:
        figures.violation = figures.error = _violation(dual) / min(1.0, terms.score_unit)
        figures.dual, figures.allowance, figures.zero = np.nan, 0.0, 0.0
    figures.norm = np.sqrt(max(square, 0.0) if tiles.is_definite else square)
    figures.margin = (last - first) / 2
    return (first + last) / 2


@helper()
def _score_unit(dual: _Posed, scores: Floats) -> float:
    """Where the margins set no scale, take the change in every score that doubles the objective."""
    terms = dual.terms
    if not dual.block.tiles.is_definite:
        return min(1.0, terms.score_unit)
    if terms.score_unit < np.inf:
        return terms.score_unit
    return abs(dot(dual.state.coefs, scores)) / (terms.n_groups * terms.total)


@loop()
def solve_each(
    all_tiles: Tiles, tops: Array, stack: Stack, places: Indices, goal: Goal, room: Workspace,
    k: int, coefs: Floats, intercepts: Floats, figures: Array,
) -> int:  # fmt: skip
    """From dual k on, step until each is proven or has had its steps. Return the next one's number.

    `coefs` holds the starts, and is given the answers. `places` are the multipliers' in the tiles.
    The first tile may be several, one below another. Dual k's starts at the row `tops[k]`.
    """
    use_widest_registers()
    all_steps = 0
    while k < len(figures) and all_steps < goal.steps_per_call:
        own, terms = slice(stack.starts[k], stack.starts[k + 1]), terms_of(stack, k)
        first, cross, second, norms, error, is_definite = all_tiles
        first = first[tops[k] : tops[k] + first.shape[1]]
        tiles = Tiles(first, cross, second, norms[tops[k] :], error, is_definite)
        dual = _pose(
            tiles, terms, places[own], coefs[own], goal.overshoot, stack.score_centre, room
        )
        size, edges = len(terms.signs), room.edges[: max(1, terms.n_groups) + 1]
        zeros, scores, floor, n_steps = room.vectors[6], room.vectors[7][:size], np.inf, 0
        most_steps = min(goal.most_steps, goal.most_sets[k] * steps_per_set(size))
        for n_checks in range(_MOST_CHECKS + 1):
            if stack.has_twins and not terms.total:
                net_twins(coefs[own])
            make_feasible(terms, coefs[own])
            noise = _score(dual, size >> (stack.has_twins and terms.n_groups == 2), scores)
            if n_checks:
                intercepts[k] = _prove(
                    dual, scores, noise, stack.score_centre, goal.tol, room, figures[k]
                )
                if (
                    figures[k].error <= goal.tol
                    or n_steps == most_steps
                    or n_checks == _MOST_CHECKS
                ):
                    break
            floor = min(_TIGHTER * floor, goal.tol * _score_unit(dual, scores))
            n_steps += optimise(
                dual.block, dual.state, edges, terms.n_groups > 0, dual.diagonal, zeros, 0.0,
                max(floor, noise * tiles.norms[places[own][0]] / 8), most_steps - n_steps,
            )  # fmt: skip
        figures[k].n_iter = 1 + max(0, n_steps - 1) // steps_per_set(size)
        k, all_steps = k + 1, all_steps + n_steps + size
    return k
