"""LinearSVC."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from maxmargin._dask import is_dask
from maxmargin._estimators.calibration import Calibrated
from maxmargin._estimators.inputs import check_features, check_targets
from maxmargin._estimators.linear_base import JOINT_LOSSES, LinearClassifier
from maxmargin._estimators.linear_data import LinearData, LinearLayout
from maxmargin._estimators.parameters import (
    FLAG,
    NONE,
    POSITIVE,
    Rule,
    check_parameters,
    one_of,
    seed_of,
)
from maxmargin._estimators.reduction import Subproblem
from maxmargin._solvers.driver import Watcher
from maxmargin._solvers.linear.solve import Method, solve
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

_RULES = {
    "multi_class": one_of("ovr", "ovo", *JOINT_LOSSES),
    "intercept_scaling": NONE | POSITIVE,
    "solver": one_of("auto", "newton", "coordinate"),
    "penalty": Rule("'l2' (there is no L1 penalty)", one_of("l2").accepts),
    "dual": one_of("auto") | FLAG,
}


class LinearSVC(Calibrated, LinearClassifier):
    """A linear support vector machine, solved to a proven distance from the optimum.

    It minimises `1/2 |w|^2 + C * sum(weight * loss(y, w.x + b))`.

    Parameters
    ----------
    C : The weight of the loss. `math.inf` is the hard margin.
    loss : "hinge", "squared_hinge" or "smooth_hinge".
    margin : The score that a row needs for its loss to be 0.
    smoothing : The width of a smooth loss's quadratic part. None is that loss's default.
    fit_intercept : False holds `b` at 0.
    class_weight : None, "balanced", or a dict from class to a factor on its rows' weights.
    multi_class : "ovr", "ovo", or one of the joint losses "crammer_singer" and "weston_watkins".
    intercept_scaling : None leaves `b` free. A number `s` adds `1/2 (b/s)^2`, as LIBLINEAR does.
    solver : "auto", "newton" or "coordinate". It changes the time taken, never the problem.
    tol : The relative duality gap at which to stop.
    warm_start : Start from the last fit.
    probability : Add `predict_proba`, calibrated by five more fits.
    penalty, dual : For calls written for scikit-learn. `dual` is a hint with no effect.
    max_iter : The most Newton steps or epochs for each subproblem. None is the solver's own limit.
    max_time : The most seconds for the whole fit.
    n_jobs : The number of threads. None uses the cores that this process may use.
    random_state : Seeds the order in which coordinate descent visits rows.
    verbose : Show progress on stderr.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_ : As in scikit-learn.
    objective_, duality_gap_, converged_, history_ : The model's objective, and the proof.
    support_, dual_coef_, n_support_ : The dual point behind the proof.
    margin_width_ : `2 * margin / norm(w)`.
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
        multi_class: str = "ovr",
        intercept_scaling: float | None = None,
        solver: str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        probability: bool = False,
        penalty: str = "l2",
        dual: bool | str = "auto",
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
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
        self.penalty = penalty
        self.dual = dual
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model. Rows of weight 0 are left out. Dask collections stay on their workers."""
        self._check_parameters()
        if is_dask(X):
            return self._fit_dask(X, y, sample_weight)
        method = Method(self.solver, self._settings(), seed_of(self.random_state))
        with self._unchanged_on_failure():
            X = check_features(self, X, reset=True)
            targets = check_targets(y, sample_weight, self.class_weight, X.shape[0])
            self._calibrate(X, y, sample_weight)
            with Threads(self.n_jobs) as threads:
                penalty = self._intercept_penalty()
                data = LinearData.of(X, targets.weights, threads, centre=penalty == 0, compact=True)
                plan = self._plan(
                    len(targets.classes), targets.live, data.matrix.n_features, penalty
                )
                start = self._warm_start(data, plan.reduction.n_outputs)

                def solve_one(subproblem: Subproblem, threads: Threads, watch: Watcher) -> Solution:
                    examples = plan.examples(subproblem, data, targets)
                    own_start = start and _column(start, subproblem.output)
                    return solve(plan.objective, examples, own_start, method, threads, watch)

                work = X.shape[0] * data.matrix.row_size * plan.reduction.row_share
                solutions = self._solve_each(solve_one, plan.reduction.subproblems, threads, work)
            self._adopt(data, targets, plan, solutions)
        self._record(plan.outcomes(solution.outcome for solution in solutions), method.settings)
        return self

    def _fit_dask(self, X: Data, y: Data, sample_weight: Data) -> Self:
        from maxmargin._dask.collections import sources
        from maxmargin._estimators.linear_cluster import training_rows

        self._check_for_cluster()
        with training_rows(sources(X, y, sample_weight), self.n_jobs) as cluster:
            return self._fit_cluster(cluster, list(getattr(X, "columns", [])))

    def _fit_cluster(self, cluster: Any, names: Sequence[Any] = ()) -> Self:
        from maxmargin._estimators.linear_cluster import fit_on_cluster

        settings = self._settings()
        with self._unchanged_on_failure():
            outcomes = fit_on_cluster(self, cluster, settings)
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._record(outcomes, settings)
        return self

    def _check_for_cluster(self) -> None:
        refusals = {
            "C=inf": (math.isinf(self.C), "Use a large, finite C"),
            "solver='coordinate'": (self.solver == "coordinate", "Leave solver out"),
            "probability=True": (self.probability, "Calibrate on a sample in memory"),
        }
        for option, (is_given, mend) in refusals.items():
            if is_given:
                raise ValueError(f"{option} can't run on a Dask cluster. {mend}.")

    def _check_parameters(self) -> None:
        check_parameters(self, _RULES)
        self._check_loss()
        if self.intercept_scaling is not None and not self.fit_intercept:
            warnings.warn("intercept_scaling has no effect when fit_intercept=False.", stacklevel=3)

    def _intercept_penalty(self) -> float:
        if not self.fit_intercept:
            return math.inf
        return 0.0 if self.intercept_scaling is None else float(self.intercept_scaling) ** -2

    def _warm_weights(self, layout: LinearLayout, n_outputs: int) -> Floats | None:
        if not self.warm_start or not hasattr(self, "coef_"):
            return None
        if self.coef_.shape != (n_outputs, layout.n_features):
            raise ValueError(
                "warm_start needs the same features, classes and multi_class as the last fit. "
                "Set warm_start=False to start afresh."
            )
        weights = layout.from_model(self.coef_, self.intercept_)
        weights[-1] *= self.fit_intercept
        return weights

    def _warm_start(self, data: LinearData, n_outputs: int) -> tuple[Floats, Any, Floats] | None:
        if (weights := self._warm_weights(data, n_outputs)) is None:
            return None
        if not hasattr(self, "support_"):
            return weights, np.empty(0, np.intp), np.empty((0, n_outputs))
        return weights, self.support_, self.dual_coef_.T


def _column(start: tuple[Floats, Any, Floats], output: Any) -> Start:
    weights, support, dual_coef = start
    return Start(
        support=support,
        dual_coef=dual_coef[:, output],
        coef=weights[:-1, output],
        intercept=weights[-1, output],
    )
