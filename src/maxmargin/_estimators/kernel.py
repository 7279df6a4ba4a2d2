"""What the estimators that take a kernel share."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from maxmargin._backends.cuda import require_device
from maxmargin._estimators.attributes import Fitted, like_vectors
from maxmargin._estimators.cluster import ClusterMachine
from maxmargin._estimators.linear import linear_device
from maxmargin._estimators.parameters import (
    COUNT,
    FINITE,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    check_parameters,
    has_feature_gammas,
    one_of,
)
from maxmargin._fitting.assembly import require_room_for_support
from maxmargin._fitting.kernel import KernelOptions, KernelTraining
from maxmargin._fitting.linear import LinearOptions, LinearTraining
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduced import ReducedTraining
from maxmargin._fitting.training import Training
from maxmargin._kernels import Kernel
from maxmargin._kernels.formula import KERNELS, Formula
from maxmargin._model.scorers import KernelScorer
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats


def _are_gammas(values: Any) -> bool:
    is_list = not isinstance(values, str) and hasattr(values, "__len__") and np.ndim(values) == 1
    return is_list and all(map(NOT_NEGATIVE.accepts, np.asarray(values).tolist()))


_RULES = {
    "kernel": one_of(*KERNELS, "precomputed") | Rule("a function", callable),
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE | Rule("one for each feature", _are_gammas),
    "degree": one_of(0) | COUNT,
    "coef0": FINITE,
    "cache_size": one_of("auto") | POSITIVE,
    "shrinking": FLAG,
    "max_support": NONE | COUNT,
}


class KernelMachine(ClusterMachine):
    kernel: str | Callable[[Data, Data], Data]
    gamma: float | str | Floats
    degree: int
    coef0: float
    cache_size: float | str
    device: str

    coef_ = Fitted(
        "scorer.coef",
        form=like_vectors,
        absent="coef_ exists only after a fit with kernel='linear'.",
    )
    dual_coef_ = Fitted("scorer.support.dual_coef", form=like_vectors)
    support_vectors_ = Fitted("scorer.support.vectors")
    shape_fit_ = Fitted("scorer.support.training_shape")

    @property
    def gamma_(self) -> float | Floats:
        """The value of gamma that was used, which is 0 for a kernel that has none."""
        scorer = self.__model__.scorer
        return scorer.kernel.gamma if isinstance(scorer, KernelScorer) else 0.0

    @property
    def fit_status_(self) -> int:
        """0 if the fit converged, and otherwise 1."""
        return int(self.converged_ is False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def __fit_cluster__(self, cluster: Any, names: Sequence[Any] = ()) -> Self:
        from maxmargin._fitting.cluster.rows import ClusterRows

        def fit() -> Any:
            X = ClusterRows(cluster, names)
            return self._fit(X, X.y, X.weights)

        return cluster.complete(fit)

    def _against_cluster(self) -> dict[str, tuple[bool, str]]:
        return {
            "kernel='linear'": (self.kernel == "linear", "Use LinearSVC or LinearSVR"),
            "A kernel of your own": (Kernel(self.kernel).is_given, "Use a built-in one"),
            "max_support": (bool(getattr(self, "max_support", None)), "Fit in memory"),
        }

    def _check_kernel(self, own_rules: dict[str, Rule]) -> None:
        check_parameters(self, _RULES | own_rules)
        if has_feature_gammas(self):
            able = [name for name in KERNELS if Formula(name).is_stationary]
            if self.kernel not in able:
                raise ValueError(
                    f"Only the kernels {' and '.join(able)} take a gamma for each feature. "
                    "Give one number, or scale the features."
                )

    def _check_max_support(self: Any) -> None:
        conflicts = {
            "kernel='linear', whose model is its weights alone": self.kernel == "linear",
            "a hard margin, which a few vectors may not meet": math.isinf(self.C),
            "warm_start, since each fit chooses its own vectors": self.warm_start,
        }
        for what, is_there in conflicts.items():
            if is_there and self.max_support:
                raise ValueError(f"max_support does not go with {what}. Leave one out.")

    def _threads(self) -> Threads:
        return Threads(Kernel(self.kernel).usable_jobs(self.n_jobs))

    def _training(self, X: Data, column: Any, plan: Plan, threads: Threads) -> Training:
        targets, fit_intercept = plan.targets(column), bool(getattr(self, "fit_intercept", True))
        require_room_for_support(plan, targets)
        if self.kernel == "linear":
            penalty, device = 0.0 if fit_intercept else math.inf, linear_device(self.device, X)
            linear = LinearOptions(penalty, keeps_vectors=True, device=device)
            return LinearTraining(X, plan, targets, linear, threads)
        kernel = Kernel(self.kernel, degree=int(self.degree), coef0=float(self.coef0))
        device = require_device(self.device)
        device = None if kernel.is_given else device
        options = KernelOptions(kernel, self.gamma, self.cache_size, fit_intercept, device)
        if max_support := getattr(self, "max_support", None):
            return ReducedTraining(X, column.weights, targets, options, threads, int(max_support))
        return KernelTraining(X, column.weights, targets, options, threads)
