"""What the estimators that hold explicit weights share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse

from maxmargin._caller import option, warn
from maxmargin._dask import is_dask
from maxmargin._estimators.machine import SupportVectorMachine
from maxmargin._estimators.parameters import (
    FLAG,
    NONE,
    POSITIVE,
    Rule,
    check_parameters,
    is_calibrated,
    one_of,
)
from maxmargin._fitting.class_plans import JOINT_LOSSES
from maxmargin._fitting.linear import LinearOptions, LinearTraining
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.training import Training
from maxmargin._gpu import require_device
from maxmargin._threads import Threads
from maxmargin._types import Data

if TYPE_CHECKING:
    from maxmargin._gpu.device import Device

_RULES = {
    "intercept_scaling": NONE | POSITIVE,
    "solver": one_of("auto", "newton", "coordinate"),
    "penalty": Rule("'l2' (there is no L1 penalty)", one_of("l2").accepts),
    "dual": one_of("auto") | FLAG,
}


class LinearMachine(SupportVectorMachine):
    C: float
    fit_intercept: bool
    intercept_scaling: float | None
    solver: str
    device: str = "cpu"  # for one that was pickled without

    def __fit_cluster__(self, cluster: Any, names: Sequence[Any] = ()) -> Self:
        """Fit on rows that a `Cluster` holds. `names` are their columns'."""
        from maxmargin._fitting.cluster import ClusterTraining

        run = self._run()
        with self._unchanged_on_failure(), Threads() as threads:
            training = ClusterTraining(cluster, self._intercept_penalty())
            plan = self._plan(training.tally)
            solutions = self._solve(training, plan, run, threads)
        self.n_features_in_ = training.layout.n_features
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self._warn(training, plan, solutions)

    def _fit(self, X: Data, y: Data, sample_weight: Data) -> Self:
        if not is_dask(X):
            return super()._fit(X, y, sample_weight)
        from maxmargin._dask.collections import sources
        from maxmargin._fitting.cluster import training_rows

        self.__validate__()
        self._check_for_cluster()
        parts = sources(X, y, sample_weight)
        with training_rows(parts, self._y_type.of, self.n_jobs) as cluster:
            return self.__fit_cluster__(cluster, list(getattr(X, "columns", [])))

    def _training(self, X: Data, column: Any, plan: Plan, threads: Threads) -> Training:
        device = None if self._needs_the_cpu() else linear_device(self.device, X)
        options = LinearOptions(self._intercept_penalty(), self.solver, device=device)
        return LinearTraining(X, plan, plan.targets(column), options, threads)

    def _check_linear(self, own_rules: dict[str, Rule]) -> None:
        check_parameters(self, _RULES | own_rules)
        if self.intercept_scaling is not None and not self.fit_intercept:
            warn("intercept_scaling has no effect when fit_intercept=False.")
        if self.device not in ("cpu", "auto") and (name := self._needs_the_cpu()):
            raise ValueError(
                f"{option(name, getattr(self, name))} runs only on the CPU. "
                f"Leave out that, or {option('device')}."
            )

    def _needs_the_cpu(self) -> str | None:
        """Name the parameter, if any, that asks for a method which no device has."""
        if getattr(self, "multi_class", None) in JOINT_LOSSES:
            return "multi_class"
        return "solver" if self.solver == "coordinate" else None

    def _check_for_cluster(self) -> None:
        refusals = {
            "C=inf": (math.isinf(self.C), "Use a large, finite C"),
            "solver='coordinate'": (self.solver == "coordinate", "Leave solver out"),
            "probability=True": (is_calibrated(self), "Calibrate on a sample in memory"),
            f"device={self.device!r}": (self.device not in ("cpu", "auto"), "Leave device out"),
        }
        for setting, (is_given, mend) in refusals.items():
            if is_given:
                raise ValueError(f"{setting} can't run on a Dask cluster. {mend}.")

    def _intercept_penalty(self) -> float:
        if not self.fit_intercept:
            return math.inf
        return 0.0 if self.intercept_scaling is None else float(self.intercept_scaling) ** -2


def linear_device(name: str, X: Data) -> "Device | None":
    """Coordinate descent suits sparse rows, and no device has it, so "auto" leaves them."""
    return None if name == "auto" and scipy.sparse.issparse(X) else require_device(name)
