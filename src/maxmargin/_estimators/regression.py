"""The regressors."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from maxmargin._arrays import on_host
from maxmargin._backends.cpu.dual import Box
from maxmargin._backends.dask import in_memory, is_dask
from maxmargin._estimators.attributes import Fitted
from maxmargin._estimators.glossary import documented, takes
from maxmargin._estimators.kernel import KernelMachine
from maxmargin._estimators.linear import LinearMachine
from maxmargin._estimators.machine import SupportVectorMachine, model_of
from maxmargin._estimators.parameters import POSITIVE, one_of
from maxmargin._fitting.numbers import Numbers, NumberTally
from maxmargin._fitting.single_plans import NuTubePlan, TubePlan
from maxmargin._model.heads import Regression
from maxmargin._problems.dual import HARD_MARGIN, HINGE
from maxmargin._public import public
from maxmargin._sums import add_up
from maxmargin._types import Data, Floats
from maxmargin.errors import NotSeparableError, _OutsideTubeError

_BOXES = {"epsilon_insensitive": HINGE, "squared_epsilon_insensitive": Box(0.5, math.inf)}
_RULES = {"loss": one_of(*_BOXES)}
_FINITE_C = {"C": POSITIVE}


_TUBE = {
    "C": ("float", "The weight of the loss."),
    "loss": ('{"epsilon_insensitive", "squared_epsilon_insensitive"}', "What an error costs."),
}


def _has_interval(regressor: Any) -> bool:
    if not (regressor.__model__ and regressor.__model__.head.interval):
        raise AttributeError("Only maxmargin.train gives a model intervals, with interval=0.9.")
    return True


class Regressor(RegressorMixin, SupportVectorMachine):
    _y_type = Numbers

    @takes(y=("array of shape (n_rows,)", "The numbers to predict."))
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model."""
        try:
            return self._fit(X, y, sample_weight)
        except NotSeparableError as error:
            raise _OutsideTubeError(error.rows) from None

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return R^2: the share of y's variance, by weight, that the model explains."""
        if not is_dask(X):
            from sklearn.metrics import r2_score

            weights = in_memory(sample_weight, "sample_weight")
            return r2_score(in_memory(y, "y"), on_host(self.predict(X)), sample_weight=weights)
        from maxmargin._backends.dask.collections import gather, sources

        tallies, errors = zip(*gather(self._errors, sources(X, y, sample_weight)), strict=True)
        tally, error = add_up(tallies), float(np.sum(errors))
        spread = tally.moments.weight * tally.deviation**2
        return 1 - error / spread if spread else float(error == 0)

    @available_if(_has_interval)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Data) -> Floats:
        """Return a lower and an upper end for each row, after `maxmargin.train(interval=...)`."""
        head = model_of(self).head
        assert isinstance(head, Regression)
        return self._from_outputs(lambda outputs: head.ends(head.answers(outputs)), X)

    def _errors(self, block: Any) -> tuple[NumberTally, float]:
        y = Numbers.of(block.y, block.weights, block.X.shape[0])
        return y.tally(), float(y.weights @ (y.values - self.predict(block.X)) ** 2)


def _tube_plan(svr: "LinearSVR | SVR", tally: NumberTally) -> TubePlan:
    epsilon, quantile = float(svr.epsilon), float(svr.quantile)
    box = HARD_MARGIN if math.isinf(svr.C) else _BOXES[svr.loss]
    return TubePlan(tally=tally, C=svr.C, epsilon=epsilon, quantile=quantile, box=box)


@public()
@documented(**_TUBE)
class LinearSVR(Regressor, LinearMachine):
    """Linear support vector regression, solved to a proven distance from the optimum.

    It minimises `1/2 |w|^2 + C * sum(weight * loss(y, w.x + b))`.
    """

    coef_ = Fitted("scorer.coef", is_one_row=True)

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.0,
        loss: str = "epsilon_insensitive",
        quantile: float = 0.5,
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        penalty: str = "l2",
        l1_ratio: float = 0.5,
        solver: str = "auto",
        dual: bool | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.loss = loss
        self.quantile = quantile
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.solver = solver
        self.dual = dual
        self.tol = tol
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def __validate__(self) -> None:
        self._check_linear(_RULES | _FINITE_C)

    def _plan(self, tally: NumberTally) -> TubePlan:
        return _tube_plan(self, tally)


@public()
@documented(
    loss=_TUBE["loss"],
    C=("float", "The weight of the loss. `math.inf` keeps every row within `epsilon`."),
)
class SVR(Regressor, KernelMachine):
    """Kernel support vector regression, solved to a proven distance from the optimum.

    It minimises `1/2 |w|^2 + C * sum(weight * loss(y, score))` in the kernel's feature space.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        loss: str = "epsilon_insensitive",
        quantile: float = 0.5,
        fit_intercept: bool = True,
        kernel: str | Callable[[Data, Data], Data] = "rbf",
        gamma: float | str | Floats = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        max_support: int | None = None,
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
        self.C = C
        self.epsilon = epsilon
        self.loss = loss
        self.quantile = quantile
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.max_support = max_support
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

    def __validate__(self) -> None:
        self._check_kernel(_RULES)
        self._check_max_support()

    def _plan(self, tally: NumberTally) -> TubePlan:
        return _tube_plan(self, tally)


@public()
@documented(
    C=_TUBE["C"],
    nu=(
        "float",
        "By weight, at most this share of the rows lies outside the tube, and at least this share "
        "are support vectors.",
    ),
)
class NuSVR(Regressor, KernelMachine):
    """As SVR, but it finds the tube's width, given the share of rows that may lie outside it.

    It minimises `1/2 |w|^2 + C * sum(weight * (nu * epsilon + max(0, |y - score| - epsilon)))`.
    """

    epsilon_ = Fitted("head.epsilon")

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
        self.C = C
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

    def __validate__(self) -> None:
        self._check_kernel(_FINITE_C)

    def _plan(self, tally: NumberTally) -> NuTubePlan:
        return NuTubePlan(tally=tally, C=self.C, nu=float(self.nu))
