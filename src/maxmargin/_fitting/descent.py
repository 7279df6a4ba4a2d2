"""Training by gradient descent: on all the rows, or on one batch of a stream."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxmargin._fitting.assembly import linear_scorer, plain_support
from maxmargin._fitting.class_plans import HingePlan
from maxmargin._fitting.linear_data import LinearData
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.run import Run
from maxmargin._fitting.training import FeatureTraining, unstarted
from maxmargin._model import DescentState
from maxmargin._model.scorers import LinearScorer
from maxmargin._problems.linear import Examples, Objective
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.driver import Outcome, Stop, Watcher
from maxmargin._solvers.linear.workspace import solution_of
from maxmargin._solvers.sgd import Descent, Stepper, Stream, Trajectory, descend
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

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

    def solve(
        self, plan: Plan, earlier: Start | None, run: Run, threads: Threads
    ) -> list[Solution]:
        assert isinstance(plan, HingePlan)
        stream, descent = _stream(plan, self._seen, None), replace(self._descent, seed=run.seed)

        def solve_one(k: int, threads: Threads, watch: Watcher) -> tuple[Solution, Trajectory]:
            return descend(*self._posed(plan, k), stream, descent, run.budget, threads, watch)

        def skip(k: int) -> tuple[Solution, Trajectory]:
            solution = unstarted(plan, k, self._penalty == 0, np.zeros(self._data.n_features))
            coef = np.append(np.zeros(self._data.n_features), solution.intercept)
            return solution, Trajectory(coef, coef)

        count = len(plan.reduction.subproblems)
        results = run.solve_each(solve_one, skip, count, threads, self._pass_size)
        self._remember(plan, self._seen, [trajectory for _, trajectory in results])
        return [solution for solution, _ in results]

    def go_on(
        self, plan: HingePlan, state: DescentState | None, n_samples: int | None, run: Run,
        threads: Threads,
    ) -> list[Solution]:  # fmt: skip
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
        self._remember(plan, seen, [trajectory for _, trajectory in results])
        return [solution for solution, _ in results]

    def scorer(self, plan: Plan, solutions: Sequence[Solution]) -> LinearScorer:
        is_proven = not math.isnan(solutions[0].outcome.bounds.primal)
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

    def _remember(self, plan: HingePlan, seen: Floats, trajectories: Sequence[Trajectory]) -> None:
        self._state = DescentState(
            plan.live,
            seen,
            np.stack([trajectory.iterate for trajectory in trajectories]),
            np.stack([trajectory.average for trajectory in trajectories]),
            np.array([(t.total_weight, t.n_visits) for t in trajectories]),
        )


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
