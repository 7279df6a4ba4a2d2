"""What the estimators that train on Dask collections share."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from maxmargin._backends.dask import is_dask
from maxmargin._estimators.machine import SupportVectorMachine
from maxmargin._types import Data


class ClusterMachine(SupportVectorMachine):
    device: str

    def __fit_cluster__(self, cluster: Any, names: Sequence[Any] = ()) -> Self:
        """Fit on the `KernelPart`s that a `Cluster` holds. `names` are their columns'."""
        raise NotImplementedError

    def _against_cluster(self) -> dict[str, tuple[bool, str]]:
        """Return the settings that no cluster takes, with whether each is given, and the mend."""
        raise NotImplementedError

    def _fit(self, X: Data, y: Data, sample_weight: Data, **by_row: Data) -> Self:
        if not is_dask(X):
            return super()._fit(X, y, sample_weight, **by_row)
        from maxmargin._backends.dask.cluster import Cluster
        from maxmargin._backends.dask.collections import sources
        from maxmargin._fitting.cluster.kernel_part import KernelPart

        self.__validate__()
        on_a_device = self.device not in ("cpu", "auto"), "Leave device out"
        refusals = self._against_cluster() | {f"device={self.device!r}": on_a_device}
        for setting, (is_given, mend) in refusals.items():
            if is_given:
                raise ValueError(f"{setting} can't run on a Dask cluster. {mend}.")
        make = partial(KernelPart, self._y_type.of)
        with Cluster(sources(X, y, sample_weight), make, self.n_jobs) as cluster:
            return self.__fit_cluster__(cluster, list(getattr(X, "columns", [])))
