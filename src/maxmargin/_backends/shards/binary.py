"""A shard of a `Dual`, whose multipliers each have one of two signs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin._backends.cpu import binary
from maxmargin._backends.cpu.dual import loss_and_gain
from maxmargin._backends.shards.base import Measure, Move, Proximal, Shard, Sweep
from maxmargin._backends.shards.passes import Passes, ProductPasses
from maxmargin._problems.dual import Dual
from maxmargin._problems.linear import Examples, Objective
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

_THINNING = 8


@dataclass(slots=True)
class InterceptRange:
    """How far the intercept may move before any row would want another alpha."""

    low: float
    high: float
    imbalance: float
    total: float

    def __add__(self, other: "InterceptRange") -> "InterceptRange":
        return InterceptRange(
            max(self.low, other.low),
            min(self.high, other.high),
            self.imbalance + other.imbalance,
            self.total + other.total,
        )


class BinaryShard(Shard):
    def __init__(
        self,
        objective: Objective,
        examples: Examples,
        threads: Threads,
        alphas: Floats,
        shortfalls: Floats,
    ) -> None:
        super().__init__(objective, examples, threads)
        self._box = objective.box
        dual = examples.dual
        assert isinstance(dual, Dual)
        self._state = binary.State(
            dual.points, dual.signs, dual.costs, dual.margins, alphas, shortfalls
        )
        kind: Any = Passes if examples.matrix.place == "cpu" else ProductPasses
        self._passes: Passes | ProductPasses = kind(examples.matrix, self._state, threads)
        n, self.shortfalls = len(examples), shortfalls
        self._largest_margin, self._has_twins = dual.largest_margin, dual.has_twins
        # Pages that are never written cost no memory, so coordinate descent doesn't pay for these.
        self._buffers = binary.Working(
            np.empty(n, np.uint32), np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.int8)
        )
        self._working = self._buffers
        self._best = np.empty(0, np.intp), np.empty(0)
        self._rates = np.empty(0)

    @staticmethod
    def alphas_of(examples: Examples, dual_coef: Floats) -> Floats:
        dual = examples.dual
        assert isinstance(dual, Dual)
        return np.clip(dual_coef * dual.signs / dual.costs, 0, dual.box.limit)

    def flows(self) -> Floats:
        if self._has_moved:
            binary.settle(self._state, self._working, self._box.limit)
            self._has_moved = False
        negative, positive = binary.class_totals(self._state)
        return np.array([[0.0, negative], [positive, 0.0]])

    def measure(self, coef: Floats, scales: Floats) -> Measure:
        dual_ws = np.zeros((2, len(coef)))
        self._passes.measure(coef, dual_ws)
        negative, positive = scales[0, 1], scales[1, 0]
        loss, gain = loss_and_gain(self._box, *self._state[1:], negative, positive)
        worst = self._state.shortfalls.max(initial=-np.inf) if self.objective.is_hard else np.nan
        balanced_w = negative * dual_ws[0] + positive * dual_ws[1]
        dual_w = dual_ws[0] + dual_ws[1]
        return Measure(loss, float(worst), self._largest_margin, dual_w, gain, balanced_w)

    def _dual_coef(self, scales: Floats) -> Floats:
        return self._signed_alphas(scales, slice(None)) * self._state.costs

    def keep(self, scales: Floats) -> None:
        members = np.flatnonzero(self._state.alphas > 0)
        self._best = members, self._signed_alphas(scales, members)

    def dual_point(self) -> tuple[Array, Floats]:
        members, signed_alphas = self._best
        return self._state.rows[members], signed_alphas * self._state.costs[members]

    def begin(self, proximal: Proximal, threshold: float, whole_gram: bool) -> Move:
        self._proximal, self._whole_gram = proximal, whole_gram
        count = binary.choose_working(
            self._state, self._box.limit, *proximal, threshold, self._buffers
        )
        self._working = binary.Working._make(buffer[:count] for buffer in self._buffers)
        self.n_working = count
        return self._move(0.0, fresh=True)

    def set_direction(self, direction: Floats) -> Floats:
        self._passes.set_direction(self._working, direction)
        return self.line_derivatives(1.0)

    def line_derivatives(self, length: float) -> Floats:
        stiffness = self._proximal.stiffness
        change, curvature = binary.line_derivatives(
            self._working, self._box.limit, length * stiffness
        )
        return np.array([change, curvature * stiffness])

    def move(self, length: float) -> Move:
        return self._move(length * self._proximal.stiffness, fresh=False)

    def gram_product(self, vector: Floats) -> Floats:
        product = np.zeros_like(vector)
        self._passes.add_gram_product(*self._band, vector, product)
        return product

    def bands(self) -> list[tuple[Indices, Floats]]:
        """List the band's points and costs, as `gram_product` has them. Lists add up end to end."""
        return [self._band]

    def unsettled(self, threshold: float) -> Indices:
        order, keys = np.empty(len(self.examples), np.uint32), np.empty(len(self.examples))
        terms = self._state, self._box, self._has_twins, threshold
        return order[: binary.list_unsettled(*terms, order, keys)[0]]

    def damp(self, rates: Floats) -> Floats:
        """Have sweeps move each weight at its rate, and return the norms that they then need."""
        self._rates, norms = rates, np.empty(len(self.examples))
        binary.damped_norms(self.examples.matrix.rows, self._state.rows, rates, norms)
        return norms

    def sweep(
        self, order: Indices, norms: Floats, coef: Floats, rate: float, threshold: float,
        gains: Floats,
    ) -> Sweep:  # fmt: skip
        terms = self.examples.matrix.rows, self._state, self._box, self._has_twins, norms
        met = binary.sweep(*terms, order, coef, self._rates, rate, threshold, gains)
        return Sweep(*met, len(order))

    def draw_sample(self) -> int:
        """Make a shard of a few rows, with costs that stand for all. Return how many it has."""
        examples = self.examples
        rng, chosen, factors = np.random.default_rng(0), [], []
        for sign in (-1, 1):
            members = np.flatnonzero(self._state.signs == sign)
            # A rare class keeps more of its rows. One row from each stretch covers sorted data.
            fewest = max(1, len(examples) // (4 * _THINNING))
            size = min(len(members), max(len(members) // _THINNING, fewest))
            stretch = len(members) / max(size, 1)
            edges = (np.arange(size + 1) * stretch).astype(np.intp)
            chosen.append(members[edges[:-1] + (rng.random(size) * np.diff(edges)).astype(np.intp)])
            factors.append(np.full(size, stretch))
        sample = examples[np.concatenate(chosen)]
        sample = replace(
            sample, dual=replace(sample.dual, costs=sample.dual.costs * np.concatenate(factors))
        )
        self.sample = BinaryShard(self.objective, sample, self.threads, *np.zeros((2, len(sample))))
        return len(sample)

    def guess_alphas(self, coef: Floats, sigma: float) -> None:
        del self.sample
        self.measure(coef, np.ones((2, 2)))
        slope = sigma / (1 + sigma * self._box.smoothing)
        excess = self._state.shortfalls - self._box.smoothing / 2
        np.clip(0.5 + slope * excess, 0, 1, out=self._state.alphas)

    def count_support(self) -> int:
        return len(self._best[0])

    def count_undecided(self) -> int:
        """Count the rows of the best dual point whose alpha is far from both 0 and 1."""
        return int(np.count_nonzero(np.abs(np.abs(self._best[1]) - 0.5) < 0.45))

    def intercept_range(self) -> InterceptRange:
        """Round the best alphas to 0 or 1, and compare them with the last measure."""
        state, (members, signed_alphas) = self._state, self._best
        is_full = np.zeros(len(state.rows), dtype=bool)
        is_full[members] = np.abs(signed_alphas) > 0.5
        ends = state.signs * (state.shortfalls - self._box.smoothing * is_full)
        is_upper = is_full == (state.signs > 0)
        return InterceptRange(
            low=ends.max(initial=-np.inf, where=~is_upper),
            high=ends.min(initial=np.inf, where=is_upper),
            imbalance=float(state.costs[is_full] @ state.signs[is_full]),
            total=float(state.costs[is_full].sum()),
        )

    def _signed_alphas(self, scales: Floats, members: Array | slice) -> Floats:
        factors = np.where(self._state.signs[members] > 0, scales[1, 0], -scales[0, 1])
        return factors * self._state.alphas[members]

    def _move(self, fall: float, fresh: bool) -> Move:
        state, working, box = self._state, self._working, self._box
        dual_w = np.zeros(self.objective.shape)
        n_band, n_crossed = self._passes.move(working, box.limit, fall, fresh, dual_w)
        self._has_moved = True
        gap, drift = binary.gap_and_drift(state, working, box, *self._proximal)
        if self._whole_gram:
            curvature = self._updated_gram(n_band, n_crossed)
        else:
            curvature = self._gram_diagonal(n_band)
        return Move(dual_w, curvature, gap, drift, self.n_working, n_band, n_crossed)

    def _updated_gram(self, n_band: int, n_crossed: int) -> Floats:
        if self._should_rebuild_gram(n_band, n_crossed):
            self._gram = np.zeros(2 * self.objective.shape)
            changes = self._list_band(n_band, whole=True)
        elif n_crossed:
            changes = self._list_band(n_crossed, whole=False)
        else:
            return self._gram
        self._passes.add_gram(*changes, self._gram)
        return self._gram

    def _gram_diagonal(self, n_band: int) -> Floats:
        self._band = self._list_band(n_band, whole=True)
        diagonal = np.zeros(self.objective.shape)
        self._passes.add_gram_diagonal(*self._band, diagonal)
        return diagonal

    def _list_band(self, count: int, whole: bool) -> tuple[Indices, Floats]:
        listed = np.empty(count, np.uint32), np.empty(count)
        binary.list_band(self._state, self._working, self._box.limit, whole, *listed)
        return listed
