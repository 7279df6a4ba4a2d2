"""`solver="auto"` on wide data: coordinate descent, until Newton's method promises to be sooner."""

import math
from collections.abc import Callable

from maxmargin._problems.linear import Objective, Scale
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.coordinate.descent import CoordinateDescent
from maxmargin._solvers.driver import Solver
from maxmargin._solvers.newton.rounds import Newton
from maxmargin._solvers.newton.step import (
    DEAR_FACTORISATION,
    MAX_DIRECT_SIZE,
    factorisation_passes,
)

# On long rows, coordinate descent seldom needs fewer passes than this.
_NEWTON_FIRST_UP_TO = 150
_BY_CONJUGATE_GRADIENTS = 500
# Over a whole run, the Gram matrices of dense rows cost this many passes for each feature.
_GRAM_PASSES = 0.15


def newton_goes_first(newton_cost: float, scale: Scale, objective: Objective) -> bool:
    """Descent is quickest on short rows, where a bound or the smoothing soon stops each step."""
    on_short_rows = 50 + 25 * scale.cost * scale.squared_norm / objective.score_unit
    grams = _GRAM_PASSES * scale.is_dense * objective.n_features
    return newton_cost <= min(_NEWTON_FIRST_UP_TO, on_short_rows - grams)


def newton_passes(n_weights: int, n_classes: int, pass_size: float, rotation: float) -> float:
    """Estimate the time that Newton's method takes, in passes of coordinate descent.

    `rotation` is the work of finding the rows' space, if it is to run there.
    """
    factorisation = factorisation_passes(n_weights, n_classes, pass_size)
    if n_weights > MAX_DIRECT_SIZE or (factorisation > DEAR_FACTORISATION and not rotation):
        return _BY_CONJUGATE_GRADIENTS
    return 40 + 40 * factorisation + rotation / 4 / max(pass_size, 20_000)


class Handover:
    max_iter = CoordinateDescent.max_iter
    patience = CoordinateDescent.patience + Newton.patience

    def __init__(
        self, first: CoordinateDescent, second: Callable[[], Solver], newton_cost: float, tol: float
    ) -> None:
        """`newton_cost` is the estimate of `newton_passes`."""
        self._solver: Solver = first
        self._second, self._newton_cost, self._tol = second, newton_cost, tol
        self._gaps: list[tuple[float, float]] = []
        self._is_due = False

    def advance(self) -> bool:
        if self._is_due:
            self._solver, self._is_due = self._second(), False
        return self._solver.advance()

    def certify(self) -> Bounds:
        bounds = self._solver.certify()
        if isinstance(self._solver, CoordinateDescent):
            self._gaps.append((self._solver.passes, min(max(bounds.gap, self._tol), 1.0)))
            self._is_due = self._is_too_slow()
        return bounds

    def _is_too_slow(self) -> bool:
        passes = self._gaps[-1][0]
        if passes > 2 * self._newton_cost or len(self._gaps) >= CoordinateDescent.patience:
            return True
        # Early forecasts are rough, so they must be far out to count.
        allowed = self._newton_cost / 4 if passes > self._newton_cost else 2 * self._newton_cost
        return passes > self._newton_cost / 10 and self._passes_to_go() > allowed

    def _passes_to_go(self) -> float:
        """Extrapolate from the later half of the checks so far."""
        (then, earlier_gap), (now, gap) = self._gaps[(len(self._gaps) - 1) // 2], self._gaps[-1]
        if gap >= earlier_gap:
            return math.inf if len(self._gaps) > 2 else 0.0
        return (now - then) * math.log(gap / self._tol) / math.log(earlier_gap / gap)
