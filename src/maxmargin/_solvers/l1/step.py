"""A Newton step that keeps each weight's sign, so that the L1 penalty is linear along it.

Its direction minimises the quadratic model over an orthant, which leaves weights exactly at 0.
"""

import math

import numpy as np

from maxmargin._backends.cpu.smo import MAX_BLOCK, Multipliers
from maxmargin._backends.iterates.gradients import Subset
from maxmargin._backends.shards.base import Move
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._solvers import costs
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.l1.sweeps import step_state, sweep
from maxmargin._solvers.newton.step import NewtonStep
from maxmargin._solvers.smo.block import active_set_steps
from maxmargin._types import Floats

# The model is solved until its violation has fallen by this factor: with a Gram matrix, or without.
_DIRECT_ACCURACY, _SWEEP_ACCURACY = 1e-3, 0.1
# A weight to which the band gives no curvature would run off, and the line search would then cut
# every step. So after one this short, none may change a score by more than this times what it did.
_SHORT_STEP, _LEEWAY = 0.03, 10


class OrthantStep(NewtonStep):
    def __init__(self, space: L1Workspace) -> None:
        objective = space.objective
        super().__init__(objective, space.checker.shards, space.checker.scale, space.threads)
        self._matrix, self._extents = space.examples.matrix, np.append(objective.extents, 1.0)
        self._radius, self._score_change = math.inf, 0.0
        if self._penalties.size > MAX_BLOCK:
            self._factorisation = math.inf
        # Without smoothing the band is narrow and stiff, and sweeps crawl.
        self.is_direct = self._factorisation < math.inf and (
            self.is_direct or not objective.box.smoothing
        )

    def within(
        self, gradient: Floats, lower: Floats, upper: Floats, sums: Move, stiffness: float
    ) -> Floats:
        """Return the direction, within these bounds."""
        most = self._radius / np.maximum(self._extents, 1e-100)
        lower, upper = np.maximum(lower, -most), np.minimum(upper, most)
        terms = self._penalties, stiffness * self._cost * self._extents**2
        state = step_state(gradient, lower, upper, *terms, self._objective.has_intercept)
        if self.is_direct:
            direction = self._by_factors(state, sums.curvature, stiffness)
        else:
            direction = self._by_sweeps(state, stiffness)
        direction = np.nan_to_num(direction, posinf=0, neginf=0)
        self._score_change = float(np.abs(direction * self._extents).max())
        return direction

    def note_length(self, length: float) -> None:
        if length == 1:
            self._radius *= _LEEWAY
        elif 0 < length < _SHORT_STEP:
            self._radius = _LEEWAY * length * self._score_change

    def _by_factors(self, state: Multipliers, gram: Floats, stiffness: float) -> Floats:
        """It is a quadratic with bounds, as a kernel's working set is."""
        _, gradient, lower, upper, ridges = state
        diagonal = stiffness * np.abs(gram.diagonal()) + ridges
        scales = 2.0 ** np.round(np.log2(diagonal) / 2)  # Powers of 2 keep the bounds exact.
        block = np.tril(gram) * (stiffness / scales) / scales[:, None]
        block += np.tril(block, -1).T
        terms = gradient / scales, lower * scales, upper * scales, ridges / scales / scales
        own = Subset(Multipliers(state.coefs, *terms), np.array([0, len(scales)]), False)
        goal = _DIRECT_ACCURACY * own.violation()
        self.spent += costs.seconds_for(active_set_steps(block, own, goal, self._threads))
        return state.coefs / scales

    def _by_sweeps(self, state: Multipliers, stiffness: float) -> Floats:
        rows, own = map(np.concatenate, zip(*self._shards.sum(BinaryShard.bands), strict=True))
        weights = stiffness * own
        self._n_products = sweep(self._matrix, rows, weights, state, _SWEEP_ACCURACY, self._threads)
        return state.coefs
