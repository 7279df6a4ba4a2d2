"""Runs the solvers of a problem whose penalty has an L1 part."""

from maxmargin._solvers.driver import Budget, Outcome, Stop, Watcher, run
from maxmargin._solvers.interior_point import suits_interior_point
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.l1.interior_point import L1InteriorPoint
from maxmargin._solvers.l1.smooth import SmoothNewton, suits_smooth_newton
from maxmargin._solvers.l1.working_sets import WorkingSets
from maxmargin._types import Floats

# The interior-point method takes over once Newton's has cost about as much: this many multiply-adds
# for each of one factorisation, and this many in any case.
_WORK_PER_FACTORISATION, _LEAST_WORK = 10, 6e7


def run_l1(space: L1Workspace, coef: Floats, budget: Budget, watch: Watcher) -> Outcome:
    if not suits_smooth_newton(space):
        return _run_rounds(space, coef, budget, watch)
    smooth = SmoothNewton(space, coef, budget.tol)
    outcome = run(
        smooth,
        budget,
        space.threads,
        watch,
        lambda: Stop.STALLED if smooth.has_faltered else None,
    )
    if outcome.has_failed(budget):
        coef = space.checker.coef.copy()
        outcome = outcome.followed_by(_run_rounds(space, coef, budget.after(outcome), watch))
    return outcome


def _run_rounds(space: L1Workspace, coef: Floats, budget: Budget, watch: Watcher) -> Outcome:
    """Newton's method is the quicker, but not where the features nearly fit every row."""
    newton, threads = WorkingSets(space, coef, budget.tol), space.threads
    narrow, long = sorted([len(space.examples), len(coef)])
    if space.objective.is_hard or not suits_interior_point(long, narrow):
        return run(newton, budget, threads, watch)
    most = _LEAST_WORK + _WORK_PER_FACTORISATION * long * narrow**2
    outcome = run(
        newton, budget, threads, watch, lambda: Stop.STALLED if newton.work > most else None
    )
    was_cut_short = newton.work > most
    if outcome.has_failed(budget):
        outcome = outcome.followed_by(
            run(L1InteriorPoint(space), budget.after(outcome), threads, watch)
        )
    if outcome.has_failed(budget) and was_cut_short:
        newton = WorkingSets(space, space.checker.coef.copy(), budget.tol)
        outcome = outcome.followed_by(run(newton, budget.after(outcome), threads, watch))
    return outcome
