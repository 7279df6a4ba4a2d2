"""What the linear solvers are given."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxmargin._backends.cpu.dual import Box
from maxmargin._backends.cpu.joint import Limits
from maxmargin._matrix import Matrix
from maxmargin._problems.dual import HARD_MARGIN, Dual, JointDual
from maxmargin._problems.penalties import L2, Penalty
from maxmargin._rounding import sum_error
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Objective:
    """A dual's primal apart from its rows, with `intercept_penalty/2 * b^2` added.

    Under any other penalty too, b is then the weight of a constant feature, times that constant.

    Solvers hold `w` and then each group's intercept in one array, `coef`. Under a joint loss it has
    a column for each class.
    """

    box: Box
    intercept_penalty: float  # 0 leaves the intercept free, and infinity holds it at 0
    centre: Floats  # what has been taken from the user's columns
    extents: Floats  # a bound on the size of each feature
    score_unit: float  # a classifier's is its margin
    score_centre: float = 0.0
    totals: tuple[float, ...] = (0.0,)
    has_one_margin: bool = True  # which is above 0, as in classification
    joint_loss: str | None = None  # "crammer_singer" or "weston_watkins"
    n_classes: int = 1  # the columns of `coef`
    penalty: Penalty = L2

    @classmethod
    def of(
        cls, examples: "Examples", intercept_penalty: float, penalty: Penalty = L2
    ) -> "Objective":
        dual = examples.dual
        terms = dual.box, intercept_penalty, examples.matrix.centre, examples.extents
        if isinstance(dual, JointDual):
            return cls(*terms, dual.margin, joint_loss=dual.loss, n_classes=dual.n_classes)
        unit = dual.score_unit
        if dual.is_homogeneous:  # No score is much above this, and steps that are too short grow.
            unit = dual.mass * examples.squared_norm / 4 or 1.0
        centre = 0.0 if intercept_penalty else dual.score_centre
        return cls(*terms, unit, centre, dual.totals, dual.has_one_margin, penalty=penalty)

    @property
    def n_features(self) -> int:
        return len(self.centre)

    @property
    def shape(self) -> tuple[int, ...]:
        size = self.n_features + len(self.totals)
        return (size, self.n_classes) if self.joint_loss else (size,)

    @property
    def limits(self) -> Limits:
        return Limits(self.score_unit, self.box.limit, self.joint_loss == "crammer_singer")

    @property
    def is_hard(self) -> bool:
        return self.box == HARD_MARGIN

    @property
    def has_intercept(self) -> bool:
        return self.intercept_penalty < math.inf

    @property
    def has_free_intercept(self) -> bool:
        return self.intercept_penalty == 0

    def first_coef(self) -> Floats:
        """Return the constant model from which a cold start sets out."""
        coef = np.zeros(self.shape)
        coef[self.n_features :] = self.score_centre
        return coef

    def user_intercepts(self, coef: Floats) -> Floats:
        """Return the intercepts as the user gets them, for columns that were never centred."""
        intercepts = coef[self.n_features :] - self.centre @ coef[: self.n_features]
        return intercepts[0] - intercepts.mean() if self.joint_loss else intercepts

    def score_error(self, coef: Floats) -> float:
        """Bound the rounding in any row's shortfall, with that of `user_intercepts`."""
        sizes = np.abs(coef)
        sizes = self._user_extents @ sizes[: self.n_features] + sizes[self.n_features :]
        sizes += self.score_unit if self.has_one_margin else 0.0
        return sum_error(self.n_features) * float(sizes.max()) * (2 if self.joint_loss else 1)

    @cached_property
    def _user_extents(self) -> Floats:
        return self.extents + np.abs(self.centre)

    def penalties(self) -> Floats:
        """Return the regulariser's second derivative in each entry of `coef`."""
        penalties = np.ones(self.shape)
        penalties[self.n_features :] = self.intercept_penalty if self.has_intercept else 0.0
        return penalties if self.penalty is L2 else self.penalty.l2 * penalties

    def thresholds(self) -> Floats:
        """Return the regulariser's factor on the size of each entry of `coef`."""
        constant = math.sqrt(self.intercept_penalty) if self.has_intercept else 0.0
        return self.penalty.l1 * np.append(np.ones(self.n_features), constant)

    def weights(self, coef: Floats) -> Floats:
        """Return what the penalty is on: w, and the constant feature's weight if there is one."""
        if not 0 < self.intercept_penalty < math.inf:
            return coef[:-1]
        return np.append(coef[:-1], coef[-1] * math.sqrt(self.intercept_penalty))

    def correlations(self, dual_w: Floats) -> Floats:
        """Return the entries of w(alpha) that go with `weights`."""
        if not 0 < self.intercept_penalty < math.inf:
            return dual_w[:-1]
        return np.append(dual_w[:-1], dual_w[-1] / math.sqrt(self.intercept_penalty))

    def regulariser(self, coef: Floats) -> float:
        if self.penalty is L2:
            return self.quadratic(coef)
        return float(self.penalty.value(self.weights(coef)))

    def quadratic(self, coef: Floats) -> float:
        """Return the regulariser without its L1 part."""
        penalty = self.intercept_penalty if self.has_intercept else 0.0
        squares = _half_square(coef[: self.n_features]) + penalty * _half_square(coef[-1:])
        return self.penalty.l2 * squares

    def conjugate(self, dual_w: Floats) -> float:
        """Return what the dual pays for w(alpha). Free intercepts' totals must already be met."""
        square = _half_square(dual_w[: self.n_features])
        if self.has_free_intercept:
            return square
        return square + _half_square(dual_w[-1:]) / self.intercept_penalty

    def conjugate_error(self, dual_w: Floats, spread: float) -> float:
        """Bound the rise in `conjugate` if each sum is off by `spread` times its extent."""
        sizes, extents = np.abs(dual_w), self.extents
        first_order, second_order = extents @ sizes[: self.n_features], extents @ extents
        if not self.has_free_intercept:
            first_order = first_order + sizes[-1] / self.intercept_penalty
            second_order += 1 / self.intercept_penalty
        return float(spread * (first_order.sum() + spread * second_order * self.n_classes / 2))


@dataclass(frozen=True)
class Examples:
    """Some of a dual's multipliers, with the matrix that holds their points."""

    matrix: Matrix
    dual: Dual | JointDual
    squared_norm: float  # a typical row's
    extents: Floats  # a bound on the size of each feature

    def __getitem__(self, part: slice | Array) -> "Examples":
        return Examples(self.matrix, self.dual[part], self.squared_norm, self.extents)

    def __len__(self) -> int:
        return len(self.dual)

    @property
    def n_points(self) -> int:
        return len(self.dual.rows if isinstance(self.dual, Dual) else self.dual)

    @property
    def size(self) -> float:
        """The number of values that one pass reads."""
        return len(self.dual) * self.matrix.row_size

    def row_work(self, n_classes: int) -> float:
        """Return the time to score a row, in multiply-adds. A sparse value is dear to look up."""
        if self.matrix.place != "cpu":  # It spreads its own work.
            return 0.0
        return self.matrix.row_size * (n_classes + (0 if self.matrix.is_dense else 3))


@dataclass(frozen=True)
class Scale:
    """Typical sizes in the data, from which first steps are chosen."""

    n_rows: int
    cost: float
    squared_norm: float
    is_dense: bool
    pass_size: float  # the multiply-adds of a pass
    latency: float = 0.0  # the seconds that a network adds to it


def _half_square(values: Floats) -> float:
    return 0.5 * float(np.vdot(values, values))
