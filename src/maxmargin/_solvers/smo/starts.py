"""The coefficients from which the kernel solver sets out."""

from dataclasses import replace

import numpy as np

from maxmargin._problems.dual import Dual
from maxmargin._proof.feasibility import feasible
from maxmargin._solvers.solution import Start
from maxmargin._types import Floats

# If more than this share of the support is at its limit, it likely stays there at a higher C.
_MOSTLY = 0.7


def first_coefs(dual: Dual, start: Start | None, seed: int) -> Floats:
    """Return a feasible point, near the start if there is one."""
    if start is None and not dual.mass:
        return np.zeros(len(dual))
    by_row = np.zeros(len(dual.rows)) if start is None else start.dual_coef_of(dual.rows)
    coefs = dual.clipped(by_row)
    if start is not None and start.scores is not None:
        return feasible(dual, coefs, dual.signs * dual.margins - dual.by_multiplier(start.scores))
    # Rows are taken at random. Twins are taken together, so that they cancel.
    lots = dual.by_multiplier(np.random.default_rng(seed).random(len(by_row))) if dual.mass else 0
    return feasible(dual, coefs, dual.signs * lots)


def along_path(start: Start, before: Dual, after: Dual) -> Start:
    """Adapt the solution of one problem to the next, which has a higher C or nu."""
    if after.is_hard:
        return start
    coefs = before.clipped(start.dual_coef_of(before.rows))
    factor = after.costs[0] / before.costs[0]
    is_held = np.abs(coefs) == before.box.limit * before.costs
    if not after.mass and is_held.sum() <= _MOSTLY * np.count_nonzero(coefs):
        return start
    scaled = after.by_row(np.where(is_held, after.signs * after.costs, factor * coefs))
    scores = None if start.scores is None else factor * start.scores
    return replace(start, support=after.rows, dual_coef=scaled, scores=scores)
