"""Solves a wide problem on the few features that are in use, or about to be.

Each check is on all the features, and brings in those whose weights want to leave 0.

Massias, Gramfort and Salmon, Celer: a fast solver for the Lasso with dual extrapolation, 2018.
"""

from dataclasses import replace

import numpy as np

from maxmargin._backends.cpu.newton_rules import first_sigma
from maxmargin._problems.linear import Examples
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.l1.newton import ProximalNewton
from maxmargin._solvers.newton.rounds import Newton
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job
from maxmargin._types import Array, Floats

# A set has this many features for each in use, or more if as many others want to come in.
_FEWEST_FEATURES, _GROWTH, _MOST_GROWTH = 100, 2, 4
_FEATURES_PER_ROOT = 3  # of the number of rows
# Features outside hold the gap open if it is this many times that of the set's own problem.
_BLAME = 1.2
# A smooth loss needs little help from the rounds, so its first is this many times as stiff.
_SMOOTH_START = 100
_ROWS_PER_FIRST_FEATURE = 4
# From this share of the features, a copy of them saves too little.
MOST_SHARE = 0.5


def first_size(space: L1Workspace) -> int:
    """Many rows make each change of set dear, and can support more features."""
    return max(_FEWEST_FEATURES, int(_FEATURES_PER_ROOT * space.examples.n_points**0.5))


def by_working_sets(job: Job) -> Solution:
    return job.turn.space.attempt(job, lambda space, coef, own: WorkingSets(space, coef, own.tol))


class WorkingSets(Solver):
    max_iter, patience = Newton.max_iter, 2 * Newton.patience

    def __init__(self, space: L1Workspace, coef: Floats, tol: float) -> None:
        self._space, self._tol, self._size = space, tol, first_size(space)
        self._sigma: float = 0.0  # that of the round which is under way
        space.checker.check(coef)
        if not space.alphas.any():
            space.alphas[...] = space.shortfalls > 0  # Only to rank the features by.
            space.checker.check(coef)
            space.alphas[...] = 0.0
        self._begin(coef, self._first_sigma())

    def advance(self) -> bool:
        before, is_due = self._newton.spent, self._newton.advance()
        self.spent += self._newton.spent - before
        return is_due

    def certify(self) -> Bounds:
        space, inner = self._space, self._newton.certify()
        if self._inner is space:
            return inner
        coef = np.zeros(space.objective.shape)
        coef[self._columns], coef[-1] = self._newton.coef[:-1], self._newton.coef[-1]
        space.alphas[...] = self._inner.alphas
        space.checker.check(coef)
        bounds = space.checker.bounds
        is_wanted = np.abs(space.checker.dual_w[:-1]) > space.objective.penalty.l1
        is_wanted[self._columns] = False
        # Features are brought in once they hold the gap open. That round is then taken again.
        if is_wanted.any() and bounds.gap > max(self._tol, _BLAME * inner.gap):
            self._size = max(self._size, min(int(is_wanted.sum()), _MOST_GROWTH * self._size))
            self._begin(coef, self._sigma)
        self._sigma = self._newton.sigma
        return space.checker.bounds

    def _first_sigma(self) -> float:
        """Where the features could fit every row, a stiff first round would take countless steps.

        So its multipliers are kept small enough that fewer features than rows want to come in.
        """
        space, sizes = self._space, np.abs(self._space.checker.dual_w[:-1])
        sigma = first_sigma(
            space.objective.score_unit, space.checker.scale.cost, space.checker.scale.squared_norm
        )
        sigma *= _SMOOTH_START if space.objective.box.smoothing else 1
        rank = space.examples.n_points // _ROWS_PER_FIRST_FEATURE
        if rank >= len(sizes):
            return sigma
        excess = np.partition(sizes, -rank - 1)[-rank - 1] / space.objective.penalty.l1
        return min(sigma, 1 / space.objective.score_unit / max(excess, 1.0))

    def _begin(self, coef: Floats, sigma: float) -> None:
        space, self._inner = self._space, self._space
        self._size = max(self._size, _GROWTH * int(np.count_nonzero(coef[:-1])))
        if self._size < MOST_SHARE * space.objective.n_features:
            self._columns = self._most_wanted(coef)
            self._inner, coef = self._narrowed(), np.append(coef[self._columns], coef[-1])
        self._newton = ProximalNewton(self._inner, coef.copy(), self._tol / 2, sigma)
        self._sigma = self._newton.sigma

    def _most_wanted(self, coef: Floats) -> Array:
        wants = np.where(coef == 0, np.abs(self._space.checker.dual_w), np.inf)[:-1]
        return np.sort(np.argpartition(-wants, self._size)[: self._size])

    def _narrowed(self) -> L1Workspace:
        space, examples = self._space, self._space.examples
        matrix, extents = examples.matrix.columns(self._columns), examples.extents[self._columns]
        objective = replace(space.objective, centre=matrix.centre, extents=extents)
        narrow = Examples(matrix, examples.dual, examples.squared_norm, extents)
        inner = L1Workspace(objective, narrow, self._tol, space.threads)
        inner.alphas[...] = space.alphas
        return inner
