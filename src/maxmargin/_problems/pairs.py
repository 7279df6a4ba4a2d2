"""The problem of ranking, over pairs of rows that may be too many to list.

    minimise  1/2 |w|^2 + C * sum(weight_i * weight_j * loss(margin - w.(x_i - x_j)))

The sum is over the pairs in one query with `grade_i > grade_j`. It is the primal of `dual`, with a
multiplier for each pair and no intercept. w(alpha) needs only the multipliers' net sum at each row.

Joachims, Optimizing search engines using clickthrough data, 2002.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin._arrays import runs
from maxmargin._backends.cpu import ranks as compiled
from maxmargin._backends.cpu.dual import Box
from maxmargin._backends.cpu.ranks import Queries, Scratch, Window
from maxmargin._types import Array, Floats, Indices


class Pairs:
    """The pairs among some rows. Each array that it takes or gives is in the order of `rows`."""

    def __init__(self, rows: Indices, queries: Array, grades: Floats, weights: Floats) -> None:
        order = np.lexsort((grades, queries))
        queries, grades, n_rows = queries[order], grades[order], len(rows)
        is_first = np.append(True, queries[1:] != queries[:-1])
        levels = np.cumsum(is_first | np.append(True, grades[1:] != grades[:-1]))
        owners = is_first.cumsum() - 1
        starts = np.append(np.flatnonzero(is_first), n_rows)
        ranks = (levels - levels[starts[owners]]).astype(np.uint32)
        self.rows = rows[order]
        self.queries = Queries(starts, owners.astype(np.uint32), ranks, weights[order])
        self._scratch = Scratch(
            np.empty(n_rows, np.uint32),
            np.empty(n_rows, np.uint32),
            np.empty(len(starts), np.int64),
            np.empty((3, n_rows + 1)),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def sums(self, window: Window, by_score: Array, both_sides: bool = False) -> Floats:
        """Return `add_pairs`' sums for each row as the upper one, and then perhaps as the lower."""
        sums = np.zeros((1 + both_sides, len(self), compiled.N_SUMS))
        as_lower = sums[1] if both_sides else sums[0, :0]
        compiled.add_pairs(self.queries, by_score, window, self._scratch, sums[0], as_lower)
        return sums

    def differences(self, window: Window, by_score: Array, values: Floats) -> Floats:
        """Multiply some columns by the Laplacian of the band's pairs."""
        out, total = np.zeros(values.shape), np.empty(values.shape[1])
        values = np.ascontiguousarray(values)
        compiled.add_differences(self.queries, by_score, window, self._scratch, values, total, out)
        return out

    def accuracy(self, scores: Floats) -> float:
        """Return the share of the pairs' weight that is in order. A tie counts as half."""
        lead = self._weight_in_order(scores) - self._weight_in_order(-scores)
        return (1 + lead / (self.weight() or math.nan)) / 2

    def weight(self) -> float:
        return self._weight_in_order(self.queries.ranks.astype(np.float64))

    def _weight_in_order(self, scores: Floats) -> float:
        sums = self.sums(Window(-scores, 0.0, 0.0), np.argsort(-scores))
        return float(sums[0, :, compiled.BEYOND].sum())


@dataclass(frozen=True)
class RankingProblem:
    rows: Indices
    queries: Array
    grades: Floats
    weights: Floats
    C: float
    margin: float
    box: Box

    @property
    def n_pairs(self) -> float:
        """Those within each query, ties included."""
        sizes = np.bincount(self.queries)
        return float(sizes @ (sizes - 1) / 2)

    def listed(self) -> tuple[Array, Array]:
        """Return the positions of each pair's upper row, and of its lower one."""
        order = np.lexsort((self.grades, self.queries))
        queries, grades, places = self.queries[order], self.grades[order], np.arange(len(order))
        is_first = np.append(True, queries[1:] != queries[:-1])
        is_new = is_first | np.append(True, grades[1:] != grades[:-1])
        starts, ends = (np.maximum.accumulate(places * marks) for marks in (is_first, is_new))
        return order.repeat(ends - starts), order[runs(starts, ends - starts)]
