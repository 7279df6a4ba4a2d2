"""Products with a matrix of few columns, which is stored in tiles: `[tile, column, row]`.

A tile's column fills the lanes, so each product is vectorised however few the columns are.
"""

import numpy as np

from maxmargin._backends.cpu.jit import helper
from maxmargin._backends.cpu.lanes import BYTES, load, store, total
from maxmargin._backends.cpu.rows import Rows, entry, span
from maxmargin._types import Array, Floats, Indices

HEIGHT = BYTES // 8


@helper()
def fill(X: Rows, rows: Indices, signs: Array, stride: int, constant: float, tiles: Floats) -> None:
    """Write `sign * [x, constant]` for one row in `stride`, and zeros after those."""
    for t in range(len(tiles)):
        tile, top = tiles[t], t * HEIGHT * stride
        for j in range(len(tile)):
            for place in range(HEIGHT):
                tile[j, place] = 0.0
        for place, k in enumerate(range(top, min(top + HEIGHT * stride, len(rows)), stride)):
            sign, (start, stop) = np.float64(signs[k]), span(X, rows[k])
            for position in range(start, stop):
                column, value = entry(X, rows[k], position)
                tile[column, place] = sign * value
            tile[-1, place] = sign * constant


@helper()
def multiply(tiles: Floats, vector: Floats, out: Floats) -> None:
    """Write each row's product with `vector`."""
    for t in range(len(tiles)):
        tile = tiles[t]
        sums = load(tile, 0) * vector[0]
        for j in range(1, len(vector)):
            sums = sums + load(tile, j * HEIGHT) * vector[j]
        store(out, t * HEIGHT, sums)


@helper()
def subtract_rows(tiles: Floats, weights: Floats, out: Floats) -> None:
    """Take the weighted sum of the rows from `out`."""
    for t in range(len(tiles)):
        tile = tiles[t]
        own = load(weights, t * HEIGHT)
        for j in range(len(out)):
            out[j] -= total(own * load(tile, j * HEIGHT))


@helper()
def add_gram(tiles: Floats, rows: Indices, weights: Floats, spare: Floats, gram: Floats) -> None:
    """Add `weight * x x'` for each listed row to the upper triangle of `gram`.

    `spare` is a tile of finite values, with one more column.
    """
    size = len(gram)
    for start in range(0, len(rows), HEIGHT):
        for place in range(HEIGHT):
            spare[size, place] = 0.0
        for place, row in enumerate(rows[start : start + HEIGHT]):
            tile, spare[size, place] = tiles[row // HEIGHT], weights[start + place]
            for j in range(size):
                spare[j, place] = tile[j, row % HEIGHT]
        for i in range(size):
            weighted = load(spare, i * HEIGHT) * load(spare, size * HEIGHT)
            for j in range(i, size):
                gram[i, j] += total(weighted * load(spare, j * HEIGHT))
