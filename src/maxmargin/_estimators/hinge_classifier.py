"""What `LinearSVC` and `SVC` share: a hinge loss, on classes or on a 0/1 matrix of labels."""

from typing import Any

from maxmargin._caller import warn
from maxmargin._estimators.classifier import Calibrated
from maxmargin._estimators.hinge import hinge_box, hinge_plan
from maxmargin._estimators.parameters import is_calibrated
from maxmargin._fitting.class_plans import JOINT_LOSSES
from maxmargin._fitting.label_sets import LabelSets, LabelTally, MultilabelPlan, is_multilabel
from maxmargin._fitting.plans import Plan
from maxmargin._types import Data
from maxmargin.errors import NeglectWarning


class HingeClassifier(Calibrated):
    """It has C and a hinge loss, and takes classes or sets of labels."""

    C: float
    margin: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._against_multilabel() is None
        return tags

    def _against_multilabel(self) -> str | None:
        if is_calibrated(self):
            return "probability=True"
        return f"multi_class={self.multi_class!r}" if self.multi_class in JOINT_LOSSES else None

    def _column(self, y: Data, sample_weight: Data, n_rows: int, **_: Data) -> Any:
        if not is_multilabel(y):
            return super()._column(y, sample_weight, n_rows)
        if setting := self._against_multilabel():
            raise ValueError(
                f"y is multilabel, but {setting} needs one class for each row. Leave it out."
            )
        return LabelSets.of(y, sample_weight, n_rows)

    def _plan(self, tally: Any) -> Plan:
        if not isinstance(tally, LabelTally):
            return hinge_plan(self, tally, self.class_weight)
        return MultilabelPlan.of(
            tally, self.class_weight, float(self.margin), C=self.C, box=hinge_box(self)
        )

    def _needs_no_solver(self, X: Data, tally: Any) -> bool:
        return not isinstance(tally, LabelTally) and super()._needs_no_solver(X, tally)

    def _check_answers(self, plan: Plan, X: Data, column: Any) -> None:
        if not isinstance(plan, MultilabelPlan):
            super()._check_answers(plan, X, column)
        elif len(idle := plan.idle_labels):
            warn(
                f"{len(idle):,} of the labels, such as column {idle[0]} of y (counted from 0), are "
                "on none of the training rows or on all. The model always gives them that answer.",
                NeglectWarning,
            )
