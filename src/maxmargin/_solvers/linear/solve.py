"""Solves one linear problem in memory: lays out the shards, picks the solver and runs it."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin._solvers.driver import Bounds, Settings, Solver, Stop, Watcher, run
from maxmargin._solvers.linear.binary_shard import BinaryShard
from maxmargin._solvers.linear.certificate import Certificate
from maxmargin._solvers.linear.coordinate import CoordinateDescent
from maxmargin._solvers.linear.handover import NEWTON_FIRST_UP_TO, Handover, newton_passes
from maxmargin._solvers.linear.newton import Newton
from maxmargin._solvers.linear.problem import Examples, Objective, Scale, Solution, Start
from maxmargin._solvers.linear.shards import LocalShards
from maxmargin._solvers.separability import ConflictWatch, conflicting
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

# People check problems of up to this many values by hand, and the last digits cost next to nothing.
_HAND_SIZED = 100


@dataclass(frozen=True)
class Method:
    """How to solve: `solver` is "auto", "newton" or "coordinate"."""

    solver: str
    settings: Settings
    seed: int


def solve(
    objective: Objective,
    examples: Examples,
    squared_norm: float,
    start: Start | None,
    method: Method,
    threads: Threads,
    watch: Watcher,
) -> Solution:
    """Minimise `objective` on `examples`, whose rows have about this `squared_norm`."""
    settings = method.settings
    shares, shortfalls = np.zeros(len(examples)), np.empty(len(examples))
    weights = np.zeros(objective.shape)
    if start is not None:
        weights += start.weights
        if not objective.has_intercept:
            weights[-1] = 0.0
        if start.dual_coef is not None:
            multipliers = start.dual_coef[examples.rows] * examples.labels
            np.clip(multipliers / examples.costs, 0, objective.box.limit, out=shares)
    parts = [
        BinaryShard(objective, examples[part], threads, shares[part], shortfalls[part])
        for part in threads.split(len(examples), examples.size)
    ]
    shards = LocalShards(parts, threads)
    certificate = Certificate(objective, shards)
    scale = Scale(len(examples), float(examples.costs.mean()), squared_norm)

    def newton(weights: Floats) -> Newton:
        return Newton(certificate, weights, scale, settings.tol, threads)

    def coordinate() -> CoordinateDescent:
        rng = np.random.default_rng(method.seed)
        return CoordinateDescent(
            objective, examples, shares, shortfalls, certificate, weights,
            settings, threads, rng,
        )  # fmt: skip

    def dual_point() -> tuple[Array, Floats]:
        support, dual_coef = zip(*(part.dual_point() for part in parts), strict=True)
        return np.concatenate(support), np.concatenate(dual_coef)

    def find_conflict(effort: int) -> Array | None:
        support, dual_coef = dual_point()
        suspects = np.argsort(-np.abs(dual_coef))[: effort * (weights.size + 1)]
        rows, contrasts = support[suspects], np.sign(dual_coef[suspects])[:, None]
        found = conflicting(examples.matrix.take(rows), contrasts, objective.has_intercept)
        return None if found is None else rows[found]

    conflicts = ConflictWatch(100 * objective.box.margin**2 / (squared_norm or 1), find_conflict)

    def watch_all(n_iter: int, bounds: Bounds) -> None:
        watch(n_iter, bounds)
        conflicts.check(bounds)

    solver: Solver
    budget = newton_passes(weights.size, examples.size)
    if method.solver == "coordinate":
        solver = coordinate()
    elif method.solver == "newton" or budget <= NEWTON_FIRST_UP_TO:
        if examples.size <= _HAND_SIZED:
            settings = replace(settings, tol=min(settings.tol, 1e-12))
        solver = newton(weights)
    else:
        solver = Handover(
            coordinate(), lambda: newton(certificate.weights.copy()), budget, settings.tol
        )
    outcome = run(solver, settings, threads, watch_all)
    conflicts.check(outcome.bounds, last_chance=True)
    certificate.centre_intercept()
    stop = Stop.CONVERGED if certificate.bounds.gap <= method.settings.tol else outcome.stop
    outcome = replace(outcome, bounds=certificate.bounds, stop=stop)
    return Solution(certificate.weights, *dual_point(), outcome)
