"""Solves one linear problem in memory: lays out the shards, picks the solver and runs it."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin._solvers.driver import Bounds, Settings, Solver, Watcher, run
from maxmargin._solvers.linear.binary_shard import BinaryShard
from maxmargin._solvers.linear.certificate import Certificate
from maxmargin._solvers.linear.coordinate import CoordinateDescent
from maxmargin._solvers.linear.handover import NEWTON_FIRST_UP_TO, Handover, newton_passes
from maxmargin._solvers.linear.head_start import cold_newton
from maxmargin._solvers.linear.joint_shard import JointShard
from maxmargin._solvers.linear.newton import Newton
from maxmargin._solvers.linear.pairwise import Pairwise, suits_pairwise
from maxmargin._solvers.linear.problem import Examples, Objective, Scale, Solution, Start
from maxmargin._solvers.linear.shards import LocalShards, Shard
from maxmargin._solvers.separability import ConflictWatch, conflicting
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Method:
    """How to solve: `solver` is "auto", "newton" or "coordinate"."""

    solver: str
    settings: Settings
    seed: int


def shard_type(objective: Objective) -> type[BinaryShard | JointShard]:
    return JointShard if objective.joint_loss else BinaryShard


class Workspace:
    """One problem's rows, with their alphas, cut into a shard for each thread."""

    def __init__(
        self, objective: Objective, examples: Examples, start: Start | None, threads: Threads
    ) -> None:
        self.objective, self.examples, self.threads = objective, examples, threads
        self._kind = shard_type(objective)
        shape = len(examples), *objective.shape[1:]
        if start is None or start.dual_coef is None:
            self.alphas = np.zeros(shape)
        else:
            self.alphas = self._kind.alphas_of(objective, examples, start.dual_coef[examples.rows])
        self._shortfalls = np.zeros(shape)
        self.pass_size = examples.size * max(1, objective.n_classes)
        self._parts = [self.shard(part) for part in threads.split(len(examples), self.pass_size)]
        self.certificate = Certificate(objective, LocalShards(self._parts, threads))

    def shard(self, part: slice) -> Shard:
        state = self.alphas[part], self._shortfalls[part]
        return self._kind(self.objective, self.examples[part], self.threads, *state)

    def dual_point(self) -> tuple[Array, Floats]:
        support, dual_coef = zip(*(part.dual_point() for part in self._parts), strict=True)
        return np.concatenate(support), np.concatenate(dual_coef)

    def find_conflict(self, effort: int) -> Array | None:
        """Look for rows that can't be separated among those with the largest multipliers."""
        support, dual_coef = self.dual_point()
        most = effort * (self.certificate.coef.size + 1)
        if self.objective.joint_loss:
            largest = np.argsort(dual_coef, axis=None)[: min(most, (dual_coef < 0).sum())]
            suspects, rivals = np.unravel_index(largest, dual_coef.shape)
            units = np.eye(self.objective.n_classes)
            contrasts = units[dual_coef[suspects].argmax(axis=1)] - units[rivals]
        else:
            suspects = np.argsort(-np.abs(dual_coef))[:most]
            contrasts = np.sign(dual_coef[suspects])[:, None]
        rows = support[suspects]
        found = conflicting(
            self.examples.matrix.take(rows), contrasts, self.objective.has_intercept
        )
        return None if found is None else rows[found]


def solve(
    objective: Objective,
    examples: Examples,
    start: Start | None,
    method: Method,
    threads: Threads,
    watch: Watcher,
) -> Solution:
    """Minimise `objective` on `examples`."""
    space, settings = Workspace(objective, examples, start, threads), method.settings
    if method.solver != "coordinate":
        settings = settings.for_size(examples.size)
    suspicious = 100 * objective.box.margin**2 / (examples.squared_norm or 1)
    conflicts = ConflictWatch(suspicious, space.find_conflict)

    def watch_all(n_iter: int, bounds: Bounds) -> None:
        watch(n_iter, bounds)
        conflicts.check(bounds)

    solver = _choose_solver(space, start, replace(method, settings=settings))
    outcome = run(solver, settings, threads, watch_all)
    conflicts.check(outcome.bounds, last_chance=True)
    certificate = space.certificate
    certificate.centre_intercept()
    outcome = outcome.ending_at(certificate.bounds, method.settings.tol)
    return Solution(certificate.coef, *space.dual_point(), outcome)


def _choose_solver(space: Workspace, start: Start | None, method: Method) -> Solver:
    certificate, examples, tol = space.certificate, space.examples, method.settings.tol
    coef = np.zeros(space.objective.shape) if start is None else start.coef.copy()

    scale = Scale(
        len(examples), float(examples.costs.mean()), examples.squared_norm, examples.matrix.is_dense
    )

    def newton(coef: Floats) -> Newton:
        return Newton(certificate, coef, scale, tol, space.threads)

    def afresh() -> Newton:
        space.alphas[...] = 0.0
        return newton(coef)

    settings = method.settings
    is_plain = start is None and settings.max_iter is None and settings.max_time is None
    if method.solver == "auto" and is_plain and suits_pairwise(space.objective, examples):
        return Pairwise(certificate, examples, space.alphas, tol, afresh)
    newton_cost = newton_passes(coef.size, space.objective.n_classes, space.pass_size)
    if method.solver == "newton" or (method.solver == "auto" and newton_cost <= NEWTON_FIRST_UP_TO):
        if start is None:
            return cold_newton(certificate, scale, settings, space.threads)
        return newton(coef)
    warm = coef if space.alphas.any() else None
    descent = CoordinateDescent(certificate, space.shard(slice(None)), warm, tol, method.seed)
    if method.solver == "coordinate":
        return descent
    return Handover(descent, lambda: newton(certificate.coef.copy()), newton_cost, tol)
