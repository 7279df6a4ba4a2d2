"""Solves a problem on other features that give the same scores, by a route of their own."""

import math
from dataclasses import replace

import numpy as np

from maxmargin._solvers.budget import Stop
from maxmargin._solvers.duals import One
from maxmargin._solvers.linear_data import LinearData
from maxmargin._solvers.linear_space import LinearSpace
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Job, Run
from maxmargin._types import Data

_ROOM_FOR_ROUNDING = 0.9  # of `tol`


def solve_on(
    job: Job, features: Data, dual: object, start: Start | None, *, tol: float = math.inf,
    intercept_penalty: float = math.inf, centre: bool = False, method: str = "newton",
) -> Solution:  # fmt: skip
    """`dual` and `start` are on the rows of `features`.

    A problem is mostly restated for the sake of Newton's method, so that is the `solver` it names.
    """
    data = LinearData.of(features, np.ones(features.shape[0]), job.threads, centre=centre)
    space, turn = LinearSpace(data, intercept_penalty, method=method), job.turn
    duals = One(dual, np.arange(features.shape[0], dtype=np.uint32))
    run = Run(
        replace(job.budget, tol=min(tol, _ROOM_FOR_ROUNDING * job.budget.tol)), turn.run.seed, False
    )
    found = turn.solve(space, duals, start and Solutions.of([start]), run, job.threads)
    turn.solutions.stages.update(found.stages)
    return found.solution(0)


def judged(job: Job, start: Start, found: Solution) -> Solution:
    """An answer on other features is only a start: the problem's own check has the last word."""
    checked = job.turn.space.checked(job._replace(start=start))
    bounds, stop, *_ = checked.outcome
    if stop is not Stop.CONVERGED and found.outcome.stop is not Stop.CONVERGED:
        stop = found.outcome.stop
    job.watch(found.outcome.n_iter, bounds)
    history = [*found.outcome.history, (job.budget.seconds, bounds.primal, bounds.dual)]
    return replace(
        checked, outcome=found.outcome._replace(bounds=bounds, stop=stop, history=history)
    )
