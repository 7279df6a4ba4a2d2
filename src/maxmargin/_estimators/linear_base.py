"""What LinearSVC and SGDSVC share: the problems that they pose, and the model that they hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxmargin._estimators.base import MarginClassifier, margin_widths
from maxmargin._estimators.inputs import Targets
from maxmargin._estimators.linear_data import LinearData, linear_scores
from maxmargin._estimators.parameters import loss_box
from maxmargin._estimators.reduction import (
    Reduction,
    Subproblem,
    class_pairs,
    merge_supports,
    reduce_classes,
)
from maxmargin._problems.dual import Dual, JointDual
from maxmargin._problems.formulations import classification
from maxmargin._solvers.driver import Outcome
from maxmargin._solvers.linear.problem import Examples, Objective
from maxmargin._solvers.solution import Solution
from maxmargin._types import Array, Data, Floats

JOINT_LOSSES = ("crammer_singer", "weston_watkins")


@dataclass(frozen=True)
class Plan:
    """The problems that one fit hands to the solvers.

    With two classes, a joint loss is the binary SVM at twice the C: the classes' weights are plus
    and minus half of that one's, and the objective is half of its objective.
    """

    reduction: Reduction
    objective: Objective
    C: float
    is_doubled: bool

    def examples(self, subproblem: Subproblem, data: LinearData, targets: Targets) -> Examples:
        return Examples(data.matrix, self.dual(subproblem, targets), data.squared_norm)

    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual | JointDual:
        (rows, labels), objective = subproblem.select(targets), self.objective
        terms = rows, labels, targets.costs(self.C, rows), objective.score_unit, objective.box
        if objective.joint_loss:
            return JointDual(*terms, objective.joint_loss, objective.n_classes)
        return classification(*terms)

    def outcomes(self, solved: Iterable[Outcome]) -> list[Outcome]:
        return [outcome.scaled(0.5) if self.is_doubled else outcome for outcome in solved]

    def spread(self, fitted: Floats) -> Floats:
        outputs = self.reduction.spread(fitted)
        return outputs / 2 if self._is_mirrored else outputs

    def spread_intercepts(self, fitted: Floats) -> Floats:
        if self.objective.joint_loss:
            fitted = fitted - fitted.mean()
        return self.reduction.spread_intercepts(fitted / 2 if self._is_mirrored else fitted)

    @property
    def _is_mirrored(self) -> bool:
        return self.is_doubled and self.reduction.n_outputs > 1


class LinearClassifier(MarginClassifier):
    C: float
    loss: str
    margin: float
    multi_class: str

    def _check_loss(self) -> None:
        loss_box(self)
        if self.multi_class in JOINT_LOSSES and self.loss != "hinge":
            raise ValueError(
                f"multi_class={self.multi_class!r} is a hinge loss itself, so it can't take "
                f"loss={self.loss!r}. Leave loss out, or use multi_class='ovr'."
            )

    def _plan(self, n_classes: int, live: Array, n_features: int, intercept_penalty: float) -> Plan:
        reduction = reduce_classes(n_classes, live, self.multi_class)
        objective = Objective(loss_box(self), intercept_penalty, n_features, float(self.margin))
        if self.multi_class not in JOINT_LOSSES:
            return Plan(reduction, objective, self.C, is_doubled=False)
        if len(live) == 2:
            return Plan(reduction, objective, 2 * self.C, is_doubled=True)
        objective = replace(objective, joint_loss=self.multi_class, n_classes=len(live))
        return Plan(reduction, objective, self.C, is_doubled=False)

    def _adopt(
        self, data: LinearData, targets: Targets, plan: Plan, solutions: Sequence[Solution]
    ) -> None:
        weights = np.vstack(
            [np.append(np.asarray(s.coef), [s.intercept], axis=0).T for s in solutions]
        )
        self._adopt_weights(targets.classes, plan, *data.to_model(weights))
        self.support_, dual_coef = merge_supports(solutions, len(targets.codes))
        self.dual_coef_ = plan.spread(dual_coef)
        self.n_support_ = np.bincount(targets.codes[self.support_], minlength=len(self.classes_))

    def _adopt_weights(self, classes: Array, plan: Plan, coef: Floats, intercept: Floats) -> None:
        self.classes_, self._pairwise = classes, self.multi_class == "ovo"
        self.coef_, self.intercept_ = plan.spread(coef), plan.spread_intercepts(intercept)
        if self.multi_class in JOINT_LOSSES and len(classes) > 2:
            products, (first, second) = self.coef_ @ self.coef_.T, class_pairs(len(classes))
            squares = (
                products[first, first] + products[second, second] - 2 * products[first, second]
            )
        else:
            squares = np.vecdot(self.coef_, self.coef_)
        self.margin_width_ = margin_widths(self.margin, np.sqrt(np.maximum(squares, 0)))

    def _outputs(self, X: Data) -> Floats:
        return linear_scores(X, self.coef_, self.intercept_)
