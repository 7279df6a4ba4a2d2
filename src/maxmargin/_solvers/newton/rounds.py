"""A semismooth Newton method inside an augmented Lagrangian.

It minimises the primal of `_problems.dual`. A proximal step on the dual, from the multipliers
`s = alpha / C` and with step size `sigma`, is a smooth problem in the primal. Its gradient is
`penalties * coef - w(alpha)`, plus the totals in the intercepts' places, at the multipliers

    clip((s + sigma * shortfall) / (1 + sigma * smoothing))

and its Hessian holds only the band of rows that are not clipped. One *round* solves it in a few
Newton steps. Then those multipliers become `s`, and `sigma` grows. They converge to the exact
dual optimum from any start, and Newton steps don't mind how the features are scaled.

Yan and Li, An efficient augmented Lagrangian method for support vector machine, 2020.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin._backends.cpu.newton_rules import ROUND_ACCURACY, first_sigma, growth
from maxmargin._backends.shards.base import Move, Proximal, Shard
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.linear import Checker
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.newton.step import NewtonStep
from maxmargin._threads import Threads
from maxmargin._types import Floats

# Rows are shrunk for a round if they are this many times the last round's drift away from the band.
_THRESHOLD = 2.0
# Without those rows, nothing may be left to stop the intercept.
_LONGEST_PARTIAL_STEP = 30.0
# Rounding can keep a round from ever ending, and only checks can show that as a stall.
_LONGEST_ROUND = 100


@dataclass
class Round:
    proximal: Proximal
    sums: Move
    n_steps: int = 0
    n_exact_steps: int = 0

    @property
    def drift(self) -> float:
        """The typical change in score so far."""
        return math.sqrt(self.sums.drift / max(1, self.sums.n_working))


class Newton(Solver):
    max_iter = 5000
    patience = 16
    _longest_step = math.inf
    _is_linear_programme = False

    def __init__(
        self,
        checker: Checker,
        coef: Floats,
        tol: float,
        threads: Threads,
        sigma: float | None = None,
        threshold: float = math.inf,
        step: NewtonStep | None = None,
    ) -> None:
        self._checker, self.coef, self._tol = checker, coef, tol
        self._scale = scale = checker.scale
        self._objective, self._shards = checker.objective, checker.shards
        self._step = step or NewtonStep(self._objective, self._shards, scale, threads)
        self._penalties = self._objective.penalties()
        self.sigma = sigma or first_sigma(
            self._objective.score_unit, scale.cost, scale.squared_norm
        )
        self._threshold = threshold
        self._idle_checks = 0
        self._round: Round | None = None
        self.certify()

    def certify(self) -> Bounds:
        before = self._checker.bounds
        measure = self._checker.check(self.coef)
        self._idle_checks += self._checker.bounds == before
        self._dual_w, self._round = measure.dual_w, None
        primal = self._objective.regulariser(self.coef)
        self._allowed_gap = self._tol * abs(
            primal if self._objective.is_hard else primal + measure.loss
        )
        return self._checker.bounds

    def advance(self) -> bool:
        current = self._round = self._round or self._begin_round()
        direction, slope = self._direction(current.sums, current.proximal.stiffness)
        is_shrunk = current.sums.n_working < self._scale.n_rows
        longest = _LONGEST_PARTIAL_STEP if is_shrunk else math.inf
        length = (
            self._step.length(direction, slope, min(longest, self._longest_step))
            if slope < 0
            else 0.0
        )
        self.coef += length * direction
        current.sums = self._absorb(self._shards.sum(Shard.move, length))
        current.n_steps += 1
        self.spent = self._step.spent
        if is_shrunk and (length == longest or current.drift > self._threshold):
            self._threshold = math.inf  # Shrunk rows may have reached the band.
            return True
        if not self._is_solved(current, length, decrease=-slope * length / 2):
            return current.n_steps >= _LONGEST_ROUND or self._step.is_overspending
        self.sigma *= growth(current.n_steps, self._is_linear_programme)
        self._threshold = _THRESHOLD * current.drift + 1 / self.sigma
        return True

    def _begin_round(self) -> Round:
        memory = 1 / (1 + self.sigma * self._objective.box.smoothing)
        proximal = Proximal(memory, self.sigma * memory)
        self._step.review(is_stalling=self._idle_checks >= 2)
        sums = self._shards.sum(Shard.begin, proximal, self._threshold, self._step.is_direct)
        return Round(proximal, self._absorb(sums))

    def _direction(self, sums: Move, stiffness: float) -> tuple[Floats, float]:
        """Return it, and the objective's slope along it."""
        direction = self._step.direction(self._gradient, sums.curvature, stiffness)
        return direction, float(np.vdot(self._gradient, direction))

    def _residual(self) -> float:
        """Return the part of the gap that is due to the weights' gradient."""
        return self._objective.conjugate(self._gradient)

    def _is_exact(self, sums: Move, length: float) -> bool:
        """Say whether a step has stayed within one quadratic piece."""
        return sums.n_crossed == 0 and length > 0.5 and self._step.is_exact

    def _absorb(self, sums: Move) -> Move:
        self._dual_w += sums.w_change
        self._gradient = self._penalties * self.coef - self._dual_w
        if not self._objective.has_intercept:
            self._gradient[-1] = 0.0
        elif any(self._objective.totals):
            self._gradient[self._objective.n_features :] += self._objective.totals
        return sums

    def _is_solved(self, current: Round, length: float, decrease: float) -> bool:
        # The whole gap is about `gap + residual`, and a round can remove only the residual.
        gap, residual = current.sums.gap, self._residual()
        if self._objective.has_free_intercept:
            imbalance = np.abs(self._gradient[self._objective.n_features :]).sum()
            residual += self._objective.score_unit * float(imbalance)
        if gap + residual <= 0.9 * self._allowed_gap or residual <= ROUND_ACCURACY * gap:
            return True
        # One more step removes the rounding errors of an exact one.
        stayed = self._is_exact(current.sums, length)
        current.n_exact_steps += stayed or decrease <= 1e-11 * self._allowed_gap
        if current.n_exact_steps >= 2 + self._idle_checks:
            return True
        # Badly scaled features inflate the residual, but not the decrease. Trusting the decrease
        # saves steps, until a proof is within threshold or the checks stop improving.
        is_early = gap > self._allowed_gap and self._idle_checks < 2
        return is_early and length > 0.5 and decrease <= ROUND_ACCURACY * gap
