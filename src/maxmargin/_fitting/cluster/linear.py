"""A linear fit: the same Newton solver, over shards that stay on the workers."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from maxmargin._backends.dask.cluster import Cluster
from maxmargin._backends.shards.base import Inner
from maxmargin._fitting.assembly import linear_scorer
from maxmargin._fitting.cluster.part import Census, Part
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Subproblem
from maxmargin._fitting.training import FeatureTraining
from maxmargin._matrix import is_offset
from maxmargin._model.scorers import LinearScorer
from maxmargin._model.support import SupportCounts
from maxmargin._problems.dual import HINGE
from maxmargin._problems.linear import Scale
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.linear import Checker
from maxmargin._solvers import costs
from maxmargin._solvers.budget import Outcome, Stop
from maxmargin._solvers.duals import Duals
from maxmargin._solvers.linear_data import LinearLayout, require_room_for_weights
from maxmargin._solvers.linear_space import SolverMaker
from maxmargin._solvers.shape import Shape
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Job, Space, Turn
from maxmargin._solvers.workspace import solution_of, start_coef
from maxmargin._types import Array

# The census does not count a sparse row's values, so they are taken to be this many.
_SPARSE_ROW = 50


class ClusterTraining(FeatureTraining):
    def __init__(self, cluster: Cluster, intercept_penalty: float) -> None:
        census: Census | None = cluster.complete(partial(cluster.sum, Part.census))
        if census is None:
            raise ValueError("X has no rows.")
        self.tally, columns = census.tally, census.columns
        is_centred = (intercept_penalty == 0) & (census.is_dense | is_offset(columns))
        centre = np.where(is_centred, columns.mean, 0.0)
        sizes = columns.extents(centre), columns.squared_norm(centre)
        self._data = LinearLayout(centre, *sizes, len(centre), slice(None))
        self._space = self._workers = _Workers(
            cluster, self._data, intercept_penalty, census.is_dense
        )

    @property
    def n_features(self) -> int:
        return self._data.n_features

    def scorer(self, plan: Plan, solutions: Solutions) -> LinearScorer:
        # A part that was lost forgets its marks, so no later count may stand below an earlier one.
        support = SupportCounts(np.max(self._workers.counts, axis=0))
        return linear_scorer(plan, self._data, solutions, support)

    def _duals(self, plan: Plan) -> Duals:
        require_room_for_weights(plan.reduction.n_outputs, self.n_features, 2 * self.n_features)
        return _Unposed(plan)


class _Unposed(Duals):
    """Each worker poses a subproblem on its own rows."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self.sizes = plan, np.ones(len(plan.reduction.subproblems), np.int64)

    def pose(self, k: int) -> tuple[Plan, Subproblem]:
        return self._plan, self._plan.reduction.subproblems[k]

    def constant(self, k: int, has_free_intercept: bool) -> tuple[float, Bounds]:
        return self._plan.constant(self.pose(k)[1], has_free_intercept)


class _Workers(Space):
    def __init__(
        self, cluster: Cluster, data: LinearLayout, intercept_penalty: float, is_dense: bool
    ) -> None:
        self._cluster = cluster
        self._data = data
        self._penalty = intercept_penalty
        self._is_dense = is_dense
        self.has_free_intercept, self.zero_coef = not intercept_penalty, np.zeros(data.n_features)
        self.counts: list[Array] = []  # of the support by class, after each subproblem

    def shape(self, duals: Duals) -> Shape:
        """Only one stage runs on a cluster, so sizes are of no account."""
        n_classes = np.size(duals.first[1].output)
        return Shape(len(duals), 1, 1, False, HINGE, 1, n_classes, n_features=1, place="cluster")

    def takes_turns(self, turn: Turn) -> bool:
        return True

    def checked(self, job: Job) -> Solution:
        return self.attempt(job, None)

    def attempt(self, job: Job, make: SolverMaker | None) -> Solution:
        return self._cluster.complete(partial(self._attempt, job, make))

    def _attempt(self, job: Job, make: SolverMaker | None) -> Solution:
        (plan, subproblem), data = job.dual, self._data
        posed = self._cluster.sum(Part.pose, plan, subproblem, data, self._penalty)
        objective, size = posed.objective, posed.n_multipliers
        row_size = data.n_features if self._is_dense else min(data.n_features, _SPARSE_ROW)
        sizes = data.squared_norm, self._is_dense, size * row_size * objective.n_classes
        scale = Scale(size, posed.cost / size, *sizes, latency=costs.NETWORK)
        checker = Checker(objective, Inner(self._cluster, Part.ask_shard), scale, job.budget.tol)
        coef = start_coef(objective, job.start) if job.start else objective.first_coef()
        if make is None:
            checker.check(coef)
            outcome = Outcome(checker.bounds, Stop.OVERRAN, 0, [])
        else:
            outcome = job.iterate(
                make(SimpleNamespace(checker=checker), coef, job.budget), job.budget
            )
        checker.centre_intercept()
        self.counts.append(self._cluster.sum(Part.mark_support, plan))
        return solution_of(
            objective, checker.coef, outcome.ending_at(checker.bounds, job.budget.tol)
        )
