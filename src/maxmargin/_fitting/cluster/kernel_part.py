"""Some training rows on a Dask worker, with the gradients of their multipliers in a kernel fit."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from maxmargin._arrays import require_finite, scaled_columns
from maxmargin._backends.iterates.gradients import SAMPLED_SHARE, Gradients, Range
from maxmargin._fitting.cluster.part import Census, Part
from maxmargin._fitting.labels import Labels
from maxmargin._kernels.builtin import Builtin
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.measures import Measure
from maxmargin._matrix import Matrix
from maxmargin._problems.dual import Dual
from maxmargin._types import Array, Data, Floats, Indices

_ASKED_FOR = -1


def stacked(parts: Sequence[Data]) -> Data:
    if any(map(scipy.sparse.issparse, parts)):
        return scipy.sparse.vstack(list(map(scipy.sparse.csr_array, parts)), format="csr")
    return np.concatenate(parts)


class Update(NamedTuple):
    """A working set's changes."""

    members: Indices
    coefs: Floats
    changes: Floats
    rows: Data
    dtype: Any


class Request(NamedTuple):
    """Multipliers are known by their places in the whole dual."""

    levels: Floats
    shrinks: list[tuple[float, Indices]]
    update: Update | None
    asked_for: Indices
    n_candidates: int  # for each group and way
    near: Data = None  # a row, whose neighbours are to be the candidates


@dataclass(frozen=True)
class Candidates:
    """The `count` multipliers of least key on each list, and those that were asked for."""

    count: int
    members: Indices
    lists: Array
    keys: Floats
    gradient: Floats
    rows: Data

    def __add__(self, other: "Candidates") -> "Candidates":
        *sides, rows = zip(*(list(vars(own).values())[1:] for own in (self, other)), strict=True)
        members, lists, keys, gradient = map(np.concatenate, sides)
        order = np.lexsort((keys, lists))
        ranks = np.arange(len(order)) - lists[order].searchsorted(lists[order])
        kept = order[(ranks < self.count) | (lists[order] == _ASKED_FOR)]
        fields = members, lists, keys, gradient, stacked(rows)
        return Candidates(self.count, *(field[kept] for field in fields))


@dataclass(frozen=True)
class Report:
    """Its size doesn't depend on the number of rows."""

    ranges: list[Range]
    gap: float
    objective: float
    n_active: int
    candidates: Candidates

    def __add__(self, other: "Report") -> "Report":
        ranges = [mine | theirs for mine, theirs in zip(self.ranges, other.ranges, strict=True)]
        sums = self.gap + other.gap, self.objective + other.objective
        return Report(
            ranges, *sums, self.n_active + other.n_active, self.candidates + other.candidates
        )


