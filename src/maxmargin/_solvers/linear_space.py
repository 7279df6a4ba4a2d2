"""Rows with explicit features, in this process, and the frame around a solver that runs on them."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from maxmargin._backends.cpu.linear_proof import Regulariser
from maxmargin._backends.shards.binary import BinaryShard
from maxmargin._kernels.linear import InnerProducts
from maxmargin._problems.dual import Dual
from maxmargin._problems.linear import Examples, Objective
from maxmargin._problems.penalties import L2, Penalty
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.separability import ConflictWatch, conflicting
from maxmargin._solvers.budget import Budget, Outcome, Stop
from maxmargin._solvers.duals import Duals
from maxmargin._solvers.iteration import Solver
from maxmargin._solvers.l1.checks import L1Workspace
from maxmargin._solvers.linear_data import LinearData
from maxmargin._solvers.shape import Shape
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.stage import Job, Space
from maxmargin._solvers.totals import TotalsWorkspace
from maxmargin._solvers.workspace import Workspace, solution_of
from maxmargin._types import Array, Floats

# It is given a workspace whose multipliers are the start's, that start's `coef`, and the budget.
SolverMaker = Callable[[Any, Floats, Budget], Solver]


class LinearSpace(Space):
    cache_bytes = 2**26

    def __init__(
        self, data: LinearData, intercept_penalty: float, penalty: Penalty = L2,
        method: str = "auto",
    ) -> None:  # fmt: skip
        """`intercept_penalty` is as in `Objective`."""
        self.data, self.intercept_penalty, self.penalty = data, intercept_penalty, penalty
        self.has_free_intercept, self._method = not intercept_penalty, method
        # A penalised intercept is the weight of one more feature, which is constant.
        self.constant = intercept_penalty and 1 / intercept_penalty
        self.kernel = InnerProducts(data.matrix, self.constant)
        self.zero_coef = np.zeros(data.matrix.n_features)

    def shape(self, duals: Duals) -> Shape:
        matrix = self.data.matrix
        return Shape.of(
            duals, self.data.squared_norm, entry_cost=self.kernel.cost,
            n_features=matrix.n_features, row_size=matrix.row_size, is_dense=matrix.is_dense,
            has_l1=self.penalty.l1 > 0, place=matrix.place,
            method=self._method,
        )  # fmt: skip

    @cached_property
    def regulariser(self) -> Regulariser:
        has_intercept = self.intercept_penalty < math.inf
        penalties, thresholds, extents = np.ones((3, len(self.data.extents) + 1))
        penalties[-1] = self.intercept_penalty if has_intercept else 0.0
        thresholds[-1] = math.sqrt(penalties[-1])
        extents[:-1] = self.data.extents
        extents[-1] = has_intercept
        terms = self.penalty.l2 * penalties, self.penalty.l1 * thresholds
        return Regulariser(*terms, extents, self.data.centre)

    def checked(self, job: Job) -> Solution:
        return self.attempt(job, None)

    def attempt(self, job: Job, make: SolverMaker | None) -> Solution:
        """Run a solver from the job's start."""
        data, tol = self.data, job.budget.tol
        examples = Examples(data.matrix, job.dual, data.squared_norm, data.extents)
        objective = Objective.of(examples, self.intercept_penalty, self.penalty)
        kind = (
            L1Workspace
            if self.penalty.l1
            else TotalsWorkspace
            if any(objective.totals)
            else Workspace
        )
        space = kind(objective, examples, tol, job.threads)
        suspicious = 100 * objective.score_unit**2 / (examples.squared_norm or 1)
        conflicts = ConflictWatch(
            suspicious, partial(_find_conflict, space), job.budget.deadline, job.threads
        )

        def watch(n_iter: int, bounds: Bounds) -> None:
            job.watch(n_iter, bounds)
            conflicts.check(bounds)

        coef = space.begin_at(job.start)
        if make is None:
            space.checker.check(coef)
            outcome = Outcome(space.checker.bounds, Stop.OVERRAN, 0, [])
        else:
            budget = (
                job.budget if self._method == "coordinate" else job.budget.for_size(examples.size)
            )
            outcome = job.iterate(make(space, coef, budget), budget, watch)
        conflicts.check(outcome.bounds, last_chance=outcome.stop is not Stop.OVERRAN)
        dual_point = _net_dual_point(space)
        space.checker.centre_intercept()
        outcome = outcome.ending_at(space.checker.bounds, tol)
        return solution_of(objective, space.checker.coef, outcome, dual_point)


def _net_dual_point(space: Workspace) -> tuple[Array, Floats]:
    """Return the best dual point with one coefficient for each row."""
    dual, (points, coefs) = space.examples.dual, space.dual_point()
    if not isinstance(dual, Dual) or not dual.has_twins:
        return points, coefs
    by_row = np.bincount(points, coefs, int(dual.points.max()) + 1).astype(float)
    support = np.flatnonzero(by_row)
    if len(support) < len(points) and not dual.mass:  # Twins that cancel only add to the gap.
        space.alphas[...] = BinaryShard.alphas_of(space.examples, by_row[dual.points])
        space.checker.forget_dual()  # What is left of them must be balanced anew.
        space.checker.check(space.checker.coef)
        return space.dual_point()
    return support, by_row[support]


def _find_conflict(space: Workspace, effort: int) -> Array | None:
    """Look for rows that can't be separated among those with the largest multipliers."""
    objective, (support, dual_coef) = space.objective, space.dual_point()
    most = effort * (space.checker.coef.size + 1)
    if objective.joint_loss:
        largest = np.argsort(dual_coef, axis=None)[: min(most, (dual_coef < 0).sum())]
        suspects, rivals = np.unravel_index(largest, dual_coef.shape)
        units = np.eye(objective.n_classes)
        contrasts = units[dual_coef[suspects].argmax(axis=1)] - units[rivals]
    else:
        suspects = np.argsort(-np.abs(dual_coef))[:most]
        contrasts = np.sign(dual_coef[suspects])[:, None]
    rows = support[suspects]
    features = space.examples.matrix.take(rows)
    margins = None
    if isinstance(dual := space.examples.dual, Dual) and dual.has_twins:  # They lie side by side.
        margins = dual.unit_margins(np.searchsorted(dual.points, rows) + (contrasts[:, 0] < 0))
    found = conflicting(
        features, contrasts, objective.has_intercept, space.threads, margins=margins
    )
    return None if found is None else rows[found]
