"""A shard of a Crammer-Singer or Weston-Watkins problem."""

from collections.abc import Iterator

import numpy as np

from maxmargin._backends.cpu import joint, joint_blocks, joint_curvature
from maxmargin._backends.shards.base import Measure, Move, Proximal, Shard, Sweep
from maxmargin._problems.dual import JointDual
from maxmargin._problems.linear import Examples, Objective
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices


class JointShard(Shard):
    def __init__(
        self,
        objective: Objective,
        examples: Examples,
        threads: Threads,
        alphas: Floats,
        shortfalls: Floats,
    ) -> None:
        super().__init__(objective, examples, threads)
        self._X, self._limits = examples.matrix.rows, objective.limits
        dual = examples.dual
        assert isinstance(dual, JointDual)
        self._state = joint.State(dual.points, dual.labels, dual.costs, alphas, shortfalls)
        (n, k), self.shortfalls = alphas.shape, shortfalls
        self._scratch = joint.scratch(k)
        self._buffers = joint.Working(
            np.empty(n, np.uint32), np.empty((n, k)), np.empty((n, k)), np.empty((n, k)),
            np.empty((n, k), np.bool_),
        )  # fmt: skip
        self._patterns = np.zeros((n, k), np.bool_)
        self._best = np.empty(0, np.intp), np.empty((0, k))

    @staticmethod
    def alphas_of(examples: Examples, dual_coef: Floats) -> Floats:
        dual = examples.dual
        assert isinstance(dual, JointDual)
        alphas = np.clip(-dual_coef / dual.costs[:, None], 0, dual.box.limit)
        alphas[np.arange(len(alphas)), dual.labels] = 0.0
        if dual.loss == "crammer_singer":
            alphas /= np.maximum(1, alphas.sum(axis=1, keepdims=True) / dual.box.limit)
        return alphas

    def flows(self) -> Floats:
        if self._has_moved:
            self._state.alphas[self._working.members] = self._working.alphas
            self._has_moved = False
        self._flows = np.zeros((self.objective.n_classes,) * 2)
        joint.add_flows(self._state, self._flows)
        return self._flows

    def measure(self, coef: Floats, scales: Floats) -> Measure:
        is_balanced = bool((scales == 1).all())
        dual_w, excess = np.zeros(coef.shape), np.zeros((0, 0) if is_balanced else coef.shape)
        loss = 0.0
        for part in self.threads.paced(len(self.examples), self.row_work):
            state = joint.State._make(field[part] for field in self._state)
            loss += joint.measure(
                self._X, state, self._limits, coef, scales, self._scratch, dual_w, excess
            )
        worst = self._state.shortfalls.max(initial=-np.inf) if self.objective.is_hard else np.nan
        gain = self._limits.margin * float(np.vdot(self._flows, scales))
        balanced_w = dual_w if is_balanced else dual_w - excess
        return Measure(loss, float(worst), self._limits.margin, dual_w, gain, balanced_w)

    def _dual_coef(self, scales: Floats) -> Floats:
        state = self._state
        return self._coefs_of(slice(None), state.alphas * scales[state.labels])

    def keep(self, scales: Floats) -> None:
        state = self._state
        members = np.flatnonzero(state.alphas.any(axis=1))
        self._best = members, state.alphas[members] * scales[state.labels[members]]

    def dual_point(self) -> tuple[Array, Floats]:
        return self._state.rows[self._best[0]], self._coefs_of(*self._best)

    def begin(self, proximal: Proximal, threshold: float, whole_gram: bool) -> Move:
        self._sigma, self._whole_gram = proximal.stiffness, whole_gram
        count = joint.choose_working(
            self._state, self._limits, self._sigma, threshold, self._buffers
        )
        self._working = joint.Working._make(buffer[:count] for buffer in self._buffers)
        self.n_working = count
        return self.move(0.0)

    def set_direction(self, direction: Floats) -> Floats:
        for working in self._working_parts(self.row_work):
            joint.set_direction(self._X, self._state, working, direction, self._scratch)
        return self.line_derivatives(1.0)

    def line_derivatives(self, length: float) -> Floats:
        change, curvature = joint.line_derivatives(
            self._state, self._working, self._limits, length * self._sigma, self._scratch
        )
        return np.array([change, curvature * self._sigma])

    def move(self, length: float) -> Move:
        state, limits, scratch = self._state, self._limits, self._scratch
        dual_w, counts = np.zeros(self.objective.shape), np.zeros(2, dtype=int)
        for working in self._working_parts(self.row_work):
            counts += joint.move(
                self._X,
                state,
                working,
                limits,
                length * self._sigma,
                self._patterns,
                scratch,
                dual_w,
            )
        self._has_moved = True
        n_band, n_crossed = counts.tolist()
        gap, drift = joint.gap_and_drift(state, self._working, limits, self._sigma, scratch)
        curvature = self._updated_gram(n_band, n_crossed) if self._whole_gram else self._diagonal()
        return Move(dual_w, curvature, gap, drift, self.n_working, n_band, n_crossed)

    def gram_product(self, vector: Floats) -> Floats:
        product = np.zeros_like(vector)
        for working in self._working_parts(self.row_work):
            joint_curvature.add_gram_product(
                self._X, self._state, working, vector, self._scratch, product
            )
        return product

    def unsettled(self, threshold: float) -> Indices:
        n, k = self._state.alphas.shape
        self._rivals = joint_blocks.Rivals(np.empty((n, k), np.uint32), np.empty(n, np.uint32))
        stays = np.empty(n, np.bool_)
        joint_blocks.choose_rivals(self._state, self._limits, threshold, self._rivals, stays)
        return np.flatnonzero(stays).astype(np.uint32)

    def sweep(
        self,
        order: Indices,
        norms: Floats,
        coef: Floats,
        rate: float,
        threshold: float,
        gains: Floats,
    ) -> Sweep:
        n_classes = self.objective.n_classes
        # Each class in play costs a scattered read, which is dearer than its share of a whole row.
        work = np.minimum(4 * (self._rivals.counts[order] + 1) / n_classes, 1).sum()
        imbalance = np.zeros(n_classes)
        gap, worst = joint_blocks.sweep(
            self._X, self._state, self._limits, norms, order, coef, rate, threshold, gains,
            self._rivals, self._scratch, np.empty((3, n_classes)), imbalance,
        )  # fmt: skip
        return Sweep(imbalance, gap, worst, work)

    def _coefs_of(self, members: Array | slice, alphas: Floats) -> Floats:
        dual_coef = 0.0 - self._state.costs[members, None] * alphas
        dual_coef[np.arange(len(alphas)), self._state.labels[members]] = -dual_coef.sum(axis=1)
        return dual_coef

    def _updated_gram(self, n_band: int, n_crossed: int) -> Floats:
        size, k = self.objective.shape
        n_places = size * (size + 1) // 2
        if self._should_rebuild_gram(n_band, n_crossed):
            self._gram = np.zeros((k * (k - 1) // 2, n_places))
            self._patterns[:] = False
        outer = np.empty(n_places), np.empty(n_places, np.uint32)
        for working in self._working_parts(self.row_work**2 / 4):
            joint_curvature.update_pairs(
                self._X, self._state, working, self._patterns, size - 1, self._scratch, *outer,
                self._gram,
            )  # fmt: skip
        gram = np.zeros((size, k, size, k))
        joint_curvature.assemble(self._gram, gram)
        return gram.reshape(size * k, size * k)

    def _diagonal(self) -> Floats:
        diagonal = np.zeros(self.objective.shape)
        for working in self._working_parts(self.row_work):
            joint_curvature.add_gram_diagonal(
                self._X, self._state, working, self._scratch, diagonal
            )
        return diagonal

    def _working_parts(self, row_work: float) -> Iterator[joint.Working]:
        for part in self.threads.paced(self.n_working, row_work):
            yield joint.Working._make(field[part] for field in self._working)
