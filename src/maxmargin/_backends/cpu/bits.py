"""Rows of 0s and 1s, at 64 to a word. Under every measure, an overlap is a count of common bits."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from maxmargin._backends.cpu.jit import loop
from maxmargin._backends.cpu.lanes import use_widest_registers
from maxmargin._backends.cpu.rows import Rows, entry, span
from maxmargin._types import Array, Indices


@intrinsic
def _n_ones(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, values: builder.ctpop(values[0])


@loop()
def pack_bits(X: Rows, words: Array) -> bool:
    """Fill the words, which start as zeros. Return False at the first value that is no bit."""
    for row in range(len(words)):
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            if value * (value - 1) != 0:
                return False
            place = np.int64(column)
            words[row, place >> 6] |= np.int64(value) << (place & 63)
    return True


@loop()
def common_bits(left: Array, rows: Indices, right: Array, out: Array) -> None:
    """Write the overlaps of some rows of `left` with all those of `right`."""
    use_widest_registers()
    for k, row in enumerate(rows):
        x = left[row]
        for j in range(len(right)):
            z, count = right[j], 0
            for t in range(len(x)):
                count += _n_ones(x[t] & z[t])
            out[k, j] = count
