"""The two objectives between which the optimum lies, and what rounding may hide of their gap."""

import math
from typing import NamedTuple

from maxmargin._rounding import OBJECTIVE_ACCURACY, Estimate

_BEARABLE = 1.1


class Bounds(NamedTuple):
    """The objective of a model, and a proven lower bound on every model's."""

    primal: float
    dual: float  # NaN for an indefinite kernel, which has no such bound
    violation: float = math.nan  # of the optimality conditions, which then stands in for the gap
    allowance: float = 0.0  # how much of `primal - dual` rounding may have hidden
    zero: float = 0.0  # objectives no larger than this can't be told from 0
    scoring_error: float = 0.0  # what an audit has left out: the cost of scores in float64

    @property
    def size(self) -> float:
        return max(abs(self.primal), abs(self.dual))

    @property
    def width(self) -> float:
        return abs(self.primal - self.dual) + self.allowance

    @property
    def is_zero(self) -> bool:
        """Say whether the optimum is 0, to within rounding."""
        return abs(self.primal) <= self.zero and abs(self.dual) <= self.zero

    @property
    def error(self) -> float:
        """The figure that `tol` bounds."""
        return self.violation if math.isnan(self.dual) else self.gap

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        if math.isnan(self.dual):
            return math.nan
        if (size := self.size) <= self.zero:
            return 0.0
        return self.width / size if size < math.inf else math.inf

    def is_better_than(self, other: "Bounds") -> bool:
        """Of two models that lack a proof, say whether this is surely the better one."""
        if math.isnan(self.dual):
            return self.violation < other.violation
        return self.primal + self.allowance < other.primal + other.allowance

    def in_float64(self) -> "Bounds":
        """Return the bounds for a model that finds its scores in float64."""
        return self._replace(allowance=self.allowance + self.scoring_error, scoring_error=0.0)

    def is_beyond_float64(self, tol: float) -> bool:
        """Say whether rounding alone rules out a proof of `tol`, and hides any further progress."""
        visible = max(tol * self.size, abs(self.primal - self.dual))
        return self.allowance > visible or self.allowance == math.inf


def bounds_of(primal: Estimate, dual: Estimate, zero: float = 0.0) -> Bounds:
    values, allowance = (float(primal.value), float(dual.value)), float(primal.error + dual.error)
    return Bounds(*values, allowance=allowance, zero=zero, scoring_error=primal.scoring_error)


def needs_extended_scores(bounds: Bounds, tol: float) -> bool:
    """Say whether scores in float64 would cost a model its proof, or much of its gap."""
    return bounds.in_float64().gap > (tol if bounds.gap <= tol else _BEARABLE * bounds.gap)


def hides_objective(error: float, bounds: Bounds) -> bool:
    return error > OBJECTIVE_ACCURACY * abs(bounds.primal) and not bounds.is_zero


def hides_proof(bounds: Bounds, tol: float) -> bool:
    """Say whether a proof of `tol` may fail only for the allowance."""
    wanted = tol * bounds.size
    is_near = abs(bounds.primal - bounds.dual) <= wanted + bounds.allowance
    return is_near and bounds.allowance > wanted / 4 and bounds.gap > tol