class KernelPart(Part):
    """Rows are known by their places among all the parts'."""

    _first = 0
    _gradients: Gradients | None = None

    def fingerprint(self) -> tuple[int, int]:
        """Return the number of rows, and a checksum that depends on their order."""
        arrays = *self._matrix.rows, self._y.values, self._y.weights
        return self._matrix.n_rows, zlib.crc32(
            np.array([zlib.crc32(own.data) for own in arrays]).data
        )

    def targets(self) -> tuple[Array, Floats]:
        y = self._y
        return y.classes[y.values] if isinstance(y, Labels) else y.values, y.weights

    def enrol(self, first: int, scales: Floats | None, centre: Floats) -> None:
        self._first, self._rows = first, self._matrix
        if scales is not None:
            self._rows = Matrix.of(scaled_columns(self._matrix.stored, scales), dense_from=np.inf)
        self._points = self._rows.less(centre)

    def require_finite(self, positive_for: str) -> None:
        require_finite(self._matrix.stored, self._first, positive_for)

    def total_distance(self, measure: Measure, weights: Floats, point: Floats) -> float:
        """`weights` are all the parts'."""
        own = weights[self._first :][: self._matrix.n_rows]
        return measure.total_distance(self._matrix.stored, own, point)

    def census_by(self, weights: Floats) -> Census:
        """`weights` are all the parts'."""
        return self.census(weights[self._first :][: self._matrix.n_rows])

    def sizes(self, power: int) -> tuple[Floats, int, float]:
        return self._points.sizes(power), self._points.longest_row, self._points.row_size

    def fetch(self, points: Indices) -> Data:
        """Return those of some rising rows that are here."""
        return self._matrix.stored[self._own_rows(points)]

    def product(
        self, formula: Formula, points: Indices | None, vectors: Data, coefs: Floats, dtype: Any
    ) -> Floats:
        """Return the scores of those of some rising rows that are here, or else of all."""
        own = np.arange(self._matrix.n_rows) if points is None else self._own_rows(points)
        return self._scores(formula, own.astype(np.uint32), vectors, coefs, dtype)

    def begin(
        self, formula: Formula, members: Indices, dual: Dual, coefs: Floats, scores: Floats,
        overshoot: float, share: float,
    ) -> None:  # fmt: skip
        """Take some multipliers, which are this share of all."""
        self._formula, self._members, self._share, self._gradients = formula, members, share, None
        if len(members):
            own = replace(dual, points=dual.points - np.uint32(self._first))
            self._gradients = Gradients(own, coefs.copy(), overshoot, self._threads)
            self._gradients.set_scores(scores)

    def answer(self, request: Request) -> Report | None:
        if (gradients := self._gradients) is None:
            return None
        gradients.levels, asked_for = request.levels, self._among(request.asked_for)[0]
        for threshold, kept in request.shrinks:
            gradients.shrink(threshold, np.append(self._among(kept)[0], asked_for))
        if update := request.update:
            own, is_own = self._among(update.members)
            gradients.move(own, update.coefs[is_own])
            scores = self._by_multiplier(
                gradients.active, update.rows, update.changes, update.dtype
            )
            gradients.add_scores(gradients.active, scores)
        found = [(asked_for, np.zeros(len(asked_for))), *self._lists(gradients, request)]
        members, keys = map(np.concatenate, zip(*found, strict=True))
        lists = np.arange(_ASKED_FOR, len(found) - 1).repeat([len(own) for own, _ in found])
        values = (
            gradients.state.gradient[members],
            self._rows.stored[gradients.dual.points[members]],
        )
        candidates = Candidates(request.n_candidates, self._members[members], lists, keys, *values)
        sums = gradients.gap(), gradients.objective(), len(gradients.active)
        return Report(gradients.ranges(), *sums, candidates)

    def _lists(self, gradients: Gradients, request: Request) -> list[tuple[Indices, Floats]]:
        if request.near is None:
            groups, share = gradients.whole.split(gradients.active), SAMPLED_SHARE * self._share
            ways = (
                gradients.most_eager(g, own, request.n_candidates, share)
                for g, own in enumerate(groups)
            )
            return [way for pair in ways for way in pair]
        movers = gradients.movers(gradients.active)[0]
        keys = -self._by_multiplier(movers, request.near, np.ones(1), np.float64)
        nearest = keys.argsort(kind="stable")[: request.n_candidates]
        return [(movers[nearest], keys[nearest])]

    def _by_multiplier(self, members: Indices, vectors: Data, coefs: Floats, dtype: Any) -> Floats:
        assert self._gradients
        rows, places = (dual := self._gradients.dual).points[members], slice(None)
        if dual.has_twins:
            rows, places = np.unique(rows, return_inverse=True)  # type: ignore[assignment]
        return self._scores(self._formula, rows, vectors, coefs, dtype)[places]

    def _scores(
        self, formula: Formula, rows: Indices, vectors: Data, coefs: Floats, dtype: Any
    ) -> Floats:
        if not (len(rows) and len(coefs)):
            return np.zeros(len(rows))
        is_used = np.zeros(self._points.n_rows, bool)
        is_used[rows] = True
        kernel = Builtin(formula, self._points, self._points.alike(vectors), is_used)
        return kernel.product(
            rows, np.arange(len(coefs), dtype=np.uint32), coefs, dtype, self._threads
        )

    def _own_rows(self, points: Indices) -> Array:
        ends = points.searchsorted([self._first, self._first + self._matrix.n_rows])
        return points[slice(*ends)] - np.uint32(self._first)

    def _among(self, members: Indices) -> tuple[Indices, Array]:
        """Return the places here of those multipliers that are here, and which those are."""
        places = self._members.searchsorted(members).clip(max=len(self._members) - 1)
        is_own = self._members[places] == members
        return places[is_own].astype(np.uint32), is_own
