"""`solver="auto"` on a few rows: the kernel solver's pairwise steps, on all their inner products.

There, a Newton step costs far more in Python than in arithmetic, whereas thousands of pairwise
steps take one compiled call. They crawl on badly scaled data, so Newton's method stands by.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from maxmargin._problems.dual import Dual
from maxmargin._solvers.certificate import best_intercepts
from maxmargin._solvers.driver import Bounds, Solver
from maxmargin._solvers.kernel.block import UNBOUNDED, pairwise_steps
from maxmargin._solvers.kernel.iterate import Iterate
from maxmargin._solvers.linear.newton import Newton
from maxmargin._solvers.linear.workspace import Workspace
from maxmargin._threads import WORK_PER_CALL
from maxmargin._types import Floats

_MOST_ROWS, _MOST_VALUES = 256, 50_000
# With more features than rows, the inner products are less to read than the rows are.
_MOST_WIDE_ROWS = 1024
# Steps times rows, at least and for each value in X. This takes half as long as the others would.
_WORK, _WORK_PER_VALUE = 500_000, 20


def suits_pairwise(space: Workspace) -> bool:
    examples, dual = space.examples, space.examples.dual
    is_small = len(examples) <= _MOST_ROWS and examples.size <= _MOST_VALUES
    is_small &= space.objective.n_features <= _MOST_VALUES
    is_wide = len(examples) <= min(_MOST_WIDE_ROWS, examples.matrix.row_size)
    is_wide &= examples.matrix.is_dense
    return (is_small or is_wide) and isinstance(dual, Dual) and not dual.is_hard and not dual.mass


class Pairwise:
    def __init__(self, space: Workspace, tol: float, second: Callable[[], Solver]) -> None:
        """The workspace's multipliers are all zero."""
        self._space, self._tol, self._second = space, tol, second
        self._successor: Solver | None = None
        self._coef: Floats | None = None

    @property
    def max_iter(self) -> int:
        return (self._successor or Newton).max_iter

    @property
    def patience(self) -> int:
        return (self._successor or Newton).patience

    def advance(self) -> bool:
        if self._coef is None:
            self._coef = self._solve()
            return True
        self._successor = self._successor or self._second()
        return self._successor.advance()

    def certify(self) -> Bounds:
        if self._successor is not None:
            return self._successor.certify()
        coef = self._space.objective.first_coef() if self._coef is None else self._coef
        self._space.checker.check(coef)
        return self._space.checker.bounds

    def _solve(self) -> Floats:
        objective, examples = self._space.objective, self._space.examples
        dual, is_free = examples.dual, objective.has_free_intercept
        assert isinstance(dual, Dual)
        X, products = examples.matrix.take(dual.points), np.zeros((len(dual), len(dual)))
        if scipy.sparse.issparse(X):
            products = (X @ X.T).toarray()
        else:
            for part in self._space.threads.paced(X.shape[1], products.size / 50):
                products += X[:, part] @ X[:, part].T
        # A penalised intercept is the weight of one more feature, which is constant.
        constant = 0.0 if is_free else 1 / objective.intercept_penalty
        coefs = np.zeros(len(dual))
        iterate = Iterate(dual if is_free else dual.without_intercept(), coefs)
        floor = self._tol * dual.score_unit / (10 * max(1.0, dual.costs.max()))
        block = np.add(products, constant, order="C")
        work = min(max(_WORK, _WORK_PER_VALUE * examples.size), WORK_PER_CALL)
        pairwise_steps(block, iterate.whole, 0.0, floor, int(work // len(dual)))
        if not np.abs(coefs).sum() < UNBOUNDED:  # Rounding has made the products indefinite.
            return objective.first_coef()
        np.minimum(np.abs(coefs) / dual.costs, dual.box.limit, out=self._space.alphas)
        coef = np.append(coefs @ X, constant * coefs.sum())
        if is_free:
            guess = np.array([dual.score_centre])
            coef[-1] = best_intercepts(dual, coefs, products @ coefs, guess, self._tol)[0]
        return coef
