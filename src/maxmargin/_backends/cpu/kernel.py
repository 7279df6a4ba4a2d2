"""Kernel values in float32 or float64, a strip of columns at a time."""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.jit import case, helper, loop
from maxmargin._backends.cpu.lanes import (
    BYTES,
    Lanes,
    at_least,
    at_most,
    lanes_of,
    load,
    store,
    times_two_to_the,
    total,
    use_widest_registers,
)
from maxmargin._backends.cpu.rows import Rows, copy, entry, span
from maxmargin._backends.cpu.smo import slot_of
from maxmargin._backends.cpu.tickets import take
from maxmargin._types import Array, Floats, Indices

MEASURES, LINKS = ("product", "least", "harmonic"), ("exp", "power", "tanh", "ratio")
_PRODUCT, _LEAST, _HARMONIC = range(len(MEASURES))
_EXP, _POWER, _TANH, _RATIO = range(len(LINKS))

_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_SHORT_SERIES = tuple(np.float32(term) for term in _SERIES[-7:])


class Panel(NamedTuple):
    """Some columns of a kernel matrix: `t = scale * overlap + x's offset + z's offset`.

    The links give `2^t`, `t^degree`, `(2^t - 1) / (2^t + 1)` and `overlap / t`.
    The arrays are padded to whole strips, each as wide as `Lanes`.
    """

    measure: int
    link: int
    degree: int
    scale: float
    offsets: Array
    coefs: Array  # if not empty, each kernel row is reduced to its weighted sum, and not stored
    edge: Array  # workspace for one strip of a kernel row


class Packed(NamedTuple):
    """Workspace for a few rows, in the panel's precision."""

    values: Array
    places: Indices  # where each value's column starts within a strip
    starts: Indices


@helper()
def exp2(x: Lanes, is_float32: bool) -> Lanes:
    """Return `2^k * 2^r`, where k is whole and r is small. It stops short of slow denormals."""
    x = at_least(x, -86.0 if is_float32 else -860.0)
    rounder = 1.5 * 2.0 ** (23 if is_float32 else 52)  # Adding this leaves k in the lowest bits.
    shifted = x + rounder
    r = x - (shifted - rounder)
    if is_float32:
        series = r * _SHORT_SERIES[0] + _SHORT_SERIES[1]
        for short_term in _SHORT_SERIES[2:]:
            series = series * r + short_term
    else:
        series = r * _SERIES[0] + _SERIES[1]
        for term in _SERIES[2:]:
            series = series * r + term
    return times_two_to_the(series, shifted)


@helper()
def _linked(panel: Panel, overlaps: Lanes, first: int, row_offset: float) -> Lanes:
    """Return the kernel values of a row's strip that begins at column `first`."""
    is_float32 = isinstance(panel.edge[0], np.float32)  # Only the first two links ever are.
    if panel.link == _RATIO:
        speck = 1e-30 if is_float32 else 1e-290  # It makes 1 of two rows of zeros.
        return (overlaps + speck) / (row_offset - overlaps + load(panel.offsets, first) + speck)
    t = overlaps * panel.scale + (load(panel.offsets, first) + row_offset)
    if is_float32 or panel.link == _EXP:
        return exp2(t, is_float32)
    if panel.link == _TANH:
        return 2.0 / (1.0 + exp2(0.0 - at_least(t, -860.0), False)) - 1.0
    values, degree = t * 0.0 + 1.0, panel.degree
    while degree:
        values = values * t if degree % 2 else values
        t, degree = t * t, degree // 2
    return values


@helper()
def _put(panel: Panel, values: Lanes, block: Array, k: int, first: int, sums: Floats) -> None:
    """Store a strip of row k, or sum it."""
    if len(panel.coefs):
        sums[k] += total(values * load(panel.coefs, first))
    elif first + len(panel.edge) <= block.shape[1]:
        store(block, k * block.shape[1] + first, values)
    else:
        store(panel.edge, 0, values)
        copy(panel.edge, block[k, first:])


@loop()
def finish_rows(panel: Panel, block: Array, row_offsets: Floats, sums: Floats) -> None:
    """Turn overlaps into kernel values in place, or add their weighted sums to `sums`."""
    use_widest_registers()
    width = BYTES // block.itemsize
    for k in range(len(block)):
        for first in range(0, block.shape[1], width):
            if first + width <= block.shape[1]:
                overlaps = load(block, k * block.shape[1] + first)
            else:
                copy(block[k, first:], panel.edge)
                overlaps = load(panel.edge, 0)
            _put(panel, _linked(panel, overlaps, first, row_offsets[k]), block, k, first, sums)


