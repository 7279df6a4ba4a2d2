"""The rounds of `newton.rounds`, under a penalty with an L1 part.

A round's problem is still smooth but for the penalty, so it is solved by proximal Newton steps.

Lee, Sun and Saunders, Proximal Newton-type methods for minimizing composite functions, 2014.
"""

from maxmargin._backends.shards.base import Move
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.l1.step import OrthantStep
from maxmargin._solvers.l1.sweeps import orthant
from maxmargin._solvers.newton.rounds import Newton, Round
from maxmargin._types import Floats


class ProximalNewton(Newton):
    _step: OrthantStep
    _longest_step = 1.0  # Beyond that, a weight could leave its orthant.

    def __init__(self, space: L1Workspace, coef: Floats, tol: float, sigma: float) -> None:
        self._space = space
        self._is_linear_programme = not space.objective.box.smoothing
        super().__init__(space.checker, coef, tol, space.threads, sigma, step=OrthantStep(space))

    def certify(self) -> Bounds:
        bounds = super().certify()
        self._thresholds = self._space.checker.safe_thresholds()
        return bounds

    def _direction(self, sums: Move, stiffness: float) -> tuple[Floats, float]:
        gradient, lower, upper = orthant(self.coef, self._gradient, self._thresholds)
        direction = self._step.within(gradient, lower, upper, sums, stiffness)
        return direction, float(gradient @ direction)

    def _residual(self) -> float:
        objective, size = self._objective, self._allowed_gap / self._tol
        w, dual_w = objective.weights(self.coef), objective.correlations(self._dual_w)
        shortfall = size - objective.penalty.best_dual(size, dual_w)[1]
        return abs(float(objective.penalty.value(w) - w @ dual_w + shortfall))

    def _is_exact(self, sums: Move, length: float) -> bool:
        return False  # The damping and the orthant both hold a step back.

    def _is_solved(self, current: Round, length: float, decrease: float) -> bool:
        """A step that is cut short leaves small weights where zeros belong."""
        self._step.note_length(length)
        return super()._is_solved(current, length, decrease) and length in (0, 1)
