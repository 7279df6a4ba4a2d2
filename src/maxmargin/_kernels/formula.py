"""The built-in kernels' parameters, and their values in the form that the loops take."""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin._types import Floats

KERNEL_PARAMETERS = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}


@dataclass(frozen=True)
class Formula:
    name: str
    gamma: float
    degree: int
    coef0: float

    def terms(self, left_norms: Floats, right_norms: Floats) -> tuple[float, Floats, Floats]:
        """Return the factor on `x . z`, and each side's offsets, as `compiled.Panel` takes them."""
        if self.name == "rbf":
            rate = self.gamma * math.log2(math.e)
            return 2 * rate, -rate * left_norms, -rate * right_norms
        unit = 2 * math.log2(math.e) if self.name == "sigmoid" else 1.0
        offsets = np.zeros(len(left_norms)), np.full(len(right_norms), unit * self.coef0)
        return unit * self.gamma, *offsets

    def require_finite(self, radius: float) -> None:
        """`radius` is the largest `gamma * |x|^2`."""
        if self.name == "poly" and self.degree * np.log10(1 + radius + abs(self.coef0)) > 100:
            raise ValueError(
                "The polynomial kernel overflows on this data. "
                "Scale the features, or lower gamma or degree."
            )
