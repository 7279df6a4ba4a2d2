"""Makes multipliers feasible for free intercepts."""

import numpy as np

from maxmargin._types import Floats


def balancing_scales(flows: Floats) -> Floats:
    """Return factors in [0, 1] for `flows` after which each class sends what it receives.

    `flows[c, t]` sums the multipliers that rows of class c hold against rival t. Scaling down
    keeps every multiplier inside its box; scaling up would not.
    """
    forward, backward = flows[0, 1], flows[1, 0]
    scales = np.ones((2, 2))
    if forward > backward:
        scales[0, 1] = backward / forward
    elif backward > forward:
        scales[1, 0] = forward / backward
    return scales
