"""OneClassSVM."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from maxmargin._backends.dask import is_dask
from maxmargin._estimators.glossary import documented, takes
from maxmargin._estimators.kernel import KernelMachine
from maxmargin._fitting.numbers import NumberTally, Unlabelled
from maxmargin._fitting.single_plans import OneClassPlan
from maxmargin._public import public
from maxmargin._types import Data, Floats


@public()
@documented(
    nu=(
        "float",
        "By weight, at most this share of the training rows are outliers, and at least this share "
        "are support vectors. Rows on the boundary are inliers.",
    )
)
class OneClassSVM(OutlierMixin, KernelMachine):
    """Learns where the rows lie, and answers +1 for an inlier and -1 for an outlier.

    It minimises `1/2 |w|^2 + sum(weight * max(0, offset - score)) - nu * sum(weight) * offset`,
    to a proven distance from the optimum.
    """

    _y_type = Unlabelled

    def __init__(
        self,
        *,
        nu: float = 0.5,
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

    @takes(y=("any", "Not used."))
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit the model."""
        return self._fit(X, y, sample_weight)

    def decision_function(self, X: Data) -> Floats:
        """Return each row's score less `offset_`, which is negative for an outlier."""
        if is_dask(X):
            return self._lazily("decision_function", X)
        return self._from_outputs(lambda outputs: outputs[:, 0], X)

    def score_samples(self, X: Data) -> Floats:
        """Return each row's score. The lower it is, the more unusual the row."""
        return self.decision_function(X) + float(self.offset_[0])

    @property
    def offset_(self) -> Floats:
        """The lowest score of an inlier. Assign to it to move the boundary."""
        return 0.0 - self.intercept_

    @offset_.setter
    def offset_(self, offset: Floats | float) -> None:
        self.intercept_ = 0.0 - np.atleast_1d(offset)

    def __validate__(self) -> None:
        self._check_kernel({})

    def _plan(self, tally: NumberTally) -> OneClassPlan:
        return OneClassPlan(tally=tally, nu=float(self.nu))
