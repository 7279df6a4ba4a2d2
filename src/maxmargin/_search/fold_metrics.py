"""Scores the held-out rows of many fits at once. A scorer would take far longer than each fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from maxmargin._model.heads import Classes
from maxmargin._types import Array, Floats


class ScoredRows(NamedTuple):
    """The rows of one fit after another."""

    head: Any
    fits: Array  # each row's
    outputs: Floats
    y: Array  # positions among the classes, or numbers

    def means(self, values: Array) -> Floats:
        return np.bincount(self.fits, values) / np.bincount(self.fits)

    def by_class(self, values: Array | None = None) -> Array:
        """Return sums, with a row for each fit."""
        n_classes = len(self.head.classes)
        cells, size = self.fits * n_classes + self.y, (self.fits[-1] + 1) * n_classes
        return np.bincount(cells, values, size).reshape(-1, n_classes)

    @property
    def is_right(self) -> Array:
        return self.head.codes(self.outputs) == self.y

    @property
    def errors(self) -> Floats:
        return self.head.answers(self.outputs) - self.y


def _balanced_accuracy(rows: ScoredRows) -> Floats:
    sizes = rows.by_class()
    recalls = rows.by_class(rows.is_right) / np.maximum(sizes, 1)
    return recalls.sum(axis=1) / np.count_nonzero(sizes, axis=1)


def _r2(rows: ScoredRows) -> Floats:
    spread = rows.means((rows.y - rows.means(rows.y)[rows.fits]) ** 2)
    is_varied = rows.means(rows.y != rows.y[rows.fits.searchsorted(rows.fits)]) > 0
    return 1 - rows.means(rows.errors**2) / np.where(is_varied, spread, np.nan)


def _roc_auc(rows: ScoredRows) -> Floats:
    if len(rows.head.classes) > 2:
        return np.full(rows.fits[-1] + 1, np.nan)
    _, levels = np.unique(rows.head.scores(rows.outputs), return_inverse=True)
    keys, sizes = rows.fits * len(levels) + levels, rows.by_class()
    negatives = np.sort(keys[rows.y == 0])
    beaten = (negatives.searchsorted(keys) + negatives.searchsorted(keys, "right")) / 2
    wins = rows.by_class(beaten - negatives.searchsorted(rows.fits * len(levels)))[:, 1]
    return wins / np.where(sizes.all(axis=1), sizes.prod(axis=1), np.nan)


# Where one of these gives NaN, scikit-learn's scorer has the last word.
_FOR_CLASSES: dict[str, Callable[[ScoredRows], Floats]] = {
    "accuracy": lambda rows: rows.means(rows.is_right),
    "balanced_accuracy": _balanced_accuracy,
    "roc_auc": _roc_auc,
}
_FOR_NUMBERS: dict[str, Callable[[ScoredRows], Floats]] = {
    "r2": _r2,
    "neg_mean_squared_error": lambda rows: -rows.means(rows.errors**2),
    "neg_mean_absolute_error": lambda rows: -rows.means(np.abs(rows.errors)),
}


def needs_no_model(scoring: Any) -> bool:
    """Say whether a scorer asks only for answers or scores."""
    if not isinstance(scoring, str):
        return scoring is None
    methods = getattr(get_scorer(scoring), "_response_method", ())
    return bool({"predict", "decision_function"} & set(np.atleast_1d(methods)))


def scores_of(rows: ScoredRows, scoring: str | None) -> Floats:
    has_classes = isinstance(rows.head, Classes)
    name = scoring or ("accuracy" if has_classes else "r2")
    metric = (_FOR_CLASSES if has_classes else _FOR_NUMBERS).get(name)
    scores = metric(rows) if metric else np.full(rows.fits[-1] + 1, np.nan)
    if len(unknown := np.flatnonzero(np.isnan(scores))):
        model, scorer = (_Classifier if has_classes else _Regressor)(rows.head), get_scorer(name)
        y = rows.head.classes[rows.y] if has_classes else rows.y
        for k in unknown:
            own = slice(*rows.fits.searchsorted([k, k + 1]))
            scores[k] = scorer(model, rows.outputs[own], y[own])
    return scores


class _OnOutputs(BaseEstimator):
    """A model that is given its own outputs in place of rows."""

    def __init__(self, head: Any) -> None:
        self.head = head

    def predict(self, outputs: Floats) -> Array:
        return self.head.answers(outputs)


class _Regressor(RegressorMixin, _OnOutputs):
    pass


class _Classifier(ClassifierMixin, _OnOutputs):
    @property
    def classes_(self) -> Array:
        return self.head.classes

    def decision_function(self, outputs: Floats) -> Floats:
        return self.head.scores(outputs)
