"""Many duals as one set of arrays, so that a compiled call can solve and prove them all."""

from typing import NamedTuple

from maxmargin._backends.cpu.dual import Box, Terms, group_of
from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.proof import missing
from maxmargin._rounding import TIE
from maxmargin._types import Array, Floats, Indices


class Stack(NamedTuple):
    """Dual k has the multipliers from `starts[k]` to `starts[k + 1]`. The rest is as in `Terms`."""

    starts: Array
    points: Indices
    signs: Array
    costs: Floats
    margins: Floats
    totals: Floats
    box: Box
    n_groups: int
    includes_boundary: bool
    has_twins: bool
    score_unit: float
    score_centre: float


@helper()
def terms_of(stack: Stack, k: int) -> Terms:
    own = slice(stack.starts[k], stack.starts[k + 1])
    signs, n_first = stack.signs[own], 0
    for sign in signs:
        n_first += (sign > 0) | (stack.n_groups < 2)
    margins = stack.margins[own] if len(stack.margins) > 1 else stack.margins[:1]
    return Terms(
        stack.box, signs, stack.costs[own], margins, stack.n_groups, n_first, stack.totals[k],
        stack.includes_boundary, stack.score_unit,
    )  # fmt: skip


@helper()
def net_twins(coefs: Floats) -> None:
    """Twins that cancel only add to the gap."""
    for t in range(0, len(coefs), 2):
        net = coefs[t] + coefs[t + 1]
        coefs[t], coefs[t + 1] = max(net, 0.0), min(net, 0.0)


@helper()
def _within_bounds(terms: Terms, t: int, coef: float) -> float:
    end = terms.signs[t] * terms.box.limit * terms.costs[t]
    return min(max(coef, min(end, 0.0)), max(end, 0.0))


@loop()
def make_feasible(terms: Terms, coefs: Floats) -> None:
    """Meet the bounds, and then the totals: by the support if that will do, and else by any."""
    mass = 0.0
    for t in range(len(coefs)):
        coefs[t] = _within_bounds(terms, t, coefs[t])
        mass += abs(coefs[t])
    for group in range(terms.n_groups):
        (start, stop, _), lack = group_of(terms, group), missing(terms, group, coefs)
        for turn in range(2 * (stop - start)):
            if abs(lack) <= TIE * max(mass, abs(terms.total)):
                break
            t = start + turn % (stop - start)
            if coefs[t] != 0 or turn >= stop - start:
                coef = _within_bounds(terms, t, coefs[t] + lack)
                coefs[t], lack = coef, lack - (coef - coefs[t])
