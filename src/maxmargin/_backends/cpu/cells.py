"""Products with a sharp RBF kernel, a cell of neighbouring points at a time.

Points are scaled so that the kernel is `2^-(squared distance)`.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.kernel import exp2
from maxmargin._backends.cpu.lanes import BYTES, load, store, use_widest_registers
from maxmargin._backends.cpu.tickets import take
from maxmargin._types import Array, Floats, Indices

CELL = 128  # points at most; a whole number of lanes in either precision


class Boxes(NamedTuple):
    """A row for each cell: the least and the greatest of each feature among its points."""

    low: Floats
    high: Floats


class Packed(NamedTuple):
    """The features that vary within each cell, less their `low`. Often most don't vary."""

    starts: Array  # cell c has `features[starts[c]:starts[c + 1]]`
    features: Indices
    values: Array  # a row of CELL for each of those


class Sources(NamedTuple):
    """Some columns of the kernel, in groups that each lie in one cell."""

    points: Floats
    coefs: Array
    starts: Array
    cells: Indices


@loop()
def bound(points: Floats, members: Indices, low: Floats, high: Floats) -> None:
    """Widen a box to hold some points."""
    use_widest_registers()
    for i in members:
        point = points[i]
        for f in range(len(low)):
            low[f], high[f] = min(low[f], point[f]), max(high[f], point[f])


@helper(reorder_sums=True)
def _gaps(low: Floats, high: Floats, other_low: Floats, other_high: Floats) -> tuple[float, float]:
    """Return two boxes' squared distance, and its part from where the first has no width."""
    whole = flat = 0.0
    for f in range(len(low)):
        gap = max(max(low[f] - other_high[f], other_low[f] - high[f]), 0.0)
        whole += gap * gap
        flat += gap * gap * (low[f] == high[f])
    return whole, flat


@loop()
def mark_near(left: Boxes, right: Boxes, reach: float, tickets: Array, is_near: Array) -> None:
    """Mark the pairs of cells whose squared distance is at most `reach`."""
    use_widest_registers()
    while True:
        a = take(tickets)
        if a >= len(left.low):
            return
        for b in range(len(right.low)):
            is_near[a, b] = (
                _gaps(left.low[a], left.high[a], right.low[b], right.high[b])[0] <= reach
            )


@loop()
def add_products(
    boxes: Boxes, packed: Packed, is_near: Array, cells: Indices, sources: Sources, reach: float,
    tickets: Array, room: Array, out: Floats,
) -> None:  # fmt: skip
    """Add to `out[c]`, for each of `cells`, all the sources within `reach` of that cell.

    Differences are squared, since an inner product would cancel. `room` has two rows.
    """
    use_widest_registers()
    width, values, sums, shifted = BYTES // room.itemsize, packed.values, room[0], room[1]
    while True:
        turn = take(tickets)
        if turn >= len(cells):
            return
        c = cells[turn]
        low, high, first = boxes.low[c], boxes.high[c], packed.starts[c]
        features = packed.features[first : packed.starts[c + 1]]
        for g, other in enumerate(sources.cells):
            if not is_near[c, other]:
                continue
            sums[:CELL] = 0.0
            for j in range(sources.starts[g], sources.starts[g + 1]):
                point = sources.points[j]
                least, flat = _gaps(low, high, point, point)
                if least > reach:
                    continue
                for k, f in enumerate(features):
                    shifted[k] = point[f] - low[f]
                for lane in range(0, CELL, width):
                    before = load(sums, lane)
                    t = before * 0.0 - flat
                    for k in range(len(features)):
                        difference = load(values, (first + k) * CELL + lane) - shifted[k]
                        t = t - difference * difference
                    is_float32 = isinstance(sums[0], np.float32)
                    store(sums, lane, before + exp2(t, is_float32) * sources.coefs[j])
            for i in range(CELL):
                out[c, i] += sums[i]
