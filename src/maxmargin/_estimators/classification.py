"""The classifiers that are solved exactly."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from maxmargin._backends.dask import is_dask
from maxmargin._estimators.attributes import Fitted
from maxmargin._estimators.base import require_fitted
from maxmargin._estimators.classifier import Calibrated, classes_of
from maxmargin._estimators.glossary import documented
from maxmargin._estimators.hinge import check_hinge
from maxmargin._estimators.hinge_classifier import HingeClassifier
from maxmargin._estimators.kernel import KernelMachine
from maxmargin._estimators.linear import LinearMachine
from maxmargin._estimators.parameters import FLAG, one_of
from maxmargin._fitting.class_plans import JOINT_LOSSES
from maxmargin._fitting.labels import ClassTally
from maxmargin._fitting.nu_plan import NuPlan
from maxmargin._public import public
from maxmargin._types import Data, Floats

_KERNEL_RULES = {
    "multi_class": one_of("ovo", "ovr"),
    "decision_function_shape": one_of("ovr", "ovo"),
    "break_ties": FLAG,
}


@public()
@documented(
    multi_class=(
        '{"ovr", "ovo", "crammer_singer", "weston_watkins"}',
        "A model for each class, one for each pair of classes, or one under a joint loss.",
    ),
    loss=(
        '{"squared_hinge", "hinge", "smooth_hinge"}',
        "What a shortfall costs. A joint loss is a hinge, and takes the default's place.",
    ),
)
class LinearSVC(HingeClassifier, LinearMachine):
    """A linear support vector machine, solved to a proven distance from the optimum.

    It minimises `1/2 |w|^2 + C * sum(weight * loss(y, w.x + b))`.
    """

    coef_ = Fitted("scorer.coef")

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "squared_hinge",
        margin: float = 1.0,
        smoothing: float | None = None,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        multi_class: str = "ovr",
        intercept_scaling: float | None = None,
        solver: str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        probability: bool = False,
        class_prior: str = "weighted",
        penalty: str = "l2",
        l1_ratio: float = 0.5,
        dual: bool | str = "auto",
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.loss = loss
        self.margin = margin
        self.smoothing = smoothing
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.intercept_scaling = intercept_scaling
        self.solver = solver
        self.tol = tol
        self.warm_start = warm_start
        self.probability = probability
        self.class_prior = class_prior
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def __validate__(self) -> None:
        self._check_linear({"multi_class": one_of("ovr", "ovo", *JOINT_LOSSES)})
        check_hinge(self, default="squared_hinge")


class KernelClassifier(Calibrated, KernelMachine):
    decision_function_shape: str
    _counts_each_subproblem = True

    class_weight_ = Fitted("head.class_weight")

    def decision_function(self, X: Data) -> Floats:
        """Return a score per class or per pair. For two classes, it is positive for the second."""
        if self.decision_function_shape == "ovr" or is_dask(X):
            return super().decision_function(X)
        require_fitted(self)
        return self._from_outputs(classes_of(self).scores if self._is_binary else np.asarray, X)

    def __validate__(self) -> None:
        self._check_kernel(_KERNEL_RULES)
        if self.decision_function_shape == "ovo" and self.multi_class != "ovo":
            raise ValueError("decision_function_shape='ovo' needs multi_class='ovo'.")


@public()
@documented()
class SVC(HingeClassifier, KernelClassifier):
    """A kernel support vector machine, solved to a proven distance from the optimum.

    It minimises `1/2 |w|^2 + C * sum(weight * loss(y, score))` in the kernel's feature space.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        margin: float = 1.0,
        smoothing: float | None = None,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        kernel: str | Callable[[Data, Data], Data] = "rbf",
        gamma: float | str | Floats = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        multi_class: str = "ovo",
        max_support: int | None = None,
        cache_size: float | str = "auto",
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        probability: bool = False,
        class_prior: str = "weighted",
        shrinking: bool = True,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.loss = loss
        self.margin = margin
        self.smoothing = smoothing
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.multi_class = multi_class
        self.max_support = max_support
        self.cache_size = cache_size
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.tol = tol
        self.warm_start = warm_start
        self.probability = probability
        self.class_prior = class_prior
        self.shrinking = shrinking
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def __validate__(self) -> None:
        super().__validate__()
        check_hinge(self)
        self._check_max_support()


@public()
@documented(
    nu=(
        "float",
        "By weight, at most this share of the rows lies inside the margin, and at least this share "
        "are support vectors. It is at most twice the smaller class's share, in each subproblem.",
    )
)
class NuSVC(KernelClassifier):
    """As SVC, but in place of C it takes the share of rows that may lie inside the margin.

    It minimises `1/2 |w|^2 + sum(weight * max(0, rho - y * score)) - nu * sum(weight) * rho`.
    Scores are then divided by `rho`, so that the margin is at 1.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        class_weight: Mapping[Any, float] | str | None = None,
        probability: bool = False,
        class_prior: str = "weighted",
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        kernel: str | Callable[[Data, Data], Data] = "rbf",
        gamma: float | str | Floats = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float | str = "auto",
        shrinking: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.nu = nu
        self.class_weight = class_weight
        self.probability = probability
        self.class_prior = class_prior
        self.multi_class = multi_class
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.shrinking = shrinking
        self.tol = tol
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _plan(self, tally: ClassTally) -> NuPlan:
        plan = NuPlan.of(tally, self.class_weight, self.multi_class, nu=float(self.nu))
        plan.require_feasible(tally.totals)
        return plan
