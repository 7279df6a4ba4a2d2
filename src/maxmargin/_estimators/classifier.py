"""What every classifier shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from maxmargin._arrays import as_dense, on_host
from maxmargin._backends.dask import in_memory, is_dask
from maxmargin._caller import silenced, warn
from maxmargin._estimators.attributes import Fitted
from maxmargin._estimators.calibration import HeldOut, calibrated
from maxmargin._estimators.glossary import takes
from maxmargin._estimators.machine import SupportVectorMachine, model_of, with_tie_rule
from maxmargin._estimators.neglect import check_fit
from maxmargin._estimators.parameters import is_calibrated
from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.constant import constant_model
from maxmargin._fitting.inputs import check_column, check_sample_weight
from maxmargin._fitting.label_sets import is_multilabel
from maxmargin._fitting.labels import ClassTally, Labels, class_factors
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.training import Training
from maxmargin._model.heads import Classes
from maxmargin._solvers.stage import Run
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NeglectWarning


class Classifier(ClassifierMixin, SupportVectorMachine):
    """It predicts the class with the top score."""

    class_weight: Any
    multi_class: str
    _y_type = Labels

    classes_ = Fitted("head.classes")
    margin_width_ = Fitted("head.margin_width")

    @property
    def threshold_(self) -> float:
        """For two classes, what is taken off each score. Assign to it to move the boundary."""
        if not self._is_binary:
            raise AttributeError("Only a model of two classes has a threshold_.")
        return classes_of(self).threshold or 0.0

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        if not self._is_binary or not np.isfinite(threshold):
            raise ValueError("threshold_ must be a finite number, in a model of two classes.")
        head = replace(classes_of(self), threshold=float(threshold) or None)
        self.__model__ = replace(self.__model__, head=head)

    @takes(
        y=(
            "array of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)",
            "Whole numbers, booleans or text. `LinearSVC` and `SVC` also take the matrix.",
        )
    )
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model."""
        return self._fit(X, y, sample_weight)

    def decision_function(self, X: Data) -> Floats:
        """Return a score per class, or for two classes one that is positive for `classes_[1]`."""
        if is_dask(X):
            return self._lazily("decision_function", X)
        return self._from_outputs(cast(Classes, model_of(self).head).scores, X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return the share of rows, by weight, that are predicted right."""
        if not is_dask(X):
            weights = in_memory(sample_weight, "sample_weight")
            return _accuracy(on_host(self.predict(X)), in_memory(y, "y"), weights)
        from maxmargin._backends.dask.collections import gather, sources

        right, total = np.sum(gather(self._count_right, sources(X, y, sample_weight)), axis=0)
        return float(right / total)

    @property
    def _is_binary(self) -> bool:
        return len(self.classes_) == 2 and isinstance(self.__model__.head, Classes)

    def _needs_no_solver(self, X: Data, tally: ClassTally) -> bool:
        factors = class_factors(self.class_weight, tally.classes, tally.totals)
        live = (factors * tally.totals).nonzero()[0]
        if len(live) != 1 or len(tally.classes) == 1 or X.ndim != 2:
            return False
        label = tally.classes.tolist()[live[0]]
        warn(f"Only the class {label!r} has any weight, so the model always answers that.")
        parameters = self.get_params() | {"probability": is_calibrated(self)}
        self._adopt(constant_model(parameters, tally, factors, X.shape[1]))
        return True

    def _check_answers(self, plan: Plan, X: Data, column: Any) -> None:
        assert isinstance(plan, ClassPlan)
        check_fit(model_of(self), X, plan.targets(column), plan.totals, self.n_jobs)

    def _count_right(self, block: Any) -> tuple[float, float]:
        weights = check_sample_weight(block.weights, block.X.shape[0])
        return float(weights @ rows_right(self.predict(block.X), block.y)), weights.sum()


def _offers_probabilities(estimator: Any) -> bool:
    if not is_calibrated(estimator):
        raise AttributeError("Probabilities need probability=True, and then a fit.")
    return True


class Calibrated(Classifier):
    """A classifier with the parameters `probability` and `class_prior`."""

    class_prior: str

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return each class's probability. By default the largest is that of the prediction."""
        head = self._calibrated_head()
        if is_dask(X):
            return self._lazily("predict_proba", X)
        return self._from_outputs(head.probabilities, X)

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Floats:
        """Return the logarithm of `predict_proba`."""
        head = self._calibrated_head()
        if is_dask(X):
            return self._lazily("predict_log_proba", X)
        return self._from_outputs(head.log_probabilities, X)

    def __fit_path__(
        self, X: Data, y: Data, name: str, values: Sequence[float], sample_weight: Data, **_: Data
    ) -> Iterator[None]:
        if not is_calibrated(self):
            yield from super().__fit_path__(X, y, name, values, sample_weight)
            return
        self.warm_start = not getattr(self, "max_support", None)
        for value in values:  # Each needs its own calibration.
            with silenced(NeglectWarning):
                self.set_params(**{name: value}).fit(X, y, sample_weight)
            yield

    def _calibrated_head(self) -> Classes:
        if not isinstance(head := model_of(self).head, Classes) or head.sharpness is None:
            raise NotFittedError("The model was fitted without probability=True. Fit it again.")
        return head

    def _calibrated(
        self, plan: Plan, training: Training, X: Data, column: Any, run: Run, threads: Threads
    ) -> Plan:
        if not is_calibrated(self):
            if self.class_prior == "observed":
                warn("class_prior has no effect without probability=True.")
            return plan
        assert isinstance(plan, ClassPlan)
        # The folds' seed must not come from a generator, or the model itself would get another.
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else 0
        held_out = HeldOut.of(
            training, plan, X, plan.targets(column), replace(run, seed=seed), threads
        )
        held_out = held_out._replace(head=cast(Classes, with_tie_rule(self, held_out.head)))
        return calibrated(held_out, plan, column, self.class_prior)


def _accuracy(answers: Data, y: Data, weights: Data) -> float:
    """Plain labels need none of scikit-learn's checks, which take longer than a small fit."""
    kind = getattr(getattr(y, "dtype", None), "kind", None)
    if type(y) is np.ndarray and y.shape == answers.shape == (len(y),):
        is_whole = kind == "f" and np.array_equal(y, y.round()) and np.isfinite(y).all()
        if kind == answers.dtype.kind and (is_whole or y.dtype.kind in "biuU"):
            weights = check_sample_weight(weights, len(y))
            if total := weights.sum():
                return float((weights * (answers == y)).sum() / total)
    from sklearn.metrics import accuracy_score

    if answers.shape[1:] == (1,):  # It takes a matrix of one label only as a dense column.
        answers, y = as_dense(answers), as_dense(y)
    y = check_column(y, len(y)) if kind == "O" and not is_multilabel(y) else y
    return accuracy_score(y, answers, sample_weight=weights)


def rows_right(predicted: Data, y: Data) -> Array:
    """Mark the rows whose class is right, or all of whose labels are."""
    given, true = (np.asarray(as_dense(own)) for own in (predicted, y))
    return (given.reshape(len(given), -1) == true.reshape(len(true), -1)).all(axis=1)


def classes_of(classifier: SupportVectorMachine) -> Classes:
    """Return a fitted classifier's head."""
    head = model_of(classifier).head
    assert isinstance(head, Classes)
    return head
