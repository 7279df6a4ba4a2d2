"""Training in a kernel's feature space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from maxmargin._fitting.assembly import kernel_support
from maxmargin._fitting.batches import Batches
from maxmargin._fitting.device_kernel import DeviceKernelSource
from maxmargin._fitting.explicit import shortcut_for
from maxmargin._fitting.label_batches import off_one_tile, proven
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.run import Run
from maxmargin._fitting.training import Training, unstarted
from maxmargin._kernels import Kernel
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._kernels.posing import training_matrix
from maxmargin._kernels.training import Submatrix, kernel_among
from maxmargin._limits import memory_bytes
from maxmargin._model.scorers import KernelScorer
from maxmargin._problems.dual import Dual
from maxmargin._problems.kernel import Problem
from maxmargin._solvers.batch.spaces import KernelSpace
from maxmargin._solvers.driver import Watcher
from maxmargin._solvers.kernel.solve import solve
from maxmargin._solvers.smo.starts import along_path
from maxmargin._solvers.solution import Solution, Start
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device

_LARGEST_AUTO_CACHE = 2000
# From here, rounding in the kernel is a likely cause when float64 fails.
_LARGE_KERNEL, _LARGE_ERROR = 1e8, 1e-12


@dataclass(frozen=True)
class KernelOptions:
    kernel: Kernel
    gamma: float | str
    cache_size: float | str
    fit_intercept: bool
    on_device: DeviceKernelSource | None = None


def cache_megabytes(cache_size: float | str, device: "Device | None" = None) -> float:
    if cache_size == "auto" and device and device.is_gpu:
        return device.free_bytes() / 2**20 / 2
    if cache_size == "auto":
        return min(_LARGEST_AUTO_CACHE, memory_bytes() / 2**20 / 4)
    return float(cache_size)


class KernelTraining(Training):
    def __init__(
        self, X: Data, sample_weight: Floats, targets: Targets, options: KernelOptions,
        threads: Threads,
    ) -> None:  # fmt: skip
        self._X, self._targets, self._options = X, targets, options
        weights = sample_weight * (targets.weights > 0)
        self._rows = np.flatnonzero(weights).astype(np.uint32)
        make = partial(training_matrix, options.kernel, X, options.gamma, threads=threads)
        self._device_cache = None
        if options.on_device:
            self._kernel, self._device_cache = options.on_device.kernel(make, weights)
            self._matrix: KernelMatrix = self._device_cache.kernel
        else:
            self._kernel, self._matrix = make(weights)
        self._is_definite = self._matrix.is_definite
        self._path: dict[int, tuple[Problem, Solution]] = {}
        self._space = KernelSpace(self._matrix, options.fit_intercept)
        self._shared: KernelMatrix | None = None  # by labels, which all have the same rows
        self._batches = Batches(self._space, targets, cache_megabytes(options.cache_size) * 2**20)

    def solve(
        self, plan: Plan, earlier: Start | None, run: Run, threads: Threads
    ) -> list[Solution]:
        subproblems = plan.reduction.subproblems
        if earlier and np.size(earlier.intercept) != plan.reduction.n_outputs:
            raise ValueError(
                "warm_start needs the same classes and multi_class as the last fit. "
                "Set warm_start=False to start afresh."
            )

        def solve_one(k: int, own_threads: Threads, watch: Watcher) -> Solution:
            n_caches = min(threads.count, len(subproblems))
            problem = self._problem(self._dual(plan, k), n_caches, own_threads)
            start = earlier.column(subproblems[k].output) if earlier else self._batches.start(k)
            return self._solve(problem, start, run, own_threads, watch)

        at_once = partial(self._batches.solve, plan, run, threads)
        return self._solve_each(solve_one, plan, run, threads, None if earlier else at_once)

    def solve_next(self, plan: Plan, run: Run, threads: Threads) -> list[Solution]:
        """Hand on each subproblem's cache, coefficients and scores."""

        def solve_one(k: int, threads: Threads, watch: Watcher) -> Solution:
            dual, start = self._dual(plan, k), self._batches.start(k)
            if k in self._path:
                before, last = self._path[k]
                problem, start = replace(before, dual=dual), along_path(last, before.dual, dual)
            else:
                problem = self._problem(dual, len(plan.reduction.subproblems), threads)
            self._path[k] = problem, self._solve(problem, start, run, threads, watch)
            return self._path[k][1]

        at_once = partial(self._batches.solve, plan, run, threads, is_on_path=True)
        return self._solve_each(solve_one, plan, run, threads, at_once)

    def scorer(self, plan: Plan, solutions: Sequence[Solution]) -> KernelScorer:
        keeps_vectors = self._kernel.function != "precomputed"
        support = kernel_support(plan, self._targets, solutions, self._X, keeps_vectors)
        intercept = np.array([solution.intercept for solution in solutions])
        return KernelScorer(self._kernel, plan.reduction.spread_intercepts(intercept), support)

    def kernel_size(self) -> float:
        return self._matrix.typical_diagonal(self._rows, Threads())

    def likely_cause(self) -> str:
        if (size := float(self._matrix.norms(self._rows).max()) ** 2) < _LARGE_KERNEL:
            is_rounded = (
                self._kernel.is_given and self._matrix.entry_error(np.float64) > _LARGE_ERROR
            )
            return "Rounding has spoilt the kernel: compute it in float64. " if is_rounded else ""
        return (
            f"Rounding has spoilt the kernel, whose values reach {size:.1g}, as happens with a "
            "column of timestamps or of other large numbers. "
        )

    def _dual(self, plan: Plan, k: int) -> Dual:
        dual = plan.dual(plan.reduction.subproblems[k], self._targets)
        assert isinstance(dual, Dual)
        if dual.is_hard and not self._is_definite:
            raise ValueError("This kernel is indefinite, so it has no hard margin. Use a finite C.")
        return dual if self._options.fit_intercept else dual.without_intercept()

    def _problem(self, dual: Dual, n_caches: int, threads: Threads) -> Problem:
        if cache := self._device_cache:
            return Problem(dual, Submatrix(self._matrix, dual.rows), self._is_definite, cache)
        if self._shared:
            return Problem(dual, self._shared, self._is_definite)
        cache_bytes = cache_megabytes(self._options.cache_size) * 2**20 / n_caches
        kernel = kernel_among(self._matrix, dual.rows, cache_bytes, threads)
        return Problem(dual, kernel, self._is_definite)

    def _solve(
        self, problem: Problem, start: Start | None, run: Run, threads: Threads, watch: Watcher
    ) -> Solution:
        shortcut = shortcut_for(self._kernel, self._X, problem, run, threads)
        return solve(problem, start, run.budget, run.seed, threads, watch, shortcut)

    def _solve_each(
        self, solve_one: Callable[[int, Threads, Watcher], Solution], plan: Plan, run: Run,
        threads: Threads, at_once: Callable[[Progress], dict[int, Solution]] | None,
    ) -> list[Solution]:  # fmt: skip
        work = (len(self._rows) * plan.reduction.row_share) ** 2 * self._matrix.cost
        skip = partial(unstarted, plan, has_free_intercept=self._options.fit_intercept)
        count, in_lockstep = len(plan.reduction.subproblems), self._device_cache is not None
        if plan.reduction.is_multilabel:
            kernel = self._problem(self._dual(plan, 0), 1, threads).kernel
            if kernel.is_caching or kernel is self._shared:  # They take turns with one cache.
                self._shared, work = kernel, 0
            if at_once and run.budget.max_iter is None:
                at_once = partial(self._labels_at_once, plan, run, threads)
        return run.solve_each(solve_one, skip, count, threads, work, at_once, in_lockstep)

    def _labels_at_once(
        self, plan: Plan, run: Run, threads: Threads, _: Progress
    ) -> dict[int, Solution]:
        count = len(plan.reduction.subproblems)
        return proven(off_one_tile(self._space, partial(self._dual, plan), count, run, threads))
