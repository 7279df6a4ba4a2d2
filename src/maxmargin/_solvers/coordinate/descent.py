"""Dual coordinate descent with shrinking (Hsieh et al., 2008), for wide, sparse data.

A free intercept adds the constraint `sum(multiplier * sign) = 0`, which no single coordinate can
keep. So it is met in the limit, by the method of multipliers: the intercept acts as a penalised
one within an epoch, and the point it is drawn towards moves after each.
"""

import math

import numpy as np

from maxmargin._backends.cpu.binary import SHRINKING_THRESHOLD
from maxmargin._backends.cpu.order import shuffle
from maxmargin._backends.shards.base import Shard
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.linear import Checker
from maxmargin._solvers import costs
from maxmargin._solvers.budget import Budget
from maxmargin._solvers.coordinate.damping import Damping, damping_for
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job
from maxmargin._solvers.workspace import Workspace
from maxmargin._types import Floats, Indices

# The free intercept's rate, as a share of the mean squared row norm, or of `margin / cost`.
_INTERCEPT_RATE = 0.03
# If this share of the rows makes this share of an epoch's gain, they get this many more sweeps.
_SLOW_SHARE, _SLOW_GAIN, _SLOW_SWEEPS = 0.1, 0.7, 5


def intercept_rate(penalty: float, score_unit: float, squared_norm: float, costs: Floats) -> float:
    """Return how far the intercept moves for a unit of `multiplier * sign`."""
    if penalty:
        return 1 / penalty
    return _INTERCEPT_RATE * max(squared_norm, score_unit * len(costs) / float(costs.sum()))


def by_descent(job: Job) -> Solution:
    def make(space: Workspace, coef: Floats, budget: Budget) -> CoordinateDescent:
        objective, turn = space.objective, job.turn
        may_damp = turn.allowance < math.inf and not objective.joint_loss
        return CoordinateDescent(
            space.checker, space.shard(slice(None)), coef if space.alphas.any() else None,
            budget.tol, turn.run.seed, costs.coordinate_pass(turn.shape),
            damping_for(space.examples, objective.score_unit) if may_damp else None,
        )  # fmt: skip

    return job.turn.space.attempt(job, make)


class CoordinateDescent(Solver):
    max_iter = 100_000
    patience = 30

    def __init__(
        self, checker: Checker, rows: Shard, warm: Floats | None, tol: float, seed: int,
        pass_seconds: float, damping: Damping | None,
    ) -> None:  # fmt: skip
        """`rows` holds every row, and the same alphas as the checker's shards.

        `warm` are the weights that go with those alphas, or None if the alphas are all zero.
        """
        self._checker, self._rows, self._tol = checker, rows, tol
        self._objective = objective = checker.objective
        self._rng = np.random.default_rng(seed)
        self._coef = objective.first_coef() if warm is None else warm
        self._damping = damping
        if damping:
            assert isinstance(rows, BinaryShard)
            self._norms = rows.damp(damping.rates)
            damping.anchor_at(self._coef)
        else:
            self._norms = rows.examples.matrix.squared_norms(rows.examples.dual.points)
        sizes = objective.score_unit, float(self._norms.mean()), rows.examples.dual.costs
        self._intercept_rate = intercept_rate(objective.intercept_penalty, *sizes)
        self._pass_seconds, self._gaps = pass_seconds, list[tuple[float, float]]()
        self._imbalance = np.zeros(objective.shape[1:])
        self._threshold, self._active = math.inf, rows.unsettled(math.inf)
        self._n_rows = len(self._active)
        self._allowed_gap = 0.0
        self.passes = self._passes_at_check = 0.0
        if warm is not None:
            self.certify()

    def advance(self) -> bool:
        gains, gap, worst = self._sweep(self._active)
        is_adrift = False
        if self._damping:
            self._damping.move_anchor(self._coef)
        if self._objective.has_free_intercept:
            self._coef[-1] += self._intercept_rate * self._imbalance
            drag = self._objective.score_unit * float(np.abs(self._imbalance).sum())
            # If the rows in play no longer resist the intercept, others must be called back.
            is_adrift, gap = drag > 10 * gap and len(gains) < self._n_rows, gap + drag
        # A few rows, such as near twins with different labels, converge far slower than the rest.
        n_slow = int(_SLOW_SHARE * len(gains))
        if n_slow > 1:
            slow = np.argpartition(gains, -n_slow)[-n_slow:]
            if gains[slow].sum() > _SLOW_GAIN * gains.sum(where=gains > 0):
                for _ in range(_SLOW_SWEEPS):
                    self._sweep(self._active[slow])
        self._active, self._threshold = self._active[gains >= 0], SHRINKING_THRESHOLD * worst
        since_check = self.passes - self._passes_at_check
        is_close = gap <= self._allowed_gap and since_check >= 1
        return (
            is_close
            or (is_adrift and since_check >= 0.1)
            or since_check >= max(6, 0.25 * self.passes)
        )

    def overruns(self, allowance: float) -> bool:
        """Early forecasts of the time to go are rough, so they must be far out to count."""
        if self.spent > allowance or len(self._gaps) < 2:
            return self.spent > allowance
        (then, earlier_gap), (now, gap) = self._gaps[(len(self._gaps) - 1) // 2], self._gaps[-1]
        to_go = math.inf if len(self._gaps) > 2 else 0.0
        if gap < earlier_gap:
            to_go = (now - then) * math.log(gap / self._tol) / math.log(earlier_gap / gap)
        return now > allowance / 20 and to_go > (
            allowance / 8 if now > allowance / 2 else allowance
        )

    def _sweep(self, order: Indices) -> tuple[Floats, float, float]:
        """Shuffle and visit some rows. Return their gains, their gap and the worst violation."""
        rows, gains = self._rows, np.empty(len(order))
        shuffle(order, int(self._rng.integers(2**63)))
        gap = worst = work = 0.0
        for part in rows.threads.paced(len(order), 4 * rows.row_work):
            sweep = rows.sweep(
                order[part],
                self._norms,
                self._coef,
                self._intercept_rate,
                self._threshold,
                gains[part],
            )
            self._imbalance += sweep.imbalance
            gap, worst, work = gap + sweep.gap, max(worst, sweep.worst), work + sweep.work
        # Even a sweep over few rows has a fixed cost.
        self.passes += max(work / self._n_rows, 0.01)
        self.spent += work / self._n_rows * self._pass_seconds + costs.EPOCH
        return gains, gap, worst

    def certify(self) -> Bounds:
        dual_w = self._checker.check(self._coef).dual_w
        self._passes_at_check = self.passes
        self._gaps.append((self.spent, min(max(self._checker.bounds.gap, self._tol), 1.0)))
        self._allowed_gap = self._tol * self._checker.bounds.dual
        # Starting again from the exact w(alpha) sheds the rounding errors of the updates.
        self._coef[:-1], self._imbalance[...] = dual_w[:-1], dual_w[-1]
        if self._damping:
            self._damping.apply(self._coef)
        if not self._objective.has_free_intercept:
            self._coef[-1] = self._intercept_rate * self._imbalance
        self._active = self._rows.unsettled(self._threshold)
        return self._checker.bounds
