"""Sums over all pairs of rows that share a query and differ in grade, without listing them.

The bits of the grades' ranks part each query again and again into an upper and a lower side. With
both sides in order of score, an upper row's pairs are runs of the lower side, which only slide on.
So a sweep costs a step for each row and bit.

Joachims, Training linear SVMs in linear time, 2006.
"""

from typing import NamedTuple

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._types import Array, Floats, Indices


class Queries(NamedTuple):
    """Query q has the rows from `starts[q]` to `starts[q + 1]`."""

    starts: Array
    owners: Indices  # each row's query
    ranks: Indices  # of each row's grade, among its query's
    weights: Floats  # a pair's is the product of its rows'


class Window(NamedTuple):
    """The band holds the pairs whose shortfall from the margin is between 0 and `width`."""

    scores: Floats
    margin: float
    width: float


class Scratch(NamedTuple):
    order: Indices
    spare: Indices
    cursors: Array  # one for each query
    tails: Floats  # three rows, each longer by one


# What `add_pairs` finds for each row: the weight of its pairs that are beyond the band, and the sum
# of their shortfalls; and then those of the band, and the sum of their squares.
N_SUMS = 5
BEYOND, BEYOND_SHORTFALL, BAND, BAND_SHORTFALL, BAND_SQUARE = range(N_SUMS)


@helper()
def _group(queries: Queries, by_score: Array, scratch: Scratch) -> None:
    """Put the rows in order of query, and within that as given."""
    for q in range(len(queries.starts) - 1):
        scratch.cursors[q] = queries.starts[q]
    for row in by_score:
        q = queries.owners[row]
        scratch.order[scratch.cursors[q]] = row
        scratch.cursors[q] += 1


@helper()
def _part(queries: Queries, scratch: Scratch, start: int, end: int, bit: int) -> tuple[int, int]:
    """Part the run of rows that agree above a bit, lower ranks first. Return its middle and end."""
    order, spare, ranks = scratch.order, scratch.spare, queries.ranks
    key, middle, stop = ranks[order[start]] >> (bit + 1), start, start
    while stop < end and ranks[order[stop]] >> (bit + 1) == key:
        row, is_lower = order[stop], not (ranks[order[stop]] >> bit) & 1
        order[middle], spare[stop - middle] = row, row
        middle, stop = middle + is_lower, stop + 1
    for k in range(stop - middle):
        order[middle + k] = spare[k]
    return middle, stop


@helper()
def _top_bit(queries: Queries, q: int) -> int:
    highest, bit = 0, -1
    for row in range(queries.starts[q], queries.starts[q + 1]):
        highest |= queries.ranks[row]
    while highest >> (bit + 1):
        bit += 1
    return bit


