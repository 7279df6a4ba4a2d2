"""Rows of a dense or sparse matrix.

`span`, `entry` and `score` know the layout, so each loop is written once for both. `coef` has
one entry for each column, then the intercept.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from maxmargin._backends.cpu.jit import case, helper, loop
from maxmargin._types import Array, Floats, Indices


class Dense(NamedTuple):
    """Reads as `values - centre`, in float64, without a copy."""

    values: Array
    centre: Floats


class Sparse(NamedTuple):
    """CSR, with sorted and distinct columns in each row."""

    values: Array
    columns: Indices
    starts: Array


Rows: TypeAlias = Dense | Sparse


def span(X: Rows, row: int) -> tuple[int, int]:
    """Return the range of positions at which `entry` finds this row."""
    raise NotImplementedError


def entry(X: Rows, row: int, position: int) -> tuple[int, float]:
    """Return a column and its value."""
    raise NotImplementedError


@case(span, Dense)
def _dense_span(X: Dense, row: int) -> tuple[np.uint64, np.uint64]:
    return np.uint64(0), np.uint64(X.values.shape[1])


@case(span, Sparse)
def _sparse_span(X: Sparse, row: int) -> tuple[int, int]:
    return X.starts[row], X.starts[row + 1]


@case(entry, Dense)
def _dense_entry(X: Dense, row: int, position: int) -> tuple[int, float]:
    return position, np.float64(X.values[row, position]) - X.centre[position]


@case(entry, Sparse)
def _sparse_entry(X: Sparse, row: int, position: int) -> tuple[int, float]:
    return X.columns[position], np.float64(X.values[position])


@helper()
def copy(source: Array, target: Array) -> None:
    """Copy as much as both have room for."""
    for k in range(min(len(source), len(target))):
        target[k] = source[k]


@helper(reorder_sums=True)
def dot(first: Floats, second: Floats) -> float:
    """Multiply over the length of the first."""
    total = 0.0
    for t in range(len(first)):
        total += first[t] * second[t]
    return total


def score(X: Rows, row: int, coef: Floats) -> float:
    """Return `w.x + b`."""
    raise NotImplementedError


@case(score, Dense, reorder_sums=True)
def _dense_score(X: Dense, row: int, coef: Floats) -> float:
    total = coef[-1]
    start, stop = span(X, row)
    for position in range(start, stop):
        column, value = entry(X, row, position)
        total += value * coef[column]
    return total


@case(score, Sparse)
def _sparse_score(X: Sparse, row: int, coef: Floats) -> float:
    """Vector gathers are slower than plain loads, so four sums are kept apart by hand."""
    (at, stop), values, columns = span(X, row), X.values, X.columns
    first, second, third, fourth, one = coef[-1], 0.0, 0.0, 0.0, np.uint64(1)
    while at + np.uint64(4) <= stop:
        first, at = first + values[at] * coef[columns[at]], at + one
        second, at = second + values[at] * coef[columns[at]], at + one
        third, at = third + values[at] * coef[columns[at]], at + one
        fourth, at = fourth + values[at] * coef[columns[at]], at + one
    for position in range(at, stop):
        first += values[position] * coef[columns[position]]
    return (first + second) + (third + fourth)


@helper(reorder_sums=True)
def add_row(X: Rows, row: int, scale: float, out: Floats) -> None:
    """Add `scale * x` to the weights in `out`, leaving the intercept."""
    start, stop = span(X, row)
    for position in range(start, stop):
        column, value = entry(X, row, position)
        out[column] += scale * value


@helper(reorder_sums=True)
def score_classes(X: Rows, row: int, coef: Floats, out: Floats) -> None:
    """Write the score of each class, given weights with a column for each."""
    for t in range(coef.shape[1]):
        out[t] = coef[-1, t]
    start, stop = span(X, row)
    for position in range(start, stop):
        column, value = entry(X, row, position)
        for t in range(coef.shape[1]):
            out[t] += value * coef[column, t]


@helper()
def score_some_classes(X: Rows, row: int, classes: Indices, coef: Floats, out: Floats) -> None:
    """Write the score of `classes[i]` to `out[i]`. `out` has room for twice all the classes."""
    n_classes = coef.shape[1]
    if 6 * len(classes) > n_classes:  # Reading every class in order beats picking out this many.
        score_classes(X, row, coef, out[n_classes:])
        for i, t in enumerate(classes):
            out[i] = out[n_classes + t]
        return
    start, stop = span(X, row)
    for i, t in enumerate(classes):
        total = coef[-1, t]
        for position in range(start, stop):
            column, value = entry(X, row, position)
            total += value * coef[column, t]
        out[i] = total


@helper(reorder_sums=True)
def add_to_classes(
    X: Rows, row: int, classes: Indices, scales: Floats, constant: float, out: Floats
) -> None:
    """Add `scales[i] * [x, constant]` to the weights of `classes[i]`."""
    start, stop = span(X, row)
    for i, t in enumerate(classes):
        scale = scales[i]
        for position in range(start, stop):
            column, value = entry(X, row, position)
            out[column, t] += scale * value
        out[-1, t] += constant * scale


@loop()
def score_rows(X: Rows, rows: Indices, coef: Floats, out: Floats) -> None:
    for k, row in enumerate(rows):
        out[k] = score(X, row, coef)


@loop(reorder_sums=True)
def sizes(X: Rows, rows: Indices, power: int, out: Floats) -> None:
    """Write each row's sum of `|x| ** power`, which is 1 or 2."""
    for k, row in enumerate(rows):
        total = 0.0
        start, stop = span(X, row)
        for position in range(start, stop):
            value = entry(X, row, position)[1]
            total += value * value if power == 2 else abs(value)
        out[k] = total


