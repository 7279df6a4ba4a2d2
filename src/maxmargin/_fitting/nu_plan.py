"""The plan of NuSVC, whose nu may be infeasible, and whose margin is found in training."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.reduction import Subproblem, Targets, TwoSides
from maxmargin._problems import formulations
from maxmargin._problems.dual import Dual
from maxmargin._proof.certificate import ROUNDING
from maxmargin._solvers.solution import Solution
from maxmargin._types import Floats


@dataclass(frozen=True, kw_only=True)
class NuPlan(ClassPlan):
    nu: float

    easier = "raise nu"

    def largest_nu(self, totals: Floats) -> float:
        """Each side's multipliers must add up to half of nu, and can reach only its own weight."""
        totals = totals[self.live]
        rival = totals.max() if self.reduction.is_pairwise else totals.sum() - totals.min()
        return float(2 * totals.min() / (totals.min() + rival))

    def require_feasible(self, unweighted: Floats) -> None:
        """`unweighted` are the classes' totals without their class weights.

        A call that scikit-learn accepts, which ignores those, must run here too. So if they alone
        make nu infeasible, it is lowered, with a warning.
        """
        if self._is_feasible(self.totals) or self._is_feasible(unweighted):
            return
        smallest = self.classes.tolist()[self.live[self.totals[self.live].argmin()]]
        raise ValueError(
            f"nu={self.nu:g} is infeasible: it can be at most {self.largest_nu(self.totals):.6g}, "
            f"which is twice the share of the class {smallest!r} in its subproblem. "
            "Lower nu, or even the classes out with class_weight='balanced'."
        )

    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual:
        (rows, signs), nu = subproblem.select(targets), min(self.nu, self._limit(subproblem)[0])
        return formulations.nu_classification(rows, signs, targets.costs(1, rows), nu)

    def rescaled(self, subproblem: Subproblem, solution: Solution) -> Solution:
        if solution.margin <= 0 or solution.outcome.bounds.is_zero:
            return solution
        # At its limit, nu leaves the lighter side's edge free to move outwards at no cost. It moves
        # in proportion to the nu that was asked for, as it would under an ever smaller C.
        limit, heavier_sign = self._limit(subproblem)
        margin = solution.margin * max(1.0, self.nu / limit)
        intercept = solution.intercept + heavier_sign * (margin - solution.margin)
        return replace(solution, intercept=intercept, margin=margin).times(1 / margin)

    def doubts(
        self, solutions: Sequence[Solution], kernel_size: Callable[[], float]
    ) -> Iterator[str]:
        if not self._is_feasible(self.totals):
            yield (
                f"Under this class_weight, nu can be at most {self.largest_nu(self.totals):.6g}, "
                f"so nu={self.nu:g} is lowered where need be. Lower nu, or use milder weights."
            )
        if n_zero := sum(solution.outcome.bounds.is_zero for solution in solutions):
            where = f" in {n_zero} of {len(solutions)} subproblems" * (len(solutions) > 1)
            yield (
                f"The optimum is w = 0{where}, so the scores say nothing: the classes overlap by "
                f"more than nu={self.nu:g} allows. Raise nu, or use a more flexible kernel."
            )

    def _is_feasible(self, totals: Floats) -> bool:
        return self.nu <= self.largest_nu(totals) * (1 + ROUNDING)

    def _limit(self, subproblem: Subproblem) -> tuple[float, int]:
        """Return a subproblem's largest nu, and the sign of its heavier side."""
        assert isinstance(subproblem, TwoSides)
        own, rival = self.totals[subproblem.positive], subproblem.negative
        other = (
            np.delete(self.totals, subproblem.positive).sum()
            if rival is None
            else self.totals[rival]
        )
        return float(2 * min(own, other) / (own + other)), 1 if own > other else -1
