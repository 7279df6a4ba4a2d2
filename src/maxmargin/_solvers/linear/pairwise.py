"""`solver="auto"` on a few rows: the kernel solver's pairwise steps, on all their inner products.

There, a Newton step costs far more in Python than in arithmetic, whereas thousands of pairwise
steps take one compiled call. They crawl on badly scaled data, so Newton's method stands by.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from maxmargin._compiled import smo
from maxmargin._solvers.driver import Bounds, Solver
from maxmargin._solvers.kernel.block import pairwise_steps
from maxmargin._solvers.linear.certificate import Certificate
from maxmargin._solvers.linear.newton import Newton
from maxmargin._solvers.linear.problem import Examples, Objective
from maxmargin._types import Floats

_MOST_ROWS, _MOST_VALUES = 256, 50_000
# Steps times rows. This takes about half as long as Newton's method would.
_WORK = 500_000


def suits_pairwise(objective: Objective, examples: Examples) -> bool:
    is_small = len(examples) <= _MOST_ROWS and examples.size <= _MOST_VALUES
    is_small &= objective.n_features <= _MOST_VALUES
    return is_small and not objective.joint_loss and not objective.is_hard


class Pairwise:
    max_iter, patience = Newton.max_iter, Newton.patience

    def __init__(
        self, certificate: Certificate, examples: Examples, alphas: Floats, tol: float,
        second: Callable[[], Solver],
    ) -> None:  # fmt: skip
        """`alphas` are those of the certificate's shards, and all zero."""
        self._certificate = certificate
        self._examples = examples
        self._alphas = alphas
        self._tol = tol
        self._second = second
        self._successor: Solver | None = None
        self._coef: Floats | None = None

    def advance(self) -> bool:
        if self._coef is None:
            self._coef = self._solve()
            return True
        self._successor = self._successor or self._second()
        return self._successor.advance()

    def certify(self) -> Bounds:
        if self._successor is not None:
            return self._successor.certify()
        assert self._coef is not None
        self._certificate.check(self._coef)
        return self._certificate.bounds

    def _solve(self) -> Floats:
        objective, examples = self._certificate.objective, self._examples
        box, signs, costs = objective.box, examples.labels, examples.costs
        X, is_free = examples.matrix.take(examples.rows), objective.has_free_intercept
        products = (X @ X.T).toarray() if scipy.sparse.issparse(X) else X @ X.T
        # A penalised intercept is the weight of one more feature, which is constant.
        constant = 0.0 if is_free else 1 / objective.intercept_penalty
        coefs, ends = np.zeros(len(signs)), box.limit * costs * signs
        bounds = np.minimum(ends, 0), np.maximum(ends, 0)
        duals = smo.Duals(coefs, float(box.margin) * signs, *bounds, box.smoothing / costs)
        floor = self._tol * box.margin / (10 * max(1.0, costs.max()))
        block = np.add(products, constant, order="C")
        pairwise_steps(block, duals, is_free, 0.0, floor, _WORK // len(signs))
        np.minimum(np.abs(coefs) / costs, box.limit, out=self._alphas)
        coef = np.append(coefs @ X, constant * coefs.sum())
        if is_free:
            coef[-1] = smo.best_intercept(box, signs, costs, products @ coefs, 0.0)
        return coef
