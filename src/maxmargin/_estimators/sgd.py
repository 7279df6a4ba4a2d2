"""SGDSVC."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from maxmargin._estimators.attributes import Fitted
from maxmargin._estimators.classifier import Classifier
from maxmargin._estimators.glossary import documented, takes
from maxmargin._estimators.hinge import check_hinge, hinge_plan
from maxmargin._estimators.parameters import (
    COUNT,
    FLAG,
    NONE,
    POSITIVE,
    Rule,
    check_parameters,
    one_of,
)
from maxmargin._fitting.class_plans import JOINT_LOSSES, HingePlan
from maxmargin._fitting.descent import DescentTraining
from maxmargin._fitting.inputs import check_column, check_features, check_sample_weight
from maxmargin._fitting.labels import ClassTally, Labels, class_factors, encode_labels
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.training import Training
from maxmargin._public import public
from maxmargin._solvers.linear_data import require_room_for_weights
from maxmargin._solvers.sgd import Descent
from maxmargin._threads import Threads
from maxmargin._types import Array, Data

_RULES = {
    "C": Rule("a positive, finite number (for a hard margin, use LinearSVC)", POSITIVE.accepts),
    "multi_class": one_of("ovr", *JOINT_LOSSES),
    "learning_rate": one_of("auto") | POSITIVE,
    "batch_size": NONE | COUNT,
    "average": FLAG,
    "n_samples": NONE | COUNT,
}


@public()
@documented(
    C=("float", "The weight of the loss."),
    multi_class=(
        '{"ovr", "crammer_singer", "weston_watkins"}',
        "A model for each class, or one under a joint loss.",
    ),
    learning_rate=('float or "auto"', "A constant, or one that suits the data and then falls."),
    batch_size=("int or None", "The rows in each step. None is full-batch gradient descent."),
    average=("bool", "Return a mean of the later iterates, not the last one."),
    n_samples=("int", "The length of the stream given to `partial_fit`. None is the rows so far."),
    max_iter=("int", "The most epochs for `fit`."),
)
class SGDSVC(Classifier):
    """A linear SVM trained by (sub)gradient descent, which can also learn from a stream.

    It minimises `1/2 |w|^2 + C * sum(weight * loss(y, w.x + b))`.
    """

    coef_ = Fitted("scorer.coef")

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

    @takes(y=("array of shape (n_rows,)", "Whole numbers, booleans or text."))
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Start afresh, and take epochs over these rows until the gap meets `tol`."""
        return self._fit(X, y, sample_weight)

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Take one epoch over these rows. The first call needs all the `classes` there will be.

        The other rows are not at hand, so the objective and the gap become NaN. `threshold_` is
        kept. The descent goes on from its own state, and so replaces an assigned `coef_`.
        """
        self.__validate__()
        state = self.__model__ and self.__model__.descent
        with self._unchanged_on_failure(), self._threads() as threads:
            X = check_features(self, X, reset=state is None)
            plan = self._stream_plan(classes, state and state.live)
            targets = _batch_targets(plan, check_column(y, X.shape[0]), sample_weight)
            training = self._descent_training(X, plan, targets, threads)
            solutions = training.go_on(plan, state, self.n_samples, self._run(), threads)
            threshold = getattr(self, "threshold_", 0.0) if state else 0.0
            self._conclude(training, plan, solutions)
            if threshold:
                self.threshold_ = threshold
        return self

    def __validate__(self) -> None:
        check_parameters(self, _RULES)
        check_hinge(self)

    def _plan(self, tally: ClassTally) -> HingePlan:
        return hinge_plan(self, tally, self.class_weight)

    def _earlier(self) -> None:
        return None

    def _training(self, X: Data, column: Labels, plan: Plan, threads: Threads) -> Training:
        return self._descent_training(X, plan, plan.targets(column), threads)

    def _descent_training(
        self, X: Data, plan: Plan, targets: Targets, threads: Threads
    ) -> DescentTraining:
        require_room_for_weights(plan.reduction.n_outputs, X.shape[1], 4 * X.shape[1])
        rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        descent = Descent(rate, self.batch_size, self.average)
        return DescentTraining(
            X, targets, descent, 0.0 if self.fit_intercept else math.inf, threads
        )

    def _stream_plan(self, classes: Data, live: Array | None) -> HingePlan:
        """Plan for the classes with which the stream began."""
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
        factors = class_factors(self.class_weight, classes, np.ones(len(classes)))
        live = np.flatnonzero(factors) if live is None else live
        if len(live) < 2:
            raise ValueError("Training needs at least two classes with weight, not only one class.")
        tally = ClassTally(classes, np.isin(np.arange(len(classes)), live).astype(float))
        return replace(hinge_plan(self, tally, class_weight=None), factors=factors)


def _batch_targets(plan: HingePlan, y: Array, sample_weight: Data) -> Targets:
    labels, local_codes = encode_labels(y)
    positions = {label: code for code, label in enumerate(plan.classes.tolist())}
    codes = np.array([positions.get(label, -1) for label in labels.tolist()])[local_codes]
    weights = check_sample_weight(sample_weight, len(y)) * plan.factors[codes]
    is_new = (codes < 0) | (weights > 0) & ~np.isin(codes, plan.live)
    if is_new.any():
        row = int(np.argmax(is_new))
        raise ValueError(
            f"y holds {y.tolist()[row]!r} at row {row} (counted from 0), but training began "
            f"with the classes {plan.classes[plan.live].tolist()}. Start afresh, with every class."
        )
    return Targets(codes, weights)
