"""What every estimator here shares.

Their public names are promised to users, so the rest of this package reaches them as scikit-learn
does, through a few special names: `__model__`, `__validate__`, `__fit_path__` and the like.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from maxmargin._estimators.attributes import Fitted, fitted_names
from maxmargin._estimators.parameters import seed_of
from maxmargin._model.source import set_source
from maxmargin._solvers.budget import Budget
from maxmargin._solvers.stage import Run


class CertifiedEstimator(BaseEstimator):
    """An estimator that the shared driver fits, and that reports its duality gap."""

    tol: float
    max_iter: int | None
    max_time: float | None
    n_jobs: int | None
    random_state: Any
    verbose: bool | int

    __model__: Any = None  # the one value that a fit assigns

    objective_ = Fitted("proof.objective")
    duality_gap_ = Fitted("proof.gap")
    converged_ = Fitted("proof.converged", may_be_none=True)
    n_iter_ = Fitted("proof.n_iter")
    solver_ = Fitted("proof.solver")
    history_ = Fitted("proof.history")

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn would read the signature again for each clone and `set_params`."""
        return super()._get_param_names()

    def __sklearn_is_fitted__(self) -> bool:
        return self.__model__ is not None

    def __validate__(self) -> None:
        """Raise a ValueError that names the first parameter that is wrong."""
        raise NotImplementedError

    def _run(self) -> Run:
        max_iter = None if self.max_iter == -1 else self.max_iter
        budget = Budget(float(self.tol), max_iter, self.max_time)
        return Run(budget, seed_of(self.random_state), bool(self.verbose))

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """Keep the last fit whole if this one fails or is interrupted."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _adopt(self, model: Any) -> None:
        """Become this model, and nothing of an earlier one."""
        kind: Any = type(self)
        for name in vars(self).keys() & fitted_names(kind):
            del self.__dict__[name]
        self.__model__ = model
        set_source(self, {})


def require_fitted(estimator: CertifiedEstimator) -> None:
    if estimator.__model__ is None:
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")
