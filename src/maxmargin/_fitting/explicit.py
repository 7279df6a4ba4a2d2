"""A small kernel problem, solved as a linear one on explicit features.

On raw data a kernel's entries may be huge and its rank low, so that pairwise steps crawl. The
linear solvers mind neither. Their answer is only a start: the kernel's own check judges it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from maxmargin._arrays import as_dense
from maxmargin._fitting.linear_data import LinearData
from maxmargin._fitting.run import Run
from maxmargin._kernels import Kernel
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.polynomial import monomials, n_monomials
from maxmargin._problems.dual import Dual
from maxmargin._problems.kernel import Problem
from maxmargin._problems.linear import Objective
from maxmargin._rounding import EPSILON
from maxmargin._solvers.kernel.solve import Shortcut
from maxmargin._solvers.linear.handover import newton_passes
from maxmargin._solvers.linear.solve import Method, solve
from maxmargin._solvers.solution import Start
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NotSeparableError, _TooCloseError

_MOST_CELLS = 5_000_000
# Newton's method factorises a matrix with the lesser of the rows and the features on each side.
_MOST_WEIGHTS = 1000
# The multipliers are the model here, and need far more digits than the gap alone would give them.
_TOL = 1e-10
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
    factorise = partial(_factorised, problem, threads)
    job = partial(_solve, dual, factorise, _TooCloseError, run, threads)
    return Shortcut(_BEFORE_FACTORISING + _work(n_rows, n_rows), job, is_exact=False)


def _work(n_rows: int, width: int) -> float:
    return 4 * newton_passes(min(n_rows, width), 1, n_rows * width, rotation=0) * n_rows * width


def _expanded(formula: Formula, X: Data, rows: Array) -> Floats:
    taken = as_dense(X[rows])
    return monomials(formula, taken.astype(np.float64))


def _factorised(problem: Problem, threads: Threads) -> Floats:
    """Pivoted Cholesky, on cosines so that a short row keeps its digits beside a long one."""
    everyone = np.arange(len(problem.dual.rows), dtype=np.uint32)
    block = problem.kernel.square_block(everyone, np.float64, threads)
    norms = np.sqrt(np.abs(block.diagonal()))
    norms[norms == 0] = 1.0
    factor, pivots, rank, _ = lapack.dpstrf(block / np.outer(norms, norms), 4 * EPSILON, lower=1)
    features = np.tril(factor)[np.argsort(pivots), : max(rank, 1)]
    return norms[:, None] * features


def _solve(
    dual: Dual, features_of: Callable[[], Floats], conflict: type[NotSeparableError], run: Run,
    threads: Threads,
) -> Start:  # fmt: skip
    features = features_of()
    own = replace(dual, points=dual.positions, totals=dual.totals or (0.0,))
    centre = bool(dual.totals) and not dual.includes_boundary
    data = LinearData.of(features, np.ones(len(features)), threads, centre=centre)
    examples = data.examples(data.matrix, own)
    objective = Objective.of(examples, 0.0 if dual.totals else math.inf)
    budget = replace(run.budget, tol=min(run.budget.tol, _TOL), max_iter=None)
    try:
        found = solve(objective, examples, None, Method("newton", budget, run.seed), threads)
    except NotSeparableError as error:
        raise conflict(dual.rows[error.rows]) from None
    return Start(support=dual.rows[found.support], dual_coef=found.dual_coef)
