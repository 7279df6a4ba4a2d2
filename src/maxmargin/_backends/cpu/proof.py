"""The sum behind every gap: both objectives of `_problems.dual`, and what rounding may hide."""

from typing import Any

import numpy as np

from maxmargin._backends.cpu.dual import Terms, group_of, loss_of, margin_of
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._rounding import EPSILON, OBJECTIVE_ACCURACY, TIE
from maxmargin._types import Floats

# What is known of one problem. The first seven are those of `Bounds`; `primal` is NaN if unknown.
FIGURES = np.dtype(
    [(name, "f8") for name in ("primal", "dual", "violation", "allowance", "zero", "scoring_error")]
    + [("error", "f8"), ("norm", "f8"), ("margin", "f8"), ("n_iter", "i8"), ("stop", "i8")]
)


@helper()
def sum_error(n_terms: int) -> float:
    """As `_rounding.sum_error`, in float64."""
    return (4 + np.sqrt(n_terms)) * EPSILON


@helper()
def missing(terms: Terms, group: int, coefs: Floats) -> float:
    """Return what a group's coefficients lack of its total, by Knuth's two-sum."""
    start, stop, left = group_of(terms, group)
    lost = 0.0
    for t in range(start, stop):
        after = left - coefs[t]
        taken = left - after
        lost, left = lost + (left - (after + taken)) + (taken - coefs[t]), after
    return left + lost


@loop(reorder_sums=True)
def objectives(
    terms: Terms, coefs: Floats, intercepts: tuple[float, float], shortfalls: Floats,
    errors: Floats, penalty: float, conjugate: float,
) -> tuple[float, float, float, float]:  # fmt: skip
    """Return the primal, the dual, the primal's error, and what the totals' miss may cost the dual.

    The model has this penalty, and shortfalls with these errors. The coefficients pay `conjugate`.
    Both objectives take their margins from the intercepts, so that an offset in y cancels once.
    """
    box, (first, last) = terms.box, intercepts
    loss = gain = rise = size = largest = 0.0
    for t in range(len(coefs)):
        cost, multiplier, given = terms.costs[t], abs(coefs[t]), margin_of(terms.margins, t)
        margin, own = given - (first if terms.signs[t] > 0 else -last), loss_of(box, shortfalls[t])
        loss += cost * own
        rise += cost * (loss_of(box, shortfalls[t] + errors[t]) - own)
        gain += multiplier * (margin - box.smoothing / 2 * multiplier / cost)
        size, largest = size + multiplier * abs(margin), max(largest, abs(given))
    miss = 0.0
    for group in range(terms.n_groups):  # It could be given to a row on the margin.
        miss += abs(missing(terms, group, coefs)) * (max(abs(first), abs(last)) + largest)
    paid = terms.total * (first - last if terms.n_groups == 2 else first)
    error = sum_error(len(coefs)) * (abs(penalty) + abs(conjugate) + loss + abs(paid) + size)
    error += rise if box.smoothing or box.limit < np.inf else 0.0
    return penalty + loss + paid, gain + paid - conjugate, error, miss


@loop(reorder_sums=True)
def zero_of(terms: Terms, coefs: Floats, scores: Floats, errors: Floats) -> float:
    """Return the size below which neither objective can be told from 0.

    Only totals other than 0 force multipliers on a problem whose optimum is 0. Their terms then
    cancel, and leave the rounding in the gain. Where there is no gain and `|w|^2` is all rounding,
    any row's error may stand in the loss.
    """
    mass, square = terms.n_groups * abs(terms.total), 0.0
    noise = in_loss = worst = largest = 0.0
    for t in range(len(coefs)):
        square, noise = square + coefs[t] * scores[t], noise + abs(coefs[t]) * errors[t]
        in_loss, worst = in_loss + terms.costs[t] * errors[t], max(worst, errors[t])
        largest = max(largest, abs(margin_of(terms.margins, t)))
    if terms.score_unit < np.inf or abs(square) > noise:
        return TIE * mass * largest
    return 2 * (in_loss + terms.includes_boundary * mass * worst)


@helper()
def record(
    figures: Any, primal: float, dual: float, error: float, rest: float, zero: float
) -> None:
    """Write the bounds, with twice the allowance. An objective that needs an audit is unknown.

    `error` is the primal's, and `rest` is what else rounding may hide of the gap.
    """
    size, allowance = max(abs(primal), abs(dual)), 2 * (error + rest)
    is_known = size <= zero or error <= OBJECTIVE_ACCURACY * abs(primal) < np.inf
    gap = 0.0 if size <= zero else (abs(primal - dual) + allowance) / size
    figures.primal, figures.error = (primal, gap) if is_known else (np.nan, np.inf)
    figures.dual, figures.violation, figures.allowance, figures.zero = dual, np.nan, allowance, zero
