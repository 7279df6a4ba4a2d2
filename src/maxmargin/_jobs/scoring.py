"""Applies a model to a dataset, and compares its answers with the labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.inputs.labels import true_codes
from maxmargin._jobs.predictor import Predictor
from maxmargin._model.heads import Classes, top_codes
from maxmargin._types import Array, Data, Floats


def prepare(model: Predictor, data: Dataset) -> Data:
    """Return the features that the SVM takes. svmlight columns new since training come last."""
    X, width = data.X, model.n_inputs
    with data.naming_places():
        if model.preparation and scipy.sparse.issparse(X) and X.shape[1] > width:
            return scipy.sparse.hstack([model.prepare(X[:, :width]), X[:, width:]], format="csr")
        return model.prepare(X)


@dataclass(frozen=True)
class Scored:
    """A model's answers on a dataset, and, if that has labels, how good they are."""

    model: Predictor
    data: Dataset
    features: Data
    outputs: Floats

    @classmethod
    def of(cls, model: Predictor, data: Dataset, features: Data = None) -> "Scored":
        features = prepare(model, data) if features is None else features
        width, scorer = model.n_features, model.model.scorer
        known = features[:, :width] if features.shape[1] > width else features
        rows = features if scorer.counts_unseen_features else known
        with data.naming_places():
            outputs = scorer.outputs(rows, model.svm.parameters.get("n_jobs"), is_cold=True)
        return cls(model, data, known, outputs)

    @property
    def head(self) -> Classes:
        return self.model.model.head

    @cached_property
    def scores(self) -> Floats:
        return self.head.deciding_scores(self.outputs)

    @cached_property
    def predicted(self) -> Array:
        return top_codes(self.scores)

    @cached_property
    def truth(self) -> Array:
        return true_codes(self.model, self.data)

    @cached_property
    def margins(self) -> Floats:
        """NaN where the label is unknown."""
        margins = self.head.leads(self.outputs, np.maximum(self.truth, 0))
        return np.where(self.truth >= 0, margins, np.nan)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.predicted == self.truth))

    def metrics(self) -> dict[str, Any]:
        finite = self.margins[np.isfinite(self.margins)]
        facts = class_metrics(self.model.spelled_classes, self.truth, self.predicted)
        facts["mean_hinge_loss"] = (
            np.maximum(0, self.head.margin - finite).mean() if len(finite) else np.nan
        )
        if self.scores.ndim == 1:
            from sklearn.metrics import roc_auc_score  # `predict` is spared this import.

            is_known = self.truth >= 0
            has_both = len(np.unique(self.truth[is_known])) == 2
            facts["roc_auc"] = (
                roc_auc_score(self.truth[is_known], self.scores[is_known]) if has_both else np.nan
            )
        return facts


def class_metrics(classes: Array, truth: Array, predicted: Array) -> dict[str, Any]:
    """Rows whose label is unknown (-1) count as wrong, and have no row in the confusion matrix."""
    k = len(classes)
    counts = np.bincount((truth + 1) * k + predicted, minlength=(k + 1) * k).reshape(k + 1, k)
    confusion = counts[1:]
    right, supports = confusion.diagonal(), confusion.sum(axis=1)
    with np.errstate(invalid="ignore"):
        precisions, recalls = right / counts.sum(axis=0), right / supports
    return {
        "n_rows": len(truth),
        "accuracy": right.sum() / len(truth),
        "baseline_accuracy": supports.max() / len(truth),
        "classes": classes,
        "precision": precisions,
        "recall": recalls,
        "support": supports,
        "confusion_matrix": confusion,
    }
