"""A built-in kernel among some points: how it may be computed, and what that rounds off."""

import math
from typing import Any

import numpy as np

from maxmargin._kernels.formula import Formula
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._types import Array, Floats, Indices

# `size + size - 2 * overlap` cancels. Gamma times a size is a *radius*, and float64 bears this one.
_FLOAT64_UP_TO = 1e4
# Within this factor of 1, no product leaves the range of float32.
_FLOAT32_RANGE = 1e20


class Analytic(KernelMatrix):
    def __init__(
        self, formula: Formula, left_sizes: Floats, right_sizes: Floats, longest_row: int,
        used: Array | None,
    ) -> None:  # fmt: skip
        """`used` marks the rows that will be asked for, if not all."""
        self.formula, self._sizes, self._longest_row = formula, left_sizes, longest_row
        own = left_sizes if used is None else left_sizes[used]
        largest = max(own[own.argmax()], 0 if right_sizes is left_sizes else right_sizes.max())
        self._radius = formula.gamma * float(largest)
        formula.require_finite(self._radius)
        self.is_definite = formula.is_definite
        self.by_distance = formula.is_radial and self._radius > _FLOAT64_UP_TO
        self._suits_float32 = formula.is_radial and _is_moderate(formula.gamma)
        if formula.link == "ratio":  # Nothing cancels, whatever the sizes are.
            self._radius = 1.0
            self._suits_float32 = all(_is_moderate(s[s > 0]) for s in (left_sizes, right_sizes))

    def norms(self, points: Indices) -> Floats:
        return self.formula.norms(self._sizes[points])

    def entry_error(self, dtype: Any) -> float:
        return self._own_error(dtype) + self.input_error

    def _own_error(self, dtype: Any) -> float:
        """An overlap's error is magnified by the degree, or by the terms that it cancels."""
        product_error = 1 + math.sqrt(self._longest_row) / 4
        if self.by_distance:
            return 2.0**-52 * product_error
        if self.formula.link == "power":
            return float(np.finfo(dtype).eps) * product_error * self.formula.degree
        # A proof should also survive a recheck whose distances are in float64.
        return product_error * max(float(np.finfo(dtype).eps) * (1 + self._radius), 2.0**-55)

    def _offer_float32(self, radius: float) -> None:
        """Each product and each partial sum rounds once, and so do the inputs and `exp`."""
        self.float32_error = 2.0**-24 * ((self._longest_row + 12) * 2 * radius + 16)


def _is_moderate(values: Any) -> bool:
    return bool(np.all((values > 1 / _FLOAT32_RANGE) & (values < _FLOAT32_RANGE)))
