"""When a check of the gap, which costs a float64 pass over every row, is worth making."""

import math
from collections.abc import Callable

from maxmargin._solvers.budget import Budget

# The running gap is only an estimate, so it must be this far inside `tol`.
_SAFETY = 0.8
# Multipliers that were shrunk by mistake are called back once the gap is this many times `tol`.
_UNSHRINK_AT = 30
# Otherwise, checks take about one part in this many of the work.
_WORK_PER_CHECK = 8
_FEW, _FAR = 10_000, 4
PYTHON_WORK = 100_000  # A round's own Python takes as long as this many multiply-adds.
# A check may end this many seconds after `max_time`.
_LATEST = 0.15


class CheckSchedule:
    def __init__(self, tol: float) -> None:
        self._tol = tol
        self._has_unshrunk = False
        self.work = 0.0  # since the last check, in multiply-adds
        self.expects_proof = False
        self._error = 0.0

    def is_far_from_the_end(self, n_multipliers: int) -> bool:
        """Say whether a round can do without an estimate of the gap, which is serial work."""
        return n_multipliers > _FEW and self._error > _FAR * _UNSHRINK_AT * self._tol

    def is_near_the_end(self, error: float, is_stuck: bool, is_shrunk: bool) -> bool:
        self._error = error
        if error <= _SAFETY * self._tol or is_stuck:
            self.expects_proof = not is_shrunk or self._has_unshrunk
        elif not is_shrunk or self._has_unshrunk or error > _UNSHRINK_AT * self._tol:
            return False
        self._has_unshrunk = True
        return True

    def is_overdue(self, check_work: float) -> bool:
        return self.work > _WORK_PER_CHECK * (check_work + PYTHON_WORK)

    def note_check(self) -> None:
        self.work, self.expects_proof = 0.0, False


class Pace:
    """Forecasts a check's time from the rounds' own, so that the last one ends by `max_time`."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._last = budget, budget.seconds
        self._rates: list[float] = []  # seconds for a multiply-add

    def note_round(self, work: float) -> None:
        if self._budget.max_time is not None:
            now = self._budget.seconds
            self._rates.append((now - self._last) / (work + PYTHON_WORK))
            self._last = now

    def is_due(self, check_work: Callable[[], float]) -> bool:
        """The least rate leaves out compiling and checks. Rounds in float32 are twice as fast."""
        rate = 2 * min(self._rates) if len(self._rates) > 2 else math.nan
        return rate > 0 and rate * check_work() > self._budget.seconds_left + _LATEST
