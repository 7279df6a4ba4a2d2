"""Turns inner products into kernel values, in float32 or float64, a line at a time."""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._compiled.jit import helper, loop
from maxmargin._compiled.rows import Rows, entry, span
from maxmargin._types import Array, Floats, Indices

RBF, POLY, SIGMOID = range(3)

_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_SHORT_SERIES = tuple(np.float32(term) for term in _SERIES[-7:])


class Panel(NamedTuple):
    """Some columns of a kernel matrix: the value is `f(x . z + x's offset + z's offset)`."""

    kind: int
    degree: int
    offsets: Array
    weights: Array  # if not empty, each line is reduced to its weighted sum


@helper(fuse=True)
def _exp32(x: np.float32) -> np.float32:
    """`exp` for x <= 0 in plain arithmetic, which vectorises: `2^k * exp(r)` with a small r."""
    x = x if x > np.float32(-60) else np.float32(-60)  # Denormal products would be slow.
    k = np.rint(x * np.float32(1 / math.log(2)))
    r = x - k * np.float32(0.693359375) + k * np.float32(2.12194440e-4)
    total = np.float32(0)
    for term in _SHORT_SERIES:
        total = total * r + term
    return total * np.int32((np.int32(k) + np.int32(127)) << np.int32(23)).view(np.float32)


@helper(fuse=True)
def _exp64(x: float) -> float:
    x = x if x > -600.0 else -600.0
    k = np.rint(x * (1 / math.log(2)))
    r = x - k * 6.93147180369123816490e-01 - k * 1.90821492927058770002e-10
    total = 0.0
    for term in _SERIES:
        total = total * r + term
    return total * np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)


@helper()
def _finish(panel: Panel, line: Array, offset: float) -> None:
    offsets = panel.offsets
    if isinstance(line[0], np.float32):  # Only the RBF kernel is ever computed in float32.
        for j in range(len(line)):
            line[j] = _exp32(line[j] + (offsets[j] + np.float32(offset)))
    elif panel.kind == RBF:
        for j in range(len(line)):
            line[j] = _exp64(line[j] + (offsets[j] + offset))
    elif panel.kind == SIGMOID:
        for j in range(len(line)):
            decay = _exp64(-2 * abs(line[j] + offsets[j]))
            line[j] = math.copysign((1 - decay) / (1 + decay), line[j] + offsets[j])
    elif 2 <= panel.degree <= 3:
        for j in range(len(line)):
            base = line[j] + offsets[j]
            line[j] = base * base * (base if panel.degree == 3 else 1.0)
    else:
        for j in range(len(line)):
            line[j] = (line[j] + offsets[j]) ** panel.degree


@helper(reorder_sums=True)
def _dot(line: Array, weights: Array) -> float:
    total = line.dtype.type(0)
    for j in range(len(weights)):
        total += line[j] * weights[j]
    return total


@loop()
def finish_lines(panel: Panel, lines: Array, row_offsets: Floats, sums: Floats) -> None:
    """Turn inner products into kernel values in place, and add any weighted sums to `sums`."""
    for k in range(len(lines)):
        _finish(panel, lines[k], row_offsets[k])
        if len(panel.weights):
            sums[k] += _dot(lines[k], panel.weights)


@helper(fuse=True)
def _multiply(X: Rows, row: int, values: Array, line: Array) -> None:
    """Write a row's products with every column, four of its entries at a time."""
    for j in range(len(line)):
        line[j] = 0
    position, stop = span(X, row)
    one, number = np.uint64(1), line.dtype.type
    while position + np.uint64(4) <= stop:
        (p, a), (q, b) = entry(X, row, position), entry(X, row, position + one)
        (r, c), (s, d) = entry(X, row, position + one + one), entry(X, row, position + np.uint64(3))
        for j in range(len(line)):
            line[j] = (
                line[j] + number(a) * values[p, j] + number(b) * values[q, j]
                + number(c) * values[r, j] + number(d) * values[s, j]
            )  # fmt: skip
        position += np.uint64(4)
    for rest in range(position, stop):
        p, a = entry(X, row, rest)
        for j in range(len(line)):
            line[j] += number(a) * values[p, j]


@loop()
def sparse_lines(
    X: Rows,
    rows: Indices,
    points: Array,
    panel: Panel,
    lines: Array,
    row_offsets: Floats,
    sums: Floats,
) -> None:
    """As `finish_lines`, but find the products too. For sums, one line is room enough."""
    for k, row in enumerate(rows):
        line = lines[0 if len(panel.weights) else k]
        _multiply(X, row, points, line)
        _finish(panel, line, row_offsets[k])
        if len(panel.weights):
            sums[k] += _dot(line, panel.weights)


@loop()
def pick(lines: Array, slots: Array, columns: Indices, block: Array) -> None:
    """Fill each row of `block` whose slot is not negative with some columns of that line."""
    for k, slot in enumerate(slots):
        if slot >= 0:
            for j, column in enumerate(columns):
                block[k, j] = lines[slot, column]


@loop(reorder_sums=True)
def add_lines(lines: Array, chosen: Indices, weights: Floats, start: int, out: Floats) -> None:
    """Add a weighted sum of the chosen lines, from column `start` on."""
    for k, line in enumerate(chosen):
        values, weight = lines[line, start:], weights[k]
        for j in range(len(out)):
            out[j] += weight * values[j]
