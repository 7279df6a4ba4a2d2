"""Turns several classes into two-class subproblems, and their scores back into classes.

A model has one *output* for two classes, one per class for one-vs-rest, and one per pair for
one-vs-one. As in scikit-learn, a pair's output is positive for its first class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Protocol

import numpy as np

from maxmargin._estimators.inputs import Targets
from maxmargin._types import Array, Floats, Indices


@dataclass(frozen=True)
class Subproblem:
    output: int
    positive: int
    negative: int | None  # None is all the rest
    mirror: int | None = None  # an output that is this one's negative

    def select(self, targets: Targets) -> tuple[Indices, Array]:
        """Return the rows that take part, and their signs."""
        takes_part = targets.weights > 0
        if self.negative is not None and len(targets.live) > 2:
            takes_part &= (targets.codes == self.positive) | (targets.codes == self.negative)
        is_positive = (targets.codes == self.positive)[takes_part]
        return np.flatnonzero(takes_part).astype(np.uint32), 2 * is_positive.view(np.int8) - 1


@dataclass(frozen=True)
class Reduction:
    subproblems: list[Subproblem]
    idle_intercepts: Floats  # for each output, the constant score it has if nothing fits it

    @property
    def n_outputs(self) -> int:
        return len(self.idle_intercepts)

    def spread(self, rows: Floats) -> Floats:
        """Turn a row for each subproblem into a row for each output."""
        if len(rows) == self.n_outputs:
            return rows
        return self._fill(np.zeros((self.n_outputs, rows.shape[1])), rows)

    def spread_intercepts(self, intercepts: Floats) -> Floats:
        return self._fill(self.idle_intercepts.copy(), intercepts)

    def _fill(self, outputs: Floats, fitted: Floats) -> Floats:
        for subproblem, value in zip(self.subproblems, fitted, strict=True):
            outputs[subproblem.output] = value
            if subproblem.mirror is not None:
                outputs[subproblem.mirror] = -value
        return outputs


class DualPoint(Protocol):
    @property
    def support(self) -> Array: ...

    @property
    def dual_coef(self) -> Floats: ...


def merge_supports(points: Sequence[DualPoint], n_rows: int) -> tuple[Array, Floats]:
    """Return the rows that support any subproblem, and a row of coefficients for each of those."""
    is_support = np.zeros(n_rows, dtype=bool)
    for point in points:
        is_support[point.support] = True
    support = np.flatnonzero(is_support)
    positions = np.cumsum(is_support, dtype=np.uint32)
    dual_coef = np.zeros((len(points), len(support)))
    for row, point in zip(dual_coef, points, strict=True):
        row[positions[point.support] - 1] = point.dual_coef
    return support, dual_coef


def reduce_classes(n_classes: int, live: Array, pairwise: bool) -> Reduction:
    """Plan the subproblems. A class that is not `live` gets none, and can never win."""
    if n_classes == 2:
        return Reduction([Subproblem(0, 1, 0)], np.zeros(1))
    alive = set(live.tolist())
    if pairwise:
        pairs = list(combinations(range(n_classes), 2))
        return Reduction(
            [Subproblem(k, *pair) for k, pair in enumerate(pairs) if alive.issuperset(pair)],
            np.array([float(first in alive) - float(second in alive) for first, second in pairs]),
        )
    never = np.full(n_classes, -np.inf)
    if len(live) == 2:
        first, second = live.tolist()
        return Reduction([Subproblem(second, second, first, mirror=first)], never)
    return Reduction([Subproblem(code, code, None) for code in live.tolist()], never)


def class_pairs(n_classes: int) -> tuple[Array, Array]:
    """Return the first and the second class of each one-vs-one output."""
    first, second = np.triu_indices(n_classes, k=1)
    return first, second


def tally(pair_scores: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """Return each class's votes, and the sum of the scores in its favour."""
    votes, support = np.zeros((2, len(pair_scores), n_classes))
    start = 0
    for first in range(n_classes - 1):
        scores = pair_scores[:, start : start + n_classes - 1 - first]
        start += scores.shape[1]
        first_wins = scores >= 0
        votes[:, first] += first_wins.sum(axis=1)
        votes[:, first + 1 :] += ~first_wins
        support[:, first] += scores.sum(axis=1)
        support[:, first + 1 :] -= scores
    return votes, support


def class_scores(pair_scores: Floats, n_classes: int) -> Floats:
    """Return the votes, plus a tie-break that is too small to outweigh one vote."""
    votes, support = tally(pair_scores, n_classes)
    return votes + support / (3 * (np.abs(support) + 1))
