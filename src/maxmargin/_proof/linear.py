"""Proves a linear model's gap from sums over shards, and keeps the best model and dual point."""

import math

import numpy as np

from maxmargin._backends.shards.audit import Audit
from maxmargin._backends.shards.base import Measure, Shard, Shards
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._problems.linear import Objective, Scale
from maxmargin._proof.bounds import Bounds, bounds_of, hides_objective, hides_proof
from maxmargin._proof.certificate import tube_loss
from maxmargin._proof.feasibility import balancing_scales
from maxmargin._rounding import Estimate, sum_error
from maxmargin._types import Floats

# Solvers can't be counted on to place a row nearer to the margin than this share of it.
_PLACEMENT = 1e-7
# No stretch is tried for less than this share of the gap.
_NEGLIGIBLE = 1e-4
# The stretches that are tried, in units of `tol`. One costs about twice its size.
_STRETCHES = np.array([1 / 400, 1 / 8, 100])


class Checker:
    def __init__(self, objective: Objective, shards: Shards, scale: Scale, tol: float) -> None:
        self.objective, self.shards, self.scale, self._tol = objective, shards, scale, tol
        self.coef = np.zeros(objective.shape)
        self._primal, self._dual, self._zero = Estimate(math.inf), Estimate(0.0), 0.0

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self._primal, self._dual, self._zero)

    def check(self, coef: Floats) -> Measure:
        """Measure `coef` and the shards' multipliers, and keep whichever is the best yet."""
        objective = self.objective
        if objective.joint_loss:  # Only differences between intercepts change any loss.
            coef[-1] -= coef[-1].mean()
        flows = self.shards.sum(Shard.flows)
        scales = balancing_scales(flows) if objective.has_free_intercept else np.ones_like(flows)
        measure = self.shards.sum(Shard.measure, coef, scales)
        self._offer(coef, measure, scales, float(flows.sum()))
        return measure

    def forget_model(self) -> None:
        """Let the next check's model stand, even if it is not the best."""
        self._primal = Estimate(math.inf)

    def forget_dual(self) -> None:
        """Likewise for the next check's dual point."""
        self._dual = Estimate(-math.inf)

    def centre_intercept(self) -> None:
        """Where a whole interval of intercepts is optimal, move to its midpoint."""
        objective, shards = self.objective, self.shards
        # The objective is flat in b only where every alpha is at one of two finite bounds.
        if not objective.has_free_intercept or objective.box.limit != 1 or objective.joint_loss:
            return
        if shards.sum(BinaryShard.count_undecided):
            return
        shards.sum(Shard.measure, self.coef, np.ones((2, 2)))
        span = shards.sum(BinaryShard.intercept_range)
        if -math.inf < span.low < span.high < math.inf and abs(span.imbalance) < 1e-12 * span.total:
            before, gap, centred = (self.coef, self._primal), self.bounds.gap, self.coef.copy()
            centred[-1] += (span.low + span.high) / 2
            self.forget_model()
            self.check(centred)
            if self.bounds.gap > max(gap, self._tol):
                self.coef, self._primal = before

    def _offer(self, coef: Floats, measure: Measure, scales: Floats, mass: float) -> None:
        """`mass` is the sum of the multipliers."""
        objective, (dual, factor) = self.objective, self._dual_objective(measure, mass)
        error = objective.score_error(coef)
        if objective.is_hard:
            stretch, primal = self._feasible_primal(coef, measure, error, mass)
        else:
            stretch, primal = 1.0, self._soft_primal(coef, measure, error)
            if self._may_gain_by_stretching(primal, dual, error):
                stretch, primal = self._stretched_primal(coef, error)
        coef, found = stretch * coef, bounds_of(primal, dual, self._zero)
        if hides_objective(primal.error, found) or hides_proof(found, self._tol):
            w, intercepts = coef[: objective.n_features], objective.user_intercepts(coef)
            audit = self.shards.sum(Shard.audit, w, intercepts, scales)
            if not objective.is_hard:
                audited = audit.primal(objective, coef)
                primal = audited._replace(scoring_error=max(0.0, primal.highest - audited.highest))
            dual, factor = self._audited_dual(audit)
        if primal.highest <= self._primal.highest:
            self._primal, self.coef = primal, coef
        if dual.lowest > self._dual.lowest:
            self._dual = dual
            self.shards.sum(Shard.keep, factor * scales)

    def _dual_objective(self, measure: Measure, mass: float) -> tuple[Estimate, float]:
        """Return it, and the factor on the balanced multipliers that it is for."""
        objective, dual_w = self.objective, measure.balanced_w
        # Once for the sums, and once for what the balance of the multipliers is missed by.
        spread = 2 * sum_error(self.scale.n_rows) * mass
        conjugate = objective.conjugate(dual_w)
        error = objective.conjugate_error(dual_w, spread) + spread * measure.largest_margin
        return Estimate(measure.gain - conjugate, error + sum_error(dual_w.size) * conjugate), 1.0

    def _audited_dual(self, audit: Audit) -> tuple[Estimate, float]:
        return audit.dual(self.objective), 1.0

    def _feasible_primal(
        self, coef: Floats, measure: Measure, error: float, mass: float
    ) -> tuple[float, Estimate]:
        """A model that puts every row on its own side meets a hard margin once it is stretched."""
        shortfall, unit = measure.largest_shortfall + 2 * error, self.objective.score_unit
        if not self.objective.has_one_margin:
            missed = tube_loss(shortfall, mass, unit, self._tol)
            return 1.0, Estimate(self.objective.regulariser(coef) + missed)
        smallest = 1 - shortfall / unit
        if not smallest > 0:
            return 1.0, Estimate(math.inf)
        primal = self.objective.regulariser(coef / smallest)
        return 1 / smallest, Estimate(primal, sum_error(coef.size) * primal)

    def _soft_primal(self, coef: Floats, measure: Measure, error: float) -> Estimate:
        """Allow for an error of this size in every row's score."""
        objective, cost = self.objective, self.scale.cost * self.scale.n_rows
        regulariser, box = objective.regulariser(coef), objective.box
        if box.limit == 1:
            loss_error = cost * error * objective.n_classes
        else:
            root = error * math.sqrt(cost / (2 * box.smoothing))
            loss_error = root * (2 * math.sqrt(measure.loss) + root)
        sums = sum_error(self.scale.n_rows + coef.size) * (regulariser + abs(measure.loss))
        return Estimate(regulariser + measure.loss, loss_error + sums)

    def _may_gain_by_stretching(self, primal: Estimate, dual: Estimate, error: float) -> bool:
        objective, cost = self.objective, self.scale.cost * self.scale.n_rows
        at_stake = cost * max(error, _PLACEMENT * objective.score_unit)
        worth = max(self._tol * primal.value, _NEGLIGIBLE * (primal.value - max(dual.value, 0)))
        if not objective.has_one_margin or at_stake <= worth:
            return False
        return bounds_of(primal, dual).gap > self._tol / 2

    def _stretched_primal(self, coef: Floats, error: float) -> tuple[float, Estimate]:
        """Where C dwarfs the objective, the least shortfall costs more than a longer w does."""
        clearance = 3 * error / self.objective.score_unit
        stretches = 1 + np.minimum([0, clearance, *(self._tol * _STRETCHES)], 0.1)
        losses, highest = self.shards.sum(Shard.stretched_losses, stretches, error)
        regularisers = np.array([self.objective.regulariser(t * coef) for t in stretches])
        best = np.argmin(regularisers + highest)
        primal = regularisers[best] + losses[best]
        sums = sum_error(self.scale.n_rows + coef.size) * primal
        return stretches[best], Estimate(primal, highest[best] - losses[best] + sums)
