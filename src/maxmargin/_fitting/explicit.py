"""A small kernel problem, solved as a linear one on explicit features.

On raw data a kernel's entries may be huge and its rank low, so that pairwise steps crawl. The
linear solvers mind neither. Their answer is only a start: the kernel's own check judges it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse
from scipy.linalg import lapack

from maxmargin._fitting.linear_data import LinearData
from maxmargin._fitting.run import Run
from maxmargin._kernels import Kernel
from maxmargin._kernels.builtin import Formula
from maxmargin._kernels.polynomial import monomials, n_monomials
from maxmargin._problems.dual import Dual
from maxmargin._solvers.kernel.problem import Problem
from maxmargin._solvers.kernel.solve import Shortcut
from maxmargin._solvers.linear.handover import newton_passes
from maxmargin._solvers.linear.problem import Objective
from maxmargin._solvers.linear.solve import Method, solve
from maxmargin._solvers.rounding import EPSILON, EXTENDED
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NotSeparableError, _TooCloseError

_MOST_CELLS = 5_000_000
# Newton's method factorises a matrix with the lesser of the rows and the features on each side.
_MOST_WEIGHTS = 1000
# The multipliers are the model here, and need far more digits than the gap alone would give them.
_TOL = 1e-10
_N_REFINEMENTS = 3
# The kernel solver gets at least this many multiply-adds first. A factorisation gains less.
_BEFORE_MONOMIALS, _BEFORE_FACTORISING = 1e7, 2e8


def shortcut_for(
    kernel: Kernel, X: Data, problem: Problem, run: Run, threads: Threads
) -> Shortcut | None:
    """The features are a polynomial's monomials if they are few, or else a factor of the kernel."""
    if not problem.is_definite:
        return None
    dual, n_rows = problem.dual, len(problem.dual.rows)
    if kernel.function == "poly" and kernel.degree:
        width = n_monomials(kernel.formula, X.shape[1])
        if n_rows * width <= _MOST_CELLS and min(n_rows, width) <= _MOST_WEIGHTS:
            expand = partial(_expanded, kernel.formula, X, dual.rows)
            job = partial(_solve, dual, expand, NotSeparableError, run, threads)
            return Shortcut(_BEFORE_MONOMIALS + _work(n_rows, width), job, is_exact=True)
    if n_rows > _MOST_WEIGHTS:
        return None
    job = partial(
        _solve, dual, partial(_factorised, problem, threads), _TooCloseError, run, threads
    )
    return Shortcut(_BEFORE_FACTORISING + _work(n_rows, n_rows), job, is_exact=False)


def _work(n_rows: int, width: int) -> float:
    return 4 * newton_passes(min(n_rows, width), 1, n_rows * width, rotation=0) * n_rows * width


def _expanded(formula: Formula, X: Data, rows: Array) -> Array:
    taken = X[rows].toarray() if scipy.sparse.issparse(X) else X[rows]
    return monomials(formula, taken.astype(EXTENDED))


def _factorised(problem: Problem, threads: Threads) -> Array:
    """Pivoted Cholesky, on cosines so that a short row keeps its digits beside a long one."""
    everyone = np.arange(len(problem.dual.rows), dtype=np.uint32)
    block = problem.kernel.square_block(everyone, np.float64, threads)
    norms = np.sqrt(np.abs(block.diagonal()))
    norms[norms == 0] = 1.0
    factor, pivots, rank, _ = lapack.dpstrf(block / np.outer(norms, norms), 4 * EPSILON, lower=1)
    features = np.tril(factor)[np.argsort(pivots), : max(rank, 1)]
    return (norms[:, None] * features).astype(EXTENDED)


def _solve(
    dual: Dual, features_of: Callable[[], Array], conflict: type[NotSeparableError], run: Run,
    threads: Threads,
) -> Start:  # fmt: skip
    features, own = (
        features_of(),
        replace(dual, points=dual.positions, totals=dual.totals or (0.0,)),
    )
    centre = bool(dual.totals) and not dual.includes_boundary
    data = LinearData.of(features.astype(float), np.ones(len(features)), threads, centre=centre)
    examples = data.examples(data.matrix, own)
    objective = Objective.of(examples, 0.0 if dual.totals else math.inf)
    settings = replace(run.settings, tol=min(run.settings.tol, _TOL), max_iter=None)
    try:
        found = solve(objective, examples, None, Method("newton", settings, run.seed), threads)
    except NotSeparableError as error:
        raise conflict(dual.rows[error.rows]) from None
    dual_coef = _refined(dual, found, features[found.support], data.extents)
    return Start(support=dual.rows[found.support], dual_coef=dual_coef)


def _refined(dual: Dual, found: Solution, features: Array, extents: Floats) -> Floats:
    """Move the free coefficients until they give the linear model's weights.

    A large feature's weight is what is left once they have nearly cancelled, so the residual is
    found in extended precision. Each weight's error counts by what it would add to a score.
    """
    coefs = found.dual_coef.copy()
    lower, upper = (dual.by_row(bounds)[found.support] for bounds in dual.coef_bounds)
    headroom = np.minimum(np.abs(coefs), np.minimum(coefs - lower, upper - coefs))
    free = np.flatnonzero(headroom > 0)
    if not len(free):
        return coefs
    # The totals are more equations: on the coefficients' sum, and with two groups on their sizes.
    sums = np.array([np.ones(len(coefs)), np.sign(coefs)])[: len(dual.totals)]
    wanted = np.concatenate([found.coef, [sum(dual.totals), np.abs(coefs).sum()][: len(sums)]])
    weights = np.append(extents, np.full(len(sums), extents.max() ** 2))
    system = np.vstack([features.T, sums])
    matrix = weights[:, None] * system[:, free].astype(np.float64) * headroom[free]
    inverse = np.linalg.pinv(matrix)
    moves = np.zeros(len(free))
    for _ in range(_N_REFINEMENTS):
        residual = (wanted - (system * coefs).sum(axis=1)).astype(np.float64)
        step = inverse @ (weights * residual)
        if np.abs(moves := moves + step).max() > 1:  # Some would leave their bounds.
            break
        coefs[free] += headroom[free] * step
    return coefs
