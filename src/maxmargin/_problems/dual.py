"""The one dual problem behind every model with a single output.

    maximise    sum(margin * alpha - smoothing / (2 * cost) * alpha^2)  -  1/2 |w(alpha)|^2
    subject to  0 <= alpha <= limit * cost,  and in each group, sum(sign * alpha) = its total

where `w(alpha) = sum(sign * alpha * phi(x[point]))`. Its primal has an intercept for each group:

    minimise    1/2 |w|^2  +  sum(cost * loss(shortfall))  +  sum(total * intercept)
    shortfall = margin - sign * (w.phi(x[point]) + intercept)

The loss is the hinge, smoothed as `Box` says. A multiplier's *coefficient* is `sign * alpha`.

Chang and Lin, LIBSVM: a library for support vector machines, 2011, sections 4.1 and 4.2.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._backends.cpu.dual import Box, Terms
from maxmargin._types import Array, Floats, Indices

HINGE = Box(smoothing=0.0, limit=1.0)
HARD_MARGIN = Box(smoothing=0.0, limit=math.inf)


@dataclass(frozen=True)
class Dual:
    """Each array has an entry for each multiplier."""

    points: Indices  # rows of the data
    signs: Array  # -1 or +1, as int8
    costs: Floats  # above 0
    margins: Floats  # or one for all, which saves the hot loops a read
    box: Box = HINGE
    # With none, the intercept is 0. Two cancel: one for each sign, the positive ones coming first.
    totals: tuple[float, ...] = (0.0,)
    has_twins: bool = False  # each row has two multipliers, of opposite signs
    includes_boundary: bool = False  # only a multiplier at its limit may have a shortfall
    # Solvers size their first steps by these. The unit is infinite where the margins set no scale.
    score_unit: float = 1.0
    score_centre: float = 0.0

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, part: slice | Array) -> "Dual":
        """Return some multipliers' terms, for a sum over them."""
        if isinstance(part, slice) and part.indices(len(self)) == (0, len(self), 1):
            return self
        margins = self.margins if len(self.margins) == 1 else self.margins[part]
        terms = {"points": self.points[part], "signs": self.signs[part], "costs": self.costs[part]}
        return replace(self, **terms, margins=margins)  # type: ignore[arg-type]

    def without_intercept(self) -> "Dual":
        return replace(self, totals=(), score_centre=0.0)

    def overshoot(self, tol: float) -> float:
        """Aiming just past the margin makes a small error cost a row its alpha, not its whole C."""
        return self.score_unit * tol / 4 if self.box == HINGE and self.has_one_margin else 0.0

    @property
    def is_hard(self) -> bool:
        return self.box == HARD_MARGIN

    @property
    def has_one_margin(self) -> bool:
        """Say whether all rows have the same margin above 0, as in classification."""
        return not (self.mass or self.has_twins)

    @property
    def is_homogeneous(self) -> bool:
        """Say whether all margins are 0, so that `w = 0` has the objective 0."""
        return self.score_unit == math.inf

    @property
    def is_restated(self) -> bool:
        """Say whether the user's numbers are rounded again: as sums of twins, or as `b, rho`."""
        return self.has_twins or len(self.totals) == 2

    @property
    def mass(self) -> float:
        """The sum of the multipliers, where the totals fix it, and otherwise 0."""
        return abs(self.totals[0]) * len(self.totals) if self.totals else 0.0

    @cached_property
    def largest_margin(self) -> float:
        return float(np.abs(self.margins).max(initial=0))

    def unit_margins(self, multipliers: Array) -> Floats:
        """Return some multipliers' margins, from the scores' centre and in their unit."""
        own = self[multipliers]
        return (own.margins - own.signs * self.score_centre) / self.score_unit

    @property
    def groups(self) -> list[slice]:
        if len(self.totals) < 2:
            return [slice(0, len(self))]
        n_positive = int(np.count_nonzero(self.signs > 0))
        return [slice(0, n_positive), slice(n_positive, len(self))]

    @cached_property
    def terms(self) -> Terms:
        """The same, as compiled code takes it."""
        groups = len(self.totals), self.groups[0].stop, float(self.totals[0] if self.totals else 0)
        arrays, unit = (self.signs, self.costs, self.margins), float(self.score_unit)
        return Terms(self.box, *arrays, *groups, self.includes_boundary, unit)

    @cached_property
    def coef_bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest value of each coefficient."""
        ends = self.box.limit * self.costs * self.signs
        return np.minimum(ends, 0.0), np.maximum(ends, 0.0)

    @property
    def rows(self) -> Indices:
        """The points, each once. Kernel values and scores are kept by position in this list."""
        return self._distinct_points if self.has_twins else self.points

    @cached_property
    def _distinct_points(self) -> Indices:
        return np.unique(self.points)

    @cached_property
    def positions(self) -> Indices:
        """For each multiplier, its point's position in `rows`."""
        if self.has_twins:
            return np.searchsorted(self.rows, self.points).astype(np.uint32)
        return np.arange(len(self), dtype=np.uint32)

    def by_row(self, coefs: Floats) -> Floats:
        """Add up the coefficients of each of `rows`."""
        if not self.has_twins:
            return coefs
        return np.asarray(np.bincount(self.positions, coefs, len(self.rows)), np.float64)

    def by_multiplier(self, values: Floats) -> Floats:
        """Give each multiplier its row's value."""
        return values[self.positions] if self.has_twins else values

    def by_group(self, values: Floats) -> Floats:
        """Give each multiplier its group's value."""
        first, last = values[0], values[-1]
        return np.where(self.signs > 0, first, last) if len(values) == 2 else first

    def clipped(self, row_coefs: Floats) -> Floats:
        """Undo `by_row`, as far as the bounds allow. Of two twins, at least one gets 0."""
        return np.clip(self.by_multiplier(row_coefs), *self.coef_bounds)

    # These work in the precision of their argument.

    def shortfalls(self, scores: Array) -> Array:
        return self.margins - self.signs * scores

    def losses(self, shortfalls: Array) -> Array:
        excess, (smoothing, limit) = np.maximum(shortfalls, 0), self.box
        if not smoothing:
            return self.costs * excess
        alphas = np.minimum(excess / smoothing, limit)
        return self.costs * alphas * (excess - smoothing / 2 * alphas)

    def gain(self, coefs: Array) -> Any:
        """Return the dual objective without its `1/2 |w(alpha)|^2`."""
        alphas, smoothing = np.abs(coefs), self.box.smoothing
        margins = self.margins - smoothing / 2 * alphas / self.costs if smoothing else self.margins
        return (alphas * margins).sum()


