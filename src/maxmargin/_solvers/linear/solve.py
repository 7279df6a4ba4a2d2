"""Solves one linear problem in memory: picks the solver and runs it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._problems.dual import Dual
from maxmargin._problems.linear import Examples, Objective
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.separability import ConflictWatch, conflicting
from maxmargin._solvers.coordinate.damping import damping_for
from maxmargin._solvers.coordinate.descent import CoordinateDescent
from maxmargin._solvers.driver import Budget, Outcome, Solver, Stop, Watcher, run
from maxmargin._solvers.interior_point import InteriorPoint, suits_interior_point
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.l1.solve import run_l1
from maxmargin._solvers.linear.handover import Handover, newton_goes_first, newton_passes
from maxmargin._solvers.linear.row_space import RowSpace, rotation_work
from maxmargin._solvers.linear.totals import TotalsWorkspace
from maxmargin._solvers.linear.workspace import Workspace, solution_of
from maxmargin._solvers.newton.head_start import cold_newton
from maxmargin._solvers.newton.narrow import NarrowNewton, is_narrow
from maxmargin._solvers.newton.rounds import Newton
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Method:
    """How to solve: `solver` is "auto", "newton" or "coordinate"."""

    solver: str
    budget: Budget
    seed: int


def solve(
    objective: Objective,
    examples: Examples,
    start: Start | None,
    method: Method,
    threads: Threads,
    watch: Watcher = lambda n_iter, bounds: None,
) -> Solution:
    """Minimise `objective` on `examples`."""
    budget = method.budget
    if method.solver != "coordinate":
        budget = budget.for_size(examples.size)
    kind = TotalsWorkspace if any(objective.totals) else Workspace
    kind = L1Workspace if objective.penalty.l1 else kind
    space = kind(objective, examples, method.budget.tol, threads)
    suspicious = 100 * objective.score_unit**2 / (examples.squared_norm or 1)
    conflicts = ConflictWatch(suspicious, partial(_find_conflict, space), budget.deadline, threads)

    def watch_all(n_iter: int, bounds: Bounds) -> None:
        watch(n_iter, bounds)
        conflicts.check(bounds)

    coef = space.begin_at(start)
    is_unlimited = budget.max_iter is None and budget.seconds_left > 0
    if isinstance(space, L1Workspace):
        outcome = run_l1(space, coef, budget, watch_all)
    elif method.solver == "auto" and is_unlimited and is_narrow(space):
        outcome = _run_narrow(space, coef, start is None, budget, watch_all)
    else:
        solver = _choose_solver(space, coef, start is None, replace(method, budget=budget))
        outcome = run(solver, budget, threads, watch_all)
    has_failed = outcome.has_failed(method.budget) and outcome.stop is not Stop.ROUNDING
    if has_failed and method.solver != "coordinate" and (second := _rescue(space, budget.tol)):
        outcome = outcome.followed_by(run(second, budget.after(outcome), threads, watch_all))
    conflicts.check(outcome.bounds, last_chance=True)
    dual_point = _net_dual_point(space)
    space.checker.centre_intercept()
    outcome = outcome.ending_at(space.checker.bounds, method.budget.tol)
    return solution_of(objective, space.checker.coef, outcome, dual_point)


def _run_narrow(
    space: Workspace, coef: Floats, is_cold: bool, budget: Budget, watch: Watcher
) -> Outcome:
    narrow = NarrowNewton(space, coef, is_cold, budget.tol)
    outcome = run(narrow, budget, space.threads, watch)._replace(n_iter=narrow.n_steps)
    if outcome.stop is Stop.CONVERGED:
        return outcome
    if budget.seconds_left <= 0:
        return outcome._replace(stop=Stop.MAX_TIME)
    solver = _choose_solver(space, space.checker.coef.copy(), False, Method("newton", budget, 0))
    return outcome.followed_by(run(solver, budget, space.threads, watch))


def _choose_solver(space: Workspace, coef: Floats, is_cold: bool, method: Method) -> Solver:
    checker, objective, tol = space.checker, space.objective, method.budget.tol
    rotation = rotation_work(space)

    def newton_in(own: Workspace, coef: Floats) -> Newton:
        return Newton(own.checker, coef, tol, own.threads)

    def newton(coef: Floats) -> Solver:
        return RowSpace(space, coef, tol, newton_in) if rotation else newton_in(space, coef)

    if any(objective.totals):  # No single coordinate can keep a total.
        return newton(coef)
    n_weights = (space.examples.n_points + 1) * objective.n_classes if rotation else coef.size
    newton_cost = newton_passes(n_weights, objective.n_classes, space.pass_size, rotation or 0)
    is_sooner = newton_goes_first(newton_cost, checker.scale, objective)
    if method.solver == "newton" or (method.solver == "auto" and is_sooner):
        if is_cold and not rotation:
            return cold_newton(checker, method.budget, space.threads)
        return newton(coef)
    warm = coef if space.alphas.any() else None
    descend = partial(CoordinateDescent, checker, space.shard(slice(None)), warm, tol, method.seed)
    if method.solver == "coordinate":
        return descend()
    damping = None if objective.joint_loss else damping_for(space.examples, objective.score_unit)
    return Handover(descend(damping), lambda: newton(checker.coef.copy()), newton_cost, tol)


def _rescue(space: Workspace, tol: float) -> Solver | None:
    """Return the interior-point solver, if the problem is small enough for it."""
    objective, examples, rotation = space.objective, space.examples, rotation_work(space)
    n_weights = (examples.n_points if rotation else objective.n_features) + len(objective.totals)
    if (
        objective.joint_loss
        or objective.penalty.l1
        or not suits_interior_point(len(examples), n_weights)
    ):
        return None
    if rotation:
        return RowSpace(space, objective.first_coef(), tol, lambda own, _: InteriorPoint(own))
    return InteriorPoint(space)


def _net_dual_point(space: Workspace) -> tuple[Array, Floats]:
    """Return the best dual point with one coefficient for each row."""
    dual, (points, coefs) = space.examples.dual, space.dual_point()
    if not isinstance(dual, Dual) or not dual.has_twins:
        return points, coefs
    by_row = np.bincount(points, coefs, int(dual.points.max()) + 1).astype(float)
    support = np.flatnonzero(by_row)
    if len(support) < len(points) and not dual.mass:  # Twins that cancel only add to the gap.
        space.alphas[...] = BinaryShard.alphas_of(space.examples, by_row[dual.points])
        space.checker.check(space.checker.coef)
    return support, by_row[support]


def _find_conflict(space: Workspace, effort: int) -> Array | None:
    """Look for rows that can't be separated among those with the largest multipliers."""
    objective, (support, dual_coef) = space.objective, space.dual_point()
    most = effort * (space.checker.coef.size + 1)
    if objective.joint_loss:
        largest = np.argsort(dual_coef, axis=None)[: min(most, (dual_coef < 0).sum())]
        suspects, rivals = np.unravel_index(largest, dual_coef.shape)
        units = np.eye(objective.n_classes)
        contrasts = units[dual_coef[suspects].argmax(axis=1)] - units[rivals]
    else:
        suspects = np.argsort(-np.abs(dual_coef))[:most]
        contrasts = np.sign(dual_coef[suspects])[:, None]
    rows = support[suspects]
    features = space.examples.matrix.take(rows)
    margins = None
    if isinstance(dual := space.examples.dual, Dual) and dual.has_twins:  # They lie side by side.
        margins = dual.unit_margins(np.searchsorted(dual.points, rows) + (contrasts[:, 0] < 0))
    found = conflicting(
        features, contrasts, objective.has_intercept, space.threads, margins=margins
    )
    return None if found is None else rows[found]
