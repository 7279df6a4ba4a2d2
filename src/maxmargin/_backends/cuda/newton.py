"""The rounds of `_solvers.newton.rounds` on a device, for many linear problems at once.

Each product with X serves them all. So does one preconditioner for their conjugate gradients: the
factor of their mean Hessian, which for a single problem is exact.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from maxmargin._backends.cpu import newton_rules as rules
from maxmargin._backends.cpu.linear_proof import Regulariser
from maxmargin._backends.cpu.stack import Stack
from maxmargin._backends.cuda.linear import DeviceMatrix
from maxmargin._threads import Threads
from maxmargin._types import Floats

_MOST_FACTORISED = 4096  # features. Wider or sparse rows have the Hessian's diagonal instead.
_ACCURACY, _PRODUCTS_PER_WAIT, _MOST_PRODUCTS = 0.05, 4, 200
_N_TRIALS = 12


class Newtons:
    """Each tensor has a row for each problem. Its methods run within `Device.working`."""

    def __init__(
        self, X: DeviceMatrix, stack: Stack, regulariser: Regulariser, coefs: Floats,
        models: Floats, squared_norm: float, threads: Threads,
    ) -> None:  # fmt: skip
        self._X, self._device, self._threads, self.n_products = X, X.device, threads, 0
        self._sizes, (self._smoothing, self._limit) = np.diff(stack.starts).tolist(), stack.box
        self._everyone, self._unit = X.device.arange(X.n_rows), stack.score_unit
        self._points, self._signs, self._costs = map(
            self._padded, (stack.points, stack.signs, stack.costs)
        )
        has_one = len(stack.margins) == 1
        self._margins = float(stack.margins[0]) if has_one else self._padded(stack.margins)
        self._alphas = self._padded(np.clip(stack.signs * coefs / stack.costs, 0, self._limit))
        self._penalties = X.device.upload(regulariser.penalties)
        self.models = X.device.upload(models)
        self._is_used = torch.ones_like(self._penalties)
        self._is_used[-1] = float(regulariser.extents[-1])
        costs = np.add.reduceat(stack.costs, stack.starts[:-1]) / self._sizes
        sigmas = [rules.first_sigma(self._unit, cost, squared_norm) for cost in costs]
        self._typical_cost, self._sigma = X.device.upload(np.array([costs, sigmas])[..., None])
        self._shortfalls = self._margins - self._rates(self.models)
        self._n_in_round, self._decrease = X.device.zeros(2, len(costs), 1)

    def step(self, tol: float, may_go: Floats) -> Floats:
        """Take a step for each problem that may and seems to need one. Return which those are."""
        objective, gap, residual = self._measure()
        negligible, allowed = rules.ROUND_ACCURACY * gap, tol * objective
        is_going = (allowed < gap + residual) & self._device.upload(may_go[:, None])
        # Badly scaled features inflate the residual, so a full step may end an early round.
        is_near = (self._decrease <= negligible) & (2 * gap > allowed)
        is_over = is_going & (self._n_in_round > 0) & ((residual <= negligible) | is_near)
        growth = torch.where(self._n_in_round == 1, rules.growth(1, False), rules.growth(2, False))
        self._alphas = self._clipped(self._targets).where(is_over, self._alphas)
        self._sigma = self._sigma * growth.where(is_over, 1.0)
        self._n_in_round = self._n_in_round.where(~is_over, 0.0) + 1
        found = self._device.download(torch.cat([is_going, is_over], dim=1))
        if found[:, 1].any():
            self._measure()
        if found[:, 0].any():
            direction = self._direction(is_going)
            rates, slope = self._rates(direction), _dot(self._gradient, direction)
            length = self._length(direction, rates, slope).where(is_going & (slope < 0), 0.0)
            self.models += (length * direction).nan_to_num_(0.0, 0.0, 0.0)
            self._shortfalls -= (length * rates).nan_to_num_(0.0, 0.0, 0.0)
            self._decrease = (-slope * length / 2).where(length > 0.5, torch.inf)
        return found[:, 0]

    def answers(self) -> tuple[Floats, Floats]:
        """Return the multipliers over their costs, and the models' shortfalls afresh."""
        self._shortfalls = self._margins - self._rates(self.models)
        self._measure()
        sides = torch.stack([self._clipped(self._targets), self._shortfalls], dim=1)
        parts = [own[:, :size] for own, size in zip(sides, self._sizes, strict=True)]
        alphas, shortfalls = self._device.download(torch.cat(parts, dim=1))
        return alphas, shortfalls

    def dual_ws(self, coefs: Floats) -> Floats:
        return self._device.download(self._sums(self._padded(coefs)))

    def _padded(self, values: Floats) -> Tensor:
        return pad_sequence(self._device.upload(values).split(self._sizes), batch_first=True)

    def _clipped(self, targets: Tensor) -> Tensor:
        return targets.clamp(0.0, self._limit)

    def _in_band(self, targets: Tensor) -> Tensor:
        return (targets > 0) & (targets < self._limit)

    def _rates(self, vectors: Tensor) -> Tensor:
        self.n_products += 1
        self._threads.checkpoint()
        return self._signs * self._X.times(self._everyone, vectors).gather(1, self._points)

    def _by_row(self, weights: Tensor) -> Tensor:
        zeros = self._device.zeros(len(weights), len(self._everyone))
        return zeros.scatter_add_(1, self._points, weights)

    def _sums(self, weights: Tensor) -> Tensor:
        return self._X.sums(self._everyone, self._by_row(weights)) * self._is_used

    def _measure(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the objective, and the parts of the gap due to the rows and to the gradient."""
        smoothing, shortfalls, penalties = self._smoothing, self._shortfalls, self._penalties
        memory = 1 / (1 + self._sigma * smoothing)
        self._stiffness = self._sigma * memory
        self._targets = memory * self._alphas + self._stiffness * shortfalls
        alphas = self._clipped(self._targets)
        best = self._clipped(shortfalls / smoothing) if smoothing else (shortfalls > 0).double()
        loss, gain = (
            _dot(self._costs * own, shortfalls - smoothing / 2 * own) for own in (best, alphas)
        )
        self._gradient = gradient = penalties * self.models - self._sums(
            self._signs * self._costs * alphas
        )
        residuals = torch.where(
            penalties > 0, gradient**2 / (2 * penalties), self._unit * gradient.abs()
        )
        return (
            _dot(penalties * self.models, self.models) / 2 + loss,
            loss - gain,
            residuals.sum(1, True),
        )

    def _direction(self, is_going: Tensor) -> Tensor:
        weights = self._stiffness * self._costs * (self._in_band(self._targets) & is_going)
        # An empty band gives a free intercept no curvature: lend it a row's.
        diagonal = self._penalties.repeat(len(weights), 1)
        diagonal[:, -1:] += self._stiffness * self._typical_cost * (weights.sum(1, True) == 0)
        solve = self._preconditioner(weights, diagonal, is_going)
        direction, residual = torch.zeros_like(self.models), -self._gradient.where(is_going, 0.0)
        step = solve(residual)
        size = _dot(residual, step)
        goal = _ACCURACY**2 * size
        for count in range(_MOST_PRODUCTS):
            is_left = size > goal
            if count % _PRODUCTS_PER_WAIT == 1 and not self._device.download(is_left.any()):
                break
            bent = diagonal * step + self._sums(self._signs * weights * self._rates(step))
            length = (size / _dot(step, bent)).where(is_left, 0.0)
            direction, residual = direction + length * step, residual - length * bent
            before, size = size, _dot(residual, eased := solve(residual))
            step = eased + (size / before).where(is_left, 0.0) * step
        return direction

    def _preconditioner(
        self, weights: Tensor, diagonal: Tensor, is_going: Tensor
    ) -> Callable[[Tensor], Tensor]:
        X, by_row, is_used = self._X, self._by_row(weights), self._is_used
        if not X.is_dense or X.n_features > _MOST_FACTORISED:
            scales = is_used / (diagonal + X.sums(self._everyone, by_row, power=2) + 1 - is_used)
            return lambda residual: scales * residual
        shares = is_going.double() / is_going.sum()
        hessian = X.rows.gram(self._everyone, (shares * by_row).sum(0)) * is_used * is_used[:, None]
        own = hessian.diagonal()
        own += 1e-14 * own + (shares * diagonal).sum(0) + 1 - is_used  # Any less is all rounding.
        factor = torch.linalg.cholesky_ex(hessian).L

        def solve(residual: Tensor) -> Tensor:
            half = torch.linalg.solve_triangular(factor, residual.T, upper=False)
            return torch.linalg.solve_triangular(factor.T, half, upper=True).T

        return solve

    def _length(self, direction: Tensor, rates: Tensor, first_slope: Tensor) -> Tensor:
        """Seek the root of the piecewise linear slope, as `rules.next_trial` does."""
        pulls, moves = self._costs * rates, self._stiffness * rates
        bend, before = _dot(self._penalties * direction, direction), self._clipped(self._targets)
        length = torch.ones_like(bend)
        low, high = 0 * length, torch.inf * length
        for n_trials in range(1, _N_TRIALS + 1):
            targets = self._targets - length * moves
            slope = first_slope + length * bend - _dot(pulls, self._clipped(targets) - before)
            is_found = slope.abs() <= -rules.LINE_ACCURACY * first_slope
            low, high = length.where(slope < 0, low), high.where(slope < 0, length)
            trial = length - slope / (bend + _dot(pulls, moves * self._in_band(targets)))
            is_inside = (low < trial) & (trial < high) & (high.isinf() | (n_trials % 4 > 0))
            shorter = high * (first_slope / (first_slope - slope)).clamp(max=0.5)
            between = torch.where(high.isinf(), 16 * low, (low * high).sqrt()).where(
                low > 0, shorter
            )
            length = length.where(is_found, trial.where(is_inside, between))
        return length.where(is_found, low)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, True)
