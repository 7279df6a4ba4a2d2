"""Maximises many small duals of `_problems.dual` by pairwise steps, in one compiled call.

On few rows, the other solvers spend far more on Python than on arithmetic. But this one has no
remedy where steps crawl or rounding is large, so what it can't prove goes on to them.

Fan, Chen and Lin, Working set selection using second order information, 2005.
"""

import math
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu import batch as compiled
from maxmargin._backends.cpu.batch import Duals, Goal, Pool, Tiles
from maxmargin._problems.dual import Dual
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.certificate import ROUNDING
from maxmargin._rounding import DEVIATIONS, OBJECTIVE_ACCURACY, sum_error
from maxmargin._solvers.batch.spaces import Models, Space
from maxmargin._solvers.driver import Budget, Outcome, Stop
from maxmargin._solvers.solution import Solution
from maxmargin._types import Array, Floats, Indices


class Picks(NamedTuple):
    """How each dual picks its multipliers and their signs."""

    labels: Array  # of the multipliers on offer
    sides: Array  # each dual's positive label, and its negative one or `REST`
    sizes: Array  # how many it picks


def solve_batch(
    space: Space, tiles: Tiles, offered: Dual, picks: Picks, coefs: Floats, budget: Budget
) -> list[Solution]:
    """Return each dual's solution, which has stalled if it is not proven.

    The multipliers on offer are in the order of the tiles' rows. `coefs` holds each dual's
    feasible start in turn, and is given the answers.
    """
    size, starts = int(picks.sizes.max()), np.concatenate([[0], picks.sizes.cumsum()])
    figures = np.empty((len(picks.sizes), compiled.N_FIGURES))
    duals = Duals(picks.sides, starts, coefs, np.empty(len(coefs), np.uint32), figures)
    is_whole = len(offered) == len(tiles.first) == len(coefs) / len(figures)
    pool, goal = _pool(space, offered, picks.labels), _goal(space, offered, size, budget.tol)
    compiled.solve_each(tiles, pool, duals, goal, _workspace(size, is_whole))
    if not np.abs(figures).max() < math.inf:  # Rounding has made some dual unbounded.
        is_ruined = ~np.isfinite(figures).all(axis=1)
        coefs[is_ruined.repeat(picks.sizes)] = figures[is_ruined] = 0.0
    return _solutions(space, offered.points, duals, budget.seconds)


def _pool(space: Space, offered: Dual, labels: Array) -> Pool:
    return Pool(
        places=np.arange(len(offered), dtype=np.uint32) >> offered.has_twins,
        labels=labels,
        costs=offered.costs,
        margins=offered.margins,
        norms=space.kernel.norms(offered.points),
        box=offered.box,
        has_intercept=bool(offered.totals),
        has_twins=offered.has_twins,
        score_unit=float(offered.score_unit),
        score_centre=float(offered.score_centre),
    )


def _goal(space: Space, offered: Dual, size: int, tol: float) -> Goal:
    return Goal(
        tol=tol,
        violation=tol * offered.score_unit,
        overshoot=offered.overshoot(tol),
        most_steps=space.most_steps(size),
        rounding=DEVIATIONS * space.kernel.entry_error(np.float64) + sum_error(size),
        tie=ROUNDING,
        objective_accuracy=OBJECTIVE_ACCURACY,
    )


def _workspace(size: int, is_whole: bool) -> compiled.Workspace:
    return compiled.Workspace(
        kernel_rows=np.empty((0 if is_whole else size, size)),  # Only written pages cost memory.
        vectors=np.zeros((compiled.N_VECTORS, size)),
        places=np.empty(size, np.uint32),
        order=np.empty(2 * size, np.uint32),
        slots=np.empty(size + 1, np.int64),
        signs=np.empty(size, np.int8),
        edges=np.zeros(2, np.int64),
    )


def _solutions(space: Space, points: Indices, duals: Duals, seconds: float) -> list[Solution]:
    used, figures = duals.coefs.nonzero()[0], duals.figures
    rows, dual_coef = points[duals.members[used]], duals.coefs[used]
    starts, squares = used.searchsorted(duals.starts), figures[:, compiled.SQUARED_NORM]
    found = Models(figures[:, compiled.INTERCEPT], np.sqrt(np.maximum(squares, 0)), repeat(None))
    intercepts, norms, weights = space.models(found, rows, dual_coef, starts)
    outcomes = [
        Outcome(
            Bounds(primal, dual, math.nan, allowance),
            Stop.CONVERGED if is_proven else Stop.STALLED, 1, [(seconds, primal, dual)],
        )
        for is_proven, primal, dual, allowance in figures[:, : compiled.SQUARED_NORM].tolist()
    ]  # fmt: skip
    parts = pairwise(starts.tolist()), intercepts.tolist(), norms.tolist(), weights, outcomes
    return [
        Solution(
            support=rows[a:b], dual_coef=dual_coef[a:b], coef=w, intercept=intercept, norm=norm,
            outcome=outcome,
        )
        for (a, b), intercept, norm, w, outcome in zip(*parts, strict=False)
    ]  # fmt: skip
