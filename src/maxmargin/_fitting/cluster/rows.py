"""The client's view of the rows of a kernel fit. It holds their targets, and fetches a few rows."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from maxmargin._arrays import Elsewhere, scaled_columns
from maxmargin._backends.dask.cluster import Cluster, WorkersLost
from maxmargin._fitting.cluster.kernel_part import KernelPart, stacked
from maxmargin._fitting.cluster.part import Census
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.measures import Measure
from maxmargin._matrix import Columns, is_offset
from maxmargin._types import Data, Floats, Indices

Result = TypeVar("Result")


class ClusterRows(Elsewhere):
    def __init__(self, cluster: Cluster, names: Sequence[Any]) -> None:
        """It may raise `WorkersLost`, and must then be made again."""
        self.cluster, self.columns = cluster, names
        census: Census | None = cluster.sum(KernelPart.census)
        if census is None:
            raise ValueError("X has no rows.")
        self._moments = columns = census.columns
        self._may_centre = census.is_dense | is_offset(columns)
        self._scales: Floats | None = None
        self._centre = np.zeros(len(columns.mean))
        self._fingerprints = cluster.each(KernelPart.fingerprint)
        self.starts = np.cumsum([0, *(n_rows for n_rows, _ in self._fingerprints.values())])
        self.shape, self.keys = (int(self.starts[-1]), len(self._centre)), list(self._fingerprints)
        self.y, self.weights = map(
            np.concatenate, zip(*cluster.each(KernelPart.targets).values(), strict=True)
        )
        self._n_placings = -1
        self._at_hand: tuple[Indices, Data] = np.empty(0, np.uint32), None

    def as_points(self, formula: Formula) -> tuple[Floats, int, float]:
        """Have the workers centre the rows, if they may. Return `KernelPart.sizes` of all."""
        scales = 1.0 if self._scales is None else self._scales
        self._centre = self._moments.mean * scales * self._may_centre * formula.is_stationary
        self._n_placings = -1
        parts = self.each(KernelPart.sizes, formula.measure.power)
        sizes, longest, means = zip(*parts, strict=True)
        return np.concatenate(sizes), max(longest), float(np.mean(means))

    def scaled_columns(self, scales: Floats) -> "ClusterRows":
        """Workers keep one set of points, so it is the copy that a kernel must be set on."""
        scaled = copy.copy(self)
        scaled._scales = scales  # noqa: SLF001
        return scaled

    def __getitem__(self, rows: Any) -> Data:
        points, places = np.unique(np.asarray(rows, np.uint32), return_inverse=True)
        known, values = self._at_hand
        if len(known) and np.array_equal(known[(own := known[:-1].searchsorted(points))], points):
            return values[own[places]]
        rows = stacked(self.each(KernelPart.fetch, points))[places]
        return rows if self._scales is None else scaled_columns(rows, self._scales)

    def keep_at_hand(self, points: Indices, values: Data) -> None:
        """These rows, which have come with a report, are likely to be asked for next."""
        points, firsts = np.unique(points, return_index=True)
        self._at_hand = points, values[firsts]

    def on_host(self) -> Data:
        return self[np.arange(len(self))]

    def require_finite(self, positive_for: str = "") -> None:
        """The census has seen to all but the signs."""
        self.each(KernelPart.require_finite, positive_for)

    def total_distance(self, measure: Measure, weights: Floats, point: Floats) -> float:
        return sum(self.each(KernelPart.total_distance, measure, weights, point))

    def moments(self, weights: Floats) -> Columns:
        own = self._moments
        if not np.array_equal(weights, self.weights):
            own = self.complete(lambda: self.cluster.sum(KernelPart.census_by, weights)).columns
        if (scales := self._scales) is None:
            return own
        return Columns(*(np.array(own) * scales ** np.array([[1], [2], [1], [1]])))

    def each(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(self.complete(lambda: self.cluster.each(method, *arguments)).values())

    def complete(self, work: Callable[[], Result]) -> Result:
        """As `Cluster.complete`, with each new part told its place."""

        def enrolled() -> Result:
            self._enrol()
            return work()

        return self.cluster.complete(enrolled)

    def _enrol(self) -> None:
        if self._n_placings == self.cluster.n_placings:
            return
        if self.cluster.each(KernelPart.fingerprint) != self._fingerprints:
            raise WorkersLost  # The rows have come in another order, so the fit must start again.
        places = zip(self.keys, self.starts.tolist(), strict=False)
        terms = self._scales, self._centre
        self.cluster.tell(KernelPart.enrol, {key: (first, *terms) for key, first in places})
        self._n_placings = self.cluster.n_placings
