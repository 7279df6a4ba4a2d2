"""One linear problem in memory: its multipliers, cut into a shard for each thread."""

import math

import numpy as np

from maxmargin._backends.shards.base import LocalShards, Shard
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._backends.shards.joint import JointShard
from maxmargin._problems.linear import Examples, Objective, Scale
from maxmargin._proof.linear import Checker
from maxmargin._solvers.budget import Outcome
from maxmargin._solvers.solution import Solution, Start, intercept_and_margin
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats


def shard_type(objective: Objective) -> type[BinaryShard | JointShard]:
    return JointShard if objective.joint_loss else BinaryShard


class Workspace:
    checker_type = Checker

    def __init__(
        self, objective: Objective, examples: Examples, tol: float, threads: Threads
    ) -> None:
        self.objective, self.examples, self.threads = objective, examples, threads
        shape = len(examples), *objective.shape[1:]
        self.alphas, self.shortfalls = np.zeros(shape), np.zeros(shape)
        self.pass_size = examples.size * objective.n_classes
        self.shards = self._cut()
        cost = float(examples.dual.costs.sum()) / len(examples)
        sizes = examples.squared_norm, examples.matrix.is_dense, self.pass_size
        scale = Scale(len(examples), cost, *sizes)
        self.checker = self.checker_type(objective, LocalShards(self.shards, threads), scale, tol)

    def shard(self, part: slice) -> Shard:
        state = self.alphas[part], self.shortfalls[part]
        return shard_type(self.objective)(self.objective, self.examples[part], self.threads, *state)

    def begin_at(self, start: Start | None) -> Floats:
        """Take a start's multipliers, as far as their bounds allow, and return its `coef`."""
        coef = self.objective.first_coef()
        if start is None:
            return coef
        if len(start.support):
            dual_coef = start.dual_coef_of(self.examples.dual.points)
            self.alphas[...] = shard_type(self.objective).alphas_of(self.examples, dual_coef)
        return start_coef(self.objective, start)

    def dual_point(self) -> tuple[Array, Floats]:
        """Return the points and coefficients of the best dual point's multipliers above 0."""
        if len(self.shards) == 1:
            return self.shards[0].dual_point()
        support, dual_coef = zip(*(shard.dual_point() for shard in self.shards), strict=True)
        return np.concatenate(support), np.concatenate(dual_coef)

    def _cut(self) -> list[Shard]:
        n_rows, row_work = len(self.examples), self.examples.row_work(self.objective.n_classes)
        return [self.shard(part) for part in self.threads.split(n_rows, n_rows * row_work)]


def start_coef(objective: Objective, start: Start) -> Floats:
    coef = np.zeros(objective.shape)
    coef[: objective.n_features] = 0.0 if start.coef is None else start.coef
    if objective.has_intercept:
        shift = objective.centre @ coef[: objective.n_features]
        coef[objective.n_features :] = start.intercept + shift
    return coef


def solution_of(
    objective: Objective,
    coef: Floats,
    outcome: Outcome,
    dual_point: tuple[Array, Floats] | None = None,
) -> Solution:
    """Name the parts of a model. Its dual point is left out where that is not at hand."""
    support, dual_coef = dual_point or (np.empty(0, np.intp), np.empty(0))
    w, intercepts = coef[: objective.n_features], objective.user_intercepts(coef)
    intercept, margin = (
        (intercepts, 0.0) if objective.joint_loss else intercept_and_margin(intercepts)
    )
    return Solution(
        support=support,
        dual_coef=dual_coef,
        coef=w,
        intercept=intercept,
        margin=margin,
        norm=math.sqrt(np.vdot(w, w)),
        outcome=outcome,
    )
