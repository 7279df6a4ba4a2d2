"""What each constructor parameter may be. A name means the same in every estimator."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from maxmargin._backends.cuda import DEVICE_NAMES, is_device_name
from maxmargin._kernels import Kernel
from maxmargin.errors import _ParameterError

# The built-in types come first, since a test against an abstract one is slow.
_PLAIN, _NUMBER, _INTEGER = (str, int, Integral), (float, int, Real), (int, Integral)


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wanted} or {other.wanted}", lambda v: self.accepts(v) or other.accepts(v)
        )


def one_of(*choices: object) -> Rule:
    def accepts(value: Any) -> bool:
        return (value is None or isinstance(value, _PLAIN)) and value in choices

    return Rule(" or ".join(map(repr, choices)), accepts)


def _is_number(value: Any) -> bool:
    return isinstance(value, _NUMBER) and not isinstance(value, bool)


def _is_integer(value: Any) -> bool:
    return isinstance(value, _INTEGER) and not isinstance(value, bool)


NONE = one_of(None)
FLAG = Rule("True or False", lambda v: isinstance(v, bool | np.bool_))
FINITE = Rule("a finite number", lambda v: _is_number(v) and math.isfinite(v))
POSITIVE = Rule("a positive, finite number", lambda v: _is_number(v) and 0 < v < math.inf)
NOT_NEGATIVE = Rule("a finite number from 0", lambda v: _is_number(v) and 0 <= v < math.inf)
COUNT = Rule("a positive integer", lambda v: _is_integer(v) and v > 0)

_RULES = {
    "C": POSITIVE | Rule("math.inf", lambda v: _is_number(v) and v == math.inf),
    "loss": one_of("hinge", "squared_hinge", "smooth_hinge"),
    "margin": POSITIVE,
    "smoothing": NONE | POSITIVE,
    "epsilon": NOT_NEGATIVE,
    "quantile": Rule("a number between 0 and 1", lambda v: _is_number(v) and 0 < v < 1),
    "nu": Rule("a number above 0 and at most 1", lambda v: _is_number(v) and 0 < v <= 1),
    "fit_intercept": FLAG,
    "class_weight": one_of(None, "balanced") | Rule("a dict", lambda v: isinstance(v, Mapping)),
    "tol": POSITIVE,
    "warm_start": FLAG,
    # scikit-learn 1.9's default, which `get_params` hands on, means False.
    "probability": Rule(FLAG.wanted, (FLAG | one_of("deprecated")).accepts),
    "class_prior": one_of("weighted", "observed"),
    "max_iter": one_of(None, -1) | COUNT,
    "max_time": NONE | Rule("a positive number of seconds", lambda v: _is_number(v) and v > 0),
    "n_jobs": NONE | Rule("an integer other than 0", lambda v: _is_integer(v) and v != 0),
    "device": Rule(DEVICE_NAMES, is_device_name),
    "random_state": NONE
    | Rule("an integer from 0", lambda v: _is_integer(v) and v >= 0)
    | Rule(
        "a NumPy generator", lambda v: isinstance(v, np.random.RandomState | np.random.Generator)
    ),
    "verbose": FLAG | Rule("an integer", _is_integer),
}


def check_parameters(estimator: Any, own_rules: Mapping[str, Rule]) -> None:
    """Raise a ValueError that names the first parameter that breaks its rule."""
    defaults = type(estimator).__init__.__kwdefaults__ or {}
    for name, value in vars(estimator).items():
        if value is defaults.get(name, ...):
            continue
        if (rule := own_rules.get(name) or _RULES.get(name)) and not rule.accepts(value):
            raise _ParameterError(type(estimator).__name__, name, rule.wanted, value)


def is_calibrated(estimator: Any) -> bool:
    probability = getattr(estimator, "probability", False)
    return bool(probability) and probability != "deprecated"


def seed_of(random_state: Any) -> int:
    """Draw the seed of one fit. Without a `random_state`, fits are still repeatable."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(random_state or 0)


def has_gamma(estimator: Any) -> bool:
    return "gamma" in Kernel(getattr(estimator, "kernel", "linear")).parameters


def has_feature_gammas(estimator: Any) -> bool:
    gamma = getattr(estimator, "gamma", 0)
    return hasattr(gamma, "__len__") and not isinstance(gamma, str)
