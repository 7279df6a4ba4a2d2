"""The plans of the classifiers."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from maxmargin._arrays import runs
from maxmargin._backends.cpu.dual import Box
from maxmargin._backends.cpu.stack import Stack
from maxmargin._fitting.labels import ClassTally, Labels, class_factors, live_classes
from maxmargin._fitting.plans import Plan, margin_widths
from maxmargin._fitting.reduction import AllClasses, Subproblem, Targets, TwoSides, reduce_classes
from maxmargin._model.heads import Classes, Prior, TopScore, Votes
from maxmargin._model.votes import class_pairs
from maxmargin._problems import formulations
from maxmargin._problems.dual import Dual, JointDual
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.duals import stack_of
from maxmargin._solvers.solutions import Solutions
from maxmargin._types import Array, Floats, Indices

JOINT_LOSSES = ("crammer_singer", "weston_watkins")


@dataclass(frozen=True, kw_only=True)
class ClassPlan(Plan):
    classes: Array
    factors: Floats  # the class weights
    totals: Floats  # each class's weight in all, with its factor
    live: Array  # the codes of the classes that have any weight
    multi_class: str
    margin: float = 1.0
    sharpness: float | None = None
    prior: Prior | None = None

    @classmethod
    def of(cls, tally: ClassTally, class_weight: Any, multi_class: str, **own: Any) -> Self:
        classes, factors = tally.classes, class_factors(class_weight, tally.classes, tally.totals)
        live = live_classes(classes, totals := factors * tally.totals)
        return cls(
            reduction=reduce_classes(len(classes), live, multi_class), classes=classes,
            factors=factors, totals=totals, live=live, multi_class=multi_class, **own,
        )  # fmt: skip

    def targets(self, column: Labels) -> Targets:
        codes, is_plain = column.codes_in(self.classes), set(self.factors.tolist()) == {1}
        return Targets(codes, column.weights if is_plain else column.weights * self.factors[codes])

    @property
    def n_strata(self) -> int:
        return len(self.classes)

    def strata(self, targets: Targets) -> Array:
        return targets.values

    def pairs(self, sides: Array, targets: Targets) -> Stack:
        """Pose many pairs of classes at once, as `dual` would each."""
        sizes = targets.counts[sides := sides.ravel()]
        rows = targets.by_class[runs(targets.counts.cumsum()[sides] - sizes, sizes)]
        signs = np.array([1, -1] * (len(sides) // 2), np.int8).repeat(sizes)
        return self._stack(rows, signs, np.concatenate([[0], sizes.cumsum()]), targets)

    @abstractmethod
    def _stack(self, rows: Indices, signs: Array, edges: Array, targets: Targets) -> Stack:
        """`edges` are where each side of each pair starts, and where the last ends."""

    def head(self, solutions: Solutions, coef: Floats | None) -> Classes:
        n_classes = len(self.classes)
        if coef is not None and self.multi_class in JOINT_LOSSES and n_classes > 2:
            products, (i, j) = coef @ coef.T, class_pairs(n_classes)
            norms = np.sqrt(np.maximum(products[i, i] + products[j, j] - 2 * products[i, j], 0))
        else:
            norms = np.abs(self.reduction.spread(solutions.figures["norm"][:, None])[:, 0])
        widths = margin_widths(self.margin, norms)
        kind: Any = partial(Votes, couples=True) if self.reduction.is_pairwise else TopScore
        return kind(
            classes=self.classes,
            margin=self.margin,
            margin_width=float(widths[0]) if len(widths) == 1 else widths,
            class_weight=self.factors,
            sharpness=self.sharpness,
            prior=self.prior,
        )


@dataclass(frozen=True, kw_only=True)
class HingePlan(ClassPlan):
    """With two classes, a joint loss is the binary SVM at twice the C.

    The classes' weights are plus and minus half of that one's, and the objective is half of its.
    """

    C: float
    box: Box

    @property
    def solved_C(self) -> float:
        return 2 * self.C if self._is_doubled else self.C

    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual | JointDual:
        rows, labels = subproblem.select(targets)
        costs = targets.costs(self.solved_C, rows)
        if isinstance(subproblem, AllClasses):
            loss, n_classes = self.multi_class, len(self.live)
            return JointDual(rows, labels, costs, self.margin, self.box, loss, n_classes)
        return formulations.classification(rows, labels, costs, self.margin, self.box)

    def constant(self, subproblem: Subproblem, has_free_intercept: bool) -> tuple[float, Bounds]:
        """A class that has not been set against the rest should lose, as it does on most rows."""
        assert isinstance(subproblem, TwoSides)
        intercept, weight = 0.0, self.totals[subproblem.positive]
        if subproblem.negative is not None:
            weight += self.totals[subproblem.negative]
        elif has_free_intercept:
            intercept = -self.margin
        else:
            weight = self.totals.sum()
        shortfall, (smoothing, limit) = self.margin - intercept, self.box
        alpha = min(shortfall / smoothing, limit) if smoothing else 1.0
        return intercept, Bounds(self.C * weight * alpha * (shortfall - smoothing / 2 * alpha), 0.0)

    def rescaled(self, solutions: Solutions) -> Solutions:
        if not self._is_doubled:
            return solutions
        halved = solutions.times(np.full(len(solutions), 0.5 if len(self.classes) > 2 else 1.0))
        for name in ("primal", "dual", "allowance", "zero", "scoring_error"):
            halved.figures[name] /= 2
        halved.checks = [own * [1, 0.5, 0.5, 1] for own in solutions.checks]
        return halved

    def _stack(self, rows: Indices, signs: Array, edges: Array, targets: Targets) -> Stack:
        costs = targets.costs(self.solved_C, rows)
        dual = formulations.classification(rows, signs, costs, self.margin, self.box)
        return stack_of(dual, edges[::2].copy())

    @property
    def _is_doubled(self) -> bool:
        return self.multi_class in JOINT_LOSSES and len(self.live) == 2
