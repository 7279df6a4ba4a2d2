"""The loop around a solver that works on one problem. It owns the stopping rules."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.budget import Budget, Outcome, Stop
from maxmargin._threads import Threads

# A check makes progress if it closes this share of the gap.
_PROGRESS = 1e-3
# Bounds that have 0 between them may close in on it for ever. Once the dual has fallen to this
# share of its first size, they must do so briskly.
_NEAR_ZERO, _BRISK_PROGRESS = 1e-4, 0.7

Watcher = Callable[[int, Bounds], None]


class Solver(ABC):
    """Improves its state and bounds its gap. It never decides to stop."""

    max_iter: int  # the limit that applies when the user gives none
    patience: int  # how many checks in a row may make no progress before that counts as a stall
    spent = 0.0  # seconds by the rates of `costs`, and not by the clock, so that a fit repeats

    @abstractmethod
    def advance(self) -> bool:
        """Do one iteration, and say whether a check is now worth its cost.

        `max_time` may end it at any checkpoint, and a check must then still work.
        """

    @abstractmethod
    def certify(self) -> Bounds:
        """Return the bounds of the best model and the best feasible dual point so far."""

    def overruns(self, allowance: float) -> bool:
        """Say whether it has spent this many seconds, or surely will."""
        return self.spent > allowance

    def needs_the_time_left(self) -> bool:
        """Say whether the last check must begin now, to end by `max_time`."""
        return False


def iterate(
    solver: Solver, budget: Budget, threads: Threads, watch: Watcher = lambda *_: None,
    allowance: float = math.inf,
) -> Outcome:  # fmt: skip
    """Advance `solver` until it proves `tol`, stalls, reaches a limit or overruns."""
    history: list[tuple[float, float, float]] = []
    n_iter, records = 0, _Records()
    max_iter = budget.max_iter or solver.max_iter
    if allowance < math.inf:  # Another stage is waiting, so the user can't prolong this one.
        max_iter = min(max_iter, solver.max_iter)
    while True:
        threads.checkpoint()
        check_is_due = threads.until(budget.deadline, solver.advance)
        n_iter += 1
        stop = None
        if n_iter >= max_iter:
            stop = Stop.MAX_ITER
        elif budget.seconds_left <= 0 or solver.needs_the_time_left():
            stop = Stop.MAX_TIME
        elif solver.overruns(allowance):
            stop = Stop.OVERRAN
        elif not check_is_due:
            continue

        bounds = solver.certify()
        history.append((budget.seconds, bounds.primal, bounds.dual))
        watch(n_iter, bounds)
        records.note(bounds)
        if bounds.error <= budget.tol:
            stop = Stop.CONVERGED
        elif bounds.is_beyond_float64(budget.tol):
            stop = Stop.ROUNDING
        elif stop is None and records.idle_checks >= solver.patience:
            stop = Stop.STALLED
        if stop is not None:
            return Outcome(bounds, stop, n_iter, history)


@dataclass
class _Records:
    """Each only ever improves, so a solver that wanders in rounding can't seem to progress."""

    dual: float = -math.inf
    error: float = math.inf  # the gap's width, or else the violation
    lowest: float = 0.0  # of the duals
    idle_checks: int = 0

    def note(self, bounds: Bounds) -> None:
        error = bounds.violation if math.isnan(bounds.dual) else abs(bounds.primal - bounds.dual)
        self.lowest = min(self.lowest, bounds.dual)
        is_near_zero = _NEAR_ZERO * self.lowest < bounds.dual < 0 < bounds.primal
        share = _BRISK_PROGRESS if is_near_zero else _PROGRESS
        self.idle_checks += 1
        if bounds.dual - self.dual > share / (1 - share) * abs(bounds.dual):
            self.dual, self.idle_checks = bounds.dual, 0
        if error < self.error * (1 - share):
            self.error, self.idle_checks = error, 0
