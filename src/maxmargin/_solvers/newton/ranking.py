"""Newton's method on the ranking problem of `_problems.pairs`, with a smoothing that shrinks.

The other linear solvers keep each multiplier, but pairs are too many for that. Here a pair's is
`clip(shortfall / smoothing)`: always feasible, and optimal once the smoothing is small enough.

Chapelle and Keerthi, Efficient algorithms for ranking with SVMs, 2010.
Lee and Lin, Large-scale linear RankSVM, 2014.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxmargin._backends.cpu.newton_rules import ROUND_ACCURACY
from maxmargin._backends.shards.queries import PairSums, QueryShard
from maxmargin._matrix import Matrix
from maxmargin._problems.linear import Objective, Scale
from maxmargin._problems.pairs import RankingProblem
from maxmargin._proof.bounds import Bounds, bounds_of
from maxmargin._rounding import Estimate, sum_error
from maxmargin._solvers.budget import Outcome
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.newton.step import NewtonStep
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.stage import Job
from maxmargin._solvers.workspace import solution_of
from maxmargin._sums import Method, P, R, add_up, caller
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

# The first smoothing, in margins: from nothing, and from a warm start. Each round's is this share
# of the last one's.
_COLD, _WARM, _SHRINK = 2.0, 0.1, 0.25
_LONGEST_ROUND = 50
# As shares of the allowed gap: a decrease that is only rounding, and a smoothing's harmless cost.
_ROUNDING, _FINE = 1e-13, 0.01
_STRETCH = 1 / 8  # in units of `tol`. It costs about twice its size.
# Sorting and sweeping a row take about as long as this many multiply-adds.
_ROW_WORK = 300


def by_smoothing(job: Job) -> Solution:
    checker, matrix = PairsChecker(job), job.turn.space.data.matrix
    budget = job.budget.for_size(job.turn.shape.n_values)
    solver = SmoothedNewton(job.dual, checker, matrix, job.start, budget.tol, job.threads)
    outcome = job.iterate(solver, budget)
    points = zip(*(shard.dual_point() for shard in checker.shards.shards), strict=True)
    return checker.solution(outcome, *map(np.concatenate, points))


def judged(job: Job, found: Solution, gain: Estimate) -> Solution:
    """Check an answer from other features. `gain` is that of its pairs' multipliers."""
    assert found.coef is not None
    checker = PairsChecker(job)
    coef = np.append(found.coef, 0.0)
    rows = found.support.astype(np.uint32)
    objective = checker.objective
    spread = 2 * sum_error(len(job.dual.rows)) * np.abs(found.dual_coef).sum()
    dual_w = job.turn.space.data.matrix.combined(rows, found.dual_coef, job.threads)
    conjugate = objective.conjugate(dual_w)
    error = (
        gain.error + objective.conjugate_error(dual_w, spread) + sum_error(len(coef)) * conjugate
    )
    checker.dual = Estimate(gain.value - conjugate, error)
    checker.shards.sum(QueryShard.measure, coef, job.dual.margin)
    checker.offer(coef, job.budget.tol)
    job.watch(found.outcome.n_iter, checker.bounds)
    return checker.solution(found.outcome, found.support, found.dual_coef)


def gain_of(found: Solution, features: Data) -> Estimate:
    """Return a dual objective without its `1/2 |w(alpha)|^2` on these features."""
    dual_w, bounds = found.dual_coef @ features[found.support], found.outcome.bounds
    return Estimate(bounds.dual + float(dual_w @ dual_w) / 2, 2 * bounds.allowance)


class PairsChecker:
    """Keeps the best model and the best dual objective of a ranking problem."""

    def __init__(self, job: Job) -> None:
        problem, data = job.dual, job.turn.space.data
        self.objective = Objective(
            problem.box, math.inf, data.centre, 2 * data.extents, problem.margin
        )
        self.shards = _QueryShards(_cut(problem, data.matrix, job.threads), job.threads)
        self._n_rows, self._tol = len(problem.rows), job.budget.tol
        self._best = np.zeros(self.objective.shape)
        self._primal = Estimate(math.inf)
        self.dual = Estimate(0.0)

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self._primal, self.dual)

    def offer(self, coef: Floats, tol: float) -> None:
        """Keep the model that the shards have just measured, if it is the best."""
        self._offer(coef, 1.0)
        # Where C dwarfs the objective, the least shortfall costs more than a longer w does.
        if self.bounds.gap > tol:
            self._offer(coef, 1 + min(_STRETCH * tol, 0.1))

    def solution(self, outcome: Outcome, support: Array, dual_coef: Floats) -> Solution:
        order, outcome = support.argsort(), outcome.ending_at(self.bounds, self._tol)
        found = solution_of(self.objective, self._best, outcome, (support[order], dual_coef[order]))
        return replace(found, intercept=0.0)

    def _offer(self, coef: Floats, stretch: float) -> None:
        objective, coef = self.objective, stretch * coef
        loss, highest = self.shards.sum(QueryShard.losses, stretch, objective.score_error(coef))
        value = objective.regulariser(coef) + loss
        error = abs(highest - loss) + 4 * sum_error(self._n_rows + len(coef)) * value
        if value + error <= self._primal.highest:
            self._primal, self._best = Estimate(value, error), coef


