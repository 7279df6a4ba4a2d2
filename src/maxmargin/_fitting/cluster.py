"""Training on a Dask cluster: the same Newton solver, over shards that stay on the workers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from maxmargin._backends.dask.cluster import Cluster
from maxmargin._backends.shards.base import Inner
from maxmargin._fitting.assembly import linear_scorer
from maxmargin._fitting.linear_data import LinearLayout, require_room_for_weights
from maxmargin._fitting.part import Census, Part
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Subproblem
from maxmargin._fitting.run import Run
from maxmargin._fitting.training import FeatureTraining, unstarted
from maxmargin._matrix import is_offset
from maxmargin._model.scorers import LinearScorer
from maxmargin._model.support import SupportCounts
from maxmargin._problems.linear import Scale
from maxmargin._proof.linear import Checker
from maxmargin._solvers import driver
from maxmargin._solvers.linear.workspace import solution_of, start_coef
from maxmargin._solvers.newton.head_start import cold_newton
from maxmargin._solvers.newton.rounds import Newton
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Array, Data


def training_rows(
    sources: Sequence[Any], check_y: Callable[[Data, Data, int], Any], n_jobs: int | None
) -> Cluster:
    return Cluster(sources, partial(Part, check_y), n_jobs)


class ClusterTraining(FeatureTraining):
    def __init__(self, cluster: Cluster, intercept_penalty: float) -> None:
        census: Census | None = cluster.complete(partial(cluster.sum, Part.census))
        if census is None:
            raise ValueError("X has no rows.")
        self._cluster, self._penalty, self._is_dense = cluster, intercept_penalty, census.is_dense
        self.tally, columns = census.tally, census.columns
        is_centred = (intercept_penalty == 0) & (census.is_dense | is_offset(columns))
        centre = np.where(is_centred, columns.mean, 0.0)
        sizes = columns.extents(centre), columns.squared_norm(centre)
        self._data = LinearLayout(centre, *sizes, len(centre), slice(None))
        self._counts: list[Array] = []

    @property
    def n_features(self) -> int:
        return self._data.n_features

    def solve(
        self, plan: Plan, earlier: Start | None, run: Run, threads: Threads
    ) -> list[Solution]:
        require_room_for_weights(plan.reduction.n_outputs, self.n_features, 2 * self.n_features)
        start = earlier and self._data.from_model(earlier, plan.reduction.n_outputs)
        subproblems = plan.reduction.subproblems

        def solve_despite_losses(k: int, threads: Threads, watch: driver.Watcher) -> Solution:
            job = plan, subproblems[k], start, run.budget, threads, watch
            return self._cluster.complete(partial(self._solve_one, *job))

        zeros = np.zeros(self._data.n_features)
        skip = partial(unstarted, plan, has_free_intercept=self._penalty == 0, coef=zeros)
        return run.solve_each(solve_despite_losses, skip, len(subproblems), threads, work=0)

    def scorer(self, plan: Plan, solutions: Sequence[Solution]) -> LinearScorer:
        # A part that was lost forgets its marks, so no later count may stand below an earlier one.
        support = SupportCounts(np.max(self._counts, axis=0))
        return linear_scorer(plan, self._data, solutions, support)

    def _solve_one(
        self, plan: Plan, subproblem: Subproblem, start: Start | None, budget: driver.Budget,
        threads: Threads, watch: driver.Watcher,
    ) -> Solution:  # fmt: skip
        posed = self._cluster.sum(Part.pose, plan, subproblem, self._data, self._penalty)
        size = posed.n_multipliers
        scale = Scale(size, posed.cost / size, self._data.squared_norm, self._is_dense)
        checker = Checker(posed.objective, Inner(self._cluster, Part.ask_shard), scale, budget.tol)
        if start is None:
            newton = cold_newton(checker, budget, threads)
        else:
            coef = start_coef(posed.objective, start.column(subproblem.output))
            newton = Newton(checker, coef, budget.tol, threads)
        outcome = driver.run(newton, budget, threads, watch)
        checker.centre_intercept()
        self._counts.append(self._cluster.sum(Part.mark_support, plan))
        outcome = outcome.ending_at(checker.bounds, budget.tol)
        return solution_of(posed.objective, checker.coef, outcome)
