"""The built-in kernels. Each is a function of an inner product, or of a squared distance.

`values` defines them. The backends' loops build the same from `terms`, and tests hold them to it.
"""

import math
from dataclasses import dataclass
from typing import Any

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

    @property
    def is_radial(self) -> bool:
        return self.name == "rbf"

    @property
    def is_definite(self) -> bool:
        return self.is_radial or (self.name == "poly" and self.coef0 >= 0)

    def values(self, measures: Any, xp: Any = np) -> Any:
        """`measures` are squared distances if it is radial, and else inner products."""
        if self.is_radial:
            return xp.exp(-self.gamma * measures)
        bases = self.gamma * measures + self.coef0
        return bases**self.degree if self.name == "poly" else xp.tanh(bases)

    def norms(self, squared_norms: Floats) -> Floats:
        """Return points' lengths in the feature space, or a bound on them."""
        if self.name != "poly":
            return np.ones(len(squared_norms))
        return (self.gamma * squared_norms + abs(self.coef0)) ** (self.degree / 2)

    def terms(self, left_norms: Floats, right_norms: Floats) -> tuple[float, Floats, Floats]:
        """Return the factor on `x . z`, and each side's offsets, as `compiled.Panel` takes them."""
        if self.is_radial:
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