@helper()
def _slide(
    own: Indices, others: Indices, sign: float, weights: Floats, window: Window, tails: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    """Add up each own row's pairs. Both lists fall in `sign * score`.

    No sum is ever lessened, which would lose the digits of a narrow band. The band's older rows are
    read from `tails`, which are summed afresh when they run out. Newer ones are running sums.
    """
    scores, margin, width = window
    left = pivot = right = 0
    beyond = beyond_sum = band = band_sum = band_square = 0.0
    level = pivot_level = sign * scores[own[0]] - margin
    for row in own:
        fall, level = level - (sign * scores[row] - margin), sign * scores[row] - margin
        beyond_sum += beyond * fall
        band_square += (2 * band_sum + band * fall) * fall
        band_sum += band * fall
        while right < len(others) and sign * scores[others[right]] > level:
            weight, shortfall = weights[others[right]], sign * scores[others[right]] - level
            band, band_sum = band + weight, band_sum + weight * shortfall
            band_square, right = band_square + weight * shortfall * shortfall, right + 1
        while left < right and sign * scores[others[left]] - level >= width:
            weight, shortfall = weights[others[left]], sign * scores[others[left]] - level
            beyond, beyond_sum, left = beyond + weight, beyond_sum + weight * shortfall, left + 1
        if left > pivot:
            pivot, pivot_level, band, band_sum, band_square = right, level, 0.0, 0.0, 0.0
            tails[0, pivot] = tails[1, pivot] = tails[2, pivot] = 0.0
            for k in range(pivot - 1, left - 1, -1):
                weight, shortfall = weights[others[k]], sign * scores[others[k]] - level
                tails[0, k], tails[1, k] = (
                    tails[0, k + 1] + weight,
                    tails[1, k + 1] + weight * shortfall,
                )
                tails[2, k] = tails[2, k + 1] + weight * shortfall * shortfall
        old, old_sum, old_square = tails[0, left], tails[1, left], tails[2, left]
        since, weight = pivot_level - level, weights[row]
        sums[row, BEYOND] += weight * beyond
        sums[row, BEYOND_SHORTFALL] += weight * beyond_sum
        sums[row, BAND] += weight * (band + old)
        sums[row, BAND_SHORTFALL] += weight * (band_sum + old_sum + old * since)
        sums[row, BAND_SQUARE] += weight * (
            band_square + old_square + (2 * old_sum + old * since) * since
        )


@loop()
def add_pairs(
    queries: Queries,
    by_score: Array,
    window: Window,
    scratch: Scratch,
    as_upper: Floats,
    as_lower: Floats,
) -> None:
    """Add each pair to the sums of its upper row, and of its lower one if those are not empty."""
    _group(queries, by_score, scratch)
    tails, weights = scratch.tails, queries.weights
    for q in range(len(queries.starts) - 1):
        for bit in range(_top_bit(queries, q), -1, -1):
            start, end = queries.starts[q], queries.starts[q + 1]
            while start < end:
                middle, stop = _part(queries, scratch, start, end, bit)
                lower, upper, start = scratch.order[start:middle], scratch.order[middle:stop], stop
                if len(lower) and len(upper):
                    tails[0, 0] = tails[1, 0] = tails[2, 0] = 0.0
                    _slide(upper[::-1], lower[::-1], 1.0, weights, window, tails, as_upper)
                    if len(as_lower):
                        tails[0, 0] = tails[1, 0] = tails[2, 0] = 0.0
                        _slide(lower, upper, -1.0, weights, window, tails, as_lower)


@helper(fuse=True)
def _slide_differences(
    own: Indices, others: Indices, sign: float, weights: Floats, window: Window, values: Floats,
    total: Floats, out: Floats,
) -> None:  # fmt: skip
    scores, margin, width = window
    left = right = 0
    band = 0.0
    for row in own:
        level, before = sign * scores[row] - margin, right
        while right < len(others) and sign * scores[others[right]] > level:
            right += 1
        was_left = left
        while left < right and sign * scores[others[left]] - level >= width:
            left += 1
        if left >= before:  # None of the last band is left, and so nor is its rounding.
            band, was_left, before = 0.0, left, left
            for t in range(len(total)):
                total[t] = 0.0
        for first, last, way in ((before, right, 1.0), (was_left, left, -1.0)):
            for other in others[first:last]:
                weight = way * weights[other]
                band += weight
                for t in range(len(total)):
                    total[t] += weight * values[other, t]
        for t in range(len(total) * (left < right)):
            out[row, t] += weights[row] * (band * values[row, t] - total[t])


@loop()
def add_differences(
    queries: Queries, by_score: Array, window: Window, scratch: Scratch, values: Floats,
    total: Floats, out: Floats,
) -> None:  # fmt: skip
    """Add to each row its values' weighted differences from its partners' in the band."""
    _group(queries, by_score, scratch)
    weights = queries.weights
    for q in range(len(queries.starts) - 1):
        for bit in range(_top_bit(queries, q), -1, -1):
            start, end = queries.starts[q], queries.starts[q + 1]
            while start < end:
                middle, stop = _part(queries, scratch, start, end, bit)
                lower, upper, start = scratch.order[start:middle], scratch.order[middle:stop], stop
                if len(lower) and len(upper):
                    _slide_differences(
                        upper[::-1], lower[::-1], 1.0, weights, window, values, total, out
                    )
                    _slide_differences(lower, upper, -1.0, weights, window, values, total, out)
