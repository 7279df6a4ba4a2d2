"""Seeded fits of every kind and shape, beside scikit-learn's and beside each stage forced in turn.

Both sides run on one thread, at their default `tol`. `SWEEP_SEED` picks other fits than the
reported ones, for fitting the rates of `_solvers/costs.py`.
"""

import math
import os
import statistics
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import maxmargin
from benchmarks import tables
from maxmargin._solvers import driver, route
from maxmargin._solvers.shape import Shape

N_FITS, REPORTED_SEED = 330, 2027
_KINDS = (
    ["LinearSVC"] * 4
    + ["SVC"] * 3
    + ["LinearSVR", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "RankSVM"]
)
_MOST_VALUES = 1_500_000
# LIBSVM is stopped after about this many steps times rows, and then counts as if it had finished.
_PEERS_WORK = 3e9
# Our fit is stopped after this many seconds, and a forced stage after this many times our fit.
_OUR_CAP, _FORCED_CAP = 30, 6
_REPEAT_SECONDS, _LONG_SECONDS = 0.02, 3.0


@dataclass(frozen=True)
class Fit:
    kind: str
    options: dict[str, Any]
    rows: tuple  # the arguments of `fit`
    data: str

    def __str__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"{self.kind}({options}) on {self.data}"

    def ours(self) -> Any:
        same = {"intercept_scaling": 1} if self.kind.startswith("Linear") else {}
        return getattr(maxmargin, self.kind)(**self.options, **same, n_jobs=1, random_state=0)

    def peer(self) -> Any:
        """scikit-learn has no ranker, and no L1 penalty on the plain hinge."""
        is_programme = (self.options.get("penalty"), self.options.get("loss")) == ("l1", "hinge")
        if self.kind == "RankSVM" or is_programme:
            return None
        cap = {"max_iter": int(_PEERS_WORK / len(self.rows[1]))} if "kernel" in self.options else {}
        return getattr(svm, self.kind)(**self.options, **cap)


