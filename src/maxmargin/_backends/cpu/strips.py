"""Many problems on the same rows: one pass scores them all, and each descends on its hard rows."""

import numpy as np

from maxmargin._backends.cpu import linear_proof
from maxmargin._backends.cpu.binary import SHRINKING_THRESHOLD, State, sweep
from maxmargin._backends.cpu.dual import Box, Terms, gap_of, loss_of, margin_of
from maxmargin._backends.cpu.jit import loop
from maxmargin._backends.cpu.lanes import BYTES, load, store, use_widest_registers
from maxmargin._backends.cpu.linear_proof import Regulariser, Room
from maxmargin._backends.cpu.order import shuffle
from maxmargin._backends.cpu.rows import Rows, add_row, entry, span
from maxmargin._types import Array, Floats, Indices

STRIP = BYTES // 8


@loop()
def score_strip(X: Rows, rows: Indices, coef: Floats, spare: Floats, scores: Floats) -> None:
    """Set `scores[problem, k]`. `coef` has a column for each of a strip of problems."""
    use_widest_registers()
    for k, row in enumerate(rows):
        total = load(coef, (len(coef) - 1) * STRIP)
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            total = total + value * load(coef, np.int64(column) * STRIP)
        store(spare, 0, total)
        for problem in range(len(scores)):
            scores[problem, k] = spare[problem]


@loop(reorder_sums=True)
def estimate(
    state: State, box: Box, regulariser: Regulariser, coef: Floats, scores: Floats
) -> tuple[float, float]:
    """Set the shortfalls from the scores. Return the primal, and the gap if `coef` is w(alpha)."""
    loss, gap = linear_proof.value(regulariser, coef), 0.0
    for k in range(len(scores)):
        state.shortfalls[k] = shortfall = margin_of(state.margins, k) - state.signs[k] * scores[k]
        loss += state.costs[k] * loss_of(box, shortfall)
        gap += state.costs[k] * gap_of(box, state.alphas[k], shortfall)
    return loss, gap


@loop()
def descend(
    X: Rows, state: State, box: Box, has_twins: bool, norms: Floats, order: Indices, coef: Floats,
    rate: float, imbalance_price: float, imbalance: float, goal: float, most_rows: float, seed: int,
    gains: Floats,
) -> tuple[int, float]:  # fmt: skip
    """Sweep the listed rows, shrinking them, until their gap meets the goal.

    `imbalance_price` is 0 unless the intercept is free. Returns the number of rows
    visited, and the new imbalance.
    """
    count, visited, threshold = len(order), 0, np.inf
    while count and visited < most_rows:
        own = order[:count]
        shuffle(own, seed + visited)
        change, gap, worst = sweep(
            X, state, box, has_twins, norms, own, coef, gains[:0], rate, threshold, gains
        )
        imbalance, visited = imbalance + change, visited + count
        threshold, count = SHRINKING_THRESHOLD * worst, 0
        coef[-1] += rate * imbalance * (imbalance_price > 0)
        if gap + imbalance_price * abs(imbalance) <= goal:
            break
        for k in range(len(own)):
            order[count] = own[k]
            count += gains[k] >= 0
    return visited, imbalance


@loop()
def prove(
    X: Rows, terms: Terms, has_twins: bool, regulariser: Regulariser, state: State, coef: Floats,
    coefs: Floats, dual_w: Floats, room: Room, figures: Array,
) -> float:  # fmt: skip
    """Fill `coefs` with a feasible point, and the first figures with its proof. Return the gap."""
    linear_proof.balance(terms, state.alphas, has_twins, coefs)
    for k, scale in enumerate(coefs):
        if scale:
            add_row(X, state.rows[k], scale, dual_w)
            dual_w[-1] += scale
    linear_proof.prove(terms, regulariser, coefs, dual_w, coef, state.shortfalls, room, figures[0])
    return figures[0].error


@loop()
def restart(X: Rows, state: State, coef: Floats, rate: float, imbalance_price: float) -> float:
    """Make `coef` the multipliers' own, shedding the updates' rounding. Return the imbalance."""
    imbalance = 0.0
    for j in range(len(coef) - 1):
        coef[j] = 0.0
    for k, alpha in enumerate(state.alphas):
        if alpha:
            add_row(X, state.rows[k], state.signs[k] * state.costs[k] * alpha, coef)
            imbalance += state.signs[k] * state.costs[k] * alpha
    coef[-1] = coef[-1] if imbalance_price else rate * imbalance
    return imbalance
