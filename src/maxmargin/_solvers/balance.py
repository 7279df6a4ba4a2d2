"""Makes multipliers feasible for free intercepts."""

import numpy as np

from maxmargin._types import Floats


def balancing_scales(flows: Floats) -> Floats:
    """Return factors in [0, 1] for `flows` after which each class sends what it receives.

    `flows[c, t]` sums the multipliers that rows of class c hold against rival t. Scaling down
    keeps every multiplier inside its box; scaling up would not.
    """
    scales = np.ones_like(flows)
    if len(flows) > 2:
        return np.divide(_circulation(flows), flows, out=scales, where=flows > 0)
    forward, backward = flows[0, 1], flows[1, 0]
    if forward > backward:
        scales[0, 1] = backward / forward
    elif backward > forward:
        scales[1, 0] = forward / backward
    return scales


def _circulation(flows: Floats) -> Floats:
    """Remove flow along shortest paths from the classes that send too much to those that get it."""
    flows = flows.copy()
    surplus = flows.sum(axis=1) - flows.sum(axis=0)
    while surplus.max() > 0:
        path = _path_to_deficit(flows, surplus)
        if not path:  # Only rounding errors are left here.
            surplus[surplus.argmax()] = 0.0
            continue
        edges = path[:-1], path[1:]
        amount = min(surplus[path[0]], -surplus[path[-1]], flows[edges].min())
        flows[edges] -= amount
        surplus[path[0]] -= amount
        surplus[path[-1]] += amount
    return flows


def _path_to_deficit(flows: Floats, surplus: Floats) -> list[int]:
    """Search breadth first from the largest surplus, trying the widest edges first."""
    paths = [[int(surplus.argmax())]]
    is_seen = np.arange(len(flows)) == paths[0][0]
    for path in paths:
        widths = np.where(is_seen, 0.0, flows[path[-1]])
        usable = np.minimum(widths, -surplus)
        if usable.max() > 0:
            return [*path, int(usable.argmax())]
        paths += [[*path, int(t)] for t in np.argsort(-widths) if widths[t] > 0]
        is_seen |= widths > 0
    return []
