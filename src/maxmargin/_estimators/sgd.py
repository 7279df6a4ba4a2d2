"""SGDSVC."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from maxmargin._estimators.base import HISTORY
from maxmargin._estimators.inputs import (
    Targets,
    check_features,
    check_labels,
    check_sample_weight,
    check_targets,
    class_factors,
    encode_labels,
)
from maxmargin._estimators.linear_base import JOINT_LOSSES, LinearClassifier, Plan
from maxmargin._estimators.linear_data import LinearData
from maxmargin._estimators.parameters import (
    COUNT,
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
from maxmargin._solvers.linear.sgd import Descent, Stepper, Stream, Trajectory, descend
from maxmargin._solvers.solution import Solution
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

_RULES = {
    "C": Rule("a positive, finite number (for a hard margin, use LinearSVC)", POSITIVE.accepts),
    "multi_class": one_of("ovr", *JOINT_LOSSES),
    "learning_rate": one_of("auto") | POSITIVE,
    "batch_size": NONE | COUNT,
    "average": FLAG,
    "n_samples": NONE | COUNT,
}


class SGDSVC(LinearClassifier):
    """A linear SVM trained by (sub)gradient descent, which can also learn from a stream.

    It minimises the same objective as LinearSVC, and shares its other parameters and attributes.

    Parameters
    ----------
    multi_class : "ovr", "crammer_singer" or "weston_watkins".
    learning_rate : "auto", which starts from the data's scale and falls, or a constant.
    batch_size : The rows in each step. None is full-batch gradient descent.
    average : Return a mean of the later iterates, not the last one.
    n_samples : The length of the whole stream given to `partial_fit`. None is the rows so far.
    max_iter : The most epochs for `fit`.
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
        learning_rate: float | str = "auto",
        batch_size: int | None = 1,
        average: bool = True,
        n_samples: int | None = None,
        tol: float = 1e-2,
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
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.average = average
        self.n_samples = n_samples
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Start afresh, and take epochs over these rows until the gap meets `tol`."""
        self._check_parameters()
        settings, descent = self._settings(), self._descent()
        with self._unchanged_on_failure(), Threads(self.n_jobs) as threads:
            X = check_features(self, X, reset=True)
            targets = check_targets(y, sample_weight, self.class_weight, X.shape[0])
            data = LinearData.of(X, targets.weights, threads)
            plan, self._seen = self._plan_for(targets), _totals(targets, data)
            stream = self._stream(plan, self._seen[0])

            def solve_one(
                subproblem: Subproblem, threads: Threads, watch: Watcher
            ) -> tuple[Solution, Trajectory]:
                examples = plan.examples(subproblem, data, targets)
                return descend(plan.objective, examples, stream, descent, settings, threads, watch)

            work = X.shape[0] * data.matrix.row_size
            results = self._solve_each(solve_one, plan.reduction.subproblems, threads, work)
            solutions, trajectories = zip(*results, strict=True)
            self._adopt(data, targets, plan, solutions)
            self._remember(targets, trajectories)
        self._record(plan.outcomes(solution.outcome for solution in solutions), settings)
        return self

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Take one epoch over these rows. The first call needs all the `classes` there will be.

        The other rows are not at hand, so the objective and the gap become NaN.
        """
        self._check_parameters()
        descent, is_first = self._descent(), not self.__sklearn_is_fitted__()
        with self._unchanged_on_failure(), Threads(self.n_jobs) as threads:
            X = check_features(self, X, reset=is_first)
            targets = self._batch_targets(check_labels(y, X.shape[0]), classes, sample_weight)
            weights = targets.weights if targets.weights.any() else np.ones(X.shape[0])
            data, plan = LinearData.of(X, weights, threads), self._plan_for(targets)
            self._seen = _totals(targets, data) + (0 if is_first else self._seen)
            stream = self._stream(plan, self.n_samples or self._seen[0])

            def go_on(job: tuple[Subproblem, Trajectory]) -> Trajectory:
                examples = plan.examples(job[0], data, targets)
                stepper = Stepper(
                    plan.objective, examples, stream, descent, job[1], threads.alone()
                )
                stepper.epoch()
                return stepper.trajectory()

            jobs = list(zip(plan.reduction.subproblems, self._recall(plan), strict=True))
            is_large = threads.worth(X.shape[0] * data.matrix.row_size * len(jobs)) > 1
            trajectories = threads.map(go_on, jobs) if is_large else [go_on(job) for job in jobs]
            weights = np.vstack([trajectory.model(descent).T for trajectory in trajectories])
            self._adopt_weights(targets.classes, plan, *data.to_model(weights))
            self._remember(targets, trajectories)
        for name in ("support_", "dual_coef_", "n_support_"):
            self.__dict__.pop(name, None)
        self.objective_ = self.duality_gap_ = math.nan
        self.converged_, self.n_iter_, self.history_ = False, 1, np.empty(0, HISTORY)
        return self

    def _check_parameters(self) -> None:
        check_parameters(self, _RULES)
        self._check_loss()

    def _descent(self) -> Descent:
        rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        return Descent(rate, self.batch_size, self.average, seed_of(self.random_state))

    def _plan_for(self, targets: Targets) -> Plan:
        penalty = 0.0 if self.fit_intercept else math.inf
        return self._plan(len(targets.classes), targets.live, self.n_features_in_, penalty)

    def _stream(self, plan: Plan, n_rows: float) -> Stream:
        n_seen, weight, squares = self._seen.tolist()
        return (
            Stream(n_rows, plan.C * weight / n_seen, squares / weight)
            if n_seen
            else Stream(1, 1, 1)
        )

    def _remember(self, targets: Targets, trajectories: Sequence[Trajectory]) -> None:
        self._live = targets.live
        self._iterates = np.stack([trajectory.iterate for trajectory in trajectories])
        self._averages = np.stack([trajectory.average for trajectory in trajectories])
        self._clocks = np.array([(t.total_weight, t.n_visits) for t in trajectories])

    def _recall(self, plan: Plan) -> list[Trajectory]:
        n_subproblems = len(plan.reduction.subproblems)
        if not hasattr(self, "_iterates"):
            return [Trajectory.start(plan.objective)] * n_subproblems
        if self._iterates.shape != (n_subproblems, *plan.objective.shape):
            raise ValueError("multi_class has changed since training began. Start afresh with fit.")
        parts = zip(self._iterates, self._averages, self._clocks.tolist(), strict=True)
        return [Trajectory(iterate, average, *clock) for iterate, average, clock in parts]

    def _batch_targets(self, y: Array, classes: Data, sample_weight: Data) -> Targets:
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows, which partial_fit never has. Pass a "
                "dict, such as sklearn.utils.compute_class_weight gives for a sample."
            )
        known = getattr(self, "classes_", None)
        if classes is None and known is None:
            raise ValueError("The first call of partial_fit needs classes: every label to come.")
        classes = known if classes is None else encode_labels(np.asarray(classes))[0]
        if known is not None and not np.array_equal(classes, known):
            raise ValueError(
                f"classes={classes.tolist()} differs from {known.tolist()}, as first given."
            )
        factors = class_factors(self.class_weight or {}, classes, np.ones(len(classes)))
        live = getattr(self, "_live", np.flatnonzero(factors))
        if len(live) < 2:
            raise ValueError("Training needs at least two classes with weight, not only one class.")
        labels, local_codes = encode_labels(y)
        positions = {label: code for code, label in enumerate(classes.tolist())}
        codes = np.array([positions.get(label, -1) for label in labels.tolist()])[local_codes]
        weights = check_sample_weight(sample_weight, len(y)) * factors[codes]
        is_new = (codes < 0) | (weights > 0) & ~np.isin(codes, live)
        if is_new.any():
            row = int(np.argmax(is_new))
            raise ValueError(
                f"y holds {y.tolist()[row]!r} at row {row} (counted from 0), but training began "
                f"with the classes {classes[live].tolist()}. Start afresh, with every class."
            )
        return Targets(classes, codes, weights, live, factors)


def _totals(targets: Targets, data: LinearData) -> Floats:
    """Return the number of rows that count, their weight, and their weighted squared norms."""
    weight = targets.weights.sum()
    return np.array([np.count_nonzero(targets.weights), weight, weight * data.squared_norm])
