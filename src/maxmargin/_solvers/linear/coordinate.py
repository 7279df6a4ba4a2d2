"""Dual coordinate descent with shrinking (Hsieh et al., 2008), for wide, sparse data.

A free intercept adds the constraint `sum(multiplier * sign) = 0`, which no single coordinate can
keep. So it is met in the limit, by the method of multipliers: the intercept acts as a penalised
one within an epoch, and the point it is drawn towards moves after each.
"""

import math

import numpy as np

from maxmargin._compiled import binary
from maxmargin._solvers.driver import Bounds, Settings
from maxmargin._solvers.linear.certificate import Certificate
from maxmargin._solvers.linear.problem import Examples, Objective
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# The free intercept's rate, as a share of the mean squared row norm.
_INTERCEPT_RATE = 0.03
# A compiled call reads at most this many values, so that Ctrl-C is seen.
_VALUES_PER_CALL = 10_000_000


class CoordinateDescent:
    max_iter = 100_000
    patience = 30

    def __init__(
        self,
        objective: Objective,
        examples: Examples,
        shares: Floats,
        shortfalls: Floats,
        certificate: Certificate,
        weights: Floats,
        settings: Settings,
        threads: Threads,
        rng: np.random.Generator,
    ) -> None:
        self._objective, self._examples, self._certificate = objective, examples, certificate
        self._settings, self._threads, self._rng = settings, threads, rng
        self._state = binary.State(
            examples.rows, examples.labels, examples.costs, shares, shortfalls
        )
        self._norms = examples.matrix.squared_norms(examples.rows)
        if objective.has_free_intercept:
            self._intercept_rate = _INTERCEPT_RATE * float(self._norms.mean()) or 1.0
        else:
            self._intercept_rate = 1 / objective.intercept_penalty
        self.weights = weights
        self.passes = self._passes_at_check = 0.0
        self._imbalance = 0.0
        self._reach = math.inf
        self._active = np.arange(len(examples), dtype=np.uint32)
        self._primal = objective.box.margin * float(examples.costs.sum())
        if shares.any():
            self.certify()
        else:
            weights[:] = 0.0

    def advance(self) -> bool:
        order = self._active
        self._rng.shuffle(order)
        stays = np.empty(len(order), dtype=np.bool_)
        slack = worst = 0.0
        step = max(1, int(_VALUES_PER_CALL / self._examples.matrix.row_size))
        for start in range(0, len(order), step):
            self._threads.checkpoint()
            part = slice(start, start + step)
            imbalance, part_slack, part_worst = self._sweep(order[part], stays[part])
            self._imbalance += imbalance
            slack, worst = slack + part_slack, max(worst, part_worst)
        if self._objective.has_free_intercept:
            self.weights[-1] += self._intercept_rate * self._imbalance
            slack += self._objective.box.margin * float(np.abs(self._imbalance).sum())
        self._active, self._reach = order[stays], worst
        # Even an epoch over few rows has a fixed cost.
        self.passes += max(len(order) / len(self._examples), 0.01)
        since_check = self.passes - self._passes_at_check
        is_close = slack <= self._settings.tol * self._primal and since_check >= 1
        return is_close or since_check >= max(6, 0.25 * self.passes)

    def certify(self) -> Bounds:
        measure = self._certificate.check(self.weights)
        self._passes_at_check = self.passes
        bounds = self._certificate.bounds
        self._primal = bounds.dual
        # Starting again from the exact pull sheds the rounding errors of the updates.
        self.weights[:-1], self._imbalance = measure.pull[:-1], measure.pull[-1]
        if not self._objective.has_free_intercept:
            self.weights[-1] = self._intercept_rate * self._imbalance
        self._active = self._unsettled()
        return bounds

    def _sweep(self, order: Indices, stays: Array) -> tuple[float, float, float]:
        return binary.sweep(
            self._examples.matrix.rows, self._state, self._objective.box, self._norms, order,
            self.weights, self._intercept_rate, self._reach, stays,
        )  # fmt: skip

    def _unsettled(self) -> Indices:
        box, shares = self._objective.box, self._state.shares
        ascent = self._state.shortfalls - box.smoothing * shares
        settled = (shares == 0) & (ascent < -self._reach) | (shares == box.limit) & (
            ascent > self._reach
        )
        return np.flatnonzero(~settled).astype(np.uint32)
