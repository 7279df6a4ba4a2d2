"""The plan of NuSVC, whose nu may be infeasible, and whose margin is found in training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from maxmargin._backends.cpu.stack import Stack
from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.reduction import ClassPairs, Subproblem, Targets, TwoSides
from maxmargin._problems import formulations
from maxmargin._problems.dual import Dual
from maxmargin._rounding import TIE
from maxmargin._solvers.duals import stack_of
from maxmargin._solvers.solutions import Solutions
from maxmargin._types import Array, Floats, Indices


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
        rows, signs = subproblem.select(targets)
        order = np.argsort(-signs, kind="stable")
        terms = rows[order], signs[order], targets.weights[rows[order]]
        sides = np.add.reduceat(terms[2], [0, int(np.count_nonzero(signs > 0))])
        return formulations.nu_classification(*terms, float(self._total(sides)))

    def rescaled(self, solutions: Solutions) -> Solutions:
        # At its limit, nu leaves the lighter side's edge free to move outwards at no cost. It moves
        # in proportion to the nu that was asked for, as it would under an ever smaller C.
        own, found, sides = solutions[:], solutions.figures["margin"], self._sides()
        sides = sides[:, np.arange(len(solutions)) % sides.shape[1]]  # There may be several folds.
        has_margin = (found > 0) & ~solutions.is_zero
        stretches = np.where(has_margin, self.nu * sides.sum(axis=0) / 2 / self._total(sides), 1.0)
        own.figures["margin"] = margins = found * stretches
        own.intercepts += np.where(sides[0] > sides[1], 1, -1) * (margins - found)
        return own.times(1 / np.where(has_margin, margins, 1.0))

    def doubts(self, solutions: Solutions, kernel_size: Callable[[], float]) -> Iterator[str]:
        if not self._is_feasible(self.totals):
            yield (
                f"Under this class_weight, nu can be at most {self.largest_nu(self.totals):.6g}, "
                f"so nu={self.nu:g} is lowered where need be. Lower nu, or use milder weights."
            )
        if n_zero := np.count_nonzero(solutions.is_zero):
            where = f" in {n_zero} of {len(solutions)} subproblems" * (len(solutions) > 1)
            yield (
                f"The optimum is w = 0{where}, so the scores say nothing: the classes overlap by "
                f"more than nu={self.nu:g} allows. Raise nu, or use a more flexible kernel."
            )

    def _is_feasible(self, totals: Floats) -> bool:
        return self.nu <= self.largest_nu(totals) * (1 + TIE)

    def _stack(self, rows: Indices, signs: Array, edges: Array, targets: Targets) -> Stack:
        weights = targets.weights[rows]
        totals = self._total(np.add.reduceat(weights, edges[:-1]).reshape(-1, 2).T)
        dual = formulations.nu_classification(rows, signs, weights, totals[0])
        return stack_of(dual, edges[::2].copy(), totals)

    def _total(self, sides: Floats) -> Floats:
        """Return what each side's multipliers add up to, given their weights in two rows."""
        return np.minimum(self.nu * sides.sum(axis=0) / 2, sides.min(axis=0))

    def _sides(self) -> Floats:
        """Return the weight of each subproblem's positive side, and that of its negative one."""
        subproblems = self.reduction.subproblems
        if isinstance(subproblems, ClassPairs):
            return self.totals[subproblems.sides.T]
        own = self.totals[[cast(TwoSides, subproblem).positive for subproblem in subproblems]]
        return np.array([own, self.totals.sum() - own])