def drawn(seed: int, index: int) -> Fit:
    rng = np.random.default_rng([seed, index])

    def one_of(*values: Any) -> Any:
        return values[rng.integers(len(values))]

    def between(low: float, high: float) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    kind = one_of(*_KINDS)
    is_linear, has_classes = kind.startswith(("Linear", "Rank")), kind.endswith("SVC")
    options: dict[str, Any] = (
        {} if kind in ("NuSVC", "OneClassSVM") else {"C": one_of(0.1, 1, 1, 10)}
    )
    if kind == "LinearSVC":
        options |= {
            "loss": one_of("hinge", *["squared_hinge"] * 2),
            "penalty": one_of("l1", "l2", "l2"),
        }
    elif kind == "LinearSVR":
        options["loss"] = one_of("epsilon_insensitive", "squared_epsilon_insensitive")
    elif not is_linear:
        options["kernel"] = one_of("rbf", "rbf", "rbf", "linear", "poly", "sigmoid")
        options |= {"probability": True} if has_classes and rng.random() < 0.2 else {}
    n_classes = one_of(2, 2, 2, 3, 10, 30) if has_classes else 1
    n = between(max(50, 10 * n_classes), 30_000 if is_linear else 4000)
    density = one_of(1, 1, 0.1, 0.01)
    d = between(2 / density, min(3000 / density**0.5, _MOST_VALUES / n / density))
    if density < 1:
        X = scipy.sparse.random_array((n, d), density=density, format="csr", rng=rng)
    else:  # Neighbouring columns may be alike, as in a spectrum.
        X = rng.normal(size=(n, d))
        X[:, 1:] += one_of(0, 0, 0.9) * X[:, :-1]
    scores = X @ rng.normal(size=(d, n_classes))
    scores = (scores - scores.mean(0)) / scores.std(0) + one_of(0.1, 0.5) * rng.normal(
        size=scores.shape
    )
    # Classes are of about one size, so that nu is feasible.
    y = (
        (scores[:, 0].argsort().argsort() * n_classes // n if kind == "NuSVC" else scores.argmax(1))
        if has_classes
        else scores[:, 0]
    )
    weights = one_of(None, None, rng.uniform(0.5, 2, n))
    rows = (
        (X, y.round(), np.arange(n) // one_of(10, 100), weights)
        if kind == "RankSVM"
        else (X, y, weights)
    )
    data = (
        f"{n} x {d}"
        + f", density {density}" * (density < 1)
        + f", {n_classes} classes" * has_classes
    )
    return Fit(kind, options, rows, data + ", weighted" * (weights is not None))


def seconds(model: Any, fit: Fit) -> float:
    """Return the best of some runs, which is infinite if one of ours fell short of `tol`."""
    times: list[float] = []
    while sum(times) < _REPEAT_SECONDS:
        started = time.perf_counter()
        model.fit(*fit.rows)
        times.append(time.perf_counter() - started)
    return min(times) if getattr(model, "converged_", True) else math.inf


def first_run(fit: Fit) -> tuple[Shape, Any]:
    with patch.object(driver, "route", wraps=route.route) as spy:
        model = fit.ours().set_params(max_time=_OUR_CAP).fit(*fit.rows)
    return spy.call_args_list[0].args[0], model


def forced(fit: Fit, shape: Shape, cap: float) -> Iterator[tuple[str, float]]:
    """Time each stage alone. What it restates the problem as takes its own route."""
    for stage in route.STAGES:
        if stage.takes(shape) and stage.cost(shape) < math.inf:

            def alone(own: Shape, stage: Any = stage) -> Any:
                is_restated = own.method != shape.method or own.n_pairs != shape.n_pairs
                is_free = is_restated or stage.cost(own) == math.inf
                return route.route(own) if is_free else [(stage, math.inf)]

            with patch.object(driver, "route", alone):
                yield stage.name, seconds(clone(fit.ours()).set_params(max_time=cap), fit)


@dataclass(frozen=True)
class Result:
    fit: str
    shape: Shape
    solver: tuple[str, ...]
    ours: float
    peer: float | None
    stages: dict[str, float]
    peer_gave_up: bool = False

    @property
    def best(self) -> float:
        return min([self.ours, *self.stages.values()])


def measured(fit: Fit) -> Result:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        (shape, first), ours, peer = first_run(fit), fit.ours(), fit.peer()
        if not first.converged_:
            return Result(
                str(fit), shape, first.solver_, math.inf, seconds(peer, fit) if peer else None, {}
            )
        runs: list[tuple[float, float]] = []
        while len(runs) < 2 and np.nansum(runs) < _LONG_SECONDS:
            runs.append((seconds(ours, fit), seconds(peer, fit) if peer else math.nan))
        own, other = np.min(runs, axis=0).tolist()
        stages = dict(forced(fit, shape, min(_FORCED_CAP * own + 0.02, own + 3)))
    gave_up = peer is not None and np.max(peer.n_iter_) >= peer.max_iter
    return Result(str(fit), shape, ours.solver_, own, other if peer else None, stages, gave_up)


def report(results: list[Result]) -> None:
    ratios = {own.fit: own.peer / own.ours for own in results if own.peer}
    slower = sorted((ratio, name) for name, ratio in ratios.items() if ratio < 1)
    tables.header("slower than scikit-learn", "our seconds", "its time over ours", "its fit")
    for ratio, name in slower:
        own = next(own for own in results if own.fit == name)
        tables.row(name, f"{own.ours:.2g}", f"{ratio:.2f}", "unconverged" * int(own.peer_gave_up))
    wins, needs = Counter[str](), Counter[str]()
    for own in filter(lambda own: own.stages, results):
        name = min(own.stages, key=own.stages.__getitem__)
        first, second, *_ = [*sorted(own.stages.values()), math.inf]
        wins[name], needs[name] = wins[name] + 1, needs[name] + (second > 1.5 * first)
    tables.header("stage", "quickest in", "by over 1.5x in")
    for stage in route.STAGES:
        tables.row(stage.name, wins[stage.name], needs[stage.name])
    n_near = sum(own.ours <= 2 * own.best < math.inf for own in results)
    n_unproven = sum(own.ours == math.inf for own in results)
    mean = tables.times(statistics.geometric_mean(filter(None, ratios.values())))
    print(
        f"\nOf {len(ratios)} fits beside scikit-learn, {len(slower)} are slower. The geometric "
        f"mean is {mean}. The route is within 2x of the best stage in {n_near} of {len(results)} "
        f"fits. {n_unproven} are unproven, and count against both."
    )


def run(chosen: Callable, cap: float) -> None:
    seed = int(os.environ.get("SWEEP_SEED", REPORTED_SEED))
    report([measured(drawn(seed, index)) for index in range(N_FITS)])
