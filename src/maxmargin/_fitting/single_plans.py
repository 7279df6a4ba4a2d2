"""The plans that have one output and no classes: regression, and finding outliers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from maxmargin._backends.cpu.dual import Box
from maxmargin._fitting.numbers import Numbers, NumberTally
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import EveryRow, Reduction, Subproblem, Targets
from maxmargin._model.heads import Outlier, Regression
from maxmargin._problems import formulations
from maxmargin._problems.dual import HINGE, Dual
from maxmargin._solvers.solutions import Solutions
from maxmargin._types import Floats


@dataclass(frozen=True, kw_only=True)
class _SinglePlan(Plan):
    tally: NumberTally
    reduction: Reduction = field(default_factory=lambda: Reduction([EveryRow()], np.zeros(1)))

    def __post_init__(self) -> None:
        if not self.tally.moments.weight:
            raise ValueError("Every row's weight is zero. Give weight to at least one row.")

    def targets(self, column: Numbers) -> Targets:
        return Targets(column.values, column.weights)


@dataclass(frozen=True, kw_only=True)
class _RegressionPlan(_SinglePlan):
    C: float

    def _sized(self, dual: Dual, epsilon: float) -> Dual:
        """Say where the scores lie. If one constant is in every row's tube, it is the optimum."""
        tally = self.tally
        fits_all = tally.highest - tally.lowest <= 2 * epsilon
        centre = (tally.lowest + tally.highest) / 2 if fits_all else tally.moments.mean
        return replace(dual, score_unit=tally.deviation or 1.0, score_centre=centre)

    def _weak_C(self, share: float, kernel_size: float) -> Iterator[str]:
        """The multipliers add up to at most this share of the costs, which bounds every score."""
        bound = share * self.C * self.tally.moments.weight * kernel_size
        deviation = self.tally.deviation
        if 0 < bound < deviation:
            yield (
                f"C={self.C:g} is too small for the target's scale: y has a standard deviation of "
                f"{deviation:.3g}, but the model's answers can differ by only about {bound:.3g}. "
                "Scale the target, or raise C."
            )


@dataclass(frozen=True, kw_only=True)
class TubePlan(_RegressionPlan):
    epsilon: float
    quantile: float
    box: Box

    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual:
        rows, y = subproblem.select(targets)
        costs = targets.costs(self.C, rows)
        dual = formulations.regression(rows, y, costs, self.epsilon, self.quantile, self.box)
        return self._sized(dual, self.epsilon)

    def head(self, solutions: Solutions, coef: Floats | None) -> Regression:
        return Regression()

    def doubts(self, solutions: Solutions, kernel_size: Callable[[], float]) -> Iterator[str]:
        if 0 < (deviation := self.tally.deviation) < self.epsilon:
            yield (
                f"epsilon={self.epsilon:g} is too large for the target's scale: y has a standard "
                f"deviation of {deviation:.3g}, so the model ignores most of its variation. "
                "Scale the target, or lower epsilon."
            )
        elif self.box == HINGE:
            yield from self._weak_C(1.0, kernel_size())


@dataclass(frozen=True, kw_only=True)
class NuTubePlan(_RegressionPlan):
    nu: float

    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual:
        rows, y = subproblem.select(targets)
        dual = formulations.nu_regression(rows, y, targets.costs(self.C, rows), self.nu)
        return self._sized(dual, 0.0)

    def head(self, solutions: Solutions, coef: Floats | None) -> Regression:
        return Regression(epsilon=0.0 - float(solutions.figures["margin"][0]))

    def doubts(self, solutions: Solutions, kernel_size: Callable[[], float]) -> Iterator[str]:
        return self._weak_C(self.nu, kernel_size())


@dataclass(frozen=True, kw_only=True)
class OneClassPlan(_SinglePlan):
    nu: float

    easier = "raise nu"

    def is_shift_invariant(self, has_free_intercept: bool) -> bool:
        return False

    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual:
        rows, _ = subproblem.select(targets)
        return formulations.one_class(rows, targets.costs(1, rows), self.nu)

    def head(self, solutions: Solutions, coef: Floats | None) -> Outlier:
        return Outlier()

    def doubts(self, solutions: Solutions, kernel_size: Callable[[], float]) -> Iterator[str]:
        if solutions.is_zero[0]:
            yield (
                "The optimum is w = 0, so every row has the same score, but for rounding. The rows "
                "surround the origin in this kernel's feature space, as centred rows do under the "
                "linear kernel. Use kernel='rbf'."
            )
