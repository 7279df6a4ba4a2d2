"""Ranking as a classifier of the pairs' differences, for when pairs are few enough to list.

Herbrich, Graepel and Obermayer, Large margin rank boundaries for ordinal regression, 2000.
"""

from dataclasses import replace

import numpy as np

from maxmargin._problems.formulations import classification
from maxmargin._rounding import Estimate, sum_error
from maxmargin._solvers.newton.ranking import judged
from maxmargin._solvers.restating import solve_on
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.stage import Job


def on_differences(job: Job) -> Solution:
    problem, X = job.dual, job.turn.space.data.matrix.stored
    upper, lower = problem.listed()
    costs = problem.C * problem.weights[upper] * problem.weights[lower]
    ones = np.ones(len(upper), np.int8)
    upper, lower = problem.rows[upper], problem.rows[lower]
    dual = classification(
        np.arange(len(ones), dtype=np.uint32), ones, costs, problem.margin, problem.box
    )
    differences = X[upper].astype(np.float64, copy=False) - X[lower]
    start = job.start and Start(support=upper[:0], dual_coef=costs[:0], coef=job.start.coef)
    found = solve_on(job, differences, dual, start, method="auto")

    gain = dual[found.support].gain(found.dual_coef)
    sides = (np.bincount(own[found.support], found.dual_coef, X.shape[0]) for own in (upper, lower))
    net = np.subtract(*sides)
    found = replace(found, support=np.flatnonzero(net), dual_coef=net[net != 0])
    return judged(job, found, Estimate(gain, 2 * sum_error(len(dual)) * abs(gain)))
