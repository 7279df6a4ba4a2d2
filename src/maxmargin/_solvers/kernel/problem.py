"""What the kernel solver is given, and what it gives back."""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin._compiled.binary import Box
from maxmargin._solvers.driver import Outcome
from maxmargin._solvers.kernel.row_cache import RowCache
from maxmargin._types import Array, Floats

_MOSTLY = 0.7


@dataclass(frozen=True)
class Problem:
    """The linear problem in a kernel's feature space, where `w = sum(coef * phi(x))`."""

    kernel: RowCache  # among this problem's rows
    signs: Array
    costs: Floats
    box: Box
    has_intercept: bool
    is_definite: bool

    @property
    def is_hard(self) -> bool:
        return self.box.smoothing == 0 and self.box.limit == math.inf


@dataclass(frozen=True)
class Start:
    """Where a warm start begins. Any coefficients will do: they are made feasible."""

    coefs: Floats
    scores: Floats | None = None  # `K @ coefs` in float64, if that is known

    def following(self, before: Problem, after: Problem) -> "Start":
        """Adapt to a higher C. If most of the support is at its limit, it likely stays there."""
        is_held = np.abs(self.coefs) == before.box.limit * before.costs
        if is_held.sum() <= _MOSTLY * np.count_nonzero(self.coefs):
            return self
        factor = after.costs[0] / before.costs[0]
        coefs = np.where(is_held, after.signs * after.costs, factor * self.coefs)
        return Start(coefs, None if self.scores is None else factor * self.scores)


@dataclass(frozen=True)
class Solution:
    """A feasible dual point, which is also the model."""

    support: Array  # rows of the kernel matrix
    dual_coef: Floats
    intercept: float
    norm: float  # of w
    outcome: Outcome
    end: Start
