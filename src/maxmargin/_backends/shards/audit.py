"""A check of some rows in extended precision, which shares no loop with the solvers."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from maxmargin._problems.dual import JointDual
from maxmargin._problems.linear import Examples, Objective
from maxmargin._rounding import EPSILON, EXTENDED, Estimate, sum_error
from maxmargin._sums import add_up
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

# Extended precision is about this many times as slow as a compiled pass, and blocks stay small.
_WORK_PER_VALUE = 400


@dataclass(frozen=True)
class Audit:
    """Sums over rows. Each `error` bounds that of the field before it."""

    loss: float
    loss_error: float
    gain: float
    gain_error: float
    dual_w: Array  # without the intercepts
    dual_w_error: Array
    sums: Array  # of the positive coefficients, and of the negative ones
    sums_error: Array
    extents: Array  # each feature's largest size, and last the margins'

    def __add__(self, other: "Audit") -> "Audit":
        *pairs, extents = zip(vars(self).values(), vars(other).values(), strict=True)
        return Audit(*(mine + theirs for mine, theirs in pairs), np.maximum(*extents))  # type: ignore[call-arg]

    def primal(self, objective: Objective, coef: Floats) -> Estimate:
        regulariser, intercepts = objective.regulariser(coef), coef[objective.n_features :]
        paid = np.multiply(objective.totals, intercepts) if any(objective.totals) else np.zeros(1)
        sizes = regulariser + self.loss + np.abs(paid).sum()
        error = self.loss_error + sum_error(coef.size) * sizes
        return Estimate(float(regulariser + self.loss + paid.sum()), float(error))

    def dual(self, objective: Objective) -> Estimate:
        gain, dual_w, error = self.dual_terms(objective)
        conjugate = (dual_w * dual_w).sum() / 2
        error = (error * (np.abs(dual_w) + error / 2)).sum() + gain.error
        return Estimate(float(gain.value - conjugate), float(error + EPSILON * conjugate))

    def dual_terms(self, objective: Objective) -> tuple[Estimate, Array, Array]:
        """Return the gain, the entries of w(alpha) that the dual pays for, and their errors.

        Whatever the totals are missed by could be given to any row, at a bounded price.
        """
        dual_w, error, gain_error = self.dual_w, self.dual_w_error, self.gain_error
        net, net_error = self.sums.sum(axis=0), self.sums_error
        if objective.has_free_intercept:
            misses = self.sums if len(objective.totals) == 2 else net
            miss = np.abs(misses - np.array(objective.totals)).sum() + np.sum(net_error)
            error = error + miss * self.extents[:-1].reshape(-1, *[1] * (error.ndim - 1))
            gain_error += miss * self.extents[-1]
        elif objective.has_intercept:
            constant = objective.intercept_penalty**-0.5
            dual_w = np.append(dual_w, constant * net)
            error = np.append(error, constant * net_error)
        return Estimate(self.gain, gain_error), dual_w, error


def audit(
    examples: Examples,
    w: Floats,
    intercepts: Array,
    dual_coef: Floats,
    threads: Threads,
    will_scale: bool,
) -> Audit:
    """`intercepts` are for the user's own columns. `dual_coef` has an entry for each multiplier.

    `will_scale` says that those will be multiplied by a factor, and so rounded again.
    """
    work = _WORK_PER_VALUE * (examples.matrix.row_size + 1) * (w.size // len(w))
    parts = threads.paced(len(examples), work)
    return add_up(
        _audit_block(examples[part], w, intercepts, dual_coef[part], will_scale) for part in parts
    )


def _audit_block(
    examples: Examples, w: Floats, intercepts: Array, dual_coef: Floats, will_scale: bool
) -> Audit:
    dual, matrix = examples.dual, examples.matrix
    X, coefs = matrix.take(dual.points, EXTENDED), dual_coef.astype(EXTENDED)
    sizes, alphas = abs(X).astype(np.float64), np.abs(dual_coef)
    # Some numbers are rounded to float64 once more than the audit can see.
    floor = EPSILON * ((dual.is_restated or not matrix.is_exact) + 2 * will_scale)
    along, down = (sum_error(n_terms, EXTENDED) + floor for n_terms in (len(w), len(dual)))

    shifted = intercepts + matrix.centre.astype(EXTENDED) @ w
    errors = sizes @ np.abs(w) + np.abs(matrix.centre) @ np.abs(w)
    if isinstance(dual, JointDual):
        shortfalls, margins = dual.shortfalls(X @ w + shifted), np.array([dual.margin])
        errors = 2 * along * (errors + np.abs(intercepts)).max(axis=1, keepdims=True)
    else:
        shortfalls, margins = dual.shortfalls(X @ w + dual.by_group(shifted)), np.abs(dual.margins)
        errors = along * (errors + np.abs(intercepts).max() + margins)
    loss = dual.losses(shortfalls).sum()
    extents = sizes.max(axis=0)
    return Audit(
        loss=loss,
        loss_error=dual.losses(shortfalls + errors).sum() - loss,
        gain=dual.gain(coefs),
        gain_error=(down + EPSILON / 2) * float((margins * alphas.T).sum()),
        dual_w=X.T @ coefs,
        dual_w_error=down * (sizes.T @ alphas),
        sums=np.array([np.maximum(coefs, 0).sum(axis=0), np.minimum(coefs, 0).sum(axis=0)]),
        sums_error=down * alphas.sum(axis=0),
        extents=np.append(
            extents.toarray() if scipy.sparse.issparse(X) else extents, margins.max()
        ),
    )
