"""Proves a linear model's gap in compiled code, given its shortfalls afresh.

It has no audit and no stretch. What it can't prove goes on to a stage whose `Checker` has both.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._backends.cpu.dual import Terms, margin_of
from maxmargin._backends.cpu.intercepts import best_intercepts
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.proof import objectives, record, sum_error
from maxmargin._backends.cpu.stack import Stack, net_twins, terms_of
from maxmargin._types import Array, Floats, Indices


class Regulariser(NamedTuple):
    """`sum(threshold * |coef| + penalty / 2 * coef^2)`. The intercept's entries come last."""

    penalties: Floats
    thresholds: Floats
    extents: Floats  # a bound on the size of each centred feature, and 1 if there is an intercept
    centre: Floats


class Room(NamedTuple):
    """Workspace for each multiplier."""

    values: Floats
    residuals: Floats
    order: Indices


@helper(inline=False)
def balance(terms: Terms, alphas: Floats, has_twins: bool, coefs: Floats) -> None:
    """Write feasible coefficients. For a free intercept, the heavier sign is scaled down."""
    for t in range(len(coefs)):
        coefs[t] = terms.signs[t] * terms.costs[t] * alphas[t]
    if has_twins:
        net_twins(coefs)
    up = down = 0.0
    for coef in coefs:
        up, down = up + max(coef, 0.0), down - min(coef, 0.0)
    for t in range(len(coefs) if terms.n_groups and up != down else 0):
        coefs[t] *= min(up, down) / (up if coefs[t] > 0 else down) if coefs[t] else 1.0


@helper()
def conjugate(regulariser: Regulariser, dual_w: Floats, noise: float) -> tuple[float, float]:
    """Return what the dual pays for w(alpha), and a factor on it that leaves nothing to pay.

    Each entry may be off by `noise` times its extent.
    """
    paid, factor = 0.0, 1.0
    for j in range(len(dual_w)):
        penalty, threshold = regulariser.penalties[j], regulariser.thresholds[j]
        size = abs(dual_w[j]) + noise * regulariser.extents[j]
        if (penalty or threshold) and size > threshold:
            paid += (size - threshold) ** 2 / (2 * penalty)
            factor = min(factor, threshold / size)
    return paid, factor


@helper()
def value(regulariser: Regulariser, coef: Floats) -> float:
    total = 0.0
    for j, weight in enumerate(coef):
        total += (regulariser.thresholds[j] + regulariser.penalties[j] / 2 * abs(weight)) * abs(
            weight
        )
    return total


@helper()
def _centre_intercept(
    terms: Terms, coefs: Floats, coef: Floats, shortfalls: Floats, room: Room
) -> None:
    """Where each multiplier is at a bound, a whole interval may be optimal. Take its midpoint."""
    for t in range(len(coefs)):
        if abs(abs(coefs[t]) / terms.costs[t] - 0.5) < 0.45:
            return
    scores = room.values[: len(coefs)]
    for t in range(len(coefs)):
        scores[t] = terms.signs[t] * (margin_of(terms.margins, t) - shortfalls[t])
    shift = best_intercepts(
        terms, coefs, scores, 0.0, 0.0, room.residuals[: len(coefs)], room.order
    )[0]
    coef[-1] += shift
    for t in range(len(coefs)):
        shortfalls[t] -= terms.signs[t] * shift


@helper(inline=False)
def prove(
    terms: Terms, regulariser: Regulariser, coefs: Floats, dual_w: Floats, coef: Floats,
    shortfalls: Floats, room: Room, figures: Any,
) -> None:  # fmt: skip
    """Bound the gap between the model `coef`, and balanced `coefs` whose w(alpha) is `dual_w`."""
    if terms.n_groups and terms.box.limit == 1:
        _centre_intercept(terms, coefs, coef, shortfalls, room)
    mass, reach, square = 0.0, abs(coef[-1]), 0.0
    for multiplier in coefs:
        mass += abs(multiplier)
    for j, shift in enumerate(regulariser.centre):
        reach = reach + (regulariser.extents[j] + abs(shift)) * abs(coef[j])
        square = square + coef[j] ** 2
    # Once for the sums, and once for what the balance of the multipliers is missed by.
    paid, factor = conjugate(regulariser, dual_w, 2 * sum_error(len(coefs)) * mass)
    penalty, errors = value(regulariser, coef), room.values[: len(coefs)]
    paid, factor = (
        (0.0, factor) if (1 - factor) * mass * terms.score_unit < paid and factor else (paid, 1.0)
    )
    for t in range(len(coefs)):
        coefs[t] *= factor
        errors[t] = sum_error(len(coef)) * (reach + abs(margin_of(terms.margins, t)))
    level = coef[-1] * terms.n_groups
    primal, dual, error, miss = objectives(
        terms, coefs, (level, level), shortfalls, errors, penalty, paid
    )
    if dual < 0:  # Multipliers of 0 do better.
        dual = miss = paid = 0.0
        for t in range(len(coefs)):
            coefs[t] = 0.0
    record(figures, primal, dual, error + sum_error(len(coef)) * (penalty + paid), miss, 0.0)
    figures.norm = np.sqrt(square)


@loop()
def balance_each(stack: Stack, alphas: Floats, coefs: Floats) -> None:
    for k in range(len(stack.totals)):
        own = slice(stack.starts[k], stack.starts[k + 1])
        balance(terms_of(stack, k), alphas[own], stack.has_twins, coefs[own])


@loop()
def prove_each(
    stack: Stack, regulariser: Regulariser, coefs: Floats, dual_ws: Floats, models: Floats,
    shortfalls: Floats, room: Room, figures: Array,
) -> None:  # fmt: skip
    for k in range(len(figures)):
        own, terms = slice(stack.starts[k], stack.starts[k + 1]), terms_of(stack, k)
        prove(
            terms, regulariser, coefs[own], dual_ws[k], models[k], shortfalls[own], room, figures[k]
        )
