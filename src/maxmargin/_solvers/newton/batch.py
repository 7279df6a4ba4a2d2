"""Newton's method on rows of few features, where a step costs less than a return to Python.

It solves many problems by the rounds of `rounds.py` in one compiled call, on a copy of the rows
that is laid out for vector registers.
"""

import numpy as np

from maxmargin._backends.cpu import batch_newton as compiled
from maxmargin._backends.cpu.tiles import HEIGHT
from maxmargin._solvers import costs
from maxmargin._solvers.batches import Batch, cut
from maxmargin._solvers.stage import Turn
from maxmargin._types import Array


def advance(turn: Turn) -> None:
    n_threads = turn.threads.worth(costs.work_in(len(turn.chosen) * costs.batch_newton(turn.shape)))
    threads = turn.threads if n_threads > 1 else turn.threads.alone()
    threads.map(lambda chosen: _solve(turn, chosen), cut(turn, turn.chosen, n_threads))


def _solve(turn: Turn, chosen: Array) -> None:
    if turn.run.budget.seconds_left <= 0:
        return
    batch, data, shape = Batch(turn, chosen), turn.space.data, turn.shape
    models, step = batch.first_models(), costs.batch_newton_step(shape)
    most_steps = np.minimum(
        batch.iterations_left, int(min(turn.allowance, costs.LONGEST_CALL) / step) + 1
    )
    tol = turn.run.budget.for_size(shape.n_multipliers * shape.row_size).tol
    goal = compiled.Goal(tol, most_steps, int(costs.CALL / step) + 1, data.squared_norm)
    n_tiles, size = -(-batch.largest // HEIGHT), models.shape[1]
    # Lanes may start in the last column of the Gram matrix, and of its factor.
    gram, factor = np.zeros((2, size, size + HEIGHT))
    room = compiled.Workspace(
        np.empty((n_tiles, size, HEIGHT)), np.empty((compiled.N_VECTORS, n_tiles * HEIGHT)),
        np.zeros((2, n_tiles * HEIGHT), np.int8), np.empty(n_tiles * HEIGHT, np.uint32),
        np.empty((4, size)), gram, factor, np.zeros((size + 1, HEIGHT)),
    )  # fmt: skip
    terms = data.matrix.rows, batch.stack, turn.space.regulariser, goal, room
    count = batch.solve(
        lambda k: compiled.solve_each(*terms, k, batch.coefs, models, batch.figures)
    )
    batch.hand_in_models(models, count)
