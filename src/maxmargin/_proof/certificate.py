"""What the linear and the kernel proofs of a `Dual` share.

A proof is a model's objective, and a feasible dual point's below it. Both come from a fresh pass
over the rows, never from a solver's running sums, and with an allowance for rounding.
"""

import math

import numpy as np

from maxmargin._backends.cpu import intercepts
from maxmargin._problems.dual import Dual
from maxmargin._types import Floats


def tube_loss(shortfall: float, mass: float, score_unit: float, tol: float) -> float:
    """Price a hard tube's largest shortfall, by the sum of the multipliers.

    No stretch can make a model meet a tube, so it need do that only to within `tol`.
    """
    return mass * max(shortfall, 0.0) if shortfall <= tol * score_unit else math.inf


def best_intercepts(dual: Dual, coefs: Floats, scores: Floats, guess: Floats, tol: float) -> Floats:
    """Return each group's best intercept for these scores: of an interval, the midpoint."""
    room = np.empty(len(dual)), np.empty(len(dual), np.uint32)
    found = intercepts.best_intercepts(dual.terms, coefs, scores, guess[0], tol, *room)
    return np.array(found[: len(dual.groups)])
