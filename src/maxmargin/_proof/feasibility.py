"""Makes multipliers meet the equality constraints that free intercepts bring."""

import numpy as np

from maxmargin._problems.dual import Dual
from maxmargin._types import Floats

# A sum that is off by no more than this share of its terms' sizes is right but for rounding.
_BALANCED = 1e-14


def feasible(dual: Dual, coefs: Floats, gradient: Floats) -> Floats:
    """Make coefficients that are within their bounds meet the totals too, in place. Return them.

    The nearest such, `clip(coefs + shift)`, would make every row a support vector. This keeps
    zeros and limits in place where it can. Otherwise `gradient` says which should move first.
    """
    for own, total in zip(dual.groups, dual.totals, strict=False):
        part = coefs[own]
        missing = total - part.sum()
        if abs(missing) <= _BALANCED * np.abs(part).sum():
            continue
        if total == 0:
            flows = np.array([[0, -part[part < 0].sum()], [part[part > 0].sum(), 0]])
            scales = balancing_scales(flows)
            part *= np.where(part > 0, scales[1, 0], scales[0, 1])
        else:
            lower, upper = (bounds[own] for bounds in dual.coef_bounds)
            if missing > 0:
                part[:] = _raised(part, lower, upper, missing, gradient[own])
            else:
                part[:] = 0.0 - _raised(-part, -upper, -lower, -missing, -gradient[own])
    return coefs


def _raised(coefs: Floats, lower: Floats, upper: Floats, amount: float, gradient: Floats) -> Floats:
    """Add `amount`: to the free coefficients in proportion, and then to the others one by one."""
    headroom = np.where(coefs > lower, upper - coefs, 0.0)
    if amount < headroom.sum():
        return np.minimum(coefs + amount / headroom.sum() * headroom, upper)
    raised, order = np.where(coefs > lower, upper, coefs), np.argsort(-gradient, kind="stable")
    steps = (upper - raised)[order]
    left = amount - headroom.sum() - (np.cumsum(steps) - steps)
    raised[order] = np.where(left >= steps, upper[order], raised[order] + np.maximum(left, 0.0))
    return raised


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
