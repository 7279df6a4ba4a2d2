"""Chooses the vectors of a reduced model, a tenth at a time.

After each fit, candidates are drawn in proportion to their multipliers. One Newton step forecasts
how far each would lower the objective, with all other coefficients free to follow. The best is
taken, the others' forecasts are updated for it, and so on. Then the model is fitted again.

Keerthi, Chapelle and DeCoste, Building support vector machines with reduced classifier
complexity, 2006. They add one vector at a time, for one problem.
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse
from scipy.linalg import cho_factor, solve_triangular
from sklearn.exceptions import ConvergenceWarning

from maxmargin._caller import warn
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._solvers import driver
from maxmargin._solvers.duals import Duals, Smoothed
from maxmargin._solvers.linear_data import LinearData
from maxmargin._solvers.linear_space import LinearSpace
from maxmargin._solvers.reduced.basis import Basis
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Run
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats, Indices

_N_ROUNDS, _FEWEST_CANDIDATES, _CANDIDATES_EACH = 10, 600, 3
# The fits along the way are rough, and their loss is rounded so that it has a curvature.
_TOL, _SMOOTHING = 0.03, 2.0
# The curvature is that of a sample of the rows: this many for each vector and candidate.
_ROWS_EACH = 4
# A vector must lie this far outside the others' span, as a share of its squared norm.
_LEAST_NOVELTY = 1e-7
_VALUES_AT_A_TIME = 2**20
# Of `max_time`. Past it, all the vectors that are left are chosen at once.
_SHARE_OF_TIME = 0.4
_HURRIED = (
    "The solver reached max_time's share for choosing the vectors, and took the rest at once. "
    "Better ones may exist, whatever the gap. Raise max_time."
)


def choose(
    kernel: KernelMatrix, rows: Indices, duals: Duals, intercept_penalty: float, count: int,
    run: Run, threads: Threads,
) -> tuple[Basis, Solutions]:  # fmt: skip
    """`duals` know `rows` by their positions. Also return the last fit, as a start for the next."""
    budget, rng = run.budget, np.random.default_rng(run.seed)
    max_time = budget.max_time and _SHARE_OF_TIME * budget.max_time
    run = Run(replace(budget, tol=_TOL, max_iter=None, max_time=max_time), run.seed, False)
    duals = Smoothed(duals, _SMOOTHING)
    basis = Basis(kernel, rows[:0], np.empty((0, 0)))
    features, starts = np.zeros((len(rows), 1)), None
    while True:
        data = LinearData.of(features, np.ones(len(rows)), threads)
        found = driver.solve(LinearSpace(data, intercept_penalty), duals, starts, run, threads)
        n_left = count - (size := len(basis.vectors))
        n_new = min(n_left, math.ceil(count / _N_ROUNDS))
        if run.budget.seconds_left <= 0 and n_new < n_left:
            n_new = n_left
            warn(_HURRIED, ConvergenceWarning)
        pulls, bends = _pulls(found, len(rows)), _bends(found, duals)
        basis = _grown(basis, rows, features[:, :size], pulls, bends, n_new, rng, threads)
        starts = found.widened(len(basis.vectors))
        if n_new == n_left or len(basis.vectors) == size:
            return basis, starts
        features = np.hstack([features[:, :size], basis.coordinates(rows, threads, size)])


def _pulls(found: Solutions, n_rows: int) -> Data:
    """Return each problem's multipliers, which are its loss's slopes."""
    owners, support, values = found.entries(range(len(found)))
    return scipy.sparse.csc_array((values, (owners, support)), (len(found), n_rows))


def _bends(found: Solutions, duals: Duals) -> Floats:
    """Return the loss's curvature at each row, as a mean over the problems."""
    bends = np.zeros(len(duals.rows))
    for k in range(len(duals)):
        dual, coefs = duals[k], np.zeros(len(bends))
        coefs[found.supports[k]] = found.dual_coefs[k]
        alphas = coefs[dual.points] * dual.signs / dual.costs
        is_bent = (alphas > 0) & (alphas < 0.99 * dual.box.limit)
        np.add.at(bends, dual.points[is_bent], dual.costs[is_bent] / dual.box.smoothing)
    return bends / len(duals)


