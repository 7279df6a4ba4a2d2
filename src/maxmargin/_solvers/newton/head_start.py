"""Starts Newton's method on tall data from the solution for a sample of the rows.

From zero, the first steps are the dear ones: every row is in the band. A sample's solution puts
each score near its final value, so the band starts narrow and most rows are shrunk at once.
"""

from dataclasses import replace

from maxmargin._backends.cpu.newton_rules import BAND, ROWS_PER_WEIGHT, SAMPLE_TOL, sample_error
from maxmargin._backends.shards.base import Inner, Shard
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._proof.linear import Checker
from maxmargin._solvers.budget import Budget
from maxmargin._solvers.iteration import iterate
from maxmargin._solvers.newton.rounds import Newton
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job
from maxmargin._solvers.workspace import Workspace
from maxmargin._threads import Threads
from maxmargin._types import Floats

_FEWEST_ROWS = 8000
# The first round's threshold, in units of the scores' expected error.
_THRESHOLD = 8.0


def by_newton(job: Job) -> Solution:
    def make(space: Workspace, coef: Floats, budget: Budget) -> Newton:
        if job.start is None and not job.turn.shape.has_totals:
            return _cold_newton(space.checker, budget, job.threads)
        return Newton(space.checker, coef, budget.tol, job.threads)

    return job.turn.space.attempt(job, make)


def _cold_newton(checker: Checker, budget: Budget, threads: Threads) -> Newton:
    """Return a Newton solver for shards whose alphas are all zero."""
    objective, shards, scale = checker.objective, checker.shards, checker.scale
    coef = objective.first_coef()
    is_tall = scale.n_rows >= max(_FEWEST_ROWS, ROWS_PER_WEIGHT * coef.size)
    # A sample misses the rare features of sparse data, and the guess is made for alphas up to 1.
    if not is_tall or not scale.is_dense or objective.box.limit != 1 or objective.joint_loss:
        return Newton(checker, coef, budget.tol, threads)

    n_rows = shards.sum(BinaryShard.draw_sample)
    share = n_rows / scale.n_rows
    sample_scale = replace(
        scale, n_rows=n_rows, cost=scale.cost / share, pass_size=share * scale.pass_size
    )
    sample = Checker(objective, Inner(shards, Shard.ask_sample), sample_scale, SAMPLE_TOL)
    loose = replace(budget, tol=SAMPLE_TOL, max_iter=100)
    iterate(_cold_newton(sample, loose, threads), loose, threads)
    error = sample_error(
        objective.score_unit, len(coef), sample.shards.sum(BinaryShard.count_support)
    )
    sigma = 1 / (BAND * error)
    shards.sum(Shard.guess_alphas, sample.coef, sigma)
    return Newton(checker, sample.coef, budget.tol, threads, sigma, _THRESHOLD * error)
