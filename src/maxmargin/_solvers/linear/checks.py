"""Supplies the certificate with sums over shards, and keeps the best model and dual point."""

import math

import numpy as np

from maxmargin._solvers.certificate import Terms, bound
from maxmargin._solvers.driver import Bounds
from maxmargin._solvers.feasibility import balancing_scales
from maxmargin._solvers.linear.binary_shard import BinaryShard
from maxmargin._solvers.linear.problem import Objective
from maxmargin._solvers.linear.shards import Measure, Shard, Shards
from maxmargin._types import Floats


class Checker:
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
        terms = Terms(
            objective.regulariser(coef),
            measure.loss,
            1 - measure.largest_shortfall / objective.score_unit,
            measure.gain,
            objective.conjugate(measure.balanced_w),
        )
        self._offer(coef, terms, scales)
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

    def _offer(self, coef: Floats, terms: Terms, scales: Floats) -> None:
        found, stretch = bound(terms, self.objective.is_hard)
        if found.primal <= self.bounds.primal:
            self.bounds, self.coef = self.bounds._replace(primal=found.primal), stretch * coef
        if found.dual > self.bounds.dual:
            self.bounds = self.bounds._replace(dual=found.dual)
            self.shards.sum(Shard.keep, scales)
