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
from maxmargin._problems.linear import Objective
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.linear import Checker
from maxmargin._solvers.coordinate.damping import Damping
from maxmargin._types import Floats, Indices

# The free intercept's rate, as a share of the mean squared row norm, or of `margin / cost`.
_INTERCEPT_RATE = 0.03
# If this share of the rows makes this share of an epoch's gain, they get this many more sweeps.
_SLOW_SHARE, _SLOW_GAIN, _SLOW_SWEEPS = 0.1, 0.7, 5


def intercept_rate(objective: Objective, norms: Floats, costs: Floats) -> float:
    """Return how far the intercept moves for a unit of `multiplier * sign`."""
    if not objective.has_free_intercept:
        return 1 / objective.intercept_penalty
    return _INTERCEPT_RATE * float(max(norms.mean(), objective.score_unit / costs.mean()))


class CoordinateDescent:
    max_iter = 100_000
    patience = 30

    def __init__(
        self, checker: Checker, rows: Shard, warm: Floats | None, tol: float, seed: int,
        damping: Damping | None = None,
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
        self._intercept_rate = intercept_rate(objective, self._norms, rows.examples.dual.costs)
        self._imbalance = np.zeros(objective.shape[1:])
        self._threshold = math.inf
        self._allowed_gap = 0.0
        self.passes = self._passes_at_check = 0.0
        if warm is None:
            self._active = rows.unsettled(math.inf)
        else:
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
            is_adrift, gap = drag > 10 * gap and len(gains) < len(self._norms), gap + drag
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
        self.passes += max(work / len(rows.examples), 0.01)
        return gains, gap, worst

    def certify(self) -> Bounds:
        dual_w = self._checker.check(self._coef).dual_w
        self._passes_at_check = self.passes
        self._allowed_gap = self._tol * self._checker.bounds.dual
        # Starting again from the exact w(alpha) sheds the rounding errors of the updates.
        self._coef[:-1], self._imbalance[...] = dual_w[:-1], dual_w[-1]
        if self._damping:
            self._damping.apply(self._coef)
        if not self._objective.has_free_intercept:
            self._coef[-1] = self._intercept_rate * self._imbalance
        self._active = self._rows.unsettled(self._threshold)
        return self._checker.bounds
