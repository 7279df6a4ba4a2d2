"""The proof under a penalty with an L1 part. Only the dual objective differs."""

import numpy as np

from maxmargin._backends.shards.audit import Audit
from maxmargin._backends.shards.base import Measure
from maxmargin._proof.linear import Checker
from maxmargin._rounding import Estimate, sum_error
from maxmargin._solvers.workspace import Workspace
from maxmargin._types import Array, Floats


class L1Checker(Checker):
    dual_w: Floats  # of the last check's multipliers, once they are balanced
    _noise: Floats  # bounds the rounding in each entry of that

    def safe_thresholds(self) -> Floats:
        """Return the thresholds that solvers should use: the true ones, less the rounding.

        A column that rounding put beyond its threshold would shrink all the multipliers. Aiming
        inside costs little, since so large a column has a small weight.
        """
        thresholds = self.objective.thresholds()
        return thresholds - np.minimum(2 * self._noise, 0.99 * thresholds)

    def _dual_objective(self, measure: Measure, mass: float) -> tuple[Estimate, float]:
        objective, self.dual_w = self.objective, measure.balanced_w
        spread = 2 * sum_error(self.scale.n_rows) * mass
        self._noise = spread * np.append(objective.extents, 1.0)
        gain = Estimate(measure.gain, spread * measure.largest_margin)
        return self._shrunk(gain, *map(objective.correlations, (self.dual_w, self._noise)))

    def _audited_dual(self, audit: Audit) -> tuple[Estimate, float]:
        return self._shrunk(*audit.dual_terms(self.objective))

    def _shrunk(self, gain: Estimate, dual_w: Array, errors: Array) -> tuple[Estimate, float]:
        penalty = self.objective.penalty
        value = penalty.best_dual(gain.value, dual_w)[1]
        factor, lowest = penalty.best_dual(gain.lowest, np.abs(dual_w) + errors)
        error = abs(value - lowest) + sum_error(len(dual_w)) * abs(gain.value)
        return Estimate(float(value), float(error)), factor


class L1Workspace(Workspace):
    checker: L1Checker
    checker_type = L1Checker
