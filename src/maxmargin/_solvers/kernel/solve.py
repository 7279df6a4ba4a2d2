"""Solves one `Dual` in a kernel's feature space."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maxmargin._problems.kernel import Problem
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.separability import ConflictWatch, conflicting
from maxmargin._solvers.driver import Budget, Stop, Watcher, run
from maxmargin._solvers.smo.rounds import Smo
from maxmargin._solvers.solution import Solution, Start, intercept_and_margin
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats
from maxmargin.errors import _TooCloseError

# Features recovered from a kernel block have half of float64's digits.
_NARROWEST = 1e-7
_MOST_SUSPECTS = 1000


class Shortcut(NamedTuple):
    """Another way to the optimum, which is taken if the solver fails, or once it has cost more."""

    work: float
    solve: Callable[[], Start]
    is_exact: bool  # If so, it sees a conflict with all of float64's digits, and must find it.


def solve(
    problem: Problem, start: Start | None, budget: Budget, seed: int, threads: Threads,
    watch: Watcher, shortcut: Shortcut | None = None,
) -> Solution:  # fmt: skip
    """Maximise the dual."""
    own = budget.for_size(len(problem.dual.rows) ** 2) if problem.is_definite else budget
    solver = Smo(problem, start, own, seed, threads)

    def find_conflict(effort: int) -> Array | None:
        return _find_conflict(problem, solver.coefs, min(16 * effort, _MOST_SUSPECTS), threads)

    conflicts = ConflictWatch(0.0, find_conflict, budget.deadline, threads, _TooCloseError)
    looks_for_conflicts = not (shortcut and shortcut.is_exact)

    def watch_all(n_iter: int, bounds: Bounds) -> None:
        watch(n_iter, bounds)
        if looks_for_conflicts:
            conflicts.check(bounds)

    def cut_short() -> Stop | None:
        if solver.needs_the_time_left():
            return Stop.MAX_TIME
        return Stop.STALLED if shortcut and solver.work > shortcut.work else None

    outcome = run(solver, own, threads, watch_all, cut_short)
    if shortcut and outcome.has_failed(budget):
        bounds = solver.restart(shortcut.solve())
        outcome = outcome.with_check(budget.seconds, bounds)
        if bounds.error > budget.tol:
            shortcut, rest = None, own.after(outcome)
            outcome = outcome.followed_by(run(solver, rest, threads, watch, cut_short))
    if looks_for_conflicts:
        conflicts.check(solver.checker.best_bounds, last_chance=True)
    best = solver.checker.conclude()
    support, (intercept, margin) = np.flatnonzero(best.coefs), intercept_and_margin(best.intercepts)
    square = max(best.squared_norm, 0.0) if problem.is_definite else best.squared_norm
    return Solution(
        support=problem.dual.rows[support],
        dual_coef=best.coefs[support],
        intercept=intercept,
        margin=margin,
        scores=solver.checker.scores.known(best.coefs),
        norm=math.sqrt(square) if square >= 0 else math.nan,
        outcome=outcome.ending_at(best.bounds, budget.tol),
    )


def _find_conflict(problem: Problem, coefs: Floats, count: int, threads: Threads) -> Array | None:
    dual, suspects = problem.dual, np.argsort(-np.abs(coefs))[:count].astype(np.uint32)
    values, vectors = np.linalg.eigh(problem.block(suspects, np.float64, threads))
    is_real = values > 1e-15 * values.max()
    features = vectors[:, is_real] * np.sqrt(values[is_real])
    signs = dual.signs[suspects, None]
    found = conflicting(
        features, signs, bool(dual.totals), threads, _NARROWEST, dual.unit_margins(suspects)
    )
    return None if found is None else dual.points[suspects[found]]