@loop(reorder_sums=True)
def add_moments(X: Rows, first_row: int, weights: Floats, out: Floats) -> None:
    """Add the weighted sums of each column and of its squares, and note its largest size."""
    sums, squares, largest = out[0], out[1], out[2]
    for k, weight in enumerate(weights):
        row = np.uint64(first_row + k)
        counts, (start, stop) = np.float64(weight > 0), span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            sums[column] += weight * value
            squares[column] += weight * value * value
            size = counts * abs(value)
            largest[column] = size if size > largest[column] else largest[column]


@loop(reorder_sums=True)
def finish_moments(parts: Floats, origin: Floats, weights: Floats) -> float:
    """Turn the first part's sums into the `Columns` of all. Return the mean squared norm."""
    total = size = 0.0
    for weight in weights:
        total += weight
    for j, start in enumerate(origin):
        mean = square = reach = 0.0
        for k in range(len(parts)):
            mean, square = mean + parts[k, 0, j] / total, square + parts[k, 1, j] / total
            reach = max(reach, parts[k, 2, j])
        variance, out = square - mean * mean, parts[0]
        out[0, j], out[1, j] = start + mean, max(variance, 0.0)
        out[2, j], out[3, j] = start - reach, start + reach
        size += variance + out[0, j] ** 2
    return size


@loop(reorder_sums=True)
def add_gram_diagonal(X: Rows, rows: Indices, weights: Floats, diagonal: Floats) -> None:
    """Add the diagonal of the matrix that `add_gram` would build."""
    for k, row in enumerate(rows):
        weight = weights[k]
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            diagonal[column] += weight * value * value
        diagonal[-1] += weight


@loop(reorder_sums=True)
def add_gram(X: Rows, rows: Indices, weights: Floats, gram: Floats) -> None:
    """Add `weight * [x, 1] [x, 1]'` for each row to the lower triangle of `gram`."""
    for k, row in enumerate(rows):
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            scale = weights[k] * value
            for earlier in range(start, position + np.uint64(1)):
                other, other_value = entry(X, row, earlier)
                gram[column, other] += scale * other_value
            gram[-1, column] += scale
        gram[-1, -1] += weights[k]


@loop()
def gather(X: Rows, rows: Indices, scales: Floats, out: Array) -> None:
    """Write `scale * x` for each row into the first columns of `out`, which starts as zeros."""
    for k, row in enumerate(rows):
        scale = scales[k]
        start, stop = span(X, row)
        for position in range(start, stop):
            column, value = entry(X, row, position)
            out[k, column] = scale * value


@loop()
def add_gram_product(X: Rows, rows: Indices, weights: Floats, vector: Floats, out: Floats) -> None:
    """Add the product of `vector` and the matrix that `add_gram` would build."""
    for k, row in enumerate(rows):
        scale = weights[k] * score(X, row, vector)
        add_row(X, row, scale, out)
        out[-1] += scale


@loop()
def combine_rows(X: Rows, rows: Indices, scales: Floats, starts: Array, out: Floats) -> None:
    """Add to `out[k]` the scaled rows from `starts[k]` to `starts[k + 1]`."""
    for k in range(len(out)):
        for t in range(starts[k], starts[k + 1]):
            add_row(X, rows[t], scales[t], out[k])
