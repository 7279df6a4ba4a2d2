"""A model taken apart for export."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from maxmargin._arrays import as_dense
from maxmargin._data.encoder import TableEncoder, columns_of
from maxmargin._estimators.machine import SupportVectorMachine, model_of
from maxmargin._estimators.parameters import is_calibrated
from maxmargin._estimators.pipelines import final_step, preparation_of
from maxmargin._formats.foreign import LARGEST_INTEGER
from maxmargin._model import Model
from maxmargin._model.heads import Classes, Outlier
from maxmargin._model.scorers import KernelScorer, LinearScorer
from maxmargin._model.source import source_of
from maxmargin._types import Floats

_PREPARATIONS = (TableEncoder, MaxAbsScaler, StandardScaler)


@dataclass(frozen=True)
class Parts:
    to: str
    model: Model
    parameters: dict[str, Any]  # the estimator's
    n_features: int
    preparation: Any  # one of _PREPARATIONS, or None
    zero_based: bool

    @classmethod
    def of(cls, whole: Any, to: str) -> "Parts":
        svm, steps = final_step(whole), preparation_of(whole)
        if not isinstance(svm, SupportVectorMachine):
            _refuse(
                to,
                f"a {type(svm).__name__}",
                "Only maxmargin's linear and kernel SVMs can be exported",
            )
        model = model_of(svm)
        if steps and (len(steps) > 1 or not isinstance(steps[0], _PREPARATIONS)):
            _refuse(
                to,
                "these pipeline steps",
                "Export the last step alone, and prepare its input yourself",
            )
        if isinstance(model.scorer, KernelScorer) and model.scorer.kernel.is_given:
            _refuse(to, "a precomputed or callable kernel", "Use maxmargin.save or pickle")
        if isinstance(model.head, Classes) and not is_calibrated(svm):
            model = replace(model, head=replace(model.head, sharpness=None))
        zero_based = source_of(whole).get("zero_based", False)
        return cls(to, model, svm.get_params(), svm.n_features_in_, steps and steps[0], zero_based)

    @property
    def kernel(self) -> str:
        scorer = self.model.scorer
        return str(scorer.kernel.function) if isinstance(scorer, KernelScorer) else "linear"

    def refuse(self, what: str, mend: str = "Export to onnx instead") -> NoReturn:
        _refuse(self.to, what, mend)

    def integer_labels(self, head: Classes) -> list[int]:
        classes = head.classes
        if (
            classes.dtype.kind not in "biuf"
            or np.abs(classes.astype(float)).max() > LARGEST_INTEGER
        ):
            self.refuse(
                f"the label {classes.tolist()[-1]!r}, only 32-bit integers",
                "Train on numbered classes, or export to onnx",
            )
        return [int(label) for label in classes.tolist()]

    def moved(self, intercept: Floats) -> Floats:
        """Return the intercepts with any threshold folded in."""
        return intercept - (getattr(self.model.head, "threshold", None) or 0.0)

    def rho(self, intercept: Floats) -> list[float]:
        """Return what the other programs subtract. To them, a score of 0 is an outlier's."""
        head = self.model.head
        if isinstance(head, Outlier) and head.includes_boundary:
            intercept = np.where(intercept == 0, 1e-300, intercept)
        return (-self.moved(intercept)).tolist()

    def folded_weights(self) -> tuple[Floats, Floats]:
        """Return a linear model's weights and intercepts on features that are not scaled."""
        assert isinstance(self.model.scorer, LinearScorer)
        coef, intercept = self.model.scorer.coef, self.model.scorer.intercept
        coef = as_dense(coef)
        if self.preparation is None:
            return coef, intercept
        shift, divisor = self.scaling()
        return coef / divisor, intercept - (coef / divisor) @ shift

    def scaling(self) -> tuple[Floats, Floats]:
        """Return what is taken off each input, and what the rest is divided by."""
        if not isinstance(scaler := self.preparation, TableEncoder):
            shift = scaler.mean_ if getattr(scaler, "with_mean", False) else 0.0
            divisor = 1.0 if scaler.scale_ is None else scaler.scale_
            return shift + np.zeros(self.n_features), divisor * np.ones(self.n_features)
        for column in columns_of(self.preparation):
            if column["role"] != "number" or column["n_missing"]:
                self.refuse(
                    f'what is done with the column "{column["name"]}" '
                    f"({self.preparation.summary_[column['name']]})"
                )
        shift, divisor = np.array(
            [(c["shift"], c["divisor"]) for c in columns_of(self.preparation)]
        ).T
        return shift, divisor


def _refuse(to: str, what: str, mend: str) -> NoReturn:
    raise ValueError(f"The {to} format can't express {what}. {mend}.")
