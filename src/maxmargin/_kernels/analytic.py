"""A built-in kernel among some points: how it may be computed, and what that rounds off."""

import math
from typing import Any

import numpy as np

from maxmargin._kernels.formula import Formula
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._types import Array, Floats, Indices

# `|x|^2 + |z|^2 - 2 x.z` cancels. This is the largest `gamma * |x|^2` that float64 bears.
_FLOAT64_UP_TO = 1e4


class Analytic(KernelMatrix):
    def __init__(
        self, formula: Formula, left_norms: Floats, right_norms: Floats, longest_row: int,
        used: Array | None,
    ) -> None:  # fmt: skip
        """The norms are squared. `used` marks the rows that will be asked for, if not all."""
        self.formula, self._squared_norms, self._longest_row = formula, left_norms, longest_row
        own = left_norms if used is None else left_norms[used]
        largest = max(own[own.argmax()], 0 if right_norms is left_norms else right_norms.max())
        self._radius = formula.gamma * float(largest)
        formula.require_finite(self._radius)
        self.is_definite = formula.is_definite
        self.by_distance = formula.is_radial and self._radius > _FLOAT64_UP_TO

    def norms(self, points: Indices) -> Floats:
        return self.formula.norms(self._squared_norms[points])

    def entry_error(self, dtype: Any) -> float:
        """An inner product's error is magnified by the degree, or by the terms that it cancels."""
        product_error = 1 + math.sqrt(self._longest_row) / 4
        if self.by_distance:
            return 2.0**-52 * product_error
        if self.formula.name == "poly":
            return float(np.finfo(dtype).eps) * product_error * self.formula.degree
        # A proof should also survive a recheck whose distances are in float64.
        return product_error * max(float(np.finfo(dtype).eps) * (1 + self._radius), 2.0**-55)

    @property
    def _suits_float32(self) -> bool:
        return self.formula.is_radial and 1e-30 < self.formula.gamma < 1e30

    def _offer_float32(self, radius: float) -> None:
        """Each product and each partial sum rounds once, and so do the inputs and `exp`."""
        self.float32_error = 2.0**-24 * ((self._longest_row + 12) * 2 * radius + 16)