def _grown(
    basis: Basis, rows: Indices, features: Floats, pulls: Data, bends: Floats, n_new: int,
    rng: np.random.Generator, threads: Threads,
) -> Basis:  # fmt: skip
    kernel, sizes = basis.kernel, np.ravel(abs(pulls).sum(axis=0))
    shuffled = rng.permutation(len(rows))
    order = shuffled[np.argsort(-sizes[shuffled] / rng.exponential(size=len(rows)), kind="stable")]
    order = order[~np.isin(rows[order], basis.vectors) & (kernel.norms(rows)[order] > 0)]
    places = order[: max(_FEWEST_CANDIDATES, _CANDIDATES_EACH * n_new)]
    if not len(places):
        return basis
    candidates, known = rows[places], features[places]
    block = kernel.square_block(candidates, np.float64, threads)
    slopes = _slopes(kernel, rows, pulls, candidates, threads) - (pulls @ features) @ known.T

    bent = shuffled[bends[shuffled] > 0]
    sample = np.sort(bent[: _ROWS_EACH * (len(basis.vectors) + len(places))])
    weights = bends[sample] * len(bent) / max(1, len(sample))
    own = kernel.block_in_threads(rows[sample], candidates, np.float64, threads)
    curvature = _curvature(features[sample], own, weights, known, block)

    floors = _LEAST_NOVELTY * block.diagonal()
    chosen, corner = _best(slopes, curvature, block - known @ known.T, floors, n_new)
    factor = np.block(
        [[basis.factor, np.zeros((known.shape[1], len(chosen)))], [known[chosen], corner]]
    )
    return Basis(kernel, np.append(basis.vectors, candidates[chosen]), factor)


def _slopes(
    kernel: KernelMatrix, rows: Indices, pulls: Data, candidates: Indices, threads: Threads
) -> Floats:
    """Return `pulls @ K[rows][:, candidates]`."""
    support, step = np.flatnonzero(np.diff(pulls.indptr)), _VALUES_AT_A_TIME // len(candidates) + 1

    def add_up(top: int) -> Floats:
        threads.checkpoint()
        own = support[top : top + step]
        return pulls[:, own] @ kernel.block(rows[own], candidates, np.float64)

    none = np.zeros((pulls.shape[0], len(candidates)))
    return sum(threads.map(add_up, range(0, len(support), step)), none)


def _curvature(
    features: Floats, columns: Floats, weights: Floats, known: Floats, block: Floats
) -> Floats:
    """Return the Hessian in the candidates' coefficients, with the others and the intercept free.

    `known` are the candidates' own features, and `block` is the kernel among them.
    """
    roots = np.sqrt(weights)[:, None]
    old, new = np.hstack([roots * features, roots]), roots * columns
    hessian, cross = old.T @ old + np.eye(old.shape[1]), old.T @ new  # The last 1 is a guard.
    cross[:-1] += known.T
    shared = solve_triangular(cho_factor(hessian, lower=True)[0], cross, lower=True)
    return block + new.T @ new - shared.T @ shared


def _best(
    slopes: Floats, curvature: Floats, novelty: Floats, floors: Floats, count: int
) -> tuple[Array, Floats]:
    """Pivoted Cholesky on two matrices at once. Return the pivots, and their factor of `novelty`.

    That is the kernel among the candidates, less its part in the span so far.
    """
    matrices, chosen = np.stack([curvature, novelty]), list[int]()
    factors, left = np.zeros((2, count, len(floors))), matrices.diagonal(0, 1, 2).copy()
    for k in range(count):
        if not (is_open := (left > floors).all(axis=0)).any():
            break
        gains = np.einsum("pc,pc->c", slopes, slopes) / np.where(is_open, left[0], 1.0)
        chosen.append(best := int(np.where(is_open, gains, -1.0).argmax()))
        roots = np.sqrt(left[:, [best]])
        earlier = (factors[:, None, :k, best] @ factors[:, :k])[:, 0]
        factors[:, k] = (matrices[:, best] - earlier) / roots
        slopes = slopes - np.outer(slopes[:, best] / roots[0], factors[0, k])
        left -= factors[:, k] ** 2
    return np.array(chosen, np.intp), np.tril(factors[1, : len(chosen)][:, chosen].T)