@dataclass(frozen=True)
class _QueryShards:
    shards: Sequence[QueryShard]
    threads: Threads

    def sum(self, method: Method[P, R], *arguments: P.args, **_: P.kwargs) -> R:
        return add_up(self.threads.map(caller(method, arguments), self.shards))


def _cut(problem: RankingProblem, matrix: Matrix, threads: Threads) -> list[QueryShard]:
    """Give each thread whole queries, of about the same number of rows in all."""
    n_rows, ends = len(problem.rows), np.bincount(problem.queries).cumsum()
    parts = (ends - 1) * threads.worth(n_rows * (_ROW_WORK + matrix.row_size)) // n_rows
    owners = parts[problem.queries]
    return [
        QueryShard(problem, np.flatnonzero(owners == k), matrix, threads) for k in np.unique(owners)
    ]


class SmoothedNewton(Solver):
    max_iter, patience = 2000, 8

    def __init__(
        self, problem: RankingProblem, checker: PairsChecker, matrix: Matrix,
        start: Start | None, tol: float, threads: Threads,
    ) -> None:  # fmt: skip
        objective, shards = checker.objective, checker.shards
        self._checker, self._objective, self._shards, self._tol = checker, objective, shards, tol
        self._n_rows = n_rows = len(problem.rows)
        scale = Scale(
            n_rows, problem.C, 1.0, matrix.is_dense, n_rows * (_ROW_WORK + matrix.row_size)
        )
        self._step = NewtonStep(objective, shards, scale, threads)
        self._coef = np.zeros(objective.shape)
        if start is not None and start.coef is not None:
            self._coef[:-1] = start.coef
        first = (_WARM if self._coef.any() else _COLD) * problem.margin
        self._smoothing = max(problem.box.smoothing, first if problem.box.limit == 1 else 0.0)
        self._solved: list[tuple[float, Floats]] = []  # the last rounds' smoothings and models
        self._n_steps, self._is_solved, self._is_fine = 0, False, False
        self._sums = self._measure()

    def advance(self) -> bool:
        if self._is_solved:
            self._begin_round()
        self._step.review()
        curvature = self._shards.sum(QueryShard.curvature, self._step.is_direct)
        decrease = self._go(self._step.direction(self._gradient, curvature, 1 / self._smoothing))
        self._n_steps, self.spent = self._n_steps + 1, self._step.spent
        mass, squares = self._sums.mass, self._sums.squares
        # The whole gap is about these two, and a round can remove only the residual.
        gap = (self._smoothing - self._objective.box.smoothing) * (mass - squares)
        residual, allowed = self._objective.conjugate(self._gradient), self._tol * self._gain() / 2
        # Badly scaled features inflate the residual, but not the decrease.
        error = residual if gap <= allowed else min(residual, decrease)
        is_stuck = decrease <= _ROUNDING * allowed or self._n_steps >= _LONGEST_ROUND
        self._is_solved = error <= max(ROUND_ACCURACY * gap, allowed / 2) or is_stuck
        self._is_fine = gap <= _FINE * allowed
        return self._is_solved

    def certify(self) -> Bounds:
        self._sums = sums = self._measure()  # `max_time` may have cut a step short.
        objective = self._objective
        share, conjugate = 2 * sum_error(self._n_rows), objective.conjugate(sums.dual_w)
        errors = share * self._shards.sum(QueryShard.term_sizes)
        error = float(errors @ (np.abs(sums.dual_w[:-1]) + errors / 2)) + 2 * share * self._gain()
        dual = Estimate(self._gain() - conjugate, error + sum_error(len(self._coef)) * conjugate)
        if dual.lowest > self._checker.dual.lowest:
            self._checker.dual = dual
            self._shards.sum(QueryShard.keep)
        self._checker.offer(self._coef, self._tol)
        return self._checker.bounds

    def _begin_round(self) -> None:
        """Shrink the smoothing, and follow the line through the last two rounds' models."""
        self._solved = [*self._solved[-1:], (self._smoothing, self._coef.copy())]
        self._n_steps, self._is_solved = 0, False
        if self._is_fine:
            return
        self._smoothing = max(_SHRINK * self._smoothing, self._objective.box.smoothing)
        self._sums = self._measure()
        (wider, earlier), (wide, last) = self._solved[0], self._solved[-1]
        if wider > wide:
            self._go((last - earlier) * (wide - self._smoothing) / (wider - wide))

    def _go(self, direction: Floats) -> float:
        """Step to the lowest point along a direction, and return about how much that has gained."""
        slope = float(self._gradient @ direction)
        length = self._step.length(direction, slope, math.inf) if slope < 0 else 0.0
        self._coef += length * direction
        self._sums = self._measure()
        # A step that is cut short counts as half a whole one, lest it pass for convergence.
        return -slope * max(length, 0.5 * (slope < 0)) / 2

    def _measure(self) -> PairSums:
        return self._shards.sum(QueryShard.measure, self._coef, self._smoothing)

    @property
    def _gradient(self) -> Floats:
        return self._coef - self._sums.dual_w

    def _gain(self) -> float:
        objective, sums = self._objective, self._sums
        return objective.score_unit * sums.mass - objective.box.smoothing / 2 * sums.squares
