"""Predicting a class."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from maxmargin._caller import option
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.inputs.labels import find_labels, true_codes
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.base import Answers, Column, Task
from maxmargin._jobs.wording import quoted, spell
from maxmargin._model.heads import Classes, top_codes
from maxmargin._model.source import Source
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import _UsageError

_AFFIRMATIVE = ("1", "true", "yes", "y", "positive")


@dataclass(frozen=True)
class Classification(Task):
    classes: Array
    names: Array  # as the training file spelt them
    positive: int | None = None  # of two classes, the one that is sought
    is_flipped: bool = False  # It writes the model's scores negated.

    name = "classify"
    noun = "classification"

    @classmethod
    def of(cls, classes: Array, spellings: dict[Any, str], positive: str | None = None) -> Self:
        labels = np.asarray(classes).tolist()
        names = np.array([spellings.get(label) or spell(label) for label in labels], dtype=object)
        if positive is None:
            return cls(classes, names)
        (code,) = find_labels([positive], names.tolist())
        if len(names) != 2 or code < 0:
            raise _UsageError(
                f"{option('positive')} names one of two classes, but these are {quoted(names)}."
            )
        return cls(classes, names, int(code))

    def settled_by(self, truth: Array | None) -> Self:
        """The class that is sought is the one that says yes, or else the rarer."""
        if len(self.classes) != 2 or self.positive is not None:
            return self
        if (says_yes := find_labels(self.names.tolist(), _AFFIRMATIVE) >= 0).sum() == 1:
            return replace(self, positive=int(says_yes.argmax()))
        return replace(self, positive=int(np.sum(truth == 1) <= np.sum(truth == 0)))

    @property
    def sign(self) -> int:
        """The sign of the scores of the class that is sought."""
        return -1 if self.positive == 0 else 1

    @property
    def metrics(self) -> list[str]:
        of_two = ["roc_auc", "average_precision", "precision", "recall", "f1"]
        own = of_two if len(self.classes) == 2 else ["f1_macro"]
        return ["accuracy", "balanced_accuracy", *own, "neg_log_loss"]

    @property
    def remembered(self) -> Source:
        if self.positive is None:
            return Source()
        return Source(positive=self.names[self.positive], is_flipped=self.positive == 0)

    def truth(self, data: Dataset) -> Array | None:
        return None if data.target is None else true_codes(self.classes, self.names.tolist(), data)

    @property
    def coded(self) -> Self:
        return replace(self, classes=np.arange(len(self.classes)))

    def strata(self, data: Dataset) -> Array | None:
        return data.y

    def fit(self, svm: Any, features: Data, data: Dataset) -> None:
        svm.fit(features, self.classes[data.y], data.weights)

    def answers(self, head: Classes, outputs: Floats, truth: Array | None = None) -> Answers:
        scores = head.deciding_scores(outputs)
        probabilities = None if head.sharpness is None else head.probabilities(outputs)
        predicted, own_truth, margins = top_codes(scores), truth, None
        if len(head.classes) < len(self.classes):  # Its fold lacked a class.
            codes = np.searchsorted(self.classes, head.classes)
            own = scores if scores.ndim == 2 else np.outer(scores, [-1, 1])
            predicted, scores = codes[predicted], self._widened(own, codes, own.min() - 1)
            if probabilities is not None:
                probabilities = self._widened(probabilities, codes, 0.0)
            if truth is not None:
                own_truth = np.where(np.isin(truth, codes), np.searchsorted(codes, truth), -1)
        if own_truth is not None:
            leads = head.leads(outputs, np.maximum(own_truth, 0)) / head.margin
            margins = np.where(own_truth >= 0, leads, np.nan)
        return Answers(predicted, scores, probabilities, truth, margins)

    def trivial(self, truth: Array, weights: Floats | None, metric: str = "") -> Answers:
        n_rows, n_classes = len(truth), len(self.classes)
        totals = np.bincount(truth + 1, weights, n_classes + 1)[1:]
        shares = np.broadcast_to(totals / (totals.sum() or 1), (n_rows, n_classes))
        scores = np.zeros(n_rows) if n_classes == 2 else shares
        return Answers(np.full(n_rows, totals.argmax()), scores, shares, truth, weights=weights)

    def columns(self, answers: Answers) -> list[Column]:
        kind, values = "probability", answers.probabilities
        if values is None:
            kind, values = "score", answers.scores
        own: list[Column] = [("prediction", self.names[answers.predicted])]
        if values is None:
            return own
        if values.ndim == 1:
            return [*own, (kind, 0.0 - values if self.is_flipped else values)]
        return own + [(f"{kind}_{name}", values[:, k]) for k, name in enumerate(self.names)]

    def priority(self, answers: Answers) -> Floats:
        assert answers.scores is not None
        if answers.scores.ndim == 1:
            return self.sign * answers.scores
        values = answers.scores if answers.probabilities is None else answers.probabilities
        return values[np.arange(len(answers)), answers.predicted]

    def facts(self, answers: Answers, data: Dataset | None, model: Predictor) -> dict[str, Any]:
        facts = self.class_facts(answers)
        if answers.margins is not None:
            finite = answers.margins[np.isfinite(answers.margins)]
            losses = model.model.head.margin * np.maximum(0, 1 - finite)
            facts["mean_hinge_loss"] = losses.mean() if len(finite) else np.nan
        return facts

    def class_facts(self, answers: Answers) -> dict[str, Any]:
        """Rows of an unknown class count as wrong, and have no row in the confusion matrix."""
        assert answers.truth is not None
        k, n_rows = len(self.classes), len(answers)
        cells = (answers.truth + 1) * k + answers.predicted
        counts = np.bincount(cells, minlength=(k + 1) * k).reshape(k + 1, k)
        confusion = counts[1:]
        right, supports = confusion.diagonal(), confusion.sum(axis=1)
        with np.errstate(invalid="ignore"):
            precisions, recalls = right / counts.sum(axis=0), right / supports
        return {
            "n_rows": n_rows,
            "accuracy": right.sum() / n_rows,
            "baseline_accuracy": supports.max() / n_rows,
            "classes": self.names,
            "precision": precisions,
            "recall": recalls,
            "support": supports,
            "confusion_matrix": confusion,
        }

    def _widened(self, values: Floats, codes: Array, filler: float) -> Floats:
        wide = np.full((len(values), len(self.classes)), filler)
        wide[:, codes] = values
        return wide
