"""A model taken apart for export."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from maxmargin._arrays import as_dense
from maxmargin._caller import option, warn
from maxmargin._data.codings.texts import may_be_numbers
from maxmargin._data.columns import summary
from maxmargin._estimators.machine import SupportVectorMachine, model_of
from maxmargin._estimators.parameters import is_calibrated
from maxmargin._estimators.pipelines import final_step, preparation_of
from maxmargin._formats.foreign import LARGEST_INTEGER
from maxmargin._formats.preparation import Encoding, Filling, Other, Scaling, Step, as_step
from maxmargin._model import Model
from maxmargin._model.heads import Classes, Multilabel, Outlier
from maxmargin._model.scorers import KernelScorer, LinearScorer
from maxmargin._model.source import source_of
from maxmargin._types import Array, Floats

_ALONE = "Export the last step alone, and prepare its input yourself"
# An export may move the scores of this many vectors by this share of the largest.
_ROWS_TRIED, _MOST_ERROR = 200, 1e-5
_MOST_FLOAT32_ERROR = 0.01  # of the scores' deviation


@dataclass(frozen=True)
class Parts:
    to: str
    model: Model
    parameters: dict[str, Any]  # the estimator's
    n_features: int
    preparation: list[Step]
    n_inputs: int
    zero_based: bool
    dtype: np.dtype[Any]
    input_names: list[str]  # none, if it was given none

    @classmethod
    def of(cls, whole: Any, to: str, dtype: Any = np.float64) -> "Parts":
        svm, steps = final_step(whole), preparation_of(whole)
        if not isinstance(svm, SupportVectorMachine):
            refuse(
                to,
                f"a {type(svm).__name__}",
                "Only maxmargin's linear and kernel SVMs can be exported",
            )
        model = model_of(svm)
        given = (
            [step for _, step in steps.steps if step not in (None, "passthrough")] if steps else []
        )
        preparation = list(map(as_step, given))
        for step in preparation if to != "onnx" else ():
            if isinstance(step, Other):
                refuse(to, f"a {type(step.step).__name__}", f"Export to onnx. Or {_ALONE.lower()}")
        if any(isinstance(step, Encoding) for step in preparation[1:]):
            refuse_step(to, "steps in front of a TableEncoder")
        if isinstance(model.scorer, KernelScorer) and model.scorer.kernel.is_given:
            refuse(to, "a precomputed or callable kernel", "Use maxmargin.save or pickle")
        if isinstance(model.scorer, KernelScorer) and _is_spoilt_by_float64(model.scorer):
            what = "this model, whose terms cancel beyond the precision of float64"
            refuse(to, what, "Scale the features and fit again, or use maxmargin.save")
        if isinstance(model.head, Multilabel) and to not in ("onnx", "c"):
            refuse(to, "several labels for a row", "Export to onnx instead")
        if getattr(model.head, "transform", None) and to not in ("onnx", "c"):
            mend = f"Export to onnx, or train with {option('transform', 'none')}"
            refuse(to, "a transformed target", mend)
        if getattr(model.head, "has_floor", False) and to not in ("onnx", "c"):
            refuse(to, "a floor at 0", f"Export to onnx, or train with {option('floor', False)}")
        if isinstance(model.head, Classes) and not is_calibrated(svm):
            model = replace(model, head=replace(model.head, sharpness=None))
        zero_based = source_of(whole).get("zero_based", False)
        if not hasattr(first := [*given, svm][0], "n_features_in_"):  # It takes a list of texts.
            refuse_step(to, f"the {type(first).__name__} exactly")
        if dtype == np.float32 and isinstance(model.scorer, KernelScorer):
            _warn_of_cancellation(model.scorer)
        return cls(
            to, model, svm.get_params(), svm.n_features_in_, preparation, first.n_features_in_,
            zero_based, np.dtype(dtype), list(getattr(first, "feature_names_in_", ())),
        )  # fmt: skip

    @property
    def kernel(self) -> str:
        scorer = self.model.scorer
        return str(scorer.kernel.function) if isinstance(scorer, KernelScorer) else "linear"

    def refuse(self, what: str, mend: str = "Export to onnx instead") -> NoReturn:
        refuse(self.to, what, mend)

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
        for scaling in map(self._as_scaling, reversed(self.preparation)):
            coef = coef / scaling.divisor
            intercept = intercept - coef @ scaling.shift
        return coef, intercept

    def _as_scaling(self, step: Step) -> Scaling:
        if isinstance(step, Filling):
            self.refuse("the filling of gaps")
        if isinstance(step, Scaling):
            return self.refuse("a scaler's clip=True") if step.limits else step
        assert isinstance(step, Encoding)
        for column in step.columns:
            if (
                column["role"] != "number"
                or column["n_missing"]
                or "knots" in column
                or np.isfinite(column.get("limits", np.inf)).any()
            ):
                what = f'what is done with the column "{column["name"]}"'
                mend = "Export to onnx instead"
                if column.get("excesses"):
                    mend += f", or train with {option('scale', False)}"
                elif may_be_numbers(column) or (
                    column["role"] == "number" and column.get("is_held")
                ):
                    mend += f", or train with {option('numeric', column['name'])}"
                self.refuse(f"{what} ({summary([column])[column['name']]})", mend)
        return Scaling(*np.array([(c["shift"], c["divisor"]) for c in step.columns]).T)

    def in_order_of_ties(self, head: Classes) -> Array:
        """Return the classes' codes as a file must list them: an earlier class wins a tie."""
        if len(head.classes) == 1:
            self.refuse("a model of one class", "Keep the file that it came from")
        if head.ranks is not None:
            return np.argsort(head.ranks)
        return np.arange(len(head.classes))[:: -1 if len(head.classes) == 2 else 1]


def _is_spoilt_by_float64(scorer: KernelScorer) -> bool:
    if not scorer.is_extended or not len(scorer.support.rows):
        return False
    rows = scorer.support.vectors[:_ROWS_TRIED]
    own, plain = scorer.outputs(rows), replace(scorer, is_extended=False).outputs(rows)
    own, plain = (scores[np.isfinite(own)] for scores in (own, plain))  # An idle class has -inf.
    return bool(np.abs(plain - own).max() > _MOST_ERROR * np.abs(own).max())


def _warn_of_cancellation(scorer: KernelScorer) -> None:
    """Each kernel value rounds, and large coefficients of both signs magnify that."""
    if not len(scorer.support.rows):
        return
    kernel, vectors = scorer.kernel.with_one_gamma(scorer.support.vectors)
    norms = (formula := kernel.formula).norms(formula.measure.sizes(vectors))
    error = (
        2.0**-23 * np.median(norms) * np.linalg.norm(scorer.support.dual_coef * norms, axis=1).max()
    )
    scores = scorer.outputs(scorer.support.vectors[:_ROWS_TRIED]) - scorer.intercept
    if error > _MOST_FLOAT32_ERROR * max(scores.std(), 1e-3 * np.abs(scores).max()):
        warn(f"In float32, scores may be off by about {error:.1g}. Lower C, or export in float64.")


def refuse_step(to: str, what: str) -> NoReturn:
    refuse(to, what, _ALONE)


def refuse(to: str, what: str, mend: str) -> NoReturn:
    raise ValueError(f"The {to} format can't express {what}. {mend}.")
