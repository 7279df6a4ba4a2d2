"""Takes a list of problems along its route. Every exact fit comes through `solve`."""

import math
from dataclasses import replace

import numpy as np

from maxmargin._solvers import costs
from maxmargin._solvers.budget import Stop
from maxmargin._solvers.duals import Duals, Sampled
from maxmargin._solvers.route import route
from maxmargin._solvers.shape import Shape
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Caches, Job, Run, Space, Turn
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array

# A sample has up to this many rows, and takes up to this share of the rows and of `max_time`.
_SAMPLE_ROWS, _FEWEST_ROWS, _SAMPLE_SHARE = 2000, 100, 0.25


def solve(
    space: Space, duals: Duals, starts: Solutions | None, run: Run, threads: Threads,
    caches: Caches | None = None,
) -> Solutions:  # fmt: skip
    """Give each stage a turn at the problems that are unfinished, from where they stand."""
    shape, budget = space.shape(duals), run.budget
    solutions = starts or Solutions(len(duals), shape.n_classes)
    share, seconds = (0.0, 0.0) if starts else _sample_for(shape, run)
    if seconds and budget.max_time:
        budget = replace(budget, max_time=budget.max_time - seconds)
    with Progress(run.verbose, len(duals), budget.tol) as progress:
        turn = Turn(
            "check", math.inf, Caches(), space, duals, shape, solutions, np.arange(len(duals)),
            replace(run, budget=budget) if seconds else run, threads, progress, solve,
        )  # fmt: skip
        for stage, allowance in route(shape):
            own = Turn(stage.name, allowance, caches or Caches(), *turn[3:])
            n_iter, later = solutions.n_iter, len(solutions.stages)
            stage.advance(own)
            if solutions.n_iter > n_iter:
                names = list(solutions.stages)  # A stage's name goes before those that it called.
                solutions.stages = dict.fromkeys([*names[:later], stage.name, *names[later:]])
            if solutions.are_proven:
                return solutions
            turn = turn._replace(chosen=_unfinished(solutions, budget.max_iter))
            if not len(turn.chosen) or (solutions.stages and budget.seconds_left <= 0):
                break
        is_late = budget.seconds_left <= 0
        _check_the_rest(turn._replace(run=run))
        if len(cut := _blame_the_limits(turn, is_late)) and share:
            _offer_a_sample(turn._replace(chosen=cut), share, seconds)
    return solutions


def _unfinished(solutions: Solutions, max_iter: int | None) -> Array:
    stops, n_iters = solutions.figures["stop"], solutions.figures["n_iter"]
    is_over = (stops == Stop.CONVERGED) | (stops == Stop.MAX_TIME)
    return np.flatnonzero(~is_over & (n_iters < (max_iter or math.inf)))


def _check_the_rest(turn: Turn) -> None:
    """Give every model a proof. A constant stands in for those that there is no time to check."""
    solutions, space = turn.solutions, turn.space
    unknown = np.flatnonzero(np.isnan(solutions.figures["primal"]))
    if len(unknown) and not unknown[0] and (len(solutions) == 1 or solutions.is_begun[0]):
        solutions.add(0, space.checked(_job(turn, 0)))
    if len(begun := unknown[solutions.is_begun[unknown] & (unknown > 0)]):
        turn._replace(chosen=begun).each(space.checked)
    for k in np.flatnonzero(np.isnan(solutions.figures["primal"])).tolist():
        intercept, bounds = turn.duals.constant(k, space.has_free_intercept)
        solutions.add(k, Solution.constant(intercept, bounds, space.zero_coef))


def _blame_the_limits(turn: Turn, is_late: bool) -> Array:
    """Name the user's limit as the reason wherever it was one, and return those problems."""
    figures, max_iter = turn.solutions.figures, turn.run.budget.max_iter
    stops, is_spent = figures["stop"], figures["n_iter"] >= (max_iter or math.inf)
    is_short = stops != Stop.CONVERGED
    stops[stops == Stop.OVERRAN] = Stop.MAX_TIME if turn.run.budget.max_time else Stop.STALLED
    stops[is_short & (stops == Stop.STALLED) & is_late] = Stop.MAX_TIME
    stops[is_short & (stops != Stop.ROUNDING) & is_spent] = Stop.MAX_ITER
    return np.flatnonzero((stops == Stop.MAX_TIME) | (is_short & is_spent))


def _sample_for(shape: Shape, run: Run) -> tuple[float, float]:
    """Return the share of the rows to fall back on if the fit is cut short, and its seconds.

    A sample's multipliers can't meet a total, its model can't meet a hard margin, and ranking's
    and a cluster's only solver improves the model at every step.
    """
    max_time, is_limited = run.budget.max_time, run.budget.max_time or run.budget.max_iter
    has_none = shape.has_totals or shape.is_hard or shape.n_pairs or shape.place == "cluster"
    if not is_limited or has_none or not shape.is_definite:
        return 0.0, 0.0
    most, n_rows = _SAMPLE_SHARE * (max_time or math.inf), float(_SAMPLE_ROWS)
    while n_rows >= _FEWEST_ROWS:
        if n_rows <= _SAMPLE_SHARE * shape.n_rows and (cost := costs.sample(shape, n_rows)) <= most:
            return n_rows / shape.n_rows, cost
        n_rows *= 0.8
    return 0.0, 0.0


def _offer_a_sample(turn: Turn, share: float, seconds: float) -> None:
    """A dual solver that is stopped early has a poor model. A sample's may be better."""
    budget, solutions = turn.run.budget, turn.solutions
    max_time = budget.max_time and budget.seconds + 2 * seconds
    run = Run(replace(budget, max_iter=None, max_time=max_time), turn.run.seed, False)
    sampled = Sampled(turn.duals, turn.chosen, share, run.seed)
    found = solve(
        turn.space, sampled, Solutions(len(sampled), turn.shape.n_classes), run, turn.threads
    )
    stops = solutions.figures["stop"][turn.chosen]

    def check(job: Job) -> Solution:
        return turn.space.checked(
            job._replace(start=found.start(int(turn.chosen.searchsorted(job.k))))
        )

    turn._replace(run=run).each(check)
    is_short = solutions.figures["stop"][turn.chosen] != Stop.CONVERGED
    solutions.figures["stop"][turn.chosen[is_short]] = stops[is_short]
    solutions.stages["sample"] = None
    for k in turn.chosen.tolist() if turn.run.verbose else ():
        turn.progress.watcher(k, "sample")(solutions.figures["n_iter"][k], solutions.bounds(k))


def _job(turn: Turn, k: int) -> Job:
    watch = turn.progress.watcher(k, turn.stage)
    return Job(
        turn, k, turn.duals[k], turn.solutions.start(k), turn.run.budget, turn.threads, watch
    )
