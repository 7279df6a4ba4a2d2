"""Newton's method on narrow rows, where a step is too cheap to be worth a return to Python.

It solves the problem of `newton.py` by the same rounds, on a copy of the rows that is laid out for
vector registers. It has no remedy for rounding, so what it can't prove goes on to that solver.
"""

import numpy as np

from maxmargin._backends.cpu import narrow, tiles
from maxmargin._backends.cpu.binary import Working
from maxmargin._problems.dual import Dual
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.linear.workspace import Workspace
from maxmargin._solvers.newton import head_start
from maxmargin._solvers.newton import rounds as newton
from maxmargin._solvers.newton.step import LINE_ACCURACY
from maxmargin._threads import WORK_PER_CALL
from maxmargin._types import Floats

# Beyond these, BLAS, shrinking and threads gain more than Python costs.
_MOST_WEIGHTS, _MOST_VALUES = 160, 2**21
_STEPS_PER_CALL = 100
# After a check that fails, the gap must seem to fall by this factor.
_TIGHTER = 0.2
# One row in this many is sampled. A prime takes both twins, and seldom meets a period in the data.
_STRIDE, _FEWEST_ROWS = 13, 4000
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

    def __init__(self, space: Workspace, coef: Floats, is_cold: bool, tol: float) -> None:
        self._space, self._aim = space, 0.9 * tol
        self._sigma = newton.first_sigma(space.objective, space.checker.scale)
        fewest_rows = max(_FEWEST_ROWS, head_start.FEWEST_ROWS_PER_WEIGHT * len(coef))
        if is_cold and len(space.examples) >= fewest_rows:
            self._start_from_a_sample(coef)
        self._problem, self._at, self._scratch = _lay_out(space, coef)
        self.n_steps = 0

    def _start_from_a_sample(self, coef: Floats) -> None:
        """Do as `head_start.py` does, with no proof for the sample."""
        problem, at, scratch = _lay_out(self._space, coef, _STRIDE)
        narrow.run_rounds(
            problem, at, scratch, _RULES, self._sigma, head_start.SAMPLE_TOL, _STEPS_PER_CALL
        )
        error = head_start.sample_error(self._space.objective, int(np.count_nonzero(at.alphas)))
        self._sigma = max(self._sigma, 1 / (head_start.BAND * error))

    def advance(self) -> bool:
        most_steps = min(_STEPS_PER_CALL, WORK_PER_CALL // self._problem.tiles.size)
        self._sigma, n_steps = narrow.run_rounds(
            self._problem, self._at, self._scratch, _RULES, self._sigma, self._aim, most_steps
        )
        self._aim *= _TIGHTER if n_steps < most_steps else 1.0
        self.n_steps += max(n_steps, 1)
        self._space.alphas[...] = self._at.alphas[: len(self._space.alphas)]
        return True

    def certify(self) -> Bounds:
        self._space.checker.check(self._at.coef)
        return self._space.checker.bounds


def _lay_out(
    space: Workspace, coef: Floats, stride: int = 1
) -> tuple[narrow.Problem, narrow.Iterate, narrow.Scratch]:
    """Rows of no cost fill up the last tile."""
    objective, dual, size = space.objective, space.examples.dual, len(coef)
    assert isinstance(dual, Dual)
    points, signs = (np.ascontiguousarray(own[::stride]) for own in (dual.points, dual.signs))
    n, constant = len(points), float(objective.has_intercept)
    rows = np.zeros((-(-n // tiles.HEIGHT), size, tiles.HEIGHT))
    tiles.fill(space.examples.matrix.rows, points, signs, constant, rows)
    padded, spare = len(rows) * tiles.HEIGHT, np.zeros((size + 1, tiles.HEIGHT))
    margins, costs, alphas, shortfalls, targets, rates, weights = np.zeros((7, padded))
    margins[:n], alphas[:n] = dual.margins[::stride], space.alphas[::stride]
    np.multiply(dual.costs[::stride], stride, out=costs[:n])
    band, crossings = np.zeros((2, padded), np.int8)
    gram, factor = np.zeros((2, size, size + tiles.HEIGHT))
    sizes = space.checker.scale.cost, float(objective.score_unit)
    working = Working(np.empty(padded, np.uint32), costs, targets, rates, crossings)
    return (
        narrow.Problem(rows, margins, objective.penalties(), objective.box, *sizes),
        narrow.Iterate(coef, alphas, shortfalls, band, gram),
        narrow.Scratch(working, weights, np.empty(size), np.empty(size), factor, spare),
    )
