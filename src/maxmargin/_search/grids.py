"""The values that a search tries, where its user gives none."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from maxmargin._estimators.classification import NuSVC
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.parameters import has_feature_gammas, has_gamma
from maxmargin._fitting.inputs import check_features
from maxmargin._fitting.nu_plan import NuPlan
from maxmargin._fitting.numbers import NumberTally
from maxmargin._kernels import Kernel
from maxmargin._kernels.posing import with_gamma
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

_LINEAR_CS = np.logspace(-3, 3, 7)
_KERNEL_CS = 4.0 ** np.arange(-2, 5)
_GAMMA_FACTORS = 4.0 ** np.arange(-2, 3)  # on the estimator's own gamma
_NUS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_OUTLIER_NUS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.5])


def C_values(svm: Any, given: Any, tally: Any) -> list[float]:
    """Under a loss that is not squared, C is in the target's units."""
    if not hasattr(svm, "C"):
        return _absent("Cs", given, f"{type(svm).__name__} has no C")
    if isinstance(given, int | np.integer) and not isinstance(given, bool) and given > 0:
        return np.logspace(-4, 4, given).tolist()  # As in scikit-learn's LogisticRegressionCV.
    if given is not None:
        return _checked("Cs", given)
    is_in_units = isinstance(tally, NumberTally) and "squared" not in getattr(svm, "loss", "")
    unit = (tally.deviation or 1.0) if is_in_units else 1.0
    return (unit * (_LINEAR_CS if _kernel_of(svm) == "linear" else _KERNEL_CS)).tolist()


def gamma_values(svm: Any, given: Any, rows: Callable[[], tuple[Data, Floats]]) -> list[Any]:
    """`rows` gives the features and their weights. A gamma for each feature is scaled as one."""
    if not has_gamma(svm):
        return _absent("gammas", given, f"the {_kernel_of(svm)} kernel has no gamma")
    if has_feature_gammas(svm):
        factors = _GAMMA_FACTORS if given is None else _checked("gammas", given)
        return [factor * np.asarray(svm.gamma, float) for factor in factors]
    if given is not None:
        return _checked("gammas", given)
    X, weights = rows()
    X = check_features(clone(svm), X, reset=True)
    gamma = with_gamma(Kernel(svm.kernel), svm.gamma, X, weights, Threads()).gamma
    return (gamma * _GAMMA_FACTORS).tolist()


def nu_values(svm: Any, given: Any, tallies: Callable[[], Sequence[Any]]) -> list[float]:
    """`tallies` gives each training set's. Every value must be feasible on all of them."""
    if not hasattr(svm, "nu"):
        return _absent("nus", given, f"{type(svm).__name__} has no nu")
    if given is not None and max(values := _checked("nus", given)) > 1:
        raise ValueError(f"nus must be at most 1, not {given!r}.")
    if not isinstance(svm, NuSVC):
        default = _OUTLIER_NUS if isinstance(svm, OneClassSVM) else _NUS
        return default.tolist() if given is None else values
    limit = 1.0
    for tally in tallies():
        nu = 0.0 if given is None else max(values)
        plan = NuPlan.of(tally, svm.class_weight, svm.multi_class, nu=nu)
        plan.require_feasible(tally.totals)
        limit = min(limit, plan.largest_nu(plan.totals))
    return (limit * _NUS).tolist() if given is None else values


def _kernel_of(svm: Any) -> Any:
    return getattr(svm, "kernel", "linear")


def _absent(name: str, given: Any, reason: str) -> list[float]:
    if given is not None:
        raise ValueError(f"{name} were given, but {reason}. Leave them out.")
    return []


def _checked(name: str, given: Any) -> list[float]:
    values = np.asarray(given)
    is_list = values.ndim == 1 and len(values) and values.dtype.kind in "iuf"
    if not is_list or not (values > 0).all():
        raise ValueError(f"{name} must be a list of positive numbers, not {given!r}.")
    return values.astype(float).tolist()
