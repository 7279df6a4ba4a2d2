"""Solves one `Dual` in a kernel's feature space."""

import math

import numpy as np

from maxmargin._solvers.driver import Bounds, Settings, Watcher, run
from maxmargin._solvers.kernel.problem import Problem
from maxmargin._solvers.kernel.smo import Smo
from maxmargin._solvers.separability import ConflictWatch, conflicting
from maxmargin._solvers.solution import Solution, Start, intercept_and_margin
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

# Features recovered from a kernel block have half of float64's digits.
_NARROWEST = 1e-7
_MOST_SUSPECTS = 1000


def solve(
    problem: Problem,
    start: Start | None,
    settings: Settings,
    seed: int,
    threads: Threads,
    watch: Watcher,
) -> Solution:
    """Maximise the dual."""
    rows = problem.dual.rows
    own_settings = settings.for_size(len(rows) ** 2) if problem.is_definite else settings
    solver = Smo(problem, start, own_settings.tol, seed, threads)

    def find_conflict(effort: int) -> Array | None:
        assert solver.latest is not None
        count = min(16 * effort, _MOST_SUSPECTS)
        return _find_conflict(problem, solver.latest.coefs, count, threads)

    conflicts = ConflictWatch(0.0, find_conflict)

    def watch_all(n_iter: int, bounds: Bounds) -> None:
        watch(n_iter, bounds)
        conflicts.check(bounds)

    outcome = run(solver, own_settings, threads, watch_all)
    best = solver.checker.best
    assert best is not None
    conflicts.check(best.bounds, last_chance=True)
    support, (intercept, margin) = np.flatnonzero(best.coefs), intercept_and_margin(best.intercepts)
    square = max(best.squared_norm, 0.0) if problem.is_definite else best.squared_norm
    return Solution(
        support=rows[support],
        dual_coef=best.coefs[support],
        intercept=intercept,
        margin=margin,
        scores=solver.checker.scores.known(best.coefs),
        norm=math.sqrt(square) if square >= 0 else math.nan,
        outcome=outcome.ending_at(best.bounds, settings.tol),
    )


def _find_conflict(problem: Problem, coefs: Floats, count: int, threads: Threads) -> Array | None:
    dual, suspects = problem.dual, np.argsort(-np.abs(coefs))[:count].astype(np.uint32)
    values, vectors = np.linalg.eigh(problem.block(suspects, np.float64, threads))
    is_real = values > 1e-15 * values.max()
    features = vectors[:, is_real] * np.sqrt(values[is_real])
    found = conflicting(features, dual.signs[suspects, None], bool(dual.totals), _NARROWEST)
    return None if found is None else dual.points[suspects[found]]
