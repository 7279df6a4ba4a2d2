"""Solves a step's quadratic model by coordinate descent, on a copy of the band by column."""

import math

import numpy as np

from maxmargin._backends.cpu.orthant import SWEEPS_PER_CYCLE, Quadratic, Scratch, run_cycles
from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._matrix import Matrix
from maxmargin._threads import WORK_PER_CALL, Threads
from maxmargin._types import Floats, Indices

_MOST_CYCLES = 50
# Each weight is lent this share of a row's curvature, since the band may give it none.
_DAMPING = 1e-12
# Centring leaves nothing of a constant column but rounding, which must not set its step.
_LEAST_SHARE = 1e-9


def orthant(coef: Floats, gradient: Floats, thresholds: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the objective's gradient within the orthant of a step, and the step's bounds there.

    `gradient` lacks the L1 part. A weight at 0 may go the way that this falls.
    """
    signs = np.copysign(thresholds > 0, np.where(coef == 0, -gradient, coef))
    bounds = np.where(signs > 0, -coef, -np.inf), np.where(signs < 0, -coef, np.inf)
    return gradient + thresholds * signs, *bounds


def step_state(
    gradient: Floats, lower: Floats, upper: Floats, penalties: Floats, row_curvatures: Floats,
    has_intercept: bool,
) -> Multipliers:  # fmt: skip
    """Return the terms of a step's quadratic. `row_curvatures` is what one row gives each entry."""
    if not has_intercept:
        lower[-1] = upper[-1] = 0.0
    ridges = penalties + _DAMPING * row_curvatures + 1e-300
    return Multipliers(np.zeros(len(lower)), -gradient, lower, upper, ridges)


def sweep(
    matrix: Matrix, band: Indices, weights: Floats, state: Multipliers, accuracy: float,
    threads: Threads,
) -> int:  # fmt: skip
    """Solve the model, until its violation has fallen by `accuracy`. Return the number of sweeps.

    Its Hessian is the sum over the band of `weight * [x, 1] [x, 1]'`, plus the state's ridges.
    """
    roots, size, n_rows = np.sqrt(weights), matrix.n_features + 1, len(band)
    columns = matrix.transposed(band, roots)
    diagonal, order = columns.squared_norms() + state.ridges, np.arange(size, dtype=np.uint32)
    followed, curvature = np.zeros(size), 0.0
    if state.upper[-1] == math.inf == -state.lower[-1]:
        curvature, order = float(diagonal[-1]), order[:-1]
        followed = columns.scores(np.append(roots, 0.0)) / curvature
        diagonal = np.maximum(diagonal - curvature * followed**2, _LEAST_SHARE * diagonal)
        state.coefs[-1] = state.gradient[-1] / curvature
    model = Quadratic(columns.rows, state, diagonal, followed, curvature)
    history = np.empty((SWEEPS_PER_CYCLE + 1, size))
    products = np.empty((SWEEPS_PER_CYCLE, SWEEPS_PER_CYCLE + 1))
    scratch = Scratch(order, np.zeros(n_rows + 1), np.empty(n_rows + 1), history, products)
    at_once = max(1, int(WORK_PER_CALL / (4 * SWEEPS_PER_CYCLE * size * columns.row_size)))
    n_cycles, goal, is_met = 0, math.nan, False
    while not is_met and n_cycles < _MOST_CYCLES:
        threads.checkpoint()
        most = min(at_once, _MOST_CYCLES - n_cycles)
        n_more, goal, is_met = run_cycles(model, scratch, n_cycles, most, accuracy, goal)
        n_cycles += n_more
    return n_cycles * SWEEPS_PER_CYCLE