@dataclass(frozen=True)
class JointDual:
    """A multiclass problem that has a multiplier for each row and rival class, and so no `Dual`.

    Crammer and Singer, On the algorithmic implementation of multiclass kernel-based vector
    machines, 2001. Weston and Watkins, Support vector machines for multi-class pattern
    recognition, 1999.
    """

    points: Indices
    labels: Indices  # from 0 to `n_classes - 1`
    costs: Floats
    margin: float
    box: Box
    loss: str  # "crammer_singer" or "weston_watkins"
    n_classes: int

    is_restated = True  # A row's own coefficient is the rounded sum of its rivals'.

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, part: slice | Array) -> "JointDual":
        points, labels, costs = self.points[part], self.labels[part], self.costs[part]
        return replace(self, points=points, labels=labels, costs=costs)

    def shortfalls(self, scores: Array) -> Array:
        own = np.arange(len(self)), self.labels
        shortfalls = self.margin + scores - scores[own][:, None]
        shortfalls[own] = -np.inf
        return shortfalls

    def losses(self, shortfalls: Array) -> Array:
        combine = np.max if self.loss == "crammer_singer" else np.sum
        return self.costs * combine(np.maximum(shortfalls, 0), axis=1)

    def gain(self, coefs: Array) -> Any:
        return self.margin * coefs[np.arange(len(self)), self.labels].sum()
