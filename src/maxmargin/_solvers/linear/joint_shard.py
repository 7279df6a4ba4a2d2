"""A shard of a Crammer-Singer or Weston-Watkins problem."""

from collections.abc import Iterator

import numpy as np

from maxmargin._compiled import joint, joint_blocks, joint_curvature
from maxmargin._solvers.linear.problem import Examples, Objective
from maxmargin._solvers.linear.shards import Measure, Move, Proximal, Shard, Sweep
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices


class JointShard(Shard):
    def __init__(
        self,
        objective: Objective,
        examples: Examples,
        threads: Threads,
        shares: Floats,
        shortfalls: Floats,
    ) -> None:
        super().__init__(objective, examples, threads)
        self._X, self._budget = examples.matrix.rows, objective.budget
        self._state = joint.State(
            examples.rows, examples.labels, examples.costs, shares, shortfalls
        )
        n, k = shares.shape
        self._scratch = joint.scratch(k)
        self._buffers = joint.Working(
            np.empty(n, np.uint32), np.empty((n, k)), np.empty((n, k)), np.empty((n, k)),
            np.empty((n, k), np.bool_),
        )  # fmt: skip
        self._patterns = np.zeros((n, k), np.bool_)
        self._best = np.empty(0, np.intp), np.empty((0, k))

    @staticmethod
    def shares_of(objective: Objective, examples: Examples, dual_coef: Floats) -> Floats:
        shares = np.clip(-dual_coef / examples.costs[:, None], 0, objective.box.limit)
        shares[np.arange(len(shares)), examples.labels] = 0.0
        if objective.joint_loss == "crammer_singer":
            shares /= np.maximum(1, shares.sum(axis=1, keepdims=True) / objective.box.limit)
        return shares

    def flows(self) -> Floats:
        if self._has_moved:
            self._state.shares[self._working.members] = self._working.shares
            self._has_moved = False
        self._flows = np.zeros((self.objective.n_classes,) * 2)
        joint.add_flows(self._state, self._flows)
        return self._flows

    def measure(self, weights: Floats, scales: Floats) -> Measure:
        is_balanced = bool((scales == 1).all())
        pull, excess = np.zeros(weights.shape), np.zeros((0, 0) if is_balanced else weights.shape)
        loss = 0.0
        for part in self.threads.paced(len(self.examples), self.row_work):
            state = joint.State._make(field[part] for field in self._state)
            loss += joint.measure(
                self._X, state, self._budget, weights, scales, self._scratch, pull, excess
            )
        worst = self._state.shortfalls.max(initial=-np.inf) if self.objective.is_hard else np.nan
        gain = self._budget.margin * float(np.vdot(self._flows, scales))
        return Measure(loss, float(worst), pull, gain, pull if is_balanced else pull - excess)

    def keep(self, scales: Floats) -> None:
        state = self._state
        members = np.flatnonzero(state.shares.any(axis=1))
        self._best = members, state.shares[members] * scales[state.labels[members]]

    def dual_point(self) -> tuple[Array, Floats]:
        (members, shares), state = self._best, self._state
        dual_coef = 0.0 - state.costs[members, None] * shares
        dual_coef[np.arange(len(members)), state.labels[members]] = -dual_coef.sum(axis=1)
        return state.rows[members], dual_coef

    def begin(self, proximal: Proximal, reach: float, whole_gram: bool) -> Move:
        self._sigma, self._whole_gram = proximal.stiffness, whole_gram
        count = joint.choose_working(self._state, self._budget, self._sigma, reach, self._buffers)
        self._working = joint.Working._make(buffer[:count] for buffer in self._buffers)
        self.n_working = count
        return self.move(0.0)

    def aim(self, direction: Floats) -> Floats:
        for working in self._working_parts(self.row_work):
            joint.aim(self._X, self._state, working, direction, self._scratch)
        return self.probe(1.0)

    def probe(self, length: float) -> Floats:
        change, curvature = joint.probe(
            self._state, self._working, self._budget, length * self._sigma, self._scratch
        )
        return np.array([change, curvature * self._sigma])

    def move(self, length: float) -> Move:
        state, budget, scratch = self._state, self._budget, self._scratch
        pull, counts = np.zeros(self.objective.shape), np.zeros(2, dtype=int)
        for working in self._working_parts(self.row_work):
            counts += joint.move(
                self._X, state, working, budget, length * self._sigma, self._patterns, scratch, pull
            )
        self._has_moved = True
        n_band, n_crossed = counts.tolist()
        slack, drift = joint.survey(state, self._working, budget, self._sigma, scratch)
        curvature = self._updated_gram(n_band, n_crossed) if self._whole_gram else self._diagonal()
        return Move(pull, curvature, slack, drift, self.n_working, n_band, n_crossed)

    def gram_product(self, vector: Floats) -> Floats:
        product = np.zeros_like(vector)
        for working in self._working_parts(self.row_work):
            joint_curvature.add_gram_product(
                self._X, self._state, working, vector, self._scratch, product
            )
        return product

    def unsettled(self, reach: float) -> Indices:
        n, k = self._state.shares.shape
        self._rivals = joint_blocks.Rivals(np.empty((n, k), np.uint32), np.empty(n, np.uint32))
        stays = np.empty(n, np.bool_)
        joint_blocks.choose_rivals(self._state, self._budget, reach, self._rivals, stays)
        return np.flatnonzero(stays).astype(np.uint32)

    def sweep(
        self,
        order: Indices,
        norms: Floats,
        weights: Floats,
        rate: float,
        reach: float,
        gains: Floats,
    ) -> Sweep:
        n_classes = self.objective.n_classes
        # Each class in play costs a scattered read, which is dearer than its share of a whole row.
        work = np.minimum(4 * (self._rivals.counts[order] + 1) / n_classes, 1).sum()
        imbalance = np.zeros(n_classes)
        slack, worst = joint_blocks.sweep(
            self._X, self._state, self._budget, norms, order, weights, rate, reach, gains,
            self._rivals, self._scratch, np.empty((3, n_classes)), imbalance,
        )  # fmt: skip
        return Sweep(imbalance, slack, worst, work)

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
