"""A model together with some rows, as the pictures need them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._estimators.classifier import Classifier, classes_of
from maxmargin._estimators.machine import checked_rows, model_of, outputs_of
from maxmargin._estimators.pipelines import final_step, preparation_of
from maxmargin._fitting.inputs import check_column
from maxmargin._model.heads import Classes
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class View:
    model: Any
    features: Data  # as the SVM takes them
    outputs: Floats
    codes: Array  # -1 for a label that the model doesn't know
    class_names: Array
    is_training: bool = True

    @classmethod
    def of(cls, model: Any, X: Data, y: Data) -> "View":
        svm, steps = fitted_svm(model), preparation_of(model)
        features = checked_rows(svm, X if steps is None else steps.transform(X))
        positions = {label: code for code, label in enumerate(svm.classes_.tolist())}
        labels = check_column(y, features.shape[0]).tolist()
        if unknown := [label for label in labels if label not in positions]:
            raise ValueError(
                f"y holds {unknown[0]!r}, but the model's classes are {list(positions)}."
            )
        codes = np.array([positions[label] for label in labels])
        return cls(model, features, outputs_of(svm, features), codes, svm.classes_)

    @property
    def svm(self) -> Any:
        return final_step(self.model)

    @property
    def head(self) -> Classes:
        return classes_of(self.svm)

    def trained_leads(self, outputs: Floats, codes: Array) -> Floats:
        """Return the quantity that training pushes up to the margin, where it is lowest for a row.

        That is the row's lead, except that one-vs-rest holds each class's score against 0.
        """
        if len(self.head.classes) == 2 or self.svm.multi_class != "ovr":
            return self.head.leads(outputs, codes)
        return np.where(np.arange(outputs.shape[1]) == codes[:, None], outputs, -outputs).min(
            axis=1
        )


def fitted_svm(model: Any) -> Any:
    svm = final_step(model)
    if not isinstance(svm, Classifier):
        raise TypeError(f"This picture needs one of maxmargin's classifiers, not {type(svm)}.")
    if not isinstance(model_of(svm).head, Classes):
        raise TypeError(
            "This picture needs a model of one class for each row, not a multilabel one."
        )
    return svm


def feature_names(model: Any) -> Array:
    svm, steps = final_step(model), preparation_of(model)
    if steps is not None and all(hasattr(step, "get_feature_names_out") for step in steps):
        return steps.get_feature_names_out()
    return getattr(svm, "feature_names_in_", np.empty(0))


def feature_name(names: Array, position: int) -> str:
    return str(names[position]) if len(names) else f"feature {position + 1}"
