"""Dual coordinate descent on working sets, for many problems side by side.

A problem's few hard rows are swept in compiled code. One pass then scores every row for a whole
strip of problems, which proves each one's gap, or shows it the rows that it has missed.

Hsieh et al., A dual coordinate descent method for large-scale linear SVM, 2008.
"""

import numpy as np

from maxmargin._backends.cpu import strips as compiled
from maxmargin._backends.cpu.binary import State, list_unsettled
from maxmargin._backends.cpu.dual import Terms
from maxmargin._backends.cpu.linear_proof import Room
from maxmargin._backends.cpu.strips import STRIP
from maxmargin._solvers import costs
from maxmargin._solvers.batches import Batch
from maxmargin._solvers.coordinate.descent import intercept_rate
from maxmargin._solvers.stage import Turn
from maxmargin._types import Array, Floats, Indices

# A problem that needs more rounds is left to the next stage.
_MOST_ROUNDS = 16
# A round aims at this share of the gap's square, and the last at this share of `tol`.
_ROUND_ACCURACY, _LAST_ACCURACY = 0.1, 0.7
_FIRST_ACCURACY = 0.01  # of its rows' loss at `w = 0`, since there is no gap yet
# A round takes the rows within this many roots of the gap: up to so many for each that supports.
_THRESHOLD, _GROWTH, _FIRST_OTHERS = 0.3, 2, 1000
# On a hard problem, steps that go this much past each row's best save about a fifth of the sweeps.
_OVER_RELAXATION = 0.4


