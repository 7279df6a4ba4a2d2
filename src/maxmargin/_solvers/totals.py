"""Linear problems whose totals are not 0: the nu and one-class models.

Scaling can't make their multipliers feasible, so checks work on the whole arrays, in memory.
"""

import math
from dataclasses import replace

import numpy as np

from maxmargin._backends.shards.base import Measure, Move, Shard
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._problems.dual import Dual
from maxmargin._problems.linear import Examples, Objective
from maxmargin._proof.certificate import best_intercepts
from maxmargin._proof.feasibility import feasible
from maxmargin._proof.linear import Checker
from maxmargin._rounding import TIE, Estimate
from maxmargin._solvers.solution import Start
from maxmargin._solvers.workspace import Workspace
from maxmargin._threads import Threads
from maxmargin._types import Floats

# w(alpha) can't be told from 0 once its terms have cancelled to this share of their size.
_CANCELLED = 1e-12
_UNSCALED = np.ones((2, 2))


def has_cancelled(dual_w: Floats, mass: float, extents: Floats) -> bool:
    return bool((np.abs(dual_w) <= _CANCELLED * mass * extents).all())


class TotalsWorkspace(Workspace):
    def __init__(
        self, objective: Objective, examples: Examples, tol: float, threads: Threads
    ) -> None:
        assert isinstance(examples.dual, Dual)
        self.dual = examples.dual
        super().__init__(objective, examples, tol, threads)
        self.checker = _TotalsChecker(self, tol)

    def begin_at(self, start: Start | None) -> Floats:
        dual = self.dual
        if start is None or not len(start.support):
            for own, total in zip(dual.groups, dual.totals, strict=True):
                self.alphas[own] = min(1.0, abs(total) / dual.costs[own].sum())
            return self.objective.first_coef()
        coef = super().begin_at(start := start.fitted_to(dual))
        self.checker.check(coef)
        return self.checker.coef.copy()  # A start doesn't know each group's intercept.

    def _cut(self) -> list[Shard]:
        shards: list[Shard] = []
        work = len(self.dual) * self.examples.row_work(1)
        for group, own in enumerate(self.dual.groups):
            for part in self.threads.split(own.stop - own.start, work):
                part = slice(own.start + part.start, own.start + part.stop)
                state = self.alphas[part], self.shortfalls[part]
                shards.append(
                    _GroupShard(self.objective, group, self.examples[part], self.threads, *state)
                )
        return shards


class _GroupShard(BinaryShard):
    """Multipliers of one group, which see only that group's intercept in `coef`."""

    def __init__(
        self, objective: Objective, group: int, examples: Examples, threads: Threads,
        alphas: Floats, shortfalls: Floats,
    ) -> None:  # fmt: skip
        super().__init__(replace(objective, totals=(0.0,)), examples, threads, alphas, shortfalls)
        self._size = objective.shape[0]
        self._places = np.append(np.arange(objective.n_features), objective.n_features + group)

    def measure(self, coef: Floats, scales: Floats) -> Measure:
        measure = super().measure(coef[self._places], scales)
        dual_w = self._widened(measure.dual_w)
        return replace(measure, dual_w=dual_w, balanced_w=dual_w)

    def set_direction(self, direction: Floats) -> Floats:
        return super().set_direction(direction[self._places])

    def gram_product(self, vector: Floats) -> Floats:
        return self._widened(super().gram_product(vector[self._places]))

    def _move(self, fall: float, fresh: bool) -> Move:
        move = super()._move(fall, fresh)
        move.w_change, move.curvature = map(self._widened, (move.w_change, move.curvature))
        return move

    def _widened(self, values: Floats) -> Floats:
        wide = np.zeros((self._size,) * values.ndim)
        wide[np.ix_(*[self._places] * values.ndim)] = values
        return wide


class _TotalsChecker(Checker):
    def __init__(self, space: TotalsWorkspace, tol: float) -> None:
        super().__init__(space.objective, space.checker.shards, space.checker.scale, tol)
        self._problem, self._alphas, self._shortfalls = space.dual, space.alphas, space.shortfalls
        self._dual = Estimate(-math.inf)
        self._zero = TIE * space.dual.mass * space.dual.largest_margin

    def check(self, coef: Floats) -> Measure:
        """As `Checker.check`, but make the multipliers feasible, and try the best intercepts."""
        dual, objective = self._problem, self.objective
        w, intercepts = coef[: objective.n_features], coef[objective.n_features :]
        self.shards.sum(Shard.flows)
        coefs = dual.signs * dual.costs * self._alphas
        coefs = feasible(dual, coefs, dual.signs * self._shortfalls)
        np.divide(np.abs(coefs), dual.costs, out=self._alphas)

        # Scores are found with no intercept, which could be large enough to swamp them.
        measure = self.shards.sum(Shard.measure, np.append(w, 0 * intercepts), _UNSCALED)
        scores = dual.signs * (dual.margins - self._shortfalls)
        best = best_intercepts(dual, coefs, scores, intercepts, self._tol)
        loss = dual.losses(dual.shortfalls(scores + dual.by_group(best))).sum()
        measure = replace(measure, loss=float(loss + np.dot(dual.totals, best)))
        self._offer(np.append(w, best), measure, _UNSCALED, dual.mass)
        is_zero = has_cancelled(measure.dual_w[: len(w)], dual.mass, objective.extents)
        if dual.is_homogeneous and (is_zero or self._dual.highest >= 0):
            self.coef, self._primal = np.zeros_like(coef), Estimate(0.0)
            self._zero = abs(self._dual.value)
        self._shortfalls -= dual.signs * dual.by_group(intercepts)
        return measure

    def centre_intercept(self) -> None:
        """Every check has done that."""
