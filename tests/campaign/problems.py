"""Seeded problems for every estimator, with the faults that raw data has."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.metrics.pairwise import rbf_kernel

import maxmargin

CLASSIFIERS = ("LinearSVC", "SVC", "SGDSVC")
OTHERS = (
    "LinearSVR",
    "SVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Sparse LinearSVC",
    "Sparse LinearSVR",
    "Multilabel LinearSVC",
    "Multilabel SVC",
    "RankSVM",
)


@dataclass
class Problem:
    model: Any
    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    faults: list[str]
    is_default: bool
    kind: str
    by_row: dict  # what else `fit` takes

    def __str__(self):
        kind = "sparse" if scipy.sparse.issparse(self.X) else self.X.dtype
        words = [*self.faults, *["weights"] * (self.weights is not None)]
        return f"{' '.join(repr(self.model).split())} on {kind} {self.X.shape} {words}"


def _in_mixed_units(rng, X):
    return X * 10 ** rng.uniform(rng.integers(-6, 1), rng.integers(1, 9), X.shape[1])


def _with_timestamps(rng, X):
    seconds = 1.6e9 + rng.integers(rng.choice([1000, 10**8]), size=len(X))
    return np.column_stack([seconds * rng.choice([1, 1000]), X])


def _with_sums_of_columns(rng, X):
    return np.column_stack([X, X[:, :4] @ rng.integers(-1, 2, (X[:, :4].shape[1], 3))])


def _with_categories(rng, X):
    n_levels = rng.integers(2, 20)
    return np.column_stack([X, np.eye(n_levels)[rng.geometric(0.3, len(X)) % n_levels]])


def _with_sentinels(rng, X):
    return np.column_stack([X, np.where(rng.random(len(X)) < 0.1, -99999, rng.random(len(X)))])


FAULTS = {
    "heavy tails": lambda rng, X: X / np.sqrt(rng.chisquare(rng.integers(1, 4), X.shape)),
    "mostly zeros": lambda rng, X: np.ceil(np.square(X)) * (rng.random(X.shape) < 0.15),
    "mixed units": _in_mixed_units,
    "an offset": lambda rng, X: X + 10 ** rng.uniform(0, 4),
    "timestamps": _with_timestamps,
    "sums of columns": _with_sums_of_columns,
    "categories": _with_categories,
    "sentinels": _with_sentinels,
    "a constant": lambda rng, X: np.column_stack([X, np.full(len(X), rng.choice([0, 1, 1999]))]),
    "repeated rows": lambda rng, X: X[rng.integers(max(3, len(X) // 3), size=len(X))],
}


def problem(seed, index, kinds=CLASSIFIERS + OTHERS, most_rows=2000):
    """The same arguments always give the same problem."""
    rng = np.random.default_rng([seed, index])
    kind, is_default = kinds[rng.integers(len(kinds))], rng.random() < 1 / 3
    variant, _, kind = kind.rpartition(" ")
    n_rows, n_features = _log_uniform(rng, 12, most_rows), _log_uniform(rng, 1, 60)
    if rng.random() < 0.1:
        n_rows, n_features = min(n_rows, 120), _log_uniform(rng, 200, 3000)
    X = rng.normal(size=(int(n_rows), int(n_features)))
    signal = X @ rng.normal(size=X.shape[1]) / math.sqrt(X.shape[1])
    signal += rng.choice([0, 0.2, 2]) * rng.normal(size=len(X))
    faults = [name for name in FAULTS if rng.random() < 0.15]
    for name in faults:
        X = FAULTS[name](rng, X)
    y = _labels(rng, signal) if kind.endswith("SVC") else _quantities(rng, signal)

    weights, parameters = None, {}
    if not is_default:
        if rng.random() < 0.3:
            weights = 10 ** rng.normal(0, rng.choice([0.3, 2]), len(X))
            weights[np.unique(y, return_index=True)[1][-1] :: 17] *= kind[-1] != "C"
        parameters = _parameters(rng, kind, y)
    by_row = {}
    if kind == "RankSVM":  # The recheck lists the pairs, so queries are short.
        by_row["qid"] = rng.integers(1 + len(X) // _one_of(rng, 5, 30, 150), size=len(X))
        y = _one_of(rng, signal, _labels(rng, signal))
    if variant == "Multilabel":
        y = np.column_stack([y == y.max(), y == y.min(), signal > np.median(signal[1:])]).astype(
            int
        )
        parameters |= {"multi_class": "ovr"}
    if variant == "Sparse":
        parameters |= _penalty(rng, parameters)
    if kind == "NuSVC":
        parameters["nu"] = rng.choice([0.05, 0.5, 0.9, 1]) * _largest_nu(y, weights)
    if not kind.startswith(("Linear", "SGD", "Rank")):
        parameters["kernel"] = _one_of(rng, "rbf", "rbf", "poly", "linear", "precomputed")
        if rng.random() < 0.4:
            parameters["kernel"] = _one_of(rng, "laplacian", "chi2", "intersection", "tanimoto")
        if parameters["kernel"] in ("chi2", "intersection"):
            X = np.abs(X)
        if parameters["kernel"] in ("rbf", "laplacian") and rng.random() < 0.2:
            parameters["gamma"] = rng.integers(3, size=X.shape[1]) / (1 + X.var(0)) / X.shape[1]
    if parameters.get("kernel") == "precomputed":
        X = X @ X.T if rng.random() < 0.5 else rbf_kernel(X - X[0], gamma=1 / (1 + X.var(0).sum()))
    else:
        X = _one_of(rng, np.asarray, np.asarray, np.float32, scipy.sparse.csr_array)(X)
    model = getattr(maxmargin, kind)(n_jobs=1, random_state=0, **parameters)
    return Problem(model, X, y, weights, faults, is_default, f"{variant} {kind}".strip(), by_row)


def _labels(rng, signal):
    shares = _one_of(rng, [0.5], [0.5], [0.1], [0.3, 0.6], [0.2, 0.4, 0.6, 0.8])
    return np.digitize(signal, np.quantile(signal, shares))


def _quantities(rng, signal):
    shape = _one_of(rng, np.asarray, np.asarray, np.round, np.exp, lambda y: np.maximum(y, 0))
    return shape(signal) * _one_of(rng, 1, 1, 1e-3, 1e5) + _one_of(rng, 0, 0, 0, 1e6)


def _largest_nu(y, weights):
    totals = np.bincount(y, weights)
    return 2 * totals.min() / totals.sum()


def _parameters(rng, kind, y):
    """Draw a value for each parameter that the estimator has."""
    is_regression, is_kernel = kind.endswith("SVR"), not kind.startswith(("Linear", "SGD"))
    losses = ("hinge", "squared_hinge", "smooth_hinge")
    drawn = {
        "C": _log_uniform(rng, 1e-5, 1e7),
        "nu": _one_of(rng, 1e-4, 0.05, 0.5, 0.95, 1.0),
        "epsilon": _one_of(rng, 0, 0.01, 1) * y.std(),
        "quantile": _one_of(rng, 0.5, 0.5, 0.02, 0.9),
        "loss": _one_of(rng, "", "squared_") + "epsilon_insensitive",
        "fit_intercept": rng.random() < 0.8,
        "gamma": _one_of(rng, "scale", "scale", "auto", 1e-4),
        "degree": _one_of(rng, 2, 3, 5),
        "coef0": _one_of(rng, 0.0, 1.0),
        "solver": _one_of(rng, "auto", "auto", "newton", "coordinate"),
        "multi_class": _one_of(rng, "ovr", "ovo") if kind != "SGDSVC" else "ovr",
        "max_iter": _one_of(rng, None, None, None, None, 1, 4),
    }
    if not is_regression:
        drawn["loss"] = _one_of(rng, *losses)
        if not is_kernel and rng.random() < 0.3:
            drawn |= {
                "loss": "hinge",
                "multi_class": _one_of(rng, "crammer_singer", "weston_watkins"),
            }
        if kind in ("LinearSVC", "SVC") and rng.random() < 0.1:
            drawn |= {"loss": "hinge", "C": math.inf}
    if drawn["fit_intercept"] and rng.random() < 0.2:
        drawn["intercept_scaling"] = _one_of(rng, 1.0, 30.0)
    own = getattr(maxmargin, kind)().get_params()
    return {name: value for name, value in drawn.items() if name in own}


def _penalty(rng, parameters):
    """Draw a penalty with an L1 part, and take back what doesn't go with one."""
    drawn = {"penalty": "l1", "solver": "auto"}
    if rng.random() < 0.4:
        drawn |= {"penalty": "elasticnet", "l1_ratio": _one_of(rng, 0.01, 0.5, 0.999)}
    is_joint = parameters.get("multi_class", "ovr") not in ("ovr", "ovo")
    return drawn | {"multi_class": "ovr"} if is_joint else drawn


def _one_of(rng, *options):
    return options[rng.integers(len(options))]


def _log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))
