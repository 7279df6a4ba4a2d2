"""A regressor's targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

import numpy as np

from maxmargin._arrays import LARGEST_VALUE
from maxmargin._fitting.inputs import check_column, check_sample_weight
from maxmargin._fitting.moments import Moments
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class NumberTally:
    """The targets of those rows that have any weight."""

    moments: Moments
    lowest: float
    highest: float

    def __add__(self, other: "NumberTally") -> "NumberTally":
        ends = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return NumberTally(self.moments + other.moments, *ends)

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.moments.variance)) if self.lowest < self.highest else 0.0


@dataclass(frozen=True)
class Numbers:
    """Some rows' targets and sample weights."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, y: Data, sample_weight: Data, n_rows: int) -> "Numbers":
        return cls(as_numbers(check_column(y, n_rows)), check_sample_weight(sample_weight, n_rows))

    def tally(self) -> NumberTally:
        values, weights = self.values[self.weights > 0], self.weights[self.weights > 0]
        if not len(values):
            return NumberTally(Moments(0.0, 0.0, 0.0), np.inf, -np.inf)
        shares = weights / weights.sum()
        mean = float(shares @ values)
        moments = Moments(float(weights.sum()), mean, float(shares @ (values - mean) ** 2))
        return NumberTally(moments, float(values.min()), float(values.max()))

    def tallies(self) -> Iterator[tuple[NumberTally, Array]]:
        """Given a row for each of several fits, yield one tally for all. It only sets a scale."""
        yield (
            Numbers(self.values.ravel(), self.weights.ravel()).tally(),
            np.arange(len(self.values)),
        )


class Unlabelled(Numbers):
    """Rows that have weights, but no targets."""

    @classmethod
    def of(cls, y: Data, sample_weight: Data, n_rows: int) -> Numbers:
        return cls(np.zeros(n_rows), check_sample_weight(sample_weight, n_rows))

    def tally(self) -> NumberTally:
        return NumberTally(Moments(float(self.weights.sum()), 0.0, 0.0), 0.0, 0.0)


def as_numbers(y: Array, task: str = "Regression") -> Floats:
    if y.dtype.kind not in "biuf":
        for row, value in enumerate(y.tolist() if y.dtype.kind in "OSU" else y):
            if y.dtype.kind != "O" or not isinstance(value, Real | Decimal | np.bool_):
                raise ValueError(
                    f"{task} needs numbers, but y holds {value!r} at row {row} (counted from "
                    "0). Convert y to numbers and drop any gaps, or use a classifier."
                )
    numbers = np.array(y, dtype=np.float64)
    is_valid = np.abs(numbers) <= LARGEST_VALUE
    if is_valid.all():
        return numbers
    row = int(np.argmin(is_valid))
    value, where = numbers[row], f"at row {row} (counted from 0)"
    if np.isfinite(value):
        raise ValueError(f"y holds {value:g} {where}, which overflows. Scale the target.")
    name = "NaN" if np.isnan(value) else "infinity"
    raise ValueError(f"y holds {name} {where}. Drop the rows that have no target.")
