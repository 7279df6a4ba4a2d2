"""Copies of parts of a sparse matrix, laid out for solvers that work a column at a time."""

import numpy as np

from maxmargin._backends.cpu.jit import loop
from maxmargin._backends.cpu.rows import Sparse
from maxmargin._types import Array, Floats, Indices


@loop()
def pick_columns(X: Sparse, is_chosen: Array, places: Indices, out: Sparse) -> None:
    """Copy each chosen column to its place. `out` has one entry to spare."""
    (values, columns, starts), (new_values, new_columns, new_starts) = X, out
    at = np.uint64(0)
    for row in range(len(starts) - 1):
        start, first = starts[row], at
        # Noting every entry, and keeping some, beats a branch that can't be predicted.
        for position in range(start, starts[row + 1]):
            new_columns[at] = position - start
            at += np.uint64(is_chosen[columns[position]])
        for k in range(first, at):
            position = start + new_columns[k]
            new_columns[k], new_values[k] = places[columns[position]], values[position]
        new_starts[row + 1] = at


@loop()
def transpose(X: Sparse, rows: Indices, scales: Floats, out: Sparse) -> None:
    """Write `scale * [x, 1]` for each row as a column of `out`, whose starts are 0 at first."""
    ends, one = out.starts[1:], np.uint64(1)
    for row in rows:
        for position in range(X.starts[row], X.starts[row + 1]):
            ends[X.columns[position]] += one
    total = np.uint64(0)
    for j in range(len(ends)):
        ends[j], total = total, total + ends[j]
    for k, row in enumerate(rows):
        for position in range(X.starts[row], X.starts[row + 1]):
            at = ends[X.columns[position]]
            out.columns[at], out.values[at] = k, scales[k] * X.values[position]
            ends[X.columns[position]] = at + one
        out.columns[ends[-1]], out.values[ends[-1]] = k, scales[k]
        ends[-1] += one
