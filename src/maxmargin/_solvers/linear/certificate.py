"""The proof behind a linear fit: the best model and the best feasible dual point so far."""

import math

import numpy as np

from maxmargin._solvers.balance import balancing_scales
from maxmargin._solvers.driver import Bounds
from maxmargin._solvers.linear.binary_shard import BinaryShard
from maxmargin._solvers.linear.problem import Objective
from maxmargin._solvers.linear.shards import Measure, Shard, Shards
from maxmargin._types import Floats


class Certificate:
    """Both bounds come from a fresh float64 pass over every row, never from a solver's sums."""

    def __init__(self, objective: Objective, shards: Shards) -> None:
        self.objective = objective
        self.shards = shards
        self.coef = np.zeros(objective.shape)
        self.bounds = Bounds(math.inf, 0.0)

    def check(self, coef: Floats) -> Measure:
        """Measure `coef` and the shards' multipliers, and keep whichever is the best yet."""
        objective = self.objective
        if objective.joint_loss:  # Only differences between intercepts change any loss.
            coef[-1] -= coef[-1].mean()
        flows = self.shards.sum(Shard.flows)
        scales = balancing_scales(flows) if objective.has_free_intercept else np.ones_like(flows)
        measure = self.shards.sum(Shard.measure, coef, scales)
        primal, dual = self.bounds.primal, self.bounds.dual

        stretch, candidate = 1.0, objective.regulariser(coef) + measure.loss
        if objective.is_hard:
            # Weights that put every row on its own side meet the margin once they are stretched.
            smallest_margin = objective.box.margin - measure.worst
            stretch = objective.box.margin / smallest_margin if smallest_margin > 0 else 1.0
            candidate = objective.regulariser(stretch * coef) if smallest_margin > 0 else math.inf
        if candidate <= primal:
            primal, self.coef = candidate, stretch * coef

        candidate = measure.gain - objective.conjugate(measure.balanced_w)
        if candidate > dual:
            dual = candidate
            self.shards.sum(Shard.keep, scales)
        self.bounds = Bounds(primal, dual)
        return measure

    def forget_model(self) -> None:
        """Let the next check's model stand, even if it is not the best."""
        self.bounds = self.bounds._replace(primal=math.inf)

    def centre_intercept(self) -> None:
        """Where a whole interval of intercepts is optimal, move to its midpoint."""
        objective, shards = self.objective, self.shards
        # The objective is flat in b only where every alpha is at one of two finite bounds.
        if not objective.has_free_intercept or objective.box.limit != 1 or objective.joint_loss:
            return
        if shards.sum(BinaryShard.count_undecided):
            return
        unscaled = np.ones((2, 2))
        shards.sum(Shard.measure, self.coef, unscaled)
        span = shards.sum(BinaryShard.intercept_range)
        if -math.inf < span.low < span.high < math.inf and abs(span.imbalance) < 1e-12 * span.total:
            self.coef[-1] += (span.low + span.high) / 2
            loss = shards.sum(Shard.measure, self.coef, unscaled).loss
            self.bounds = self.bounds._replace(primal=objective.regulariser(self.coef) + loss)
