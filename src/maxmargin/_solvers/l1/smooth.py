"""Proximal Newton steps on a smooth loss itself, with a new working set of features for each.

It minimises `penalty(w) + sum(cost * loss(shortfall))`. With no rounds, and no checks until the
end, it is several times quicker than `newton`, which takes over if it falters.

Yuan, Ho and Lin, An improved GLMNET for L1-regularized logistic regression, 2012.
"""

import numpy as np

from maxmargin._backends.cpu.dual import loss_and_gain
from maxmargin._problems.dual import Dual
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.l1.sweeps import orthant, step_state, sweep
from maxmargin._solvers.l1.working_sets import MOST_SHARE, first_size
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job
from maxmargin._types import Floats

_GROWTH = 4  # A set has this many features for each in use.
# A feature whose correlation is this share of its threshold may want to come in during the step.
_NEARLY = 0.9
# A step's quadratic is solved to this share of its violation, and the step must gain this share of
# what its slope promises.
_ACCURACY, _ARMIJO = 0.1, 0.01
# It falters if a step takes this many sweeps, or must be halved this often.
_MOST_SWEEPS, _MOST_HALVINGS = 200, 6


def by_smooth_newton(job: Job) -> Solution:
    return job.turn.space.attempt(job, lambda space, coef, own: SmoothNewton(space, coef, own.tol))


class SmoothNewton(Solver):
    max_iter, patience = 60, 2

    def __init__(self, space: L1Workspace, coef: Floats, tol: float) -> None:
        assert isinstance(space.examples.dual, Dual)
        self._space, self._coef, self._tol, self._dual = space, coef, tol, space.examples.dual
        self._objective = objective = space.objective
        self._penalties, self._thresholds = objective.penalties(), objective.thresholds()
        self._chosen, self._narrow = np.zeros(0, np.intp), space.examples.matrix
        is_constant = not coef[:-1].any()
        scores = coef[-1] if is_constant else self._narrow.scores(coef, self._dual.points)
        self._shortfalls = self._dual.margins - self._dual.signs * scores
        self._has_faltered = False
        self._measure()

    def advance(self) -> bool:
        self._choose_features()
        direction, slope = self._direction()
        length = self._move(direction, slope)
        self._has_faltered |= not length
        # A step that is cut short leaves small weights where zeros belong.
        return self._measure() <= self._tol and length == 1

    def overruns(self, allowance: float) -> bool:
        return self._has_faltered

    def certify(self) -> Bounds:
        self._space.alphas[...] = self._alphas
        self._space.checker.check(self._coef.copy())
        return self._space.checker.bounds

    def _sums(self, shortfalls: Floats) -> tuple[float, float]:
        box, dual = self._objective.box, self._dual
        terms = dual.signs, dual.costs, dual.margins, self._alphas, shortfalls
        return loss_and_gain(box, *terms, 1.0, 1.0)

    def _measure(self) -> float:
        """Find the multipliers that the model implies. Return an estimate of their gap."""
        objective, dual, space = self._objective, self._dual, self._space
        self._alphas = (self._shortfalls / objective.box.smoothing).clip(0, objective.box.limit)
        self._support = support = np.flatnonzero(self._alphas)
        sizes = (self._alphas * dual.costs)[support]
        coefs = sizes * dual.signs[support]
        self._dual_w = space.examples.matrix.combined(dual.points[support], coefs, space.threads)
        self._loss, gain = self._sums(self._shortfalls)
        primal = self._loss + objective.regulariser(self._coef)
        lowest = objective.penalty.best_dual(gain, objective.correlations(self._dual_w))[1]
        imbalance = abs(self._dual_w[-1]) * objective.has_free_intercept / (sizes.sum() or 1.0)
        return float(abs(primal - lowest) / (primal or 1.0) + imbalance)

    def _choose_features(self) -> None:
        matrix, l1 = self._space.examples.matrix, self._objective.penalty.l1
        correlations = np.abs(self._dual_w[:-1])
        correlations[used := np.flatnonzero(self._coef[:-1] != 0)] = np.inf
        outside = correlations > l1
        outside[self._chosen[:-1]] = False
        if len(self._chosen) and not outside.any():
            return
        chosen, size = np.flatnonzero(correlations > _NEARLY * l1), _GROWTH * len(used)
        if len(chosen) > (size := max(size, first_size(self._space))):
            chosen = np.sort(chosen[np.argpartition(-correlations[chosen], size)[:size]])
        if len(chosen) >= MOST_SHARE * matrix.n_features:
            self._chosen, self._narrow = np.arange(len(self._coef)), matrix
        else:
            self._chosen = np.append(chosen, matrix.n_features)
            self._narrow = matrix.columns(chosen)

    def _direction(self) -> tuple[Floats, float]:
        """Return it for the chosen features and the intercept, and the slope along it."""
        objective, dual, chosen = self._objective, self._dual, self._chosen
        coef, penalties = self._coef[chosen], self._penalties[chosen]
        gradient = penalties * coef - self._dual_w[chosen]
        gradient, lower, upper = orthant(coef, gradient, self._thresholds[chosen])
        band = self._support[self._alphas[self._support] < objective.box.limit]
        terms = self._narrow, dual.points[band], dual.costs[band] / objective.box.smoothing
        extents = np.append(objective.extents[chosen[:-1]], 1.0)
        curvatures = self._space.checker.scale.cost * extents**2
        state = step_state(gradient, lower, upper, penalties, curvatures, objective.has_intercept)
        self._has_faltered = sweep(*terms, state, _ACCURACY, self._space.threads) >= _MOST_SWEEPS
        return state.coefs, float(gradient @ state.coefs)

    def _move(self, direction: Floats, slope: float) -> float:
        """Take the longest step of 1, 1/2 and so on that gains enough. Return its length, or 0."""
        objective, before = self._objective, self._coef[self._chosen]
        rates = self._dual.signs * self._narrow.scores(direction, self._dual.points)
        primal = self._loss + objective.penalty.value(objective.weights(before))
        for n_halvings in range(_MOST_HALVINGS + 1):
            length = 0.5**n_halvings
            coef, shortfalls = before + length * direction, self._shortfalls - length * rates
            found = self._sums(shortfalls)[0] + objective.penalty.value(objective.weights(coef))
            if found <= primal + _ARMIJO * length * slope:
                self._coef[self._chosen], self._shortfalls = coef, shortfalls
                return length
        return 0.0
