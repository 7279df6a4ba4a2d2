"""Solves one two-class kernel problem."""

import math

import numpy as np

from maxmargin._solvers.driver import Bounds, Settings, Watcher, run
from maxmargin._solvers.kernel.problem import Problem, Solution, Start
from maxmargin._solvers.kernel.smo import Smo
from maxmargin._solvers.separability import ConflictWatch, conflicting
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
    own_settings = settings.for_size(len(problem.signs) ** 2) if problem.is_definite else settings
    solver = Smo(problem, start, own_settings.tol, seed, threads)

    def find_conflict(effort: int) -> Array | None:
        return _find_conflict(
            problem, solver.latest.coefs, min(16 * effort, _MOST_SUSPECTS), threads
        )

    conflicts = ConflictWatch(0.0, find_conflict)

    def watch_all(n_iter: int, bounds: Bounds) -> None:
        watch(n_iter, bounds)
        conflicts.check(bounds)

    outcome = run(solver, own_settings, threads, watch_all)
    best = solver.best
    assert best is not None
    conflicts.check(best.bounds, last_chance=True)
    support = np.flatnonzero(best.coefs)
    return Solution(
        problem.kernel.rows[support],
        best.coefs[support],
        best.intercept,
        math.sqrt(best.squared_norm) if best.squared_norm >= 0 else math.nan,
        outcome.ending_at(best.bounds, settings.tol),
        Start(best.coefs, solver.scores.known(best.coefs)),
    )


def _find_conflict(problem: Problem, coefs: Floats, count: int, threads: Threads) -> Array | None:
    suspects = np.argsort(-np.abs(coefs))[:count].astype(np.uint32)
    values, vectors = np.linalg.eigh(problem.kernel.block(suspects, np.float64, threads))
    is_real = values > 1e-15 * values.max()
    features = vectors[:, is_real] * np.sqrt(values[is_real])
    contrasts = problem.signs[suspects, None]
    found = conflicting(features, contrasts, problem.has_intercept, _NARROWEST)
    return None if found is None else problem.kernel.rows[suspects[found]]
