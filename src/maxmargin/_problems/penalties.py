"""What a linear model pays for its weights.

With a penalty in place of `1/2 |w|^2`, the dual of `_problems.dual` pays the penalty's conjugate
at w(alpha). The rest of it stays as it is.

Zou and Hastie, Regularization and variable selection via the elastic net, 2005.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._types import Array


@dataclass(frozen=True)
class Penalty:
    """`l1 * |w|_1 + l2 / 2 * |w|^2`. Each method works in the precision of its argument."""

    l1: float
    l2: float

    def value(self, w: Array) -> Any:
        return self.l1 * np.abs(w).sum() + self.l2 / 2 * np.vdot(w, w)

    def conjugate(self, dual_w: Array) -> Any:
        """Return the largest `dual_w . w - value(w)`."""
        excess = np.maximum(np.abs(dual_w) - self.l1, 0)
        if not self.l2:
            return math.inf if excess.any() else 0.0
        return np.vdot(excess, excess) / (2 * self.l2)

    def best_dual(self, gain: Any, dual_w: Array) -> tuple[float, Any]:
        """Return a factor of at most 1 on some multipliers, and a bound below their objective.

        One that shrinks `dual_w` to within `l1` leaves nothing to pay. The gain is concave, so it
        shrinks by no more.
        """
        largest = np.abs(dual_w).max(initial=0)
        factor = self.l1 / largest if largest > self.l1 else 1.0
        whole = gain - self.conjugate(dual_w)
        return (1.0, whole) if whole >= factor * gain else (float(factor), factor * gain)


L2 = Penalty(l1=0.0, l2=1.0)
