"""The interior-point method, under a penalty with an L1 part.

`l1 * |w|` is `2 * l1 * max(0, w) - l1 * w`: the hinge loss of one more row, and a linear term. Such
rows have one entry each, so they are never stored.
"""

import numpy as np

from maxmargin._solvers.interior_point import InteriorPoint, System, factorised
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job
from maxmargin._types import Floats

# In the rows' space every weight needs some penalty. A free intercept gets this share of the least.
_NEARLY_FREE = 1e-20


def by_l1_interior_point(job: Job) -> Solution:
    return job.turn.space.attempt(job, lambda space, coef, _: L1InteriorPoint(space, coef))


class L1InteriorPoint(InteriorPoint):
    def __init__(self, space: L1Workspace, start: Floats) -> None:
        super().__init__(space, start)
        dual, (self._n_rows, size) = self._dual, self._A.shape
        thresholds = space.checker.safe_thresholds()[:size]
        self._penalised = np.flatnonzero(thresholds)
        own, zeros = thresholds[self._penalised], np.zeros(len(self._penalised))
        self._totals = self._totals - thresholds
        self._margins = np.append(np.broadcast_to(self._margins, len(dual)), zeros)
        self._ridges = np.append(self._ridges, zeros)
        limits = dual.costs
        if dual.box.limit > 1:  # No multiplier nears this, or its loss would exceed the constant's.
            scores = np.full(len(dual), space.objective.score_centre)
            loss = dual.losses(dual.shortfalls(scores)).sum()
            limits = dual.costs + 4 * np.sqrt(dual.costs * loss / dual.box.smoothing)
        self._sides = np.array([[1.0], [-1.0]])
        firsts = np.append(dual.costs / 2, own)
        self._begin(np.array([firsts, np.append(limits, 2 * own) - firsts]))

    def _model(self) -> Floats:
        """A weight is 0 unless its multiplier is converging to a bound."""
        coef, is_used = self.coef.copy(), self._is_at_bound[:, self._n_rows :].any(axis=0)
        coef[self._penalised[~is_used]] = 0.0
        return coef

    def _times(self, coef: Floats) -> Floats:
        return np.append(self._A @ coef, -coef[self._penalised])

    def _combined(self, alphas: Floats) -> Floats:
        return alphas[: self._n_rows] @ self._A - self._by_weight(alphas[self._n_rows :])

    def _system(self, weights: Floats) -> System:
        weights, own = np.split(weights, [self._n_rows])
        penalties = self._penalties + self._by_weight(own)
        is_wide = self._n_rows < len(self._totals)
        if is_wide:
            penalties = np.maximum(penalties, _NEARLY_FREE * penalties[self._penalised].min())
            solve = factorised(self._A.T, 1 / penalties, 1 / weights)
        else:
            solve = factorised(self._A, weights, penalties)

        def system(goal: Floats, gradient: Floats) -> tuple[Floats, Floats]:
            goal, own_goal = np.split(goal, [self._n_rows])
            gradient = gradient + self._by_weight(own * own_goal)
            if is_wide:  # The same equations, with the rows and the weights in each other's roles.
                moves, step = solve(gradient, -goal)
                step = -step
            else:
                step, moves = solve(goal, gradient)
            return step, np.append(moves, own * (own_goal + step[self._penalised]))

        return system

    def _by_weight(self, values: Floats) -> Floats:
        spread = np.zeros(len(self._totals))
        spread[self._penalised] = values
        return spread
