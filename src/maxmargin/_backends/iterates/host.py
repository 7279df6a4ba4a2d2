"""Where the kernel solver stands: its multipliers, and the running gradient in each."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from maxmargin._backends.cpu import smo as compiled
from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._problems.kernel import Problem
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices


@dataclass(frozen=True)
class Subset:
    """A copy of some multipliers, to be optimised while the others stand still."""

    state: Multipliers
    edges: Array  # group g runs from `edges[g]` to `edges[g + 1]`
    has_intercept: bool

    def __len__(self) -> int:
        return len(self.state.coefs)

    def free(self) -> Indices:
        coefs, _, lower, upper, _ = self.state
        return np.flatnonzero((lower < coefs) & (coefs < upper)).astype(np.uint32)

    def violation(self) -> float:
        everyone = np.arange(len(self), dtype=np.uint32)
        ranges = [compiled.gradient_range(self.state, own)[:2] for own in self.split(everyone)]
        return max(top - low if self.has_intercept else max(top, -low) for top, low in ranges)

    def among(self, members: Indices) -> "Subset":
        """Copy some members, which are in order by group."""
        state = Multipliers._make(field[members] for field in self.state)
        return Subset(state, self._edges_among(members), self.has_intercept)

    def split(self, members: Indices) -> list[Indices]:
        """Cut some members, which are in order by group, into their groups."""
        if len(self.edges) == 2:
            return [members]
        return [members[start:stop] for start, stop in pairwise(self._edges_among(members))]

    def _edges_among(self, members: Indices) -> Array:
        inner = (np.count_nonzero(members < edge) for edge in self.edges[1:-1])
        return np.array([0, *inner, len(members)])


class Iterate:
    """The gradient is of a dual whose targets, `sign * margin`, differ in two harmless ways.

    They are measured from the scores' centre, which keeps their digits. And they overshoot.
    """

    is_shrinkable = True

    def __init__(self, problem: Problem, coefs: Floats, overshoot: float, threads: Threads) -> None:
        """The gradient is that at 0, until `set_scores` is called."""
        self.dual = dual = problem.dual
        self._problem, self._overshoot, self._threads = problem, overshoot, threads
        self._targets = dual.signs * (dual.margins + overshoot) - dual.score_centre
        ridges = dual.box.smoothing / dual.costs
        self.state = Multipliers(coefs, self._targets.copy(), *dual.coef_bounds, ridges)
        edges = np.array([0, *(group.stop for group in dual.groups)])
        self.whole = Subset(self.state, edges, bool(dual.totals))
        self.levels = np.zeros(len(dual.groups))  # each group's intercept, less the centre
        self.n_free = 0  # this and the levels are as `kkt_violation` last found them
        self._n_draws = 0

    def set_scores(self, scores: Floats) -> None:
        self.state.gradient[:] = self._targets - scores - self.state.ridges * self.state.coefs

    def adopt(self, members: Indices, own: Multipliers, active: Indices, dtype: Any) -> float:
        """Take over some new coefficients, update the active gradients, and return the work."""
        state = self.state
        change = own.coefs - state.coefs[members]
        state.coefs[members] = own.coefs
        if members is active:
            state.gradient[members] = own.gradient
            return 0.0
        changed = members[change != 0]
        self._update_gradient(active, changed, change[change != 0], dtype)
        return min(len(active), len(self.dual.rows)) * len(changed) * self._problem.kernel.cost

    def most_violating(self, group: int, members: Indices, count: int) -> Indices:
        """Of a group's active members, return `count` that would rise, and as many that would fall.

        Half are a sample of all the violators. The worst alone are alike, and a few steps end them.
        """
        keys, found = np.empty((2, len(members))), np.empty((2, len(members)), np.uint32)
        lengths, chosen = compiled.rank_ways(self.state, members, keys, found), []
        for own, way, n, sign in zip(keys, found, lengths, (-1, 1), strict=True):
            if len(violators := (own[:n] < sign * self.levels[group]).nonzero()[0]) > count:
                stride = 2 * len(violators) // count + 1
                own[violators[self._n_draws % stride :: stride]] = -np.inf
            chosen.append(way[own[:n].argpartition(count)[:count]] if n > count else way[:n])
        self._n_draws += 1
        return np.concatenate(chosen)

    def kkt_violation(self, members: Indices) -> float:
        """Update the guess at each intercept, and return these members' violation."""
        violation, self.n_free = 0.0, 0
        for g, (top, bottom, total, n_free) in enumerate(self._ranges(members)):
            self.n_free += n_free
            if not self.whole.has_intercept:
                return max(top, -bottom, 0.0)
            if self.dual.includes_boundary and math.isfinite(top):
                self.levels[g] = top
            elif n_free:
                self.levels[g] = total / n_free
            elif math.isfinite(top + bottom):
                self.levels[g] = (top + bottom) / 2
            elif math.isfinite(top) or math.isfinite(bottom):
                self.levels[g] = top if math.isfinite(top) else bottom
            violation = max(violation, top - bottom)
        return violation

    def gap(self, members: Indices) -> float:
        """Estimate these members' part of the duality gap."""
        dual, groups = self.dual, zip(self.whole.split(members), self.levels, strict=True)
        terms = dual.box, dual.signs, dual.costs, self.state
        return sum(compiled.running_gap(*terms, *group, self._overshoot) for group in groups)

    def objective(self) -> float:
        """Estimate the dual objective."""
        coefs = self.state.coefs
        return float(coefs @ self._targets + coefs @ self.state.gradient) / 2

    def movers(self, members: Indices) -> tuple[Indices, Floats]:
        """Return the members that want to move and can, and each one's violation."""
        found, violations, count = np.empty_like(members), np.empty(len(members)), 0
        for own, level in zip(self.whole.split(members), self.levels, strict=True):
            count += compiled.find_movers(self.state, own, level, found[count:], violations[count:])
        return found[:count], violations[:count]

    def excess(self, members: Indices) -> Floats:
        """Return how far each member's gradient is above its group's level."""
        levels = self.levels[0]
        if len(self.levels) == 2:
            levels = np.where(self.dual.signs[members] > 0, *self.levels)
        return self.state.gradient[members] - levels

    def _update_gradient(
        self, active: Indices, changed: Indices, change: Floats, dtype: Any
    ) -> None:
        changes = self._problem.score_changes(active, changed, change, dtype, self._threads)
        compiled.lower_at(self.state.gradient, active, changes)
        self.state.gradient[changed] -= self.state.ridges[changed] * change

    def _ranges(self, members: Indices) -> list[tuple[float, float, float, int]]:
        return [compiled.gradient_range(self.state, own) for own in self.whole.split(members)]
