"""Visiting rows out of order, quickly: shuffling, and loading rows before they are needed."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from maxmargin._backends.cpu.jit import case, helper, loop
from maxmargin._backends.cpu.rows import Dense, Rows, Sparse
from maxmargin._types import Indices

# The processor is slow to follow a row by itself, but more of it than this would crowd the cache.
_MOST_AHEAD = 256


@loop()
def shuffle(order: Indices, seed: int) -> None:
    """Fisher-Yates with SplitMix64, which takes a tenth of the time of NumPy's shuffle."""
    state = np.uint64(seed)
    for last in range(len(order) - 1, 0, -1):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        other = (bits >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start loading an array's element, by its offset in memory. Any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [address, integer(0), integer(3), integer(1)])

    return types.void(array, types.int64), generate


def prefetch_row(X: Rows, row: int) -> None:
    """Start loading a row, or the beginning of a long one."""
    raise NotImplementedError


@case(prefetch_row, Dense)
def _prefetch_dense(X: Dense, row: int) -> None:
    for offset in range(0, min(X.values.shape[1], _MOST_AHEAD), 64 // X.values.itemsize):
        prefetch(X.values, np.int64(row) * X.values.shape[1] + offset)


@case(prefetch_row, Sparse)
def _prefetch_sparse(X: Sparse, row: int) -> None:
    start = np.int64(X.starts[row])
    for offset in range(start, min(np.int64(X.starts[row + 1]), start + _MOST_AHEAD) + 8, 16):
        prefetch(X.values, offset)
        prefetch(X.values, offset + 8)
        prefetch(X.columns, offset)


@helper()
def look_ahead(X: Rows, rows: Indices, order: Indices, position: int) -> int:
    """Prefetch for rows that come a little after `position`. Return one of their members."""
    prefetch(rows, order[min(position + 12, len(order) - 1)])
    member = order[min(position + 4, len(order) - 1)]
    prefetch_row(X, rows[member])
    return member
