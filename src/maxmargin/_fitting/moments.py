"""Weighted means and variances that can be added up over parts of the rows."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Moments:
    """Of one column, or of each of several."""

    weight: float
    mean: Any
    variance: Any

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share, shift = other.weight / (weight or 1), other.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * other.variance
        return Moments(weight, self.mean + share * shift, variance)
