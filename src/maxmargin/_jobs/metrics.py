"""Scores answers by scikit-learn's scorers, each under its name there."""

import math
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, mean_pinball_loss

from maxmargin._caller import option
from maxmargin._estimators.classifier import rows_right
from maxmargin._estimators.machine import model_of, outputs_of
from maxmargin._jobs.list_metrics import is_list_metric, list_score
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._search.scoring import AnswerScorer
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import _UsageError

_LEAST_PROBABILITY = np.finfo(float).eps
_NEEDING_SOUGHT = "recall", "f1", "average_precision", "balanced_accuracy"
_FILTERS = threading.Lock()  # Those of warnings belong to the process, and a search has threads.


def score(task: Task, name: str, answers: Answers) -> float:
    """Return NaN where the metric is undefined, as ROC AUC is on rows of one class."""
    assert answers.truth is not None
    if answers.weights is not None and not answers.weights.any():
        return math.nan
    if is_list_metric(name):
        return list_score(name, answers)
    sought = getattr(task, "positive", None)
    if name in _NEEDING_SOUGHT and sought is not None and sought not in answers.truth:
        return math.nan  # Its scorer would give 0.
    if name in _OWN:
        return float(_OWN[name](task, answers))
    try:
        return _by_scorer(task, name, answers)
    except (ValueError, AttributeError, IndexError):
        return math.nan


def mean_score(task: Task, name: str, parts: Sequence[Answers]) -> float:
    """Return the mean over those folds on which the metric is defined."""
    scores = [found for part in parts if not math.isnan(found := score(task, name, part))]
    return float(np.mean(scores)) if scores else math.nan


def check_metric(task: Task, name: str) -> bool:
    """Refuse a metric that can't score this task, and say whether it needs probabilities."""
    if name not in task.metrics and name not in get_scorer_names() and not is_list_metric(name):
        alike = get_close_matches(name, get_scorer_names(), n=3) or task.metrics
        raise _UsageError(
            f"{option('metric')}: no scorer is named {name!r}. Try {', '.join(alike)}."
        )
    unfit = _UsageError(
        f"{option('metric', name)} can't score this {task.noun}. Try {', '.join(task.metrics)}."
    )
    if isinstance(task, Multilabel | Ranking) or is_list_metric(name):
        if not _can_score_lists(task, name):
            raise unfit
        return False
    is_regression = isinstance(task, Regression)
    truth = np.arange(1.0, 9) if is_regression else np.arange(2 * _n_classes(task)) // 2
    example = task.trivial(truth, None)
    if isinstance(task, Tagging):
        example = replace(example, scores=None, probabilities=None)
    is_for_numbers = name.endswith(("error", "deviance")) or name in ("r2", "explained_variance")
    is_for_numbers = is_for_numbers or name in ("d2_absolute_error_score", *Regression(0.9).metrics)
    if is_for_numbers != is_regression or math.isnan(score(task, name, _mostly_right(example))):
        raise unfit
    return math.isnan(score(task, name, replace(_mostly_right(example), probabilities=None)))


@dataclass(frozen=True)
class Scorer(AnswerScorer):
    """Scores the fits of a search, whose y is as the task has it `learnt`."""

    task: Task
    name: str

    def __call__(
        self, svm: Any, X: Data, y: Array, sample_weight: Floats | None = None, qid: Data = None
    ) -> float:
        answers = replace(self.answers(svm, X, y, sample_weight), queries=qid)
        return score(self.task, self.name, answers)

    def answers(self, svm: Any, X: Data, y: Array, weights: Floats | None) -> Answers:
        (task := self.task.coded).finish(svm)
        answers = task.answers(model_of(svm).head, outputs_of(svm, X))
        return replace(answers, truth=task.unlearnt(y), weights=weights)


