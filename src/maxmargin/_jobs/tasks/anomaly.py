"""Finding unusual rows. With labels, that is scored as seeking the second of two classes."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from maxmargin._arrays import as_dense
from maxmargin._caller import note, option
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.inputs.labels import FEW_CLASSES, distinct_labels, find_labels
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.base import Answers, Column
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.wording import quoted
from maxmargin._model.source import Source
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import _UsageError

_ORDINARY = ("0", "false", "no", "n", "normal", "ok", "benign")
ANOMALY_SHARE = 0.05  # OneClassSVM's own default would flag half of all rows.
_MOST_NU, _ENOUGH_SUPPORT = 0.5, 10_000


@dataclass(frozen=True)
class Anomaly(Classification):
    classes: Array = field(default_factory=lambda: np.arange(2))
    names: Array = field(default_factory=lambda: np.array(["normal", "anomaly"], dtype=object))
    positive: int | None = 1
    normal: str | None = None  # the label of normal rows, if there are labels
    learns_from_normal: bool = False  # alone
    share: float = ANOMALY_SHARE  # of the training rows, to flag

    name = "anomaly"
    noun = "anomaly detection"
    needs_target = False

    def posed(self, data: Dataset) -> tuple[Self, Dataset]:
        task = self._with_normal(data)
        return task, task.labelled(data)

    def _with_normal(self, data: Dataset) -> Self:
        """Normal rows have the label that says so, or else the commonest."""
        if data.target is None or self.normal is not None:
            return self
        labels, codes = distinct_labels(data.target)
        if data.written is None and not 2 <= len(labels) <= FEW_CLASSES:
            return self  # Every svmlight row has a label, which may mean nothing.
        (ordinary,) = np.nonzero(find_labels(labels, _ORDINARY) >= 0)
        normal = labels[ordinary[0] if len(ordinary) == 1 else np.bincount(codes).argmax()]
        note(f'rows labelled "{normal}" count as normal, and all others as anomalies.')
        return replace(self, normal=normal)

    def require_normal_rows(self, data: Dataset) -> None:
        if data.target is None:
            raise _UsageError(f"{option('normal')} is a label, so it needs {option('target')}.")
        if data.y is None or data.y.all():
            labels = quoted(distinct_labels(data.target)[0])
            raise _UsageError(f'{option("normal")}: no row is "{self.normal}", only {labels}.')

    @property
    def metrics(self) -> list[str]:
        return ["roc_auc", "average_precision", "precision", "recall", "f1"]

    @property
    def remembered(self) -> Source:
        labels = Source() if self.normal is None else Source(normal=self.normal)
        return labels | Source(share=self.share)

    def truth(self, data: Dataset) -> Array | None:
        if data.target is None or self.normal is None:
            return None
        labels, codes = distinct_labels(data.target)
        return (find_labels(labels, [self.normal]) < 0).astype(np.intp)[codes]

    def learnable(self, data: Dataset, rows: Array) -> Array:
        return rows[data.y[rows] == 0] if self.learns_from_normal and data.y is not None else rows

    def fit(self, svm: Any, features: Data, data: Dataset) -> None:
        self.finish(svm.set_params(nu=self.nu_for(len(data))).fit(features, None, data.weights))

    def nu_for(self, n_rows: int) -> float:
        """With a small nu, anomalies would be most of the support vectors, and pass as normal."""
        return max(self.share, min(_MOST_NU, float(f"{_ENOUGH_SUPPORT / n_rows:.2g}")))

    def finish(self, svm: Any) -> None:
        """Move the boundary out, to flag `share`. The support vectors are the lowest rows."""
        if svm.nu <= self.share:
            return
        weights = np.ravel(as_dense(svm.dual_coef_))
        scores, places = np.unique(svm.score_samples(svm.support_vectors_), return_inverse=True)
        shares = svm.nu * np.cumsum(np.bincount(places, weights))[:-1] / weights.sum()
        n_flagged = int(shares.searchsorted(self.share * (1 + 1e-6), "right"))
        # Halfway between two rows, where rounding can't move either across.
        steps = np.append(scores[0] - 1e-6 * abs(scores[0]), scores)
        svm.offset_ = steps[n_flagged : n_flagged + 2].mean()

    def answers(self, head: Any, outputs: Floats, truth: Array | None = None) -> Answers:
        return Answers(
            (head.answers(outputs) < 0).astype(np.intp), 0.0 - outputs[:, 0], truth=truth
        )

    def trivial(self, truth: Array, weights: Floats | None, metric: str = "") -> Answers:
        return replace(super().trivial(truth, weights), predicted=0 * truth, probabilities=None)

    def columns(self, answers: Answers) -> list[Column]:
        """As OneClassSVM answers: -1, and a negative score, for an anomaly."""
        return [("prediction", 1 - 2 * answers.predicted), ("score", 0.0 - self.priority(answers))]

    def facts(self, answers: Answers, data: Dataset | None, model: Predictor) -> dict[str, Any]:
        own = {"n_rows": len(answers), "n_flagged": int(answers.predicted.sum())}
        return own if answers.truth is None else self.class_facts(answers) | own
