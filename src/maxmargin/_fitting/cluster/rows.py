"""The client's view of the rows of a kernel fit. It holds their targets, and fetches a few rows."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from maxmargin._arrays import Elsewhere
from maxmargin._backends.dask.cluster import Cluster, WorkersLost
from maxmargin._fitting.cluster.kernel_part import KernelPart, stacked
from maxmargin._fitting.cluster.part import Census
from maxmargin._matrix import Columns, is_offset
from maxmargin._types import Data, Floats, Indices

Result = TypeVar("Result")


class ClusterRows(Elsewhere):
    def __init__(self, cluster: Cluster, is_centred: bool, names: Sequence[Any]) -> None:
        """It may raise `WorkersLost`, and must then be made again."""
        self.cluster, self.columns = cluster, names
        census: Census | None = cluster.sum(KernelPart.census)
        if census is None:
            raise ValueError("X has no rows.")
        self._moments = columns = census.columns
        self._centre = columns.mean * is_centred * (census.is_dense | is_offset(columns))
        self._fingerprints = cluster.each(KernelPart.fingerprint)
        self.starts = np.cumsum([0, *(n_rows for n_rows, _ in self._fingerprints.values())])
        self.shape, self.keys = (int(self.starts[-1]), len(self._centre)), list(self._fingerprints)
        self.y, self.weights = map(
            np.concatenate, zip(*cluster.each(KernelPart.targets).values(), strict=True)
        )
        self._n_placings = -1
        self._enrol()
        norms, longest, sizes = zip(*cluster.each(KernelPart.sizes).values(), strict=True)
        self.squared_norms, self.longest_row = np.concatenate(norms), max(longest)
        self.row_size = float(np.mean(sizes))
        self._at_hand: tuple[Indices, Data] = np.empty(0, np.uint32), None

    def __getitem__(self, rows: Any) -> Data:
        points, places = np.unique(np.asarray(rows, np.uint32), return_inverse=True)
        known, values = self._at_hand
        if len(known) and np.array_equal(known[(own := known[:-1].searchsorted(points))], points):
            return values[own[places]]
        return stacked(self.each(KernelPart.fetch, points))[places]

    def keep_at_hand(self, points: Indices, values: Data) -> None:
        """These rows, which have come with a report, are likely to be asked for next."""
        points, firsts = np.unique(points, return_index=True)
        self._at_hand = points, values[firsts]

    def on_host(self) -> Data:
        return self[np.arange(len(self))]

    def require_finite(self) -> None:
        """The census has seen to that."""

    def moments(self, weights: Floats) -> Columns:
        if np.array_equal(weights, self.weights):
            return self._moments
        return self.complete(lambda: self.cluster.sum(KernelPart.census_by, weights)).columns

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
        self.cluster.tell(KernelPart.enrol, {key: (first, self._centre) for key, first in places})
        self._n_placings = self.cluster.n_placings
