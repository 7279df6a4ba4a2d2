"""Joins the subproblems' solutions into a scorer."""

from dataclasses import replace

import numpy as np
import scipy.sparse

from maxmargin._arrays import on_host
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._limits import require_memory
from maxmargin._model.scorers import LinearScorer, Scorer
from maxmargin._model.support import Support, SupportCounts
from maxmargin._model.votes import class_pairs
from maxmargin._proof.bounds import needs_extended_scores
from maxmargin._solvers.linear_data import LinearLayout
from maxmargin._solvers.solutions import Solutions
from maxmargin._types import Array, Data, Floats

# Among many outputs, a row supports few. From this many cells, only the non-zeros are kept.
_SPARSE_FROM = 2**16
_PAIRS_AT_A_TIME = 1024


def linear_scorer(
    plan: Plan,
    layout: LinearLayout,
    solutions: Solutions,
    support: Support | SupportCounts | None,
) -> LinearScorer:
    coef, intercept = layout.to_model(solutions)
    return LinearScorer(
        plan.reduction.spread(coef), plan.reduction.spread_intercepts(intercept), support
    )


def as_proven(scorer: Scorer, solutions: Solutions, tol: float) -> tuple[Scorer, Solutions]:
    """Make the gaps hold for the scorer's own scores: widen the former, or refine the latter."""
    if not (audited := solutions.figures["scoring_error"].nonzero()[0].tolist()):
        return scorer, solutions
    if any(needs_extended_scores(solutions.bounds(k), tol) for k in audited):
        return replace(scorer, is_extended=True), solutions
    widened = solutions[:]
    for k in audited:
        bounds = solutions.bounds(k).in_float64()
        widened.figures["allowance"][k] = bounds.allowance
        widened.figures["error"][k] = bounds.error
    return scorer, widened


def plain_support(plan: Plan, targets: Targets, solutions: Solutions) -> Support:
    """Return the support in the order of the rows, with a row of coefficients for each output."""
    rows, dual_coef = _merged(plan, solutions, len(targets.weights), may_be_sparse=True)
    counts = np.bincount(plan.strata(targets)[rows], minlength=plan.n_strata)
    return Support(counts=counts, rows=rows, dual_coef=dual_coef)


def require_room_for_support(plan: Plan, targets: Targets) -> None:
    """Any row may become a vector, and `kernel_support` makes a copy as it sorts them."""
    n_each = plan.n_strata - 1 if plan.reduction.is_pairwise else plan.reduction.n_outputs
    what = f"{n_each:,} coefficients for each of {len(targets.rows):,} rows"
    require_memory(2 * n_each * len(targets.rows), what, "Use LinearSVC or merge rare classes")


def kernel_support(
    plan: Plan, targets: Targets, solutions: Solutions, X: Data, keeps_vectors: bool = True
) -> Support:
    """Return the support as scikit-learn's kernel models hold it: by class, with its vectors."""
    strata, reduction = plan.strata(targets), plan.reduction
    # In a reduced model, every pair of classes uses every vector.
    if is_packed := reduction.is_pairwise and "greedy" not in solutions.stages:
        rows, dual_coef = _packed(plan, strata, solutions)
    else:
        rows, dual_coef = _merged(plan, solutions, len(strata), may_be_sparse=False)
    order = (own := strata[rows]).argsort(kind="stable")
    rows = rows[order].astype(np.int32)
    vectors = on_host(X[rows]) if keeps_vectors else np.empty((0, 0))
    return Support(
        counts=np.bincount(own, None, plan.n_strata).astype(np.int32),
        rows=rows,
        dual_coef=dual_coef.take(order, axis=1),
        is_packed=is_packed,
        vectors=vectors.astype(np.float64, copy=False) if vectors.ndim == 2 else vectors,
        training_shape=X.shape,
    )


def _merged(
    plan: Plan, solutions: Solutions, n_rows: int, may_be_sparse: bool
) -> tuple[Array, Data]:
    """Return the rows that support any subproblem, and their coefficients in each output."""
    reduction = plan.reduction
    if len(solutions) == 1:
        dual_coef = reduction.spread(np.array(solutions.dual_coefs[0].T, copy=None, ndmin=2))
        return solutions.supports[0].astype(np.intp), dual_coef
    owners, support, values = solutions.entries(range(len(solutions)))
    is_support = np.zeros(n_rows, dtype=bool)
    is_support[support] = True
    rows, positions = is_support.nonzero()[0], is_support.cumsum() - 1
    places = reduction.outputs[owners], positions[support]
    shape = reduction.n_outputs, len(rows)
    if may_be_sparse and shape[0] * shape[1] >= max(_SPARSE_FROM, 2 * len(values)):
        return rows, scipy.sparse.csr_array((values, places), shape)
    dual_coef = np.zeros(shape)
    dual_coef[places] = values
    return rows, dual_coef


def _packed(plan: Plan, codes: Array, solutions: Solutions) -> tuple[Array, Floats]:
    packed = np.zeros((plan.n_strata - 1, len(codes)))
    for start in range(0, len(solutions), _PAIRS_AT_A_TIME):
        owners, rows, values = solutions.entries(range(len(solutions))[start:][:_PAIRS_AT_A_TIME])
        outputs = plan.reduction.outputs[start + owners]
        first, second = (sides[outputs] for sides in class_pairs(plan.n_strata))
        packed[np.where(codes[rows] == first, second - 1, first), rows] = values
    rows = np.flatnonzero(packed.any(axis=0))
    return rows, packed.take(rows, axis=1)
