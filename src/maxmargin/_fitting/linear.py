"""Training with explicit weights, in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from maxmargin._fitting.assembly import kernel_support, linear_scorer, plain_support
from maxmargin._fitting.batches import Batches
from maxmargin._fitting.label_batches import in_shared_passes, off_one_tile, proven
from maxmargin._fitting.linear_data import LinearData, require_room_for_weights
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.run import Run
from maxmargin._fitting.training import FeatureTraining, unstarted
from maxmargin._model.scorers import LinearScorer
from maxmargin._problems.penalties import L2, Penalty
from maxmargin._solvers.batch.spaces import LinearSpace
from maxmargin._solvers.driver import Stop, Watcher
from maxmargin._solvers.linear.problem import Examples, Objective
from maxmargin._solvers.linear.solve import Method, solve
from maxmargin._solvers.linear.workspace import Workspace
from maxmargin._solvers.solution import Solution, Start
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Data

if TYPE_CHECKING:
    from maxmargin._gpu.device import Device

# For the inner products that a batch of small problems shares.
_CACHE_BYTES = 2**26


@dataclass(frozen=True)
class LinearOptions:
    intercept_penalty: float  # as in `Objective`
    solver: str = "auto"
    keeps_vectors: bool = False  # as a kernel estimator does
    penalty: Penalty = L2
    device: "Device | None" = None


class LinearTraining(FeatureTraining):
    _data: LinearData

    def __init__(
        self, X: Data, plan: Plan, targets: Targets, options: LinearOptions, threads: Threads
    ) -> None:
        require_room_for_weights(plan.reduction.n_outputs, X.shape[1])
        self._X, self._targets, self._options = X, targets, options
        centre = options.intercept_penalty == 0 and plan.is_shift_invariant
        self._data = LinearData.of(X, targets.weights, threads, centre=centre, compact=True)
        self._last: Sequence[Start] = ()
        self._space = LinearSpace(self._data.matrix, options.intercept_penalty)
        self._batches = Batches(self._space, targets, _CACHE_BYTES)
        self._on_device = None
        if options.device:
            from maxmargin._gpu.linear import DeviceMatrix

            self._on_device = DeviceMatrix(self._data.matrix, options.device)

    def solve(
        self, plan: Plan, earlier: Start | None, run: Run, threads: Threads
    ) -> list[Solution]:
        start = earlier and self._data.from_model(earlier, plan.reduction.n_outputs)
        subproblems = plan.reduction.subproblems
        if start is None:
            at_once = partial(self._batches.solve, plan, run, threads)
            return self._solve(plan, lambda k: None, run, threads, at_once)
        return self._solve(plan, lambda k: start.column(subproblems[k].output), run, threads)

    def solve_next(self, plan: Plan, run: Run, threads: Threads) -> list[Solution]:
        at_once = partial(self._batches.solve, plan, run, threads, is_on_path=True)
        self._last = solutions = self._solve(
            plan, lambda k: self._last[k] if self._last else None, run, threads, at_once
        )
        return solutions

    def scorer(self, plan: Plan, solutions: Sequence[Solution]) -> LinearScorer:
        if self._options.keeps_vectors:
            support = kernel_support(plan, self._targets, solutions, self._X)
        else:
            support = plain_support(plan, self._targets, solutions)
        return linear_scorer(plan, self._data, solutions, support)

    def _solve(
        self, plan: Plan, start_of: Callable[[int], Start | None], run: Run, threads: Threads,
        at_once: Callable[[Progress], dict[int, Solution]] | None = None,
    ) -> list[Solution]:  # fmt: skip
        data, subproblems = self._data, plan.reduction.subproblems
        solver = self._options.solver
        method = Method("newton" if self._on_device else solver, run.settings, run.seed)

        unproven: dict[int, Solution] = {}
        zeros = np.zeros(len(data.centre))

        def posed(k: int) -> tuple[Objective, Examples]:
            examples = replace(data.examples(data.matrix, dual_of(k)), on_device=self._on_device)
            return Objective.of(
                examples, self._options.intercept_penalty, self._options.penalty
            ), examples

        def dual_of(k: int) -> Any:
            return plan.dual(subproblems[k], self._targets)

        def solve_one(k: int, threads: Threads, watch: Watcher) -> Solution:
            return solve(*posed(k), unproven.get(k) or start_of(k), method, threads, watch)

        def skip(k: int) -> Solution:
            if found := unproven.get(k):
                return replace(found, outcome=found.outcome._replace(stop=Stop.MAX_TIME))
            return unstarted(plan, k, self._options.intercept_penalty == 0, zeros)

        def space_of(k: int, threads: Threads) -> Workspace:
            return Workspace(*posed(k), run.settings.tol, threads)

        def labels_at_once(progress: Progress) -> dict[int, Solution]:
            if found := off_one_tile(self._space, dual_of, len(subproblems), run, threads):
                return proven(found)
            if not self._on_device:
                unproven.update(
                    in_shared_passes(space_of, start_of, len(subproblems), run, threads, progress)
                )
            return proven(unproven)

        if plan.reduction.is_multilabel and run.settings.max_iter is None:
            at_once = labels_at_once
        work = data.matrix.n_rows * data.matrix.row_size * plan.reduction.row_share
        at_once = at_once if solver == "auto" and self._options.penalty is L2 else None
        return run.solve_each(solve_one, skip, len(subproblems), threads, work, at_once)
