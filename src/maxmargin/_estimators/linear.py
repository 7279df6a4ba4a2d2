"""What the estimators that hold explicit weights share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._backends.cuda import require_device
from maxmargin._caller import option, warn
from maxmargin._estimators.base import require_fitted
from maxmargin._estimators.cluster import ClusterMachine
from maxmargin._estimators.parameters import (
    FINITE,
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
from maxmargin._problems.penalties import L2, Penalty
from maxmargin._threads import Threads
from maxmargin._types import Data

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device

_RULES = {
    "intercept_scaling": NONE | POSITIVE,
    "solver": one_of("auto", "newton", "coordinate"),
    "penalty": one_of("l2", "l1", "elasticnet"),
    "l1_ratio": Rule("a number from 0 to 1", lambda v: FINITE.accepts(v) and 0 <= v <= 1),
    "dual": one_of("auto") | FLAG,
}


class LinearMachine(ClusterMachine):
    C: float
    fit_intercept: bool
    intercept_scaling: float | None
    solver: str
    device: str
    penalty: str
    l1_ratio: float

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which saves memory where most weights are 0."""
        return self._with_coef(scipy.sparse.csr_array)

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        return self._with_coef(as_dense)

    def __fit_cluster__(self, cluster: Any, names: Sequence[Any] = ()) -> Self:
        from maxmargin._fitting.cluster.linear import ClusterTraining

        run = self._run()
        with self._unchanged_on_failure(), Threads() as threads:
            training = ClusterTraining(cluster, self._intercept_penalty())
            plan = self._plan(training.tally)
            solutions = self._solve(training, plan, run, threads)
        self.n_features_in_ = training.n_features
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self._warn(training, plan, solutions)

    def _training(self, X: Data, column: Any, plan: Plan, threads: Threads) -> Training:
        device = None if self._needs_the_cpu() else linear_device(self.device, X)
        options = LinearOptions(
            self._intercept_penalty(), self.solver, penalty=self._penalty(), device=device
        )
        return LinearTraining(X, plan, plan.targets(column), options, threads)

    def _with_coef(self, convert: Callable[[Data], Data]) -> Self:
        require_fitted(self)
        model = self.__model__
        self.__model__ = replace(
            model, scorer=replace(model.scorer, coef=convert(model.scorer.coef))
        )
        return self

    def _check_linear(self, own_rules: dict[str, Rule]) -> None:
        check_parameters(self, _RULES | own_rules)
        if self.intercept_scaling is not None and not self.fit_intercept:
            warn("intercept_scaling has no effect when fit_intercept=False.")
        if self.l1_ratio != 0.5 and self.penalty != "elasticnet":
            warn(f"{option('l1_ratio')} has no effect without {option('penalty', 'elasticnet')}.")
        if self._penalty().l1 and (name := self._needs_l2()):
            raise ValueError(
                f"{option(name, getattr(self, name))} takes only {option('penalty', 'l2')}. "
                "Leave out one of them."
            )
        if self.device not in ("cpu", "auto") and (name := self._needs_the_cpu()):
            raise ValueError(
                f"{option(name, getattr(self, name))} runs only on the CPU. "
                f"Leave out that, or {option('device')}."
            )

    def _needs_the_cpu(self) -> str | None:
        """Name the parameter, if any, that asks for a method which no device has."""
        return "penalty" if self._penalty().l1 else self._needs_l2()

    def _needs_l2(self) -> str | None:
        if getattr(self, "multi_class", None) in JOINT_LOSSES:
            return "multi_class"
        return "solver" if self.solver == "coordinate" else None

    def _against_cluster(self) -> dict[str, tuple[bool, str]]:
        return {
            f"penalty={self.penalty!r}": (self._penalty().l1 > 0, "Leave penalty out"),
            "C=inf": (math.isinf(self.C), "Use a large, finite C"),
            "solver='coordinate'": (self.solver == "coordinate", "Leave solver out"),
            "probability=True": (is_calibrated(self), "Calibrate on a sample in memory"),
        }

    def _penalty(self) -> Penalty:
        l1 = {"l2": 0.0, "l1": 1.0, "elasticnet": float(self.l1_ratio)}[self.penalty]
        return Penalty(l1, 1 - l1) if l1 else L2

    def _intercept_penalty(self) -> float:
        if not self.fit_intercept:
            return math.inf
        return 0.0 if self.intercept_scaling is None else float(self.intercept_scaling) ** -2


def linear_device(name: str, X: Data) -> "Device | None":
    """Coordinate descent suits sparse rows, and no device has it, so "auto" leaves them."""
    return None if name == "auto" and scipy.sparse.issparse(X) else require_device(name)
