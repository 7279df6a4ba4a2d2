"""Sums up a column of numbers, part by part, and finds the bulk of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from maxmargin._types import Array, Floats

_MOST_POINTS, _END_POINTS, _MOST_KNOTS = 500, 50, 128
# Values are far off if a gap of this many times the others' range parts them from those.
_FAR = 3
_MOST_FAR_OFF = 0.1  # at each end, as a share of all, unless they are one value
_FEWEST_IN_BULK = 8  # different values, to give a range that means anything


class Spread(NamedTuple):
    """If many numbers are different, each point stands for those just below it."""

    n_missing: int
    mean: float
    variance: float
    points: Floats  # in order
    ranks: Array  # how many numbers are at most each point

    @classmethod
    def of(cls, values: Floats) -> "Spread":
        numbers = np.sort(values[~np.isnan(values)])
        ends = np.flatnonzero(np.diff(numbers, append=np.inf))
        mean, variance = (numbers.mean(), numbers.var()) if len(numbers) else (0.0, 0.0)
        return cls._thinned(len(values) - len(numbers), mean, variance, numbers[ends], ends + 1)

    @classmethod
    def merged(cls, parts: Sequence["Spread"]) -> "Spread":
        gaps, means, variances, points, ranks = zip(*parts, strict=True)
        moments = pooled([part.n_values for part in parts], means, variances)
        distinct, places = np.unique(np.concatenate(points), return_inverse=True)
        masses = np.bincount(places, np.concatenate([np.diff(r, prepend=0) for r in ranks]))
        return cls._thinned(sum(gaps), *moments, distinct, np.cumsum(masses).astype(int))

    @classmethod
    def _thinned(
        cls, n_missing: int, mean: float, variance: float, points: Floats, ranks: Array
    ) -> "Spread":
        if len(points) > _MOST_POINTS:
            wanted = np.append(np.linspace(1, ranks[-1], _MOST_POINTS), _middle(ranks[-1]))
            ends = np.arange(-_END_POINTS, _END_POINTS) % len(points)
            widest = np.argpartition(np.diff(points), -4)[-4:]  # No gap is lost, or made.
            kept = np.unique(np.hstack([np.searchsorted(ranks, wanted), ends, widest, widest + 1]))
            points, ranks = points[kept], ranks[kept]
        return cls(n_missing, float(mean), float(variance), points, ranks)

    @property
    def n_values(self) -> int:
        return int(self.ranks[-1]) if len(self.ranks) else 0

    @property
    def masses(self) -> Array:
        return np.diff(self.ranks, prepend=0)

    @property
    def median(self) -> float:
        middle = np.searchsorted(self.ranks, _middle(self.n_values))
        return float(self.points[middle].mean()) if self.n_values else 0.0

    @property
    def bulk(self) -> tuple[float, float] | None:
        """The ends of the values that are not far off, if any are."""
        points, last = self.points, len(self.points) - 1
        if last < _FEWEST_IN_BULK:
            return None
        n_far = max(2, _MOST_FAR_OFF * self.n_values)
        low = max(1, int(self.ranks.searchsorted(n_far, "right")))
        high = min(last - 1, int(self.ranks.searchsorted(self.n_values - n_far)))
        gaps = points[1:] - points[:-1]
        if low >= high or gaps.max() <= _FAR * (points[high] - points[low]):
            return None
        # From the middle, each end takes in its next value, until neither can.
        while True:
            reach = _FAR * (points[high] - points[low])
            is_near = gaps <= (reach if high - low >= _FEWEST_IN_BULK - 1 else np.inf)
            takes_lower, takes_higher = low > 0 and is_near[low - 1], high < last and is_near[high]
            if not (takes_lower or takes_higher):
                return (
                    None if (low, high) == (0, last) else (float(points[low]), float(points[high]))
                )
            low, high = low - int(takes_lower), high + int(takes_higher)

    def rank_curve(self) -> tuple[Floats, Floats]:
        """Return some points, and their ranks, at about variance 1 and with the median's at 0.

        Equal values count by the root of their number. Else a common one, such as 0, would leave
        the others little room.
        """
        if not self.n_values:
            return np.zeros(1), np.zeros(1)
        widths = np.sqrt(self.masses)
        ranks = (widths.cumsum() - widths / 2) / widths.sum()
        wanted = (
            ranks if len(ranks) <= _MOST_KNOTS else np.linspace(ranks[0], ranks[-1], _MOST_KNOTS)
        )
        kept = np.unique(ranks.searchsorted(wanted))
        knots, ranks = self.points[kept], ranks[kept] * np.sqrt(12)
        return knots, ranks - np.interp(self.median, knots, ranks)

    def clipped(self, low: float, high: float) -> "Spread":
        points = self.points.clip(low, high)
        mean, variance = pooled(self.masses.tolist(), points, np.zeros(len(points)))
        return self._replace(mean=mean, variance=variance, points=points)


def _middle(count: int) -> list[int]:
    return [(count + 1) // 2, count // 2 + 1]


def pooled(counts: Sequence[int], means: Any, variances: Any) -> tuple[Any, Any]:
    shares = np.divide(counts, max(1, sum(counts)))
    mean = shares @ means
    return mean, shares @ (np.subtract(means, mean) ** 2 + variances)
