"""Newton's method for all the linear problems at once, on a device. The host proves them."""

import math

import numpy as np

from maxmargin._backends.cpu import linear_proof
from maxmargin._solvers import costs
from maxmargin._solvers.batches import Batch
from maxmargin._solvers.stage import Turn
from maxmargin._types import Array

# After a check that fails, the gap must seem to fall by this factor.
_TIGHTER, _MOST_CHECKS = 0.2, 3
_MOST_STEPS = 200


def advance(turn: Turn) -> None:
    X = turn.space.data.matrix
    size = max(X.n_rows, turn.shape.n_multipliers, X.n_features)
    for part in X.device.tiles(len(turn.chosen), size):
        if turn.run.budget.seconds_left > 0:
            with X.device.working():
                _solve(turn, turn.chosen[part])


def _solve(turn: Turn, chosen: Array) -> None:
    from maxmargin._backends.cuda.newton import Newtons

    batch, space, budget = Batch(turn, chosen), turn.space, turn.run.budget
    X, stack, figures = space.data.matrix, batch.stack, batch.figures
    terms = space.regulariser, batch.coefs, batch.first_models(), space.data.squared_norm
    newtons, n_steps = Newtons(X, stack, *terms, turn.threads), np.zeros(len(chosen), int)
    most_steps = np.minimum(batch.iterations_left, _MOST_STEPS)
    most_products = turn.allowance / costs.device_product(turn.shape)
    room = linear_proof.Room(*(np.empty(batch.largest, own) for own in (float, float, np.uint32)))
    aim, figures["error"] = 0.9 * budget.tol, math.inf

    def may_go_on() -> bool:
        return budget.seconds_left > 0 and newtons.n_products < most_products

    for _ in range(_MOST_CHECKS):
        is_unproven = figures["error"] > budget.tol
        while may_go_on():
            n_steps += (has_stepped := newtons.step(aim, is_unproven & (n_steps < most_steps)))
            if not has_stepped.any():
                break
            turn.progress.update(int(chosen[0]), 0.0, f"step {n_steps.max()}")
        (alphas, shortfalls), models = newtons.answers(), X.device.download(newtons.models)
        linear_proof.balance_each(stack, alphas, batch.coefs)
        terms = batch.coefs, newtons.dual_ws(batch.coefs), models, shortfalls
        linear_proof.prove_each(stack, space.regulariser, *terms, room, figures)
        figures["n_iter"], aim = np.maximum(1, n_steps), _TIGHTER * aim
        is_over = (figures["error"] <= budget.tol) | (n_steps == most_steps)
        if is_over.all() or not may_go_on():
            break
    batch.hand_in_models(models, len(chosen))
