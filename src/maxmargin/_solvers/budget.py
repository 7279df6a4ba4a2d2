"""A fit's `tol` and limits, which every stage obeys, and the ways in which a run may end."""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from maxmargin import _clock
from maxmargin._proof.bounds import Bounds

_HAND_SIZED = 100
# Once `max_time` is up, work that is under way has this many seconds to end by itself.
GRACE = 0.1


@dataclass(frozen=True)
class Budget:
    """All the problems of one fit share its clock. `max_iter` is for each."""

    tol: float
    max_iter: int | None = None
    max_time: float | None = None
    started: float = field(default_factory=_clock.now)

    def for_size(self, n_values: float) -> "Budget":
        """People check tiny problems by hand, and there the last digits cost next to nothing."""
        return replace(self, tol=min(self.tol, 1e-12)) if n_values <= _HAND_SIZED else self

    def after(self, n_iter: int) -> "Budget":
        return replace(self, max_iter=self.max_iter - n_iter) if self.max_iter and n_iter else self

    @property
    def seconds(self) -> float:
        return _clock.now() - self.started

    @property
    def seconds_left(self) -> float:
        return math.inf if self.max_time is None else self.max_time - self.seconds

    @property
    def deadline(self) -> float:
        """The clock's reading from which work is cut short."""
        return math.inf if self.max_time is None else self.started + self.max_time + GRACE


class Stop(IntEnum):
    OVERRAN = 0  # It has used up its stage's allowance, or has had none yet.
    CONVERGED = 1
    MAX_ITER = 2
    MAX_TIME = 3
    STALLED = 4
    ROUNDING = 5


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
