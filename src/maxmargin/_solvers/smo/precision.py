"""Whether the running gradient is updated in float32 or in float64. The proof is float64."""

import math
from typing import Any

import numpy as np

from maxmargin._problems.kernel import Problem
from maxmargin._types import Floats

# Below this many kernel entries, float32 saves less than a second check would cost.
_FLOAT32_FROM = 100_000
# float32 is given up when the error in a score would be this share of the score unit.
_LARGEST_ERROR = 1e-3


class Precision:
    def __init__(self, problem: Problem) -> None:
        is_large = len(problem.dual.rows) ** 2 >= _FLOAT32_FROM
        self.dtype: Any = (
            np.float32 if problem.kernel.float32_error < 1 and is_large else np.float64
        )
        self._n_failures = 0

    @property
    def is_trusted_float32(self) -> bool:
        return self.dtype is np.float32 and not self._n_failures

    def note_failed_proof(self) -> None:
        """A gradient that promises a proof and then fails it twice is not good enough."""
        self._n_failures += 1
        if self._n_failures >= 2:
            self.dtype = np.float64

    def widen_if_swamped(self, coefs: Floats, score_unit: float) -> bool:
        """Move to float64 if these coefficients are too large for float32. Say whether it did."""
        if (
            self.dtype is np.float64
            or 1e-7 * math.sqrt(coefs @ coefs) <= _LARGEST_ERROR * score_unit
        ):
            return False
        self.dtype = np.float64
        return True

    def widen_if_ruined(self, coefs: Floats, score_unit: float) -> bool:
        """The same, for steps so long that float32's errors alone may have led to them."""
        if self.dtype is np.float64 or 1e-7 * np.abs(coefs).max() <= score_unit:
            return False
        self.dtype = np.float64
        return True
