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

    def best_dual(self, gain: Any, dual_w: Array) -> tuple[float, Any]:
        """Return a factor of at most 1 on some multipliers, and a bound below their objective.

        One that shrinks `dual_w` to within `l1` leaves nothing to pay. The gain is concave, so it
        shrinks by no more.
        """
        sizes = np.abs(dual_w)
        if (largest := sizes.max(initial=0)) <= self.l1:
            return 1.0, gain
        factor, whole = self.l1 / largest, -math.inf
        if self.l2:  # Left whole, they pay the conjugate: the largest `dual_w . w - value(w)`.
            excess = np.maximum(sizes - self.l1, 0)
            whole = gain - np.vdot(excess, excess) / (2 * self.l2)
        return (1.0, whole) if whole >= factor * gain else (float(factor), factor * gain)


L2 = Penalty(l1=0.0, l2=1.0)
