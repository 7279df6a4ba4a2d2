"""Newton's method on narrow rows, where a step is too cheap to be worth a return to Python.

It solves the problem of `newton.py` by the same rounds, on a copy of the rows that is laid out for
vector registers. It has no remedy for rounding, so what it can't prove goes on to that solver.
"""

import numpy as np

from maxmargin._compiled import narrow, tiles
from maxmargin._compiled.binary import Working
from maxmargin._problems.dual import Dual
from maxmargin._solvers.driver import Bounds
from maxmargin._solvers.linear import newton
from maxmargin._solvers.linear.newton_step import LINE_ACCURACY
from maxmargin._solvers.linear.workspace import Workspace
from maxmargin._threads import WORK_PER_CALL
from maxmargin._types import Floats

# Beyond these, BLAS, shrinking and threads gain more than Python costs.
_MOST_WEIGHTS, _MOST_VALUES = 160, 2**21
_STEPS_PER_CALL = 100
# After a check that fails, the gap must seem to fall by this factor.
_TIGHTER = 0.2
_RULES = narrow.Rules(
    newton.GROWTH, newton.GROWTH_AFTER_ONE_STEP, newton.ROUND_ACCURACY, LINE_ACCURACY
)


def is_narrow(space: Workspace) -> bool:
    objective, n_weights = space.objective, space.objective.n_features + 1
    if objective.joint_loss or objective.is_hard or any(objective.totals):
        return False
    n_values = n_weights * len(space.examples)
    # A dense copy of many sparse rows would be far more to read than they are.
    is_worth_a_copy = n_values <= min(_MOST_VALUES, 4 * space.pass_size + 2**16)
    return n_weights <= _MOST_WEIGHTS and is_worth_a_copy


class NarrowNewton:
    """One of its iterations is a call of many Newton steps."""

    max_iter = patience = 3

    def __init__(self, space: Workspace, coef: Floats, tol: float) -> None:
        self._space, self._aim = space, 0.9 * tol
        self._sigma = newton.first_sigma(space.objective, space.checker.scale)
        self._problem, self._at, self._room = _lay_out(space, coef)
        self.n_steps = 0

    def advance(self) -> bool:
        most_steps = min(_STEPS_PER_CALL, WORK_PER_CALL // self._problem.tiles.size)
        self._sigma, n_steps = narrow.run_rounds(
            self._problem, self._at, self._room, _RULES, self._sigma, self._aim, most_steps
        )
        self._aim *= _TIGHTER if n_steps < most_steps else 1.0
        self.n_steps += max(n_steps, 1)
        self._space.alphas[...] = self._at.alphas[: len(self._space.alphas)]
        return True

    def certify(self) -> Bounds:
        self._space.checker.check(self._at.coef)
        return self._space.checker.bounds


def _lay_out(space: Workspace, coef: Floats) -> tuple[narrow.Problem, narrow.Iterate, narrow.Room]:
    """Rows of no cost fill up the last tile."""
    objective, dual, size = space.objective, space.examples.dual, len(coef)
    assert isinstance(dual, Dual)
    n, constant = len(dual), float(objective.has_intercept)
    rows = np.zeros((-(-n // tiles.HEIGHT), size, tiles.HEIGHT))
    tiles.fill(space.examples.matrix.rows, dual.points, dual.signs, constant, rows)
    padded = len(rows) * tiles.HEIGHT
    margins, costs, alphas, shortfalls, targets, rates, weights = np.zeros((7, padded))
    margins[:n], costs[:n], alphas[:n] = dual.margins, dual.costs, space.alphas
    band, crossings = np.zeros((2, padded), np.int8)
    gram, factor = np.zeros((2, size, size + tiles.HEIGHT))
    sizes = space.checker.scale.cost, float(objective.score_unit)
    working = Working(np.empty(padded, np.uint32), costs, targets, rates, crossings)
    spare = np.zeros((size + 1, tiles.HEIGHT))
    return (
        narrow.Problem(rows, margins, objective.penalties(), objective.box, *sizes),
        narrow.Iterate(coef, alphas, shortfalls, band, gram),
        narrow.Room(working, weights, np.empty(size), np.empty(size), factor, spare),
    )