def advance(turn: Turn) -> None:
    count, norms = len(turn.chosen), turn.space.data.matrix.squared_norms()
    n_threads = turn.threads.worth(costs.work_in(count * costs.batch_coordinate(turn.shape)))
    n_strips = min(count, -(-count // (STRIP * n_threads)) * n_threads)
    threads = turn.threads if n_threads > 1 else turn.threads.alone()
    threads.map(lambda k: _solve_strip(turn, turn.chosen[k::n_strips], norms), range(n_strips))


def _solve_strip(turn: Turn, chosen: Array, norms: Floats) -> None:
    if turn.run.budget.seconds_left <= 0:
        return
    batch, X = Batch(turn, chosen), turn.space.data.matrix
    models, size = batch.first_models(), int(batch.sizes.max())
    room = Room(np.empty(size), np.empty(size), np.empty(size, np.uint32))
    live = [_Descent(turn, batch, k, model, norms, room) for k, model in enumerate(models)]
    coef, spare = np.zeros((X.n_features + 1, STRIP)), np.empty(STRIP)  # Pages cost only if used.
    while live:
        for descent in live:
            turn.threads.checkpoint()
            descent.advance()
        if costs.shares_a_pass(turn.shape, len(live)):
            for k, descent in enumerate(live):
                coef[:, k] = descent.coef
            scores = np.empty((len(live), size))
            compiled.score_strip(X.rows, live[0].state.rows, coef, spare, scores)
        else:
            scores = [X.scores(descent.coef, descent.state.rows) for descent in live]  # type: ignore[assignment]
        live = [descent for descent, own in zip(live, scores, strict=True) if descent.goes_on(own)]
    batch.hand_in_models(models, len(chosen))


class _Descent:
    def __init__(
        self, turn: Turn, batch: Batch, k: int, coef: Floats, norms: Floats, room: Room
    ) -> None:
        stack, space = batch.stack, turn.space
        own, size = slice(*stack.starts[k : k + 2].tolist()), int(batch.sizes[k])
        points, signs, costs_ = stack.points[own], stack.signs[own], stack.costs[own]
        margins = stack.margins[own] if len(stack.margins) > 1 else stack.margins
        unit = stack.score_unit
        self._turn, self._room, self._figures = turn, room, batch.figures[k : k + 1]
        self._terms = Terms(
            stack.box, signs, costs_, margins, stack.n_groups, size, 0.0, False, unit
        )
        self._coefs, self.coef, self._has_twins = batch.coefs[own], coef, stack.has_twins
        alphas = (self._coefs * signs / costs_).clip(0, stack.box.limit)
        self.state = State(points, signs, costs_, margins, alphas, np.empty(size))
        self._norms = norms[points] / (1 + _OVER_RELAXATION * (1 - 1 / costs.hardness(turn.shape)))
        self._rate = intercept_rate(space.intercept_penalty, unit, space.data.squared_norm, costs_)
        self._imbalance_price, self._imbalance = unit * stack.n_groups, 0.0
        self._visit = costs.coordinate_visit(turn.shape)
        self._rows_left, self._n_rounds = min(turn.allowance / self._visit, 2.0**60), 0
        self._most_rounds = min(_MOST_ROUNDS, int(batch.iterations_left[k]))
        self._order, self._goal, self._best = np.empty(0, np.uint32), 0.0, (np.inf, coef)
        if not batch.is_warm:  # The rarer side's rows are the likeliest support.
            sign = 1 if 2 * np.count_nonzero(signs > 0) <= size else -1
            is_first = signs == sign
            if not stack.has_twins:
                is_first[:: max(1, size // (_FIRST_OTHERS + np.count_nonzero(is_first)))] = True
                coef[-1] -= sign * self._imbalance_price
            self._order = is_first.nonzero()[0].astype(np.uint32)
            self._goal = _FIRST_ACCURACY * unit * float(costs_ @ is_first)

    def advance(self) -> None:
        turn, order = self._turn, self._order
        if turn.run.budget.seconds_left <= 0:
            return
        visited, self._imbalance = compiled.descend(
            turn.space.data.matrix.rows, self.state, self._terms.box, self._has_twins, self._norms,
            order, self.coef, self._rate, self._imbalance_price, self._imbalance, self._goal,
            min(self._rows_left, costs.CALL / self._visit), turn.run.seed, self._room.values,
        )  # fmt: skip
        self._rows_left -= visited
        self._n_rounds += bool(visited)

    def goes_on(self, scores: Floats) -> bool:
        """Say whether to go on, given the model's scores. If so, choose the next round's rows."""
        budget, unit = self._turn.run.budget, self._terms.score_unit
        is_spent = (
            self._n_rounds >= self._most_rounds or min(self._rows_left, budget.seconds_left) <= 0
        )
        primal, gap = self._estimate(scores)
        if primal < self._best[0]:
            self._best = primal, self.coef.copy()
        elif is_spent:
            self.coef[:] = self._best[1]
            self._estimate(self._turn.space.data.matrix.scores(self.coef, self.state.rows))
        # A check costs as much as many sweeps, so it waits for an estimate to meet `tol`.
        if gap <= budget.tol or is_spent or not len(self._order):
            if (gap := self._prove()) <= budget.tol or is_spent or gap == np.inf:
                self._figures["n_iter"] = max(1, self._n_rounds)
                return False
            self._imbalance = compiled.restart(
                self._turn.space.data.matrix.rows,
                self.state,
                self.coef,
                self._rate,
                self._imbalance_price,
            )
        gap = min(gap, 1.0)
        self._order = self._hardest(_THRESHOLD * gap**0.5 * unit)
        self._goal = max(_ROUND_ACCURACY * gap**2, _LAST_ACCURACY * budget.tol) * primal * (1 - gap)
        self._n_rounds += not len(self._order)
        return True

    def _estimate(self, scores: Floats) -> tuple[float, float]:
        """Return the objective, and the relative gap if `coef` is the multipliers' own."""
        regulariser = self._turn.space.regulariser
        primal, gap = compiled.estimate(self.state, self._terms.box, regulariser, self.coef, scores)
        return primal, (gap + self._imbalance_price * abs(self._imbalance)) / (primal or 1.0)

    def _prove(self) -> float:
        space, dual_w = self._turn.space, np.zeros(len(self.coef))
        terms = self._terms, self._has_twins, space.regulariser, self.state, self.coef
        return compiled.prove(
            space.data.matrix.rows, *terms, self._coefs, dual_w, self._room, self._figures
        )

    def _hardest(self, threshold: float) -> Indices:
        """List the support and the rows nearest to joining it, but not too many at once."""
        order, wants = np.empty(len(self._coefs), np.uint32), self._room.values
        count, n_support = list_unsettled(
            self.state, self._terms.box, self._has_twins, threshold, order, wants
        )
        if count <= (most := _GROWTH * n_support + _FIRST_OTHERS):
            return order[:count]
        return order[wants[:count].argpartition(most)[:most]]