@helper()
def _placed(measure: int, column: int, value: float, strips: Array) -> tuple[int, float]:
    """Values of opposite signs have no least overlap, so each sign has a half of the strip."""
    if measure == _LEAST:
        return np.int64(column) + (value < 0) * (strips.shape[1] // 2), abs(value)
    return np.int64(column), value


@helper()
def _pack(X: Rows, rows: Indices, measure: int, strips: Array, packed: Packed) -> int:
    """Copy the non-zeros of as many rows as there is room for, and return how many that is."""
    count = packed.starts[0] = 0
    for k in range(min(len(rows), len(packed.starts) - 1)):
        start, stop = span(X, rows[k])
        if count + np.int64(stop - start) > len(packed.values):
            return k
        for position in range(start, stop):
            column, value = entry(X, rows[k], position)
            place, value = _placed(measure, column, value, strips)
            rounded = packed.values.dtype.type(value)
            packed.values[count], packed.places[count] = rounded, place * strips.shape[2]
            count += rounded != 0  # Reading it back from the array would stall the loop.
        packed.starts[k + 1] = count
    return min(len(rows), len(packed.starts) - 1)


@helper()
def _overlaps(measure: int, packed: Packed, k: int, strip: Array) -> Lanes:
    """Return those of packed row k with the points of a strip."""
    sums, (values, places, starts) = lanes_of(strip.dtype.type(0)), packed
    start, stop = np.uint64(starts[k]), np.uint64(starts[k + 1])
    if measure == _PRODUCT:
        for at in range(start, stop):
            sums = sums + values[at] * load(strip, places[at])
    elif measure == _LEAST:
        for at in range(start, stop):
            sums = sums + at_most(values[at], load(strip, places[at]))
    else:
        for at in range(start, stop):
            x, z = values[at], load(strip, places[at])
            sums = sums + (x + x) * (z / (x + z))
    return sums


@loop()
def sparse_overlaps(X: Rows, rows: Indices, measure: int, right: Rows, out: Array) -> None:
    """Write the overlaps of some rows with the columns of `right`, which is an inverted index."""
    for k, row in enumerate(rows):
        own = out[k]
        for j in range(len(own)):
            own[j] = 0.0
        start, stop = span(X, row)
        for position in range(start, stop):
            column, x = entry(X, row, position)
            first, last = span(right, column)
            for at in range(first, last):
                j, z = entry(right, column, at)
                if measure == _PRODUCT:
                    own[j] += x * z
                elif measure == _LEAST:
                    own[j] += min(abs(x), abs(z)) * ((x > 0) == (z > 0))
                elif x:
                    own[j] += (x + x) * (z / (x + z))


@loop()
def lay_strips(X: Rows, columns: Indices, measure: int, strips: Array) -> None:
    """Set `strips[s, feature]`, which start as zeros, to that feature of each point in strip s."""
    width = strips.shape[2]
    for k, row in enumerate(columns):
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            place, value = _placed(measure, column, value, strips)
            strips[k // width, place, k % width] = value


@loop()
def fused_rows(
    X: Rows, rows: Indices, strips: Array, packed: Packed, panel: Panel, block: Array,
    offsets: Floats, sums: Floats, tickets: Array, turn: int,
) -> None:  # fmt: skip
    """As `finish_rows`, but find the overlaps too, which then never leave the registers.

    Each ticket is for `turn` rows. A strip and the packed rows stay in the nearest cache together.
    `offsets` are of all X's rows.
    """
    use_widest_registers()
    width = BYTES // strips.itemsize
    top = turn * take(tickets)
    while top < len(rows):
        bottom = min(top + turn, len(rows))
        while top < bottom:
            n_packed = _pack(X, rows[top:bottom], panel.measure, strips, packed)
            for s in range(len(strips)):
                strip = strips[s]
                for k in range(n_packed):
                    overlaps = _overlaps(panel.measure, packed, k, strip)
                    values = _linked(panel, overlaps, s * width, offsets[rows[top + k]])
                    _put(panel, values, block, top + k, s * width, sums)
            top += n_packed
        top = turn * take(tickets)


class Lazy(NamedTuple):
    """A float32 kernel among a few points, whose rows are computed when they are first asked for.

    A working set's steps touch only some rows, and take less time than writing them all would.
    """

    values: Array
    slots: Array  # each point's row in `values`, or -1; and last, the number of rows in use
    strips: Array
    packed: Packed
    panel: Panel  # Its offsets are the rows' too.


@loop()
def pack(X: Rows, rows: Indices, measure: int, strips: Array, packed: Packed) -> None:
    _pack(X, rows, measure, strips, packed)


@case(slot_of, Lazy)
def _computed_slot(block: Lazy, i: int) -> int:
    values, slots, strips, packed, panel = block
    if slots[i] < 0:
        slots[i], width = slots[-1], strips.shape[2]
        slots[-1] += 1
        for s in range(len(strips)):
            overlaps = _overlaps(panel.measure, packed, i, strips[s])
            own = _linked(panel, overlaps, s * width, panel.offsets[i])
            store(values, slots[i] * values.shape[1] + s * width, own)
    return slots[i]


@loop()
def pick(
    cached: Array, slots: Array, members: Indices, missing: Array, fresh: Array, block: Array
) -> None:
    """Fill the kernel among `members`. `fresh` is that among the `missing`, which have no slot."""
    for k, slot in enumerate(slots):
        if slot >= 0:
            for j, column in enumerate(members):
                block[k, j] = cached[slot, column]
    for a, k in enumerate(missing):
        for j, slot in enumerate(slots):
            if slot >= 0:
                block[k, j] = block[j, k]
        for b, j in enumerate(missing):
            block[k, j] = fresh[a, b]


@loop(reorder_sums=True)
def add_rows(cached: Array, chosen: Indices, coefs: Floats, start: int, out: Floats) -> None:
    """Add a weighted sum of the chosen kernel rows, from column `start` on."""
    use_widest_registers()
    for k, slot in enumerate(chosen):
        values, weight = cached[slot, start:], coefs[k]
        for j in range(len(out)):
            out[j] += weight * values[j]
