"""One `max_time`, shared out among several fits."""

import math

from maxmargin import _clock

# Folds and searches may take this share of the time, and the model that is kept has the rest.
FOR_VALIDATION = 0.75
_AN_INSTANT = 1e-9


class TimeBudget:
    def __init__(self, seconds: float | None) -> None:
        self._deadline = _clock.now() + (math.inf if seconds is None else seconds)

    @property
    def is_spent(self) -> bool:
        return _clock.now() >= self._deadline

    @property
    def seconds_left(self) -> float:
        """Always above 0, and infinite if there is no limit."""
        return self.share() or math.inf

    def less(self, seconds: float) -> "TimeBudget":
        """Return a budget that ends so much sooner."""
        return TimeBudget(self._deadline - _clock.now() - seconds)

    def share(self, fraction: float = 1.0) -> float | None:
        """Return a part of the time that is left, as a value for `max_time`."""
        if self._deadline == math.inf:
            return None
        return max(_AN_INSTANT, min(fraction, 1.0) * (self._deadline - _clock.now()))

    def within(self, max_time: float | None) -> float | None:
        """Return the time that is left, or a fit's own limit if that is less."""
        return min(filter(None, (self.share(), max_time)), default=None)
