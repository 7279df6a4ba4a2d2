"""Kernel values in float32 or float64, a strip of columns at a time."""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.jit import case, helper, loop
from maxmargin._backends.cpu.lanes import (
    BYTES,
    Lanes,
    at_least,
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

RBF, POLY, SIGMOID = range(3)

_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_SHORT_SERIES = tuple(np.float32(term) for term in _SERIES[-7:])


class Panel(NamedTuple):
    """Some columns of a kernel matrix: the value is `f(x . z + x's offset + z's offset)`.

    `f` is `2^t` for RBF, `t^degree` for POLY, and `(2^t - 1) / (2^t + 1)` for SIGMOID.
    The arrays are padded to whole strips, each as wide as `Lanes`.
    """

    kind: int
    degree: int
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
def _finish(panel: Panel, t: Lanes, block: Array, k: int, first: int, sums: Floats) -> None:
    """Apply `f` to the strip of row k that begins at column `first`, and store it or sum it."""
    is_float32 = isinstance(panel.edge[0], np.float32)  # Only the RBF kernel ever is.
    if is_float32 or panel.kind == RBF:
        values = exp2(t, is_float32)
    elif panel.kind == SIGMOID:
        values = 2.0 / (1.0 + exp2(0.0 - at_least(t, -860.0), False)) - 1.0
    else:
        values, degree = t * 0.0 + 1.0, panel.degree
        while degree:
            values = values * t if degree % 2 else values
            t, degree = t * t, degree // 2
    if len(panel.coefs):
        sums[k] += total(values * load(panel.coefs, first))
    elif first + len(panel.edge) <= block.shape[1]:
        store(block, k * block.shape[1] + first, values)
    else:
        store(panel.edge, 0, values)
        copy(panel.edge, block[k, first:])


@loop()
def finish_rows(panel: Panel, block: Array, row_offsets: Floats, sums: Floats) -> None:
    """Turn inner products into kernel values in place, or add their weighted sums to `sums`."""
    use_widest_registers()
    width = BYTES // block.itemsize
    for k in range(len(block)):
        for first in range(0, block.shape[1], width):
            if first + width <= block.shape[1]:
                products = load(block, k * block.shape[1] + first)
            else:
                copy(block[k, first:], panel.edge)
                products = load(panel.edge, 0)
            t = products + (load(panel.offsets, first) + row_offsets[k])
            _finish(panel, t, block, k, first, sums)


@helper()
def _pack(X: Rows, rows: Indices, width: int, packed: Packed) -> int:
    """Copy the entries of as many rows as there is room for, and return how many that is."""
    count = packed.starts[0] = 0
    for k in range(min(len(rows), len(packed.starts) - 1)):
        start, stop = span(X, rows[k])
        if count + np.int64(stop - start) > len(packed.values):
            return k
        for position in range(start, stop):
            column, packed.values[count] = entry(X, rows[k], position)
            packed.places[count] = column * width
            count += 1
        packed.starts[k + 1] = count
    return min(len(rows), len(packed.starts) - 1)


@helper()
def _products(packed: Packed, k: int, strip: Array, t: Lanes) -> Lanes:
    """Add to t the inner products of packed row k with the points of a strip."""
    for position in range(np.uint64(packed.starts[k]), np.uint64(packed.starts[k + 1])):
        t = t + packed.values[position] * load(strip, packed.places[position])
    return t


@loop()
def lay_strips(X: Rows, columns: Indices, scale: float, strips: Array) -> None:
    """Set `strips[s, feature]`, which start as zeros, to that feature of each point in strip s."""
    width = strips.shape[2]
    for k, row in enumerate(columns):
        start, stop = span(X, row)
        for position in range(start, stop):
            feature, value = entry(X, row, position)
            strips[k // width, feature, k % width] = scale * value


@loop()
def fused_rows(
    X: Rows, rows: Indices, strips: Array, packed: Packed, panel: Panel, block: Array,
    offsets: Floats, sums: Floats, tickets: Array, turn: int,
) -> None:  # fmt: skip
    """As `finish_rows`, but find the products too, which then never leave the registers.

    Each ticket is for `turn` rows. A strip and the packed rows stay in the nearest cache together.
    `offsets` are of all X's rows.
    """
    use_widest_registers()
    width = BYTES // strips.itemsize
    top = turn * take(tickets)
    while top < len(rows):
        bottom = min(top + turn, len(rows))
        while top < bottom:
            n_packed = _pack(X, rows[top:bottom], width, packed)
            for s in range(len(strips)):
                strip = strips[s]
                for k in range(n_packed):
                    t = load(panel.offsets, s * width) + offsets[rows[top + k]]
                    _finish(panel, _products(packed, k, strip, t), block, top + k, s * width, sums)
            top += n_packed
        top = turn * take(tickets)


class Lazy(NamedTuple):
    """An RBF kernel among a few points, whose rows are computed when they are first asked for.

    A working set's steps touch only some rows, and take less time than writing them all would.
    """

    values: Array
    slots: Array  # each point's row in `values`, or -1; and last, the number of rows in use
    strips: Array
    packed: Packed
    offsets: Array


@loop()
def pack(X: Rows, rows: Indices, width: int, packed: Packed) -> None:
    _pack(X, rows, width, packed)


@case(slot_of, Lazy)
def _computed_slot(block: Lazy, i: int) -> int:
    values, slots, strips, packed, offsets = block
    if slots[i] < 0:
        slots[i], width = slots[-1], strips.shape[2]
        slots[-1] += 1
        for s in range(len(strips)):
            t = _products(packed, i, strips[s], load(offsets, s * width) + offsets[i])
            store(values, slots[i] * values.shape[1] + s * width, exp2(t, True))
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
