"""Rows of 0s and 1s. Under every measure, an overlap is a count of common bits.

A register holds one feature of hundreds of points. A row's overlaps with them all are the sum of
its own features' registers, which is kept in binary: a register, or *plane*, for each digit.

Klarqvist, Mula and Lemire, Efficient computation of positional population counts, 2021.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.lanes import (
    REGISTER_BYTES,
    Lanes,
    load_register,
    store,
    use_widest_registers,
)
from maxmargin._backends.cpu.rows import Rows, entry, span
from maxmargin._types import Array, Indices

# A strip's point k is in lane `k % LANES`, at bit `k // LANES`.
DIGITS, LANES = 16, REGISTER_BYTES // 2
WIDTH = DIGITS * LANES
GROUP = 8  # features are added at a time


@loop()
def pack_bits(X: Rows, words: Array) -> bool:
    """Fill 64-bit words, which start as zeros. Return False at the first value that is no bit."""
    for row in range(len(words)):
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            if value * (value - 1) != 0:
                return False
            place = np.int64(column)
            words[row, place >> 6] |= np.int64(value) << (place & 63)
    return True


@helper()
def _list_ones(words: Array, places: Indices) -> int:
    """Write where each of a row's features starts within a strip. Return how many it has."""
    count = 0
    for t, word in enumerate(words):
        while word:
            places[count] = (64 * t + trailing_zeros(word)) * LANES
            word, count = word & (word - 1), count + 1
    return count


@loop()
def lay_bits(words: Array, columns: Indices, places: Indices, strips: Array) -> None:
    """Fill the strips, which start as zeros."""
    for k, row in enumerate(columns):
        strip, lane, bit = strips[k // WIDTH], k % LANES, 1 << k % WIDTH // LANES
        for place in places[: _list_ones(words[row], places)]:
            strip[place + lane] |= bit


@helper()
def _added(total: Lanes, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Return the last digit of three bits' sum, and the carry."""
    partial = first ^ second
    return total ^ partial, (first & second) | (total & partial)


@helper()
def _added_four(ones: Lanes, twos: Lanes, strip: Array, at: Indices) -> tuple[Lanes, Lanes, Lanes]:
    ones, carry = _added(ones, load_register(strip, at[0]), load_register(strip, at[1]))
    ones, other = _added(ones, load_register(strip, at[2]), load_register(strip, at[3]))
    twos, fours = _added(twos, carry, other)
    return ones, twos, fours


@helper()
def _count(strip: Array, places: Indices, n_planes: int, planes: Array, counts: Array) -> None:
    ones = twos = fours = load_register(strip, 0) & 0
    for digit in range(3, n_planes):
        store(planes, digit * LANES, ones)
    for at in range(0, len(places), GROUP):
        ones, twos, carry = _added_four(ones, twos, strip, places[at:])
        ones, twos, other = _added_four(ones, twos, strip, places[at + 4 :])
        fours, carry = _added(fours, carry, other)
        for digit in range(3, n_planes):
            plane = load_register(planes, digit * LANES)
            store(planes, digit * LANES, plane ^ carry)
            carry = plane & carry
    for bit in range(DIGITS):
        own = (ones >> bit & 1) | (twos >> bit & 1) << 1 | (fours >> bit & 1) << 2
        store(counts, bit * LANES, own)
    for digit in range(3, n_planes):
        plane = load_register(planes, digit * LANES)
        for bit in range(DIGITS):
            own = load_register(counts, bit * LANES) | (plane >> bit & 1) << digit
            store(counts, bit * LANES, own)


@loop()
def common_bits(
    words: Array, rows: Indices, strips: Array, places: Indices, scratch: Array, out: Array
) -> None:
    """Write some rows' overlaps with the strips' points. A strip's last feature is all zeros."""
    use_widest_registers()
    planes, counts = scratch[0], scratch[1]
    for k, row in enumerate(rows):
        count, n_planes = _list_ones(words[row], places), 3
        while count >> n_planes:
            n_planes += 1
        while count % GROUP:
            places[count], count = strips.shape[1] - LANES, count + 1
        for s in range(len(strips)):
            _count(strips[s], places[:count], n_planes, planes, counts)
            own = out[k, s * WIDTH : (s + 1) * WIDTH]
            for j in range(len(own)):
                own[j] = counts[j]
