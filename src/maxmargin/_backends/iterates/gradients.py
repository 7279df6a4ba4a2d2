"""Some multipliers, and the running gradient in each: what one process holds of a kernel fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple, TypeVar

import numpy as np

from maxmargin._backends.cpu import smo as compiled
from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._problems.dual import Dual
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

Result = TypeVar("Result")

# Threads take slices of this many multipliers, so that a fit is the same however many they are.
_SLICE = 2**15
# The worst violators are alike, and a few steps end a set of them alone.
SAMPLED_SHARE = 0.5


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


class Range(NamedTuple):
    """The gradients of some of a group's multipliers."""

    top: float  # among those that can rise
    bottom: float  # among those that can fall
    free_total: float
    n_free: int

    def __or__(self, other: "Range") -> "Range":
        ends = max(self.top, other.top), min(self.bottom, other.bottom)
        return Range(*ends, self.free_total + other.free_total, self.n_free + other.n_free)


class Gradients:
    """They are of a dual whose targets, `sign * margin`, differ in two harmless ways.

    They are measured from the scores' centre, which keeps their digits. And they overshoot.
    Only the `active` multipliers' are kept up to date (Joachims, 1999).
    """

    def __init__(self, dual: Dual, coefs: Floats, overshoot: float, threads: Threads) -> None:
        """The gradient is that at 0, until `set_scores` is called."""
        self.dual, self._overshoot, self._threads = dual, overshoot, threads
        self._targets = dual.signs * (dual.margins + overshoot) - dual.score_centre
        ridges = dual.box.smoothing / dual.costs
        self.state = Multipliers(coefs, self._targets.copy(), *dual.coef_bounds, ridges)
        edges = np.array([0, *(group.stop for group in dual.groups)])
        self.whole = Subset(self.state, edges, bool(dual.totals))
        self.levels = np.zeros(len(dual.groups))  # each group's intercept, less the centre
        self.active = self._everyone = np.arange(len(dual), dtype=np.uint32)
        self._n_draws = 0

    def set_scores(self, scores: Floats) -> None:
        """Take every multiplier's score afresh, and so make them all active."""
        self.state.gradient[:] = self._targets - scores - self.state.ridges * self.state.coefs
        self.active = self._everyone

    def shrink(self, threshold: float, kept: Indices) -> None:
        """Leave out those that a bound holds by more than this, unless they are to be kept."""
        is_kept = self._marked(kept)

        def unheld(level: float, members: Indices) -> Indices:
            out = np.empty_like(members)
            return out[: compiled.find_unheld(self.state, members, level, threshold, is_kept, out)]

        parts = [
            part
            for own, level in zip(self.whole.split(self.active), self.levels, strict=True)
            for part in self._by_slices(partial(unheld, level), own)
        ]
        if 0 < sum(map(len, parts)) < len(self.active):
            self.active = np.concatenate(parts)

    def ranges(self) -> list[Range]:
        """Return one for each group."""

        def range_of(members: Indices) -> Range:
            return Range(*compiled.gradient_range(self.state, members))

        return [
            reduce(or_, self._by_slices(range_of, own)) for own in self.whole.split(self.active)
        ]

    def gap(self) -> float:
        """Estimate the active multipliers' part of the duality gap."""
        dual, groups = self.dual, zip(self.whole.split(self.active), self.levels, strict=True)
        terms = dual.box, dual.signs, dual.costs, self.state
        return sum(compiled.running_gap(*terms, *group, self._overshoot) for group in groups)

    def objective(self) -> float:
        """Estimate the dual objective."""
        coefs = self.state.coefs
        return float(coefs @ self._targets + coefs @ self.state.gradient) / 2

    def most_eager(
        self, group: int, members: Indices, count: int, share: float = SAMPLED_SHARE
    ) -> list[tuple[Indices, Floats]]:
        """Of a group's members, return `count` that can rise, and as many that can fall.

        The most eager have the least keys. A `share` are a sample of the violators, and lead all.
        """
        keys, found = np.empty((2, len(members))), np.empty((2, len(members)), np.uint32)
        lengths, ways = compiled.rank_ways(self.state, members, keys, found), []
        for own, way, n, sign in zip(keys, found, lengths, (-1, 1), strict=True):
            violators = (own[:n] < sign * self.levels[group]).nonzero()[0]
            if len(violators) * SAMPLED_SHARE > share * count:
                stride = int(len(violators) / (share * count)) + 1
                own[violators[self._n_draws % stride :: stride]] = -np.inf
            chosen = own[:n].argpartition(count)[:count] if n > count else slice(n)
            ways.append((way[chosen], own[chosen]))
        return ways

    def movers(self, members: Indices) -> tuple[Indices, Floats]:
        """Return the members that want to move and can, and each one's violation."""
        found, violations, count = np.empty_like(members), np.empty(len(members)), 0
        for own, level in zip(self.whole.split(members), self.levels, strict=True):
            count += compiled.find_movers(self.state, own, level, found[count:], violations[count:])
        return found[:count], violations[:count]

    def move(self, changed: Indices, coefs: Floats) -> Floats:
        """Set some coefficients, and return their changes. The scores' part is yet to come."""
        change = coefs - self.state.coefs[changed]
        self.state.coefs[changed] = coefs
        self.state.gradient[changed] -= self.state.ridges[changed] * change
        self._n_draws += 1
        return change

    def add_scores(self, members: Indices, changes: Floats) -> None:
        compiled.lower_at(self.state.gradient, members, changes)

    def _marked(self, *parts: Indices) -> Array:
        marks = np.zeros(len(self.dual), bool)
        for part in parts:
            marks[part] = True
        return marks

    def _by_slices(self, job: Callable[[Indices], Result], members: Indices) -> list[Result]:
        if len(members) < 2 * _SLICE:
            return [job(members)]
        return self._threads.map(job, np.array_split(members, len(members) // _SLICE))
