"""Starts Newton's method on tall data from the solution for a sample of the rows.

From zero, the first steps are the dear ones: every row is in the band. A sample's solution puts
each score near its final value, so the band starts narrow and most rows are shrunk at once.
"""

import math
from dataclasses import replace

from maxmargin._backends.shards.base import Inner, Shard
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._problems.linear import Objective
from maxmargin._proof.linear import Checker
from maxmargin._solvers.driver import Budget, run
from maxmargin._solvers.newton.rounds import Newton
from maxmargin._threads import Threads

_FEWEST_ROWS = 8000
FEWEST_ROWS_PER_WEIGHT = 50
SAMPLE_TOL = 0.03
# The first band's width and the first round's threshold, in units of the scores' expected error.
BAND, _THRESHOLD = 2.5, 8.0


def sample_error(objective: Objective, n_support: int) -> float:
    """An estimate from m rows of as many as d numbers errs by about sqrt(d / m)."""
    return objective.score_unit * math.sqrt(objective.shape[0] / max(n_support, 1))


def cold_newton(checker: Checker, budget: Budget, threads: Threads) -> Newton:
    """Return a Newton solver for shards whose alphas are all zero."""
    objective, shards, scale = checker.objective, checker.shards, checker.scale
    coef = objective.first_coef()
    is_tall = scale.n_rows >= max(_FEWEST_ROWS, FEWEST_ROWS_PER_WEIGHT * coef.size)
    # A sample misses the rare features of sparse data, and the guess is made for alphas up to 1.
    if not is_tall or not scale.is_dense or objective.box.limit != 1 or objective.joint_loss:
        return Newton(checker, coef, budget.tol, threads)

    n_rows = shards.sum(BinaryShard.draw_sample)
    sample_scale = replace(scale, n_rows=n_rows, cost=scale.cost * scale.n_rows / n_rows)
    sample = Checker(objective, Inner(shards, Shard.ask_sample), sample_scale, SAMPLE_TOL)
    loose = replace(budget, tol=SAMPLE_TOL, max_iter=100)
    run(cold_newton(sample, loose, threads), loose, threads, lambda *_: None)
    error = sample_error(objective, sample.shards.sum(BinaryShard.count_support))
    sigma = 1 / (BAND * error)
    shards.sum(Shard.guess_alphas, sample.coef, sigma)
    return Newton(checker, sample.coef, budget.tol, threads, sigma, _THRESHOLD * error)
