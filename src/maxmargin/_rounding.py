"""The allowance for rounding, which is part of every reported gap.

It comes from the sizes of the terms that are summed. Where float64's allowance would matter, a
check is repeated as an *audit*, in extended precision and with that precision's allowance. If the
proof then rests on the audit's scores, the model finds its own in that precision too.

Higham and Mary, A new approach to probabilistic rounding error analysis, 2019.
"""

import math
from typing import Any, NamedTuple

import numpy as np

# It has 11 more bits on x86, and 60 on ARM under Linux. Elsewhere it is float64, and gains nothing.
EXTENDED = np.longdouble
EPSILON = 2.0**-52
# Sums that differ by no more than this share of their terms are taken as tied.
TIE = 16 * EPSILON
# A model's objective is known to at least this share of itself, or else it is audited.
OBJECTIVE_ACCURACY = 1e-6
# Kernel entries' errors have random signs, so their sum seldom strays by this many deviations.
DEVIATIONS = 4


class Estimate(NamedTuple):
    """A computed value, and how far it may be from the exact one."""

    value: float
    error: float = 0.0
    scoring_error: float = 0.0  # as in `Bounds`

    @property
    def highest(self) -> float:
        return self.value + self.error

    @property
    def lowest(self) -> float:
        return self.value - self.error


def epsilon(dtype: Any) -> float:
    return EPSILON if dtype is np.float64 else float(np.finfo(dtype).eps)


def sum_error(n_terms: float, dtype: Any = np.float64) -> float:
    """Return the error of a sum, as a share of the sum of its terms' sizes."""
    return (4 + math.sqrt(n_terms)) * epsilon(dtype)
