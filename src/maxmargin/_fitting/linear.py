"""Training with explicit weights, in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from maxmargin._fitting.assembly import kernel_support, linear_scorer, plain_support
from maxmargin._fitting.linear_data import LinearData, require_room_for_weights
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.run import Run
from maxmargin._fitting.training import Training, unstarted
from maxmargin._model.scorers import LinearScorer
from maxmargin._solvers.driver import Watcher
from maxmargin._solvers.linear.problem import Objective
from maxmargin._solvers.linear.solve import Method, solve
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Data


@dataclass(frozen=True)
class LinearOptions:
    intercept_penalty: float  # as in `Objective`
    solver: str = "auto"
    keeps_vectors: bool = False  # as a kernel estimator does


class LinearTraining(Training):
    def __init__(
        self, X: Data, plan: Plan, targets: Targets, options: LinearOptions, threads: Threads
    ) -> None:
        require_room_for_weights(plan.reduction.n_outputs, X.shape[1])
        self._X, self._targets, self._options = X, targets, options
        centre = options.intercept_penalty == 0 and plan.is_shift_invariant
        self._data = LinearData.of(X, targets.weights, threads, centre=centre, compact=True)
        self._last: Sequence[Start] = ()

    def solve(
        self, plan: Plan, earlier: Start | None, run: Run, threads: Threads
    ) -> list[Solution]:
        start = earlier and self._data.from_model(earlier, plan.reduction.n_outputs)
        subproblems = plan.reduction.subproblems
        return self._solve(
            plan, lambda k: start and start.column(subproblems[k].output), run, threads
        )

    def solve_next(self, plan: Plan, run: Run, threads: Threads) -> list[Solution]:
        self._last = solutions = self._solve(
            plan, lambda k: self._last[k] if self._last else None, run, threads
        )
        return solutions

    def scorer(self, plan: Plan, solutions: Sequence[Solution]) -> LinearScorer:
        if self._options.keeps_vectors:
            support = kernel_support(plan, self._targets, solutions, self._X)
        else:
            support = plain_support(plan, self._targets, solutions)
        return linear_scorer(plan, self._data, solutions, support)

    def kernel_size(self) -> float:
        return self._data.squared_norm

    def likely_cause(self) -> str:
        return self._data.likely_cause()

    def _solve(
        self, plan: Plan, start_of: Callable[[int], Start | None], run: Run, threads: Threads
    ) -> list[Solution]:
        data, subproblems = self._data, plan.reduction.subproblems
        method = Method(self._options.solver, run.settings, run.seed)

        def solve_one(k: int, threads: Threads, watch: Watcher) -> Solution:
            dual = plan.dual(subproblems[k], self._targets)
            examples = data.examples(data.matrix, dual)
            objective = Objective.of(examples, self._options.intercept_penalty)
            return solve(objective, examples, start_of(k), method, threads, watch)

        work = data.matrix.n_rows * data.matrix.row_size * plan.reduction.row_share
        is_free, zeros = self._options.intercept_penalty == 0, np.zeros(len(data.centre))
        skip = partial(unstarted, plan, has_free_intercept=is_free, coef=zeros)
        return run.solve_each(solve_one, skip, len(subproblems), threads, work)
