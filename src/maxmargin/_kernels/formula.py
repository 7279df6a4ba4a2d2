"""The built-in kernels. Each is a *measure* of two rows, and a *link* from that to its value.

`Formula.values` defines the links. The backends' loops restate them, and tests hold them to it.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxmargin._kernels.measures import HARMONIC, LEAST, PRODUCT, Measure
from maxmargin._types import Data, Floats


class Definition(NamedTuple):
    measure: Measure
    link: str  # "exp" of the distance; or "power", "tanh" or "ratio" of the overlap
    parameters: tuple[str, ...] = ()  # Any other is neutral: gamma and degree 1, and coef0 0.
    takes_negatives: bool = True

    @property
    def counts_from_zero(self) -> bool:
        """It is for counts or sets, which centring would spoil."""
        return not self.takes_negatives or self.link == "ratio"


KERNELS = {
    "linear": Definition(PRODUCT, "power"),
    "rbf": Definition(PRODUCT, "exp", ("gamma",)),
    "poly": Definition(PRODUCT, "power", ("degree", "gamma", "coef0")),
    "sigmoid": Definition(PRODUCT, "tanh", ("gamma", "coef0")),
    "laplacian": Definition(LEAST, "exp", ("gamma",)),
    "chi2": Definition(HARMONIC, "exp", ("gamma",), takes_negatives=False),
    "intersection": Definition(LEAST, "power", takes_negatives=False),
    "tanimoto": Definition(PRODUCT, "ratio"),
}


@dataclass(frozen=True)
class Formula:
    name: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    @property
    def measure(self) -> Measure:
        return KERNELS[self.name].measure

    @property
    def link(self) -> str:
        return KERNELS[self.name].link

    @property
    def is_radial(self) -> bool:
        """It is a function of the distance."""
        return self.link == "exp"

    @property
    def is_stationary(self) -> bool:
        """It is a function of `x - z`, so rows may be centred."""
        return self.is_radial and bool(self.measure.metric)

    @property
    def is_definite(self) -> bool:
        return self.link != "tanh" and (self.link != "power" or self.coef0 >= 0)

    def term(self, x: Any, z: Any, xp: Any = np) -> Any:
        """Return a feature's part in the sum that `values` takes."""
        return self.measure.distance(x, z) if self.is_radial else self.measure.overlap(x, z, xp)

    def values(self, measures: Any, sizes: Any = None, xp: Any = np) -> Any:
        """`measures` are distances or overlaps. A ratio needs the sums of both rows' `sizes`."""
        if self.is_radial:
            return xp.exp(-self.gamma * measures)
        if self.link == "ratio":
            are_empty = sizes == 0
            return (measures + are_empty) / (sizes - measures + are_empty)
        bases = self.gamma * measures + self.coef0
        return bases**self.degree if self.link == "power" else xp.tanh(bases)

    def of_overlaps(self, overlaps: Any, sizes: Any, xp: Any = np) -> Any:
        return self.values(sizes - 2 * overlaps if self.is_radial else overlaps, sizes, xp)

    def block(self, X: Data, Z: Data) -> Floats:
        """Return the kernel between each row of X and each of Z, in their own precision."""
        measure = self.measure
        return self.of_overlaps(
            measure.overlaps(X, Z), measure.sizes(X)[:, None] + measure.sizes(Z)
        )

    def norms(self, sizes: Floats) -> Floats:
        """Return points' lengths in the feature space, or a bound on them."""
        if self.link != "power":
            return np.ones(len(sizes))
        return (self.gamma * sizes + abs(self.coef0)) ** (self.degree / 2)

    def offsets(self, left_sizes: Floats, right_sizes: Floats) -> tuple[float, Floats, Floats]:
        """Return the factor on an overlap, and each side's offsets, as in `compiled.Panel`."""
        if self.is_radial:
            rate = self.gamma * math.log2(math.e)
            return 2 * rate, -rate * left_sizes, -rate * right_sizes
        if self.link == "ratio":
            return -1.0, left_sizes, right_sizes
        unit = 2 * math.log2(math.e) if self.link == "tanh" else 1.0
        offsets = np.zeros(len(left_sizes)), np.full(len(right_sizes), unit * self.coef0)
        return unit * self.gamma, *offsets

    def require_finite(self, radius: float) -> None:
        """`radius` is gamma times the largest size."""
        if self.link == "power" and self.degree * np.log10(1 + radius + abs(self.coef0)) > 100:
            mend = ", or lower gamma or degree" * bool(KERNELS[self.name].parameters)
            name = "polynomial" if self.name == "poly" else self.name
            raise ValueError(f"The {name} kernel overflows on this data. Scale the features{mend}.")
