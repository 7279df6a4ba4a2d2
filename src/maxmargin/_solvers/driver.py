"""The loop around every solver. It owns the stopping rules, the history and the warning."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple, Protocol

from sklearn.exceptions import ConvergenceWarning

from maxmargin import _clock
from maxmargin._caller import warn
from maxmargin._proof.bounds import Bounds
from maxmargin._threads import Threads

# A check makes progress if it closes at least this share of the gap.
_PROGRESS = 1e-3
_HAND_SIZED = 100
# Once `max_time` is up, work that is under way has this many seconds to end by itself.
_GRACE = 0.1


class Solver(Protocol):
    """Improves its state and bounds its gap. It never decides to stop."""

    @property
    def max_iter(self) -> int:
        """The limit that applies when the user gives none."""

    @property
    def patience(self) -> int:
        """How many checks in a row may make no progress before that counts as a stall."""

    def advance(self) -> bool:
        """Do one iteration, and say whether a check is now worth its cost.

        `max_time` may end it at any checkpoint, and a check must then still work.
        """

    def certify(self) -> Bounds:
        """Return the bounds of the best model and the best feasible dual point so far."""


class Stop(Enum):
    """Why a run ended, with the advice that goes with it."""

    CONVERGED = "converged", ""
    MAX_ITER = "reached max_iter", "Raise max_iter, or loosen tol."
    MAX_TIME = "reached max_time", "Raise max_time, or loosen tol."
    STALLED = "stalled", "{cause}Scale the features, {easier}, or loosen tol."
    ROUNDING = "reached the limit of float64", "{cause}Scale the features, {easier}, or loosen tol."


@dataclass(frozen=True)
class Budget:
    """The rules for all the runs of one fit, which share its clock."""

    tol: float
    max_iter: int | None = None
    max_time: float | None = None
    started: float = field(default_factory=_clock.now)

    def for_size(self, n_values: float) -> "Budget":
        """People check tiny problems by hand, and there the last digits cost next to nothing."""
        return replace(self, tol=min(self.tol, 1e-12)) if n_values <= _HAND_SIZED else self

    def after(self, outcome: "Outcome") -> "Budget":
        """Return the rules for a run that goes on from another."""
        return replace(self, max_iter=self.max_iter and self.max_iter - outcome.n_iter)

    @property
    def seconds(self) -> float:
        return _clock.now() - self.started

    @property
    def seconds_left(self) -> float:
        return math.inf if self.max_time is None else self.max_time - self.seconds

    @property
    def deadline(self) -> float:
        """The clock's reading from which work is cut short."""
        return math.inf if self.max_time is None else self.started + self.max_time + _GRACE


class Outcome(NamedTuple):
    """How a run ended."""

    bounds: Bounds
    stop: Stop
    n_iter: int
    history: list[tuple[float, float, float]]  # seconds, primal and dual at each check

    def ending_at(self, bounds: Bounds, tol: float) -> "Outcome":
        """Return the outcome for the model that is finally kept, judged by the user's `tol`."""
        short = Stop.ROUNDING if self.stop is Stop.CONVERGED else self.stop
        stop = Stop.CONVERGED if bounds.error <= tol else short
        return Outcome(bounds, stop, self.n_iter, self.history)

    def has_failed(self, budget: Budget) -> bool:
        """Say whether the run fell short of `tol` for any reason but the user's own limits."""
        is_limited = self.stop is Stop.MAX_TIME or self.n_iter >= (budget.max_iter or math.inf)
        return not is_limited and not self.bounds.error <= budget.tol

    def with_check(self, seconds: float, bounds: Bounds) -> "Outcome":
        history = [*self.history, (seconds, bounds.primal, bounds.dual)]
        return Outcome(bounds, self.stop, self.n_iter, history)

    def followed_by(self, later: "Outcome") -> "Outcome":
        n_iter, history = self.n_iter + later.n_iter, self.history + later.history
        return Outcome(later.bounds, later.stop, n_iter, history)

    def scaled(self, factor: float) -> "Outcome":
        """Return the outcome for an objective that is `factor` times as large."""
        bounds = Bounds._make(factor * value for value in self.bounds)
        history = [(seconds, factor * p, factor * d) for seconds, p, d in self.history]
        return Outcome(bounds, self.stop, self.n_iter, history)


Watcher = Callable[[int, Bounds], None]


def run(
    solver: Solver, budget: Budget, threads: Threads, watch: Watcher,
    cut_short: Callable[[], Stop | None] = lambda: None,
) -> Outcome:  # fmt: skip
    """Advance `solver` until it proves `tol`, stalls, reaches a limit or is cut short."""
    history: list[tuple[float, float, float]] = []
    n_iter, records = 0, _Records()
    while True:
        threads.checkpoint()
        check_is_due = threads.until(budget.deadline, solver.advance)
        n_iter += 1
        stop = None
        if n_iter >= (budget.max_iter or solver.max_iter):
            stop = Stop.MAX_ITER
        elif budget.seconds_left <= 0:
            stop = Stop.MAX_TIME
        elif not (stop := cut_short()) and not check_is_due:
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
    idle_checks: int = 0

    def note(self, bounds: Bounds) -> None:
        error = bounds.violation if math.isnan(bounds.dual) else abs(bounds.primal - bounds.dual)
        self.idle_checks += 1
        if bounds.dual - self.dual > _PROGRESS * abs(bounds.dual):
            self.dual, self.idle_checks = bounds.dual, 0
        if error < self.error * (1 - _PROGRESS):
            self.error, self.idle_checks = error, 0


def warn_unless_converged(
    outcomes: Sequence[Outcome], tol: float, easier: str = "lower C",
    cause: Callable[[], str] = str,
) -> None:  # fmt: skip
    """Give one warning for a whole fit, about its worst run.

    `easier` eases the problem. `cause` gives a sentence on what makes it hard for float64, if any.
    """
    short = [outcome for outcome in outcomes if outcome.stop is not Stop.CONVERGED]
    if not short:
        return
    worst = max(short, key=lambda outcome: outcome.bounds.error)
    measure = "an optimality violation" if math.isnan(worst.bounds.dual) else "a duality gap"
    event, advice = worst.stop.value
    where = f" on {len(short)} of {len(outcomes)} subproblems" if len(outcomes) > 1 else ""
    if n_unstarted := sum(not outcome.n_iter for outcome in short):
        where += f", before it had started {n_unstarted} of them,"
    else:
        where += f" after {worst.n_iter} iterations,"
    advice = advice.format(easier=easier, cause=cause() if "{cause}" in advice else "")
    warn(
        f"The solver {event}{where} with {measure} of {worst.bounds.error:.3g} (tol is {tol:g}). "
        f"The best model found is kept. {advice}",
        ConvergenceWarning,
    )
