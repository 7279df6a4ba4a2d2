"""Each model as a `Dual`. Below, `score = w.phi(x) + b`, and a cost is C times a row's weight."""

import numpy as np

from maxmargin._compiled.dual import Box
from maxmargin._problems.dual import Dual
from maxmargin._types import Array, Floats, Indices


def classification(rows: Indices, signs: Array, costs: Floats, margin: float, box: Box) -> Dual:
    """Separate two classes by a wide margin.

        minimise  1/2 |w|^2 + sum(cost * loss(margin - sign * score))

    Cortes and Vapnik, Support-vector networks, 1995.
    """
    return Dual(rows, signs, costs, np.array([margin]), box, score_unit=margin)
