"""A plan says which duals a fit solves, and how their solutions become a model's head.

It holds no rows, so the same plan serves a fit in memory and every worker of a cluster.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from maxmargin._fitting.reduction import Reduction, Subproblem, Targets
from maxmargin._model.heads import Head
from maxmargin._problems.dual import Dual, JointDual
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.solutions import Solutions
from maxmargin._types import Array, Floats


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    reduction: Reduction

    easier: ClassVar[str] = "lower C"  # what helps a fit that stalls

    def is_shift_invariant(self, has_free_intercept: bool) -> bool:
        """Say whether moving all rows alike leaves the weights as they are."""
        return has_free_intercept

    @abstractmethod
    def targets(self, column: Any) -> Targets:
        """Return the targets, given some rows' checked y and sample weights."""

    @abstractmethod
    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual | JointDual:
        """Pose a subproblem on some rows, with a free intercept."""

    @abstractmethod
    def head(self, solutions: Solutions, coef: Floats | None) -> Head:
        """`coef` has a row for each output, if the model is linear."""

    @property
    def n_strata(self) -> int:
        return 1

    def strata(self, targets: Targets) -> Array:
        """Return the class by which each row is counted among the support vectors."""
        return np.zeros(len(targets.weights), np.int8)

    def constant(self, subproblem: Subproblem, has_free_intercept: bool) -> tuple[float, Bounds]:
        """Return the intercept and the bounds of a model with `w = 0`, for one of several."""
        return 0.0, Bounds(0.0, -math.inf)

    def rescaled(self, solutions: Solutions) -> Solutions:
        """Return them in the scale that the user gets."""
        return solutions

    def doubts(self, solutions: Solutions, kernel_size: Callable[[], float]) -> Iterator[str]:
        """Yield a warning for each reason why the optimum may be of no use."""
        yield from ()


def margin_widths(margin: float, norms: Floats) -> Floats:
    return np.array([2 * margin / norm if norm else math.inf for norm in norms.tolist()])
