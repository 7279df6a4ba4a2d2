"""Turns several classes into two-class subproblems, and their scores back into classes.

A model has one *output* for two classes, one per class for one-vs-rest, and one per pair for
one-vs-one. As in scikit-learn, a pair's output is positive for its first class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Protocol, TypeAlias

import numpy as np

from maxmargin._estimators.inputs import Targets
from maxmargin._types import Array, Floats, Indices


@dataclass(frozen=True)
class TwoSides:
    """One class against another, or against the rest."""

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
class AllClasses:
    """The one problem of a joint loss."""

    output: list[int]
    mirror = None

    def select(self, targets: Targets) -> tuple[Indices, Array]:
        """Return the rows that take part, and the position of each one's class in `output`."""
        rows = np.flatnonzero(targets.weights > 0).astype(np.uint32)
        return rows, np.searchsorted(self.output, targets.codes[rows]).astype(np.uint32)


Subproblem: TypeAlias = TwoSides | AllClasses


@dataclass(frozen=True)
class Reduction:
    subproblems: Sequence[Subproblem]
    idle_intercepts: Floats  # for each output, the constant score it has if nothing fits it
    row_share: float = 1.0  # of all rows, in a typical subproblem

    @property
    def n_outputs(self) -> int:
        return len(self.idle_intercepts)

    def spread(self, rows: Floats) -> Floats:
        """Turn a row for each fitted output into a row for every output."""
        if len(rows) == self.n_outputs:
            return rows
        return self._fill(np.zeros((self.n_outputs, rows.shape[1])), rows)

    def spread_intercepts(self, intercepts: Floats) -> Floats:
        return self._fill(self.idle_intercepts.copy(), intercepts)

    def _fill(self, outputs: Floats, fitted: Floats) -> Floats:
        outputs[np.ravel([subproblem.output for subproblem in self.subproblems])] = fitted
        if (first := self.subproblems[0]).mirror is not None:
            outputs[first.mirror] = -fitted[0]
        return outputs


class DualPoint(Protocol):
    @property
    def support(self) -> Array: ...

    @property
    def dual_coef(self) -> Floats: ...


def merge_supports(points: Sequence[DualPoint], n_rows: int) -> tuple[Array, Floats]:
    """Return the rows that support any subproblem, and their coefficients in each fitted output."""
    if len(points) == 1:
        return points[0].support.astype(np.intp), np.atleast_2d(points[0].dual_coef.T)
    is_support = np.zeros(n_rows, dtype=bool)
    for point in points:
        is_support[point.support] = True
    support = np.flatnonzero(is_support)
    positions = np.cumsum(is_support, dtype=np.uint32)
    blocks = []
    for point in points:
        own = np.atleast_2d(point.dual_coef.T)
        blocks.append(np.zeros((len(own), len(support))))
        blocks[-1][:, positions[point.support] - 1] = own
    return support, np.concatenate(blocks)


def reduce_classes(n_classes: int, live: Array, strategy: str) -> Reduction:
    """Plan the subproblems. A class that is not `live` gets none, and can never win."""
    if n_classes == 2:
        return Reduction([TwoSides(0, 1, 0)], np.zeros(1))
    alive = set(live.tolist())
    if strategy == "ovo":
        pairs = list(combinations(range(n_classes), 2))
        return Reduction(
            [TwoSides(k, *pair) for k, pair in enumerate(pairs) if alive.issuperset(pair)],
            np.array([float(first in alive) - float(second in alive) for first, second in pairs]),
            2 / len(live),
        )
    never = np.full(n_classes, -np.inf)
    if len(live) == 2:
        first, second = live.tolist()
        return Reduction([TwoSides(second, second, first, mirror=first)], never)
    if strategy != "ovr":
        return Reduction([AllClasses(live.tolist())], never)
    return Reduction([TwoSides(code, code, None) for code in live.tolist()], never)


@cache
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


def ranked_scores(outputs: Floats, ranks: Array, pairwise: bool) -> Floats:
    """Return class scores whose ties fall as in LIBSVM and LIBLINEAR, by a file's label order.

    The earliest label wins a tie for the top, and the later of two wins a score of exactly 0.
    """
    if pairwise or len(ranks) == 2:
        first, second = class_pairs(len(ranks)) if len(ranks) > 2 else (1, 0)
        outputs = np.where(outputs == 0, np.sign(ranks[first] - ranks[second]) * 1e-300, outputs)
        if len(ranks) == 2:
            return outputs[:, 0]
        return tally(outputs, len(ranks))[0] - ranks / (3 * len(ranks))
    order, scores = np.argsort(ranks), outputs.copy()
    winners = order[outputs[:, order].argmax(axis=1)]
    tied = np.flatnonzero(winners != outputs.argmax(axis=1))
    scores[tied, winners[tied]] = np.nextafter(outputs[tied, winners[tied]], np.inf)
    return scores


def class_scores(pair_scores: Floats, n_classes: int) -> Floats:
    """Return the votes, plus a tie-break that is too small to outweigh one vote."""
    votes, support = tally(pair_scores, n_classes)
    return votes + support / (3 * (np.abs(support) + 1))
