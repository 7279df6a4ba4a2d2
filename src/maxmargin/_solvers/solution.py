"""What every solver of a `Dual` starts from, and what it gives back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse

from maxmargin._problems.dual import Dual
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.budget import Outcome, Stop
from maxmargin._types import Array, Data, Floats, Indices


@dataclass(frozen=True, kw_only=True, slots=True)
class Start:
    """Where a warm start begins. Any values will do: they are made feasible.

    Under a joint loss, `dual_coef`, `coef` and `intercept` have a column for each class.
    """

    support: Array  # rows of the data
    dual_coef: Data  # for each of them, such that `dual_coef.T @ X[support]` is w(alpha)
    coef: Floats | None = None  # w, if the features are explicit
    intercept: Floats | float = 0.0
    scores: Floats | None = None  # of `Dual.rows`, in float64 and with no intercept, if known

    def dual_coef_of(self, rows: Indices) -> Floats:
        """Return the coefficients of any rows, which are 0 outside the support."""
        length = max(int(rows.max(initial=0)), int(self.support.max(initial=0))) + 1
        by_row = np.zeros((length, *self.dual_coef.shape[1:]))
        by_row[self.support] = self.dual_coef
        return by_row[rows]

    def column(self, output: int | list[int]) -> "Start":
        """Return one subproblem's part of a start that has a column for each output."""
        dual_coef = self.dual_coef
        if scipy.sparse.issparse(dual_coef):
            dual_coef = dual_coef[:, np.atleast_1d(output)].toarray()
            dual_coef = dual_coef if isinstance(output, list) else dual_coef[:, 0]
        else:
            dual_coef = dual_coef[:, output]
        is_used = (dual_coef != 0).any(axis=tuple(range(1, dual_coef.ndim)))
        return Start(
            support=self.support[is_used],
            dual_coef=dual_coef[is_used],
            coef=None if self.coef is None else self.coef[:, output],
            intercept=np.asarray(self.intercept)[output],
        )

    def times(self, factor: float) -> Self:
        """Return the same with scores that are `factor` times as large."""
        return replace(
            self,
            dual_coef=factor * self.dual_coef,
            coef=None if self.coef is None else factor * self.coef,
            intercept=factor * self.intercept,
            scores=None if self.scores is None else factor * self.scores,
        )

    def fitted_to(self, dual: Dual) -> Self:
        """A homogeneous problem's model may have any scale, but its totals demand one."""
        mass = float(np.abs(self.dual_coef).sum())
        return self.times(dual.mass / mass) if dual.is_homogeneous and mass else self


@dataclass(frozen=True, kw_only=True, slots=True)
class Solution(Start):
    """A model, with the feasible dual point behind its gap."""

    norm: float  # of w
    # Of two groups' intercepts, `intercept` is the mean. The first is lower by this margin.
    margin: float = 0.0
    outcome: Outcome

    @classmethod
    def constant(cls, intercept: float, bounds: Bounds, coef: Floats | None) -> "Solution":
        """Stand in for a problem that `max_time` has left no time for."""
        return cls(
            support=np.empty(0, np.uint32), dual_coef=np.empty(0), coef=coef, intercept=intercept,
            norm=0.0, outcome=Outcome(bounds, Stop.MAX_TIME, 0, []),
        )  # fmt: skip


def intercept_and_margin(intercepts: Floats) -> tuple[float, float]:
    """Restate the intercepts of one group or two, as `Solution` holds them."""
    first, last = float(intercepts[0]), float(intercepts[-1])
    return (first + last) / 2, (last - first) / 2
