"""The loop around every solver. It owns the stopping rules, the history and the warning."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple, Protocol

from sklearn.exceptions import ConvergenceWarning

from maxmargin._caller import warn
from maxmargin._threads import Threads

# A check makes progress if it closes at least this share of the gap.
_PROGRESS = 1e-3
_HAND_SIZED = 100


class Bounds(NamedTuple):
    """The objective of a model, and a proven lower bound on every model's."""

    primal: float
    dual: float  # NaN for an indefinite kernel, which has no such bound
    violation: float = math.nan  # of the optimality conditions, which then stands in for the gap
    allowance: float = 0.0  # objectives no larger than this can't be told from 0

    @property
    def is_zero(self) -> bool:
        """Say whether the optimum is 0, to within rounding."""
        return abs(self.primal) <= self.allowance and abs(self.dual) <= self.allowance

    @property
    def error(self) -> float:
        """The figure that `tol` bounds."""
        return self.violation if math.isnan(self.dual) else self.gap

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        if math.isnan(self.dual):
            return math.nan
        if self.is_zero:
            return 0.0
        size = max(abs(self.primal), abs(self.dual))
        return max(self.primal - self.dual, 0.0) / size if size < math.inf else math.inf


class Solver(Protocol):
    """Improves its state and bounds its gap. It never decides to stop."""

    @property
    def max_iter(self) -> int:
        """The limit that applies when the user gives none."""

    @property
    def patience(self) -> int:
        """How many checks in a row may make no progress before that counts as a stall."""

    def advance(self) -> bool:
        """Do one iteration, and say whether a check is now worth its cost."""

    def certify(self) -> Bounds:
        """Return the bounds of the best model and the best feasible dual point so far."""


class Stop(Enum):
    """Why a run ended, with the advice that goes with it."""

    CONVERGED = "converged", ""
    MAX_ITER = "reached max_iter", "Raise max_iter, or loosen tol."
    MAX_TIME = "reached max_time", "Raise max_time, or loosen tol."
    STALLED = "stalled", "Scale the features, {easier}, or loosen tol."


@dataclass(frozen=True)
class Settings:
    """The rules for all the runs of one fit, which share its clock."""

    tol: float
    max_iter: int | None = None
    max_time: float | None = None
    started: float = field(default_factory=time.perf_counter)

    def for_size(self, n_values: float) -> "Settings":
        """People check tiny problems by hand, and there the last digits cost next to nothing."""
        return replace(self, tol=min(self.tol, 1e-12)) if n_values <= _HAND_SIZED else self

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def out_of_time(self) -> bool:
        return self.max_time is not None and self.seconds >= self.max_time


@dataclass(frozen=True)
class Outcome:
    """How a run ended."""

    bounds: Bounds
    stop: Stop
    n_iter: int
    history: list[tuple[float, float, float]]  # seconds, primal and dual at each check

    def ending_at(self, bounds: Bounds, tol: float) -> "Outcome":
        """Return the outcome for the model that is finally kept, judged by the user's `tol`."""
        return replace(
            self, bounds=bounds, stop=Stop.CONVERGED if bounds.error <= tol else self.stop
        )

    def scaled(self, factor: float) -> "Outcome":
        """Return the outcome for an objective that is `factor` times as large."""
        bounds = Bounds(factor * self.bounds.primal, factor * self.bounds.dual)
        history = [(seconds, factor * p, factor * d) for seconds, p, d in self.history]
        return Outcome(bounds, self.stop, self.n_iter, history)


Watcher = Callable[[int, Bounds], None]


def run(solver: Solver, settings: Settings, threads: Threads, watch: Watcher) -> Outcome:
    """Advance `solver` until it proves `tol`, stalls or reaches a limit."""
    history: list[tuple[float, float, float]] = []
    n_iter = idle_checks = 0
    benchmark = Bounds(math.inf, -math.inf)
    while True:
        threads.checkpoint()
        check_is_due = solver.advance()
        n_iter += 1
        stop = None
        if n_iter >= (settings.max_iter or solver.max_iter):
            stop = Stop.MAX_ITER
        elif settings.out_of_time:
            stop = Stop.MAX_TIME
        elif not check_is_due:
            continue

        bounds = solver.certify()
        history.append((settings.seconds, bounds.primal, bounds.dual))
        watch(n_iter, bounds)
        if _improves(bounds, benchmark):
            benchmark, idle_checks = bounds, 0
        else:
            idle_checks += 1
        if bounds.error <= settings.tol:
            stop = Stop.CONVERGED
        elif stop is None and idle_checks >= solver.patience:
            stop = Stop.STALLED
        if stop is not None:
            return Outcome(bounds, stop, n_iter, history)


def _improves(bounds: Bounds, earlier: Bounds) -> bool:
    if math.isnan(bounds.dual):
        return not bounds.violation >= earlier.violation * (1 - _PROGRESS)
    if bounds.dual - earlier.dual > _PROGRESS * abs(bounds.dual):
        return True
    return bounds.primal - bounds.dual < (earlier.primal - earlier.dual) * (1 - _PROGRESS)


def warn_unless_converged(outcomes: Sequence[Outcome], tol: float, easier: str = "lower C") -> None:
    """Give one warning for a whole fit, about its worst run. `easier` eases the problem."""
    short = [outcome for outcome in outcomes if outcome.stop is not Stop.CONVERGED]
    if not short:
        return
    worst = max(short, key=lambda outcome: outcome.bounds.error)
    measure = "an optimality violation" if math.isnan(worst.bounds.dual) else "a duality gap"
    event, advice = worst.stop.value
    where = f" on {len(short)} of {len(outcomes)} subproblems" if len(outcomes) > 1 else ""
    warn(
        f"The solver {event}{where} after {worst.n_iter} iterations, with {measure} of "
        f"{worst.bounds.error:.3g} (tol is {tol:g}). "
        f"The best model found is kept. {advice.format(easier=easier)}",
        ConvergenceWarning,
    )
