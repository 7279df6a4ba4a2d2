"""Training by gradient descent: on all the rows, or on one batch of a stream."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxmargin._fitting.assembly import linear_scorer, plain_support
from maxmargin._fitting.class_plans import HingePlan
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.training import FeatureTraining
from maxmargin._model import DescentState
from maxmargin._model.scorers import LinearScorer
from maxmargin._problems.linear import Examples, Objective
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.budget import Outcome, Stop
from maxmargin._solvers.linear_data import LinearData
from maxmargin._solvers.sgd import Descent, Stepper, Stream, Trajectory, descend
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Run, side_by_side
from maxmargin._solvers.workspace import solution_of
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

_NAME = "sgd"
_ONE_EPOCH = Outcome(Bounds(math.nan, math.nan), Stop.MAX_ITER, 1, [])


class DescentTraining(FeatureTraining):
    _data: LinearData

    def __init__(
        self, X: Data, targets: Targets, descent: Descent, intercept_penalty: float,
        threads: Threads,
    ) -> None:  # fmt: skip
        weights = targets.weights
        self._data = LinearData.of(X, weights if weights.any() else np.ones(len(weights)), threads)
        self._targets, self._descent, self._penalty = targets, descent, intercept_penalty
        total = weights.sum()
        self._seen = np.array([np.count_nonzero(weights), total, total * self._data.squared_norm])
        self._state: DescentState | None = None

    def solve(self, plan: Plan, earlier: Start | None, run: Run, threads: Threads) -> Solutions:
        assert isinstance(plan, HingePlan)
        stream, descent = _stream(plan, self._seen, None), replace(self._descent, seed=run.seed)
        count, zeros = len(plan.reduction.subproblems), np.zeros(self._data.n_features)
        results: dict[int, tuple[Solution, Trajectory]] = {}

        def attempt(k: int, threads: Threads) -> None:
            objective, examples = self._posed(plan, k)
            terms = stream, descent, run.budget, threads, progress.watcher(k, _NAME)
            results[k] = descend(objective, examples, *terms)

        def unstarted(k: int) -> tuple[Solution, Trajectory]:
            intercept, bounds = plan.constant(plan.reduction.subproblems[k], self._penalty == 0)
            coef = np.append(zeros, intercept)
            return Solution.constant(intercept, bounds, zeros), Trajectory(coef, coef)

        with Progress(run.verbose, count, run.budget.tol) as progress:
            side_by_side(attempt, list(range(count)), run.budget, threads, self._pass_size)
        return self._remember(
            plan, self._seen, [results.get(k) or unstarted(k) for k in range(count)]
        )

    def go_on(
        self, plan: HingePlan, state: DescentState | None, n_samples: int | None, run: Run,
        threads: Threads,
    ) -> Solutions:  # fmt: skip
        """Take one epoch from where the descent stood."""
        seen, count = self._seen + (state.seen if state else 0), len(plan.reduction.subproblems)
        stream, descent = _stream(plan, seen, n_samples), replace(self._descent, seed=run.seed)

        def step(k: int) -> tuple[Solution, Trajectory]:
            objective, examples = self._posed(plan, k)
            before = _recall(state, k, count, objective)
            stepper = Stepper(objective, examples, stream, descent, before, threads.alone())
            stepper.epoch()
            after = stepper.trajectory()
            return solution_of(objective, after.model(descent), _ONE_EPOCH), after

        is_large = threads.worth(self._pass_size * count) > 1
        results = threads.map(step, range(count)) if is_large else list(map(step, range(count)))
        return self._remember(plan, seen, results)

    def scorer(self, plan: Plan, solutions: Solutions) -> LinearScorer:
        is_proven = not math.isnan(solutions.bounds(0).primal)
        support = plain_support(plan, self._targets, solutions) if is_proven else None
        return linear_scorer(plan, self._data, solutions, support)

    def descent_state(self) -> DescentState | None:
        return self._state

    @property
    def _pass_size(self) -> float:
        return self._data.matrix.n_rows * self._data.matrix.row_size

    def _posed(self, plan: Plan, k: int) -> tuple[Objective, Examples]:
        dual = plan.dual(plan.reduction.subproblems[k], self._targets)
        examples = self._data.examples(self._data.matrix, dual)
        return Objective.of(examples, self._penalty), examples

    def _remember(
        self, plan: HingePlan, seen: Floats, results: Sequence[tuple[Solution, Trajectory]]
    ) -> Solutions:
        solutions, trajectories = zip(*results, strict=True)
        self._state = DescentState(
            plan.live,
            seen,
            np.stack([trajectory.iterate for trajectory in trajectories]),
            np.stack([trajectory.average for trajectory in trajectories]),
            np.array([(t.total_weight, t.n_visits) for t in trajectories]),
        )
        return Solutions.of(solutions, _NAME)


def _recall(state: DescentState | None, k: int, count: int, objective: Objective) -> Trajectory:
    if state is None:
        return Trajectory.start(objective)
    if state.iterates.shape != (count, *objective.shape):
        raise ValueError("multi_class has changed since training began. Start afresh with fit.")
    return Trajectory(state.iterates[k], state.averages[k], *state.clocks[k].tolist())


def _stream(plan: HingePlan, seen: Floats, n_samples: int | None) -> Stream:
    n_seen, weight, squares = seen.tolist()
    if not n_seen:
        return Stream(1, 1, 1)
    return Stream(n_samples or n_seen, plan.solved_C * weight / n_seen, squares / weight)
