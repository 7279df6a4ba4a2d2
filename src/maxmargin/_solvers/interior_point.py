"""A primal-dual interior-point method, for the problems on which Newton's method stalls.

With `A = sign * [x, 1]`, it follows the solutions of these equations as `mu` falls to 0:

    penalties * coef + totals = A' alpha
    margin - A coef - ridge * alpha + surplus - slack = 0
    alpha * surplus = mu,  and  (limit - alpha) * slack = mu

Every step factorises all the rows, so it is slow. But each multiplier keeps its own digits however
small it is, and a QR factorisation bears columns that a Gram matrix would lose to rounding.

Mehrotra, On the implementation of a primal-dual interior point method, 1992.
Ferris and Munson, Interior-point methods for massive support vector machines, 2002.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._problems.dual import Dual
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job
from maxmargin._solvers.workspace import Workspace
from maxmargin._types import Array, Floats

# A step goes this share of the way to the nearest bound.
_STEP_FRACTION = 0.995
# Beyond this range of `mu`, products underflow and nothing is left to gain.
_LEAST_MU = 1e-100

System = Callable[[Floats, Floats], tuple[Floats, Floats]]


def by_interior_point(job: Job) -> Solution:
    return job.turn.space.attempt(job, lambda space, coef, _: InteriorPoint(space, coef))


class InteriorPoint(Solver):
    """`_distances` has a row for alpha, and one for `limit - alpha` if there is a limit.

    `_prices` has the same rows, for the surplus and the slack.
    """

    max_iter, patience = 200, 80  # It takes long to overtake the best bounds of the first solver.

    _mu_unit: float

    def __init__(self, space: Workspace, start: Floats) -> None:
        """It can't go on from a start, but the checker keeps that until a better model comes."""
        space.checker.check(start)
        objective, dual = space.objective, space.examples.dual
        assert isinstance(dual, Dual)
        self._space, self._dual, self.coef = space, dual, objective.first_coef()
        X = space.examples.matrix.take(dual.points)
        groups = np.zeros((len(dual), len(dual.groups) * objective.has_intercept))
        for g in range(groups.shape[1]):
            groups[dual.groups[g], g] = 1.0
        X = as_dense(X)
        self._A = dual.signs[:, None] * np.hstack([X, groups])
        size = self._A.shape[1]
        self._penalties = objective.penalties()[:size]
        self._totals = np.append(np.zeros(objective.n_features), objective.totals)[:size]
        self._sides = np.array([[1.0], [-1.0]])[: 1 + (dual.box.limit < np.inf)]
        self._margins, self._ridges = dual.margins, dual.box.smoothing / dual.costs
        self._begin(np.tile(min(dual.box.limit, 1) * dual.costs / 2, (len(self._sides), 1)))

    def advance(self) -> bool:
        distances, prices = self._distances, self._prices
        products = distances * prices
        if products.mean() < _LEAST_MU * self._mu_unit:
            return True
        direction = self._linearised()
        _, moves, changes = direction(-products)
        length = min(1.0, _longest(distances, moves), _longest(prices, changes))
        foreseen = (distances + length * moves) * (prices + length * changes)
        mu = products.mean() * (foreseen.mean() / products.mean()) ** 3
        step, moves, changes = direction(mu - products - length * moves * changes)
        length = min(
            1.0,
            _STEP_FRACTION * _longest(distances, moves),
            _STEP_FRACTION * _longest(prices, changes),
        )
        if np.isfinite(step).all():
            # Of a distance and its price, the one that is bound for 0 falls faster.
            self._is_at_bound = moves / distances < np.minimum(changes / prices, -0.5)
            self.coef[: len(step)] += length * step
            distances += length * moves
            prices += length * changes
        return True

    def certify(self) -> Bounds:
        """Multipliers are put on the bounds that they are bound for, or all rows would support."""
        space, dual = self._space, self._dual
        alphas = np.minimum(self._distances[0, : len(dual)] / dual.costs, dual.box.limit)
        ends = [0, dual.box.limit][: 1 + (dual.box.limit < np.inf)]
        space.alphas[...] = np.select(
            list(self._is_at_bound[: len(ends), : len(dual)]), ends, alphas
        )
        space.checker.check(self._model())
        return space.checker.bounds

    def _begin(self, distances: Floats) -> None:
        self._distances = distances
        self._prices = np.full_like(distances, self._space.objective.score_unit)
        self._is_at_bound = np.zeros(distances.shape, bool)
        self._mu_unit = float((distances * self._prices).mean())

    def _linearised(self) -> Callable[[Floats], tuple[Floats, Floats, Floats]]:
        """Return a function from changes in the products to those in coef, distances and prices."""
        sides, ridges = self._sides, self._ridges
        distances, prices, coef = self._distances, self._prices, self.coef[: self._A.shape[1]]
        ascent = self._margins - self._times(coef) - ridges * distances[0]
        ascent += (sides * prices).sum(axis=0)
        gradient = self._penalties * coef + self._totals - self._combined(distances[0])
        solve = self._system(1 / (ridges + (prices / distances).sum(axis=0)))

        def direction(wanted: Floats) -> tuple[Floats, Floats, Floats]:
            step, moves = solve(ascent + (sides * wanted / distances).sum(axis=0), gradient)
            return step, sides * moves, (wanted - prices * sides * moves) / distances

        return direction

    def _model(self) -> Floats:
        return self.coef.copy()

    def _times(self, coef: Floats) -> Floats:
        return self._A @ coef

    def _combined(self, alphas: Floats) -> Floats:
        return alphas @ self._A

    def _system(self, weights: Floats) -> System:
        return factorised(self._A, weights, self._penalties)


def factorised(A: Floats, weights: Floats, penalties: Floats) -> System:
    """Return a function from a goal and a gradient to the step and the moves for which

    moves = weights * (goal - A step),  and  penalties * step + gradient = A' moves
    """
    roots = weights**0.5
    Q, R, pivots = _factorise(np.vstack([roots[:, None] * A, np.diag(penalties**0.5)]))
    Q = Q[: len(A)]

    def solve(goal: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        rotated_gradient = scipy.linalg.solve_triangular(
            R, gradient[pivots], trans="T", check_finite=False
        )
        rotated, step = (roots * goal) @ Q - rotated_gradient, np.empty(len(gradient))
        step[pivots] = scipy.linalg.solve_triangular(R, rotated, check_finite=False)
        return step, roots * (roots * goal - Q @ rotated)

    return solve


def _factorise(matrix: Floats) -> tuple[Floats, Floats, Array]:
    """Sorting the rows and pivoting keep the light rows' digits beside the heavy ones."""
    order = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    Q, R, pivots = scipy.linalg.qr(
        matrix[order], overwrite_a=True, mode="economic", pivoting=True, check_finite=False
    )
    return Q[np.argsort(order)], R, pivots


def _longest(values: Floats, changes: Floats) -> float:
    """Return the length of step at which the first value would reach 0."""
    fastest = float((-changes / values).max())
    return 1 / fastest if fastest > 0 else np.inf
