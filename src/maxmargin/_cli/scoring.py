"""Applies a model to a dataset, and compares its answers with the labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.metrics import roc_auc_score

from maxmargin._cli.dataset import Dataset, spelled_classes
from maxmargin._cli.labels import true_codes
from maxmargin._estimators.classifier import classes_of
from maxmargin._estimators.machine import model_of, outputs_of
from maxmargin._estimators.pipelines import final_step, preparation_of
from maxmargin._model.heads import Classes, top_codes
from maxmargin._types import Array, Data, Floats


def prepare(model: Any, data: Dataset) -> Data:
    """Return the features that the SVM takes. svmlight columns new since training come last."""
    X, steps, width = data.X, preparation_of(model), model.n_features_in_
    if steps is None:
        return X
    with data.naming_places():
        if scipy.sparse.issparse(X) and X.shape[1] > width:
            return scipy.sparse.hstack([steps.transform(X[:, :width]), X[:, width:]], format="csr")
        return steps.transform(X)


@dataclass(frozen=True)
class Scored:
    """A model's answers on a dataset, and, if that has labels, how good they are."""

    model: Any
    data: Dataset
    features: Data
    outputs: Floats

    @classmethod
    def of(cls, model: Any, data: Dataset, features: Data = None) -> "Scored":
        svm, features = final_step(model), prepare(model, data) if features is None else features
        width = svm.n_features_in_
        known = features[:, :width] if features.shape[1] > width else features
        rows = features if model_of(svm).scorer.counts_unseen_features else known
        with data.naming_places():
            return cls(model, data, known, outputs_of(svm, rows))

    @property
    def head(self) -> Classes:
        return classes_of(final_step(self.model))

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
        facts = class_metrics(spelled_classes(self.model), self.truth, self.predicted)
        facts["mean_hinge_loss"] = (
            np.maximum(0, self.head.margin - finite).mean() if len(finite) else np.nan
        )
        if self.scores.ndim == 1:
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
