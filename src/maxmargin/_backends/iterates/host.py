"""Where the kernel solver stands, when this process holds every gradient."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._backends.iterates.gradients import Gradients
from maxmargin._problems.kernel import Problem
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

# A pool has this many multipliers that can rise, and as many that can fall: a few sets' worth.
_POOL, _LEAST_FROM_A_SLICE = 2000, 768


class Iterate(Gradients):
    """Working sets come from its `pool`. Other gradients may be a round behind."""

    holds_all = True

    def __init__(self, problem: Problem, coefs: Floats, overshoot: float, threads: Threads) -> None:
        super().__init__(problem.dual, coefs, overshoot, threads)
        self._problem = problem
        self.violation, self.n_free = math.inf, 0  # These and the levels are the last survey's.
        self._deferred: tuple[Indices, Callable[[Indices], Floats]] | None = None

    @property
    def n_active(self) -> int:
        return len(self.active)

    @property
    def is_shrunk(self) -> bool:
        return self.n_active < len(self.dual)

    @property
    def is_behind(self) -> bool:
        return self._deferred is not None

    @property
    def pool(self) -> Indices:
        """Active multipliers whose gradients are true. They rise."""
        return self._deferred[0] if self._deferred else self.active

    def set_scores(self, scores: Floats) -> None:
        super().set_scores(scores)
        self._deferred = None

    def survey(self) -> float:
        """Update the guess at each intercept, and return the KKT violation."""
        self.violation, self.n_free = 0.0, 0
        for g, (top, bottom, total, n_free) in enumerate(self.ranges()):
            self.n_free += n_free
            if not self.whole.has_intercept:
                self.violation = max(top, -bottom, 0.0)
                break
            if self.dual.includes_boundary and math.isfinite(top):
                self.levels[g] = top
            elif n_free:
                self.levels[g] = total / n_free
            elif math.isfinite(top + bottom):
                self.levels[g] = (top + bottom) / 2
            elif math.isfinite(top) or math.isfinite(bottom):
                self.levels[g] = top if math.isfinite(top) else bottom
            self.violation = max(self.violation, top - bottom)
        return self.violation

    def next_pool(self, members: Indices) -> Indices:
        """Return a working set's members, and those that are likely to be in the next."""

        def draw(group: int, n_all: int, own: Indices) -> Indices:
            count = max(_LEAST_FROM_A_SLICE, int(_POOL * len(own) / n_all))
            return np.concatenate([way for way, _ in self.most_eager(group, own, count)])

        parts = [members]
        for group, own in enumerate(self.whole.split(self.active)):
            parts += self._by_slices(partial(draw, group, max(1, len(own))), own)
        return np.flatnonzero(self._marked(*parts)).astype(np.uint32)

    def adopt(
        self, members: Indices, own: Multipliers, dtype: Any, pool: Indices | None = None
    ) -> float:
        """Take over some new coefficients, and update the gradients. Return the work.

        Those outside a `pool` are left to `catch_up`.
        """
        state, problem = self.state, self._problem
        if members is self.active:
            state.coefs[members], state.gradient[members] = own.coefs, own.gradient
            return 0.0
        is_changed = own.coefs != state.coefs[members]
        change = self.move(changed := members[is_changed], own.coefs[is_changed])

        def score_changes(rows: Indices) -> Floats:
            return problem.score_changes(rows, changed, change, dtype, self._threads)

        self._deferred = None if pool is None else (pool, score_changes)
        self.add_scores(self.pool, score_changes(self.pool))
        return min(self.n_active, len(self.dual.rows)) * len(changed) * problem.kernel.cost

    def catch_up(self) -> None:
        if self._deferred:
            (pool, score_changes), self._deferred = self._deferred, None
            rest = self.active[~self._marked(pool)[self.active]]
            self.add_scores(rest, score_changes(rest))

    def pool_with(self, members: Indices) -> None:
        """Make some active multipliers' gradients true."""
        self.catch_up()

    def neighbourhoods(self, size: int) -> list[Indices]:
        """Of the multipliers that want to move, return those nearest to the most violating ones."""
        movers, violations = self.movers(self.pool)
        if len(movers) <= size:
            return [movers]
        return self._problem.neighbourhoods(movers, violations, size)
