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
from maxmargin._problems.linear import Examples, Objective
from maxmargin._problems.penalties import L2, Penalty
from maxmargin._solvers.batch.spaces import LinearSpace
from maxmargin._solvers.driver import Stop, Watcher
from maxmargin._solvers.linear.solve import Method, solve
from maxmargin._solvers.linear.workspace import Workspace
from maxmargin._solvers.solution import Solution, Start
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Data

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device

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
        self._X, self._targets, self._options = X, targets, options
        centre = options.intercept_penalty == 0 and plan.is_shift_invariant
        self._data = LinearData.of(X, targets.weights, threads, centre=centre, compact=True)
        require_room_for_weights(plan.reduction.n_outputs, X.shape[1], 2 * len(self._data.centre))
        self._last: Sequence[Start] = ()
        self._space = LinearSpace(self._data.matrix, options.intercept_penalty)
        self._batches = Batches(self._space, targets, _CACHE_BYTES)
        self._on_device = None
        if options.device:
            from maxmargin._backends.cuda.linear import DeviceMatrix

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
        data, options, count = self._data, self._options, len(plan.reduction.subproblems)
        method = Method("newton" if self._on_device else options.solver, run.budget, run.seed)
        begun: dict[int, Solution] = {}  # the labels that their shared passes have worked on
        zeros = np.zeros(len(data.centre))

        def solve_one(k: int, threads: Threads, watch: Watcher) -> Solution:
            return solve(*self._posed(plan, k), begun.get(k) or start_of(k), method, threads, watch)

        def skip(k: int) -> Solution:
            if found := begun.get(k):
                return replace(found, outcome=found.outcome._replace(stop=Stop.MAX_TIME))
            return unstarted(plan, k, options.intercept_penalty == 0, zeros)

        if options.solver != "auto" or options.penalty is not L2:
            at_once = None
        elif plan.reduction.is_multilabel and run.budget.max_iter is None:
            at_once = partial(self._solve_labels, plan, start_of, run, threads, begun)
        work = data.matrix.n_rows * data.matrix.row_size * plan.reduction.row_share
        return run.solve_each(solve_one, skip, count, threads, work, at_once)

    def _solve_labels(
        self, plan: Plan, start_of: Callable[[int], Start | None], run: Run, threads: Threads,
        begun: dict[int, Solution], progress: Progress,
    ) -> dict[int, Solution]:  # fmt: skip
        """Return the labels that are proven, and leave the others' progress in `begun`."""

        def space_of(k: int, threads: Threads) -> Workspace:
            return Workspace(*self._posed(plan, k), run.budget.tol, threads)

        count = len(plan.reduction.subproblems)
        if found := off_one_tile(self._space, partial(self._dual, plan), count, run, threads):
            return proven(found)
        if not self._on_device:
            begun.update(in_shared_passes(space_of, start_of, count, run, threads, progress))
        return proven(begun)

    def _dual(self, plan: Plan, k: int) -> Any:
        return plan.dual(plan.reduction.subproblems[k], self._targets)

    def _posed(self, plan: Plan, k: int) -> tuple[Objective, Examples]:
        examples = self._data.examples(self._data.matrix, self._dual(plan, k))
        examples, options = replace(examples, on_device=self._on_device), self._options
        return Objective.of(examples, options.intercept_penalty, options.penalty), examples
