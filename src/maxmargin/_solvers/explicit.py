"""A kernel problem, solved as a linear one on explicit features.

On raw data a kernel's entries may be huge and its rank low, so that pairwise steps crawl. Newton's
method minds neither.

Fine and Scheinberg, Efficient SVM training using low-rank kernel representations, 2001.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from maxmargin._arrays import as_dense, on_host
from maxmargin._kernels.polynomial import monomials
from maxmargin._rounding import EPSILON
from maxmargin._solvers.restating import judged, solve_on
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.stage import Job
from maxmargin._types import Floats
from maxmargin.errors import NotSeparableError, _TooCloseError

# The multipliers are the model here, and need far more digits than the gap alone would give them.
_TOL = 1e-10


def on_monomials(job: Job) -> Solution:
    space = job.turn.space
    X = as_dense(on_host(space.X[job.dual.rows])).astype(np.float64)
    return _solve(job, monomials(space.function.formula, X), NotSeparableError)


def on_a_factor(job: Job) -> Solution:
    """Pivoted Cholesky, on cosines so that a short row keeps its digits beside a long one."""
    block = job.turn.space.kernel.square_block(job.dual.rows, np.float64, job.threads)
    norms = np.sqrt(np.abs(block.diagonal()))
    norms[norms == 0] = 1.0
    factor, pivots, rank, _ = lapack.dpstrf(block / np.outer(norms, norms), 4 * EPSILON, lower=1)
    features = np.tril(factor)[np.argsort(pivots), : max(rank, 1)]
    return _solve(job, norms[:, None] * features, _TooCloseError)


def _solve(job: Job, features: Floats, conflict: type[NotSeparableError]) -> Solution:
    dual, is_free = job.dual, job.turn.space.has_free_intercept
    try:
        found = solve_on(
            job, features, replace(dual, points=dual.positions), None, tol=_TOL,
            intercept_penalty=0.0 if is_free else math.inf,
            centre=is_free and not dual.includes_boundary,
        )  # fmt: skip
    except NotSeparableError as error:
        raise conflict(dual.rows[error.rows]) from None
    return judged(job, Start(support=dual.rows[found.support], dual_coef=found.dual_coef), found)
