"""Some whole queries, and the sums over their pairs that Newton's method asks for."""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin._arrays import as_dense
from maxmargin._backends.cpu.dual import Box
from maxmargin._backends.cpu.ranks import (
    BAND,
    BAND_SHORTFALL,
    BAND_SQUARE,
    BEYOND,
    BEYOND_SHORTFALL,
    Window,
)
from maxmargin._matrix import Matrix
from maxmargin._problems.pairs import Pairs, RankingProblem
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

_COLUMNS_AT_A_TIME = 32


@dataclass(slots=True)
class PairSums:
    """Sums over the multipliers that a smoothed loss gives the pairs."""

    dual_w: Floats  # with a 0 in the intercept's place
    mass: float
    squares: float  # of `alpha^2 / cost`

    def __add__(self, other: "PairSums") -> "PairSums":
        return PairSums(
            self.dual_w + other.dual_w, self.mass + other.mass, self.squares + other.squares
        )


class QueryShard:
    """Its line search and its Gram product are those of `linear.shards.Shard`."""

    def __init__(
        self, problem: RankingProblem, own: Array, matrix: Matrix, threads: Threads
    ) -> None:
        terms: list[Array] = [problem.rows, problem.queries, problem.grades, problem.weights]
        self._problem, self._threads = problem, threads
        self.pairs = pairs = Pairs(*(term[own] for term in terms))
        self._X = matrix.take(pairs.rows)
        if matrix.is_dense:  # What a query's rows share, such as its own features, then drops out.
            self._X -= self._X[pairs.queries.starts[pairs.queries.owners]]
        self._best = np.zeros(len(pairs))

    def measure(self, coef: Floats, smoothing: float) -> PairSums:
        """Move to a model, under the loss with this smoothing."""
        self._scores, self._smoothing = self._X @ coef[:-1], smoothing
        self._window, self._order = self._sorted(self._scores)
        sums = self.pairs.sums(self._window, self._order, both_sides=True)
        self._coefs, self._degrees = self._net(sums), sums[..., BAND].sum(axis=0)
        C = self._problem.C
        upper, self._gross = sums[0].sum(axis=0), self._by_side(sums).sum(axis=0)
        mass = upper[BEYOND] + upper[BAND_SHORTFALL] / smoothing
        squares = upper[BEYOND] + upper[BAND_SQUARE] / smoothing**2
        return PairSums(np.append(self._coefs @ self._X, 0.0), C * mass, C * squares)

    def term_sizes(self) -> Floats:
        """Return the sum of the sizes of the terms in each entry of the last w(alpha)."""
        return self._gross @ abs(self._X)

    def losses(self, stretch: float, error: float) -> Floats:
        """Return the true loss of a multiple of the model, and that if each score errs so much."""
        problem, scores = self._problem, stretch * self._scores
        windows = (
            Window(scores, problem.margin + more, float(_width(problem.box)))
            for more in (0, 2 * error)
        )
        sums = np.array([self.pairs.sums(window, self._order)[0].sum(axis=0) for window in windows])
        loss, smoothing = sums[:, BEYOND_SHORTFALL], problem.box.smoothing
        if smoothing:
            loss = loss - smoothing / 2 * sums[:, BEYOND] + sums[:, BAND_SQUARE] / (2 * smoothing)
        return problem.C * loss

    def keep(self) -> None:
        self._best = self._coefs

    def dual_point(self) -> tuple[Array, Floats]:
        return self.pairs.rows[self._best != 0], self._best[self._best != 0]

    def curvature(self, whole_gram: bool) -> Floats:
        """Return the Gram matrix of the band's differences, or about its diagonal."""
        X, C, n_features = self._X, self._problem.C, self._X.shape[1]
        if not whole_gram:
            return np.append(C * self._degrees @ (X * X), 0.0)
        gram, band = np.zeros((n_features + 1,) * 2), np.flatnonzero(self._degrees)
        in_band = X[band]
        for start in range(0, n_features * bool(len(band)), _COLUMNS_AT_A_TIME):
            self._threads.checkpoint()
            part = slice(start, min(start + _COLUMNS_AT_A_TIME, n_features))
            bent = self.pairs.differences(self._window, self._order, as_dense(X[:, part]))
            gram[:-1, part] = C * (in_band.T @ bent[band])
        return gram

    def gram_product(self, vector: Floats) -> Floats:
        bent = self.pairs.differences(self._window, self._order, (self._X @ vector[:-1])[:, None])
        return np.append(self._problem.C * bent[:, 0] @ self._X, 0.0)

    def set_direction(self, direction: Floats) -> Floats:
        self._rates = self._X @ direction[:-1]
        return self.line_derivatives(1.0)

    def line_derivatives(self, length: float) -> Floats:
        self._threads.checkpoint()
        rates, (window, order) = self._rates, self._sorted(self._scores + length * self._rates)
        change = (self._coefs - self._net(self.pairs.sums(window, order, both_sides=True))) @ rates
        bend = rates @ self.pairs.differences(window, order, rates[:, None])[:, 0]
        return np.array([change, self._problem.C * bend / self._smoothing])

    def _sorted(self, scores: Floats) -> tuple[Window, Array]:
        """Scores go on a grid that makes their differences exact: both rows see one multiplier."""
        margin, width = self._problem.margin, self._smoothing * self._problem.box.limit
        coarse = math.ldexp(3.0, math.frexp(float(np.abs(scores).max()) + margin)[1])
        return Window(
            scores + coarse - coarse, margin + coarse - coarse, float(width)
        ), scores.argsort()

    def _net(self, sums: Floats) -> Floats:
        upper, lower = self._by_side(sums)
        return upper - lower

    def _by_side(self, sums: Floats) -> Floats:
        """Return each row's multipliers in all, as the upper row and as the lower."""
        return self._problem.C * (sums[..., BEYOND] + sums[..., BAND_SHORTFALL] / self._smoothing)


def _width(box: Box) -> float:
    return box.smoothing and box.smoothing * box.limit
