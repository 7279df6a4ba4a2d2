"""What the linear solvers are given, and what they give back."""

import math
from dataclasses import dataclass, replace

import numpy as np

from maxmargin._compiled.binary import Box
from maxmargin._compiled.joint import Limits
from maxmargin._matrix import Matrix
from maxmargin._solvers.driver import Outcome
from maxmargin._types import Array, Floats, Indices


@dataclass(frozen=True)
class Objective:
    """`1/2 |w|^2 + intercept_penalty/2 * b^2 + sum(cost * loss)`, apart from the rows.

    Solvers hold `w` and then `b` in one array, called the weights. Under a joint loss it has a
    column for each class.
    """

    box: Box
    intercept_penalty: float  # 0 leaves the intercept free, and infinity holds it at 0
    n_features: int
    joint_loss: str | None = None  # "crammer_singer" or "weston_watkins"
    n_classes: int = 1  # the weights' columns

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n_features + 1, self.n_classes) if self.joint_loss else (self.n_features + 1,)

    @property
    def limits(self) -> Limits:
        return Limits(self.box.margin, self.box.limit, self.joint_loss == "crammer_singer")

    @property
    def is_hard(self) -> bool:
        return self.box.smoothing == 0 and self.box.limit == math.inf

    @property
    def has_intercept(self) -> bool:
        return self.intercept_penalty < math.inf

    @property
    def has_free_intercept(self) -> bool:
        return self.intercept_penalty == 0

    def penalties(self) -> Floats:
        """Return the regulariser's second derivative for each weight."""
        penalties = np.ones(self.shape)
        penalties[-1] = self.intercept_penalty if self.has_intercept else 0.0
        return penalties

    def regulariser(self, coef: Floats) -> float:
        penalty = self.intercept_penalty if self.has_intercept else 0.0
        return _half_square(coef[:-1]) + penalty * _half_square(coef[-1:])

    def conjugate(self, dual_w: Floats) -> float:
        """Return what the dual pays for w(alpha). A free intercept's entry must already be 0."""
        if self.has_free_intercept:
            return _half_square(dual_w[:-1])
        return _half_square(dual_w[:-1]) + _half_square(dual_w[-1:]) / self.intercept_penalty


@dataclass(frozen=True)
class Examples:
    """Some rows of a matrix, with their labels and positive costs."""

    matrix: Matrix
    rows: Indices
    labels: Array  # -1 or +1 as int8, or under a joint loss the class as uint32
    costs: Floats
    squared_norm: float  # a typical row's

    def __getitem__(self, part: slice | Array) -> "Examples":
        return replace(self, rows=self.rows[part], labels=self.labels[part], costs=self.costs[part])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> float:
        """The number of values that one pass reads."""
        return len(self.rows) * self.matrix.row_size


@dataclass(frozen=True)
class Scale:
    """Typical sizes in the data, from which first steps are chosen."""

    n_rows: int
    cost: float
    squared_norm: float
    is_dense: bool


@dataclass(frozen=True)
class Start:
    """Where a warm start begins. Any values will do: they are made feasible."""

    coef: Floats
    dual_coef: Floats | None = None  # for every row of the matrix, signed as in Solution

    def column(self, output: int | list[int]) -> "Start":
        """Return one output's part of a start that has a column for each."""
        dual_coef = None if self.dual_coef is None else self.dual_coef[:, output]
        return Start(self.coef[:, output], dual_coef)


@dataclass(frozen=True)
class Solution:
    """A model, with the feasible dual point behind its gap."""

    coef: Floats
    support: Array  # rows of the matrix
    dual_coef: Floats  # for each of them, such that `dual_coef.T @ X[support]` is the dual's w
    outcome: Outcome


def _half_square(values: Floats) -> float:
    return 0.5 * float(np.vdot(values, values))
