"""Solves the linear problems of many labels side by side, in shared passes over X.

A label's few hard rows are solved by `coordinate`'s descent. One pass then scores every row for a
whole strip of labels, which proves each one's gap, or shows it the rows that it has missed.
"""

from collections.abc import Sequence

import numpy as np

from maxmargin._backends.cpu import labels as compiled
from maxmargin._backends.cpu.binary import State
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._problems.dual import Dual
from maxmargin._solvers.coordinate.descent import intercept_rate
from maxmargin._solvers.driver import Budget, Outcome, Stop
from maxmargin._solvers.linear.workspace import Workspace, solution_of
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

STRIP = compiled.STRIP
# A label that needs more rounds, or more passes' worth of rows, is left to the other solvers.
_MOST_ROUNDS, _MOST_PASSES = 16, 60
# A round aims at this share of the gap's square, and the last at this share of `tol`.
_ROUND_ACCURACY, _LAST_ACCURACY = 0.1, 0.7
_FIRST_ACCURACY = 0.01  # of its rows' loss at `w = 0`, since there is no gap yet
# A round takes the rows within this many roots of the gap: up to so many for each that supports.
_THRESHOLD, _GROWTH, _FIRST_OTHERS = 0.3, 2, 100
# Steps that go this far past each row's best save about a fifth of the sweeps.
_OVER_RELAXATION = 1.4


def solve_labels(
    spaces: Sequence[Workspace], starts: Sequence[Start | None], norms: Floats, budget: Budget,
    seed: int, threads: Threads,
) -> list[Solution]:  # fmt: skip
    """Return each label's solution, which has stalled if it is not proven.

    There is at most a strip of them, on the same rows, whose squared `norms` are given.
    """
    descents = [_Descent(*own, norms, budget, seed) for own in zip(spaces, starts, strict=True)]
    live, examples = descents, spaces[0].examples
    coef, spare = np.zeros((examples.matrix.n_features + 1, STRIP)), np.empty(STRIP)
    while live:
        for k, descent in enumerate(live):
            threads.checkpoint()
            descent.advance()
            coef[:, k] = descent.coef
        scores = np.empty((len(live), len(examples)))
        compiled.score_labels(examples.matrix.rows, examples.dual.points, coef, spare, scores)
        live = [descent for descent, own in zip(live, scores, strict=True) if descent.goes_on(own)]
    return [descent.solution() for descent in descents]


class _Descent:
    def __init__(
        self, space: Workspace, start: Start | None, norms: Floats, budget: Budget, seed: int
    ) -> None:
        dual, objective = space.examples.dual, space.objective
        assert isinstance(dual, Dual)
        self._space, self._budget, self._seed = space, budget, seed
        self._norms = norms / _OVER_RELAXATION
        self._state = State(
            dual.points, dual.signs, dual.costs, dual.margins, space.alphas, space.shortfalls
        )
        self._rate = intercept_rate(objective, norms, dual.costs)
        self._imbalance_price = objective.score_unit * objective.has_free_intercept
        self._rows_left, self._imbalance, self._n_rounds = _MOST_PASSES * len(dual), 0.0, 0
        self._history: list[tuple[float, float, float]] = []
        self.coef = space.begin_at(start)
        self._order, self._goal = np.empty(0, np.uint32), 0.0
        if start is None:  # The rarer side's rows are the likeliest support.
            sign = 1 if 2 * np.count_nonzero(dual.signs > 0) < len(dual) else -1
            is_first = dual.signs == sign
            is_first[:: max(1, len(dual) // (_FIRST_OTHERS + int(is_first.sum())))] = True
            self._order = np.flatnonzero(is_first).astype(np.uint32)
            self.coef[-1] = -sign * self._imbalance_price
            self._goal = _FIRST_ACCURACY * objective.score_unit * float(dual.costs[is_first].sum())

    def advance(self) -> None:
        space, order = self._space, self._order
        visited, self._imbalance = compiled.descend(
            space.examples.matrix.rows, self._state, space.objective.box, self._norms, order,
            self.coef, self._rate, self._imbalance_price, self._imbalance, self._goal,
            self._rows_left, self._seed, np.empty(len(order)),
        )  # fmt: skip
        self._rows_left -= visited
        self._n_rounds += 1

    def goes_on(self, scores: Floats) -> bool:
        """Say whether to go on, given the model's scores. If so, choose the next round's rows."""
        budget, objective = self._budget, self._space.objective
        is_spent = self._n_rounds >= _MOST_ROUNDS or min(self._rows_left, budget.seconds_left) <= 0
        # A check costs as much as many sweeps, so it waits for an estimate to meet `tol`.
        gap, size = self._estimate(scores)
        if gap <= budget.tol or is_spent or not len(self._order):
            gap, size = self._check(scores)
            if gap <= budget.tol or is_spent:
                return False
        gap = min(gap, 1.0)
        self._order = self._hardest(_THRESHOLD * gap**0.5 * objective.score_unit)
        self._goal = max(_ROUND_ACCURACY * gap**2, _LAST_ACCURACY * budget.tol) * size
        return True

    def solution(self) -> Solution:
        checker, tol = self._space.checker, self._budget.tol
        dual_point = self._space.dual_point()
        checker.centre_intercept()
        stop = Stop.CONVERGED if checker.bounds.gap <= tol else Stop.STALLED
        outcome = Outcome(checker.bounds, stop, self._n_rounds, self._history)
        return solution_of(self._space.objective, checker.coef, outcome, dual_point)

    def _estimate(self, scores: Floats) -> tuple[float, float]:
        """Return the relative gap and the dual objective, if `coef` is the multipliers' own."""
        objective = self._space.objective
        loss, gap = compiled.loss_and_gap(self._state, objective.box, scores)
        primal = loss + objective.regulariser(self.coef)
        gap += self._imbalance_price * abs(self._imbalance)
        return gap / (primal or 1.0), max(primal - gap, 0.0)

    def _check(self, scores: Floats) -> tuple[float, float]:
        """As `_estimate`, with a proof. It also makes `coef` the multipliers' own."""
        checker = self._space.checker
        checker.shards.sum(BinaryShard.assume_scores, scores)
        dual_w, bounds = checker.check(self.coef).dual_w, checker.bounds
        self._history.append((self._budget.seconds, bounds.primal, bounds.dual))
        self.coef[:-1], self._imbalance = dual_w[:-1], float(dual_w[-1])
        if not self._imbalance_price:
            self.coef[-1] = self._rate * self._imbalance
        return bounds.gap, bounds.dual

    def _hardest(self, threshold: float) -> Indices:
        """List the support and the rows nearest to joining it, but not too many at once."""
        space, order = self._space, self._space.shards[0].unsettled(threshold)
        if len(order) <= (most := _GROWTH * int(np.count_nonzero(space.alphas)) + _FIRST_OTHERS):
            return order
        wants = np.where(space.alphas[order] > 0, np.inf, space.shortfalls[order])
        return order[np.argpartition(-wants, most)[:most]]