def _can_score_lists(task: Task, name: str) -> bool:
    if is_list_metric(name) or not isinstance(task, Multilabel):
        return is_list_metric(name) and isinstance(task, Multilabel | Ranking)
    truth = np.tile(np.eye(3, dtype=np.int8), (2, 1))
    example = _mostly_right(task.trivial(truth, None))
    return not name.startswith(("neg_", "r2", "d2", "explained")) and not math.isnan(
        score(task, name, example)
    )


def _mostly_right(example: Answers) -> Answers:
    assert example.truth is not None
    return replace(example, predicted=np.roll(example.truth, -1, axis=0))


def _n_classes(task: Task) -> int:
    assert isinstance(task, Classification)
    return len(task.classes)


def _by_scorer(task: Task, name: str, answers: Answers) -> float:
    model: Any = _Numbers(answers)
    if isinstance(task, Classification):
        assert answers.truth is not None
        answers = answers.take(answers.truth >= 0) if answers.truth.min() < 0 else answers
        answers = _flipped(answers) if task.positive == 0 else answers
        model = _Classes(answers)
        model.classes_ = np.arange(len(task.classes))
    elif isinstance(task, Multilabel):
        model = _Classes(answers)
        model.classes_ = np.arange(answers.predicted.shape[1])
    options = {} if answers.weights is None else {"sample_weight": answers.weights}
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        return float(get_scorer(name)(model, answers.truth, answers.truth, **options))


def _flipped(answers: Answers) -> Answers:
    """Scorers seek the second of two classes."""
    assert answers.truth is not None
    scores, probabilities = answers.scores, answers.probabilities
    return replace(
        answers,
        truth=1 - answers.truth,
        predicted=1 - answers.predicted,
        scores=None if scores is None else -scores,
        probabilities=None if probabilities is None else probabilities[:, ::-1],
    )


class _Given(BaseEstimator):
    """Stands in for a model before a scorer, with the answers that it has given."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers

    def predict(self, X: Data) -> Array:
        return self.answers.predicted


class _Numbers(RegressorMixin, _Given):
    pass


class _Classes(ClassifierMixin, _Given):
    @property
    def decision_function(self) -> Callable[[Data], Floats]:
        return _giving(self.answers.scores, "decision_function")

    @property
    def predict_proba(self) -> Callable[[Data], Floats]:
        return _giving(self.answers.probabilities, "predict_proba")


def _giving(values: Floats | None, name: str) -> Callable[[Data], Floats]:
    if values is None:
        raise AttributeError(name)

    def method(X: Data) -> Floats:
        return values

    method.__name__ = name  # A scorer goes by it.
    return method


def _accuracy(task: Any, answers: Any) -> float:
    return np.average(rows_right(answers.predicted, answers.truth), weights=answers.weights)


def _neg_log_loss(task: Any, answers: Any) -> float:
    if answers.probabilities is None:
        return math.nan
    own = answers.probabilities[np.arange(len(answers)), answers.truth] * (answers.truth >= 0)
    return np.average(np.log(np.maximum(own, _LEAST_PROBABILITY)), weights=answers.weights)


def _neg_pinball_loss(task: Any, answers: Any) -> float:
    options = {"alpha": task.quantile, "sample_weight": answers.weights}
    return -mean_pinball_loss(answers.truth, answers.predicted, **options)


def _coverage(task: Any, answers: Any) -> float:
    return np.average(answers.truth <= answers.predicted, weights=answers.weights)


def _neg_max_error(task: Any, answers: Any) -> float:
    errors = np.abs(answers.truth - answers.predicted)
    return -(errors if answers.weights is None else errors[answers.weights > 0]).max()


# The first two must cope with a class that the rows, or the model, lack, and the third with
# weights. The others have no scorer.
_OWN: dict[str, Callable[[Task, Answers], float]] = {
    "accuracy": _accuracy,
    "neg_log_loss": _neg_log_loss,
    "neg_max_error": _neg_max_error,
    "neg_mean_pinball_loss": _neg_pinball_loss,
    "coverage": _coverage,
}
