"""Training a kernel model that has at most `max_support` vectors."""

import math
from dataclasses import replace

import numpy as np

from maxmargin._fitting.kernel import KernelOptions, KernelTraining
from maxmargin._fitting.planned import Folds, Planned
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import OneLabel, Targets
from maxmargin._solvers import driver
from maxmargin._solvers.linear_space import LinearSpace
from maxmargin._solvers.reduced.greedy import choose
from maxmargin._solvers.solution import Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Run
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats, Indices

# Vectors are chosen on as many rows as give this many coordinates, or this many for each vector.
_SAMPLE_VALUES, _FEWEST_ROWS_EACH = 2**24, 10
_GROWTH, _SLACK = 4, 2
_SHARE_OF_TIME = 0.2  # of `max_time`, for samples' exact models
_ROOM_FOR_ROUNDING = 0.9  # of `tol`


class ReducedTraining(KernelTraining):
    """Every fit chooses its own vectors, so none can start from another."""

    def __init__(
        self, X: Data, sample_weight: Floats, targets: Targets, options: KernelOptions,
        threads: Threads, max_support: int,
    ) -> None:  # fmt: skip
        super().__init__(X, sample_weight, targets, options, threads)
        if not self._matrix.is_definite:
            raise ValueError("max_support needs a positive semidefinite kernel, such as rbf.")
        if not self._matrix.norms(self._rows).any():
            raise ValueError("The kernel is 0 on all rows, so max_support has none to choose.")
        self._most = max_support
        self._intercept_penalty = 0.0 if options.fit_intercept else math.inf

    def solve(self, plan: Plan, earlier: Start | None, run: Run, threads: Threads) -> Solutions:
        return self._solve(plan, self._targets, run, threads)

    def solve_next(self, plan: Plan, run: Run, threads: Threads) -> Solutions:
        return self._solve(plan, self._targets, run, threads)

    def solve_folds(self, plan: Plan, folds: Folds, run: Run, threads: Threads) -> Solutions:
        found, budget = list[Solutions](), run.budget
        for k, own in enumerate(map(Targets, folds.values, folds.weights)):
            max_time = budget.max_time and budget.max_time * (k + 1) / len(folds.weights)
            limited = replace(run, budget=replace(budget, max_time=max_time))
            found.append(self._solve(plan, own, limited, threads))
        return Solutions.joined(found)

    def _solve(self, plan: Plan, targets: Targets, run: Run, threads: Threads) -> Solutions:
        if exact := self._exact_if_small(plan, targets, run, threads):
            return exact
        size = max(_SAMPLE_VALUES // self._most, _FEWEST_ROWS_EACH * self._most)
        sample, factors = _sample(plan, targets, size, run.seed)
        duals = Planned(plan, _on_rows(targets, sample, factors))
        basis, starts = choose(
            self._matrix, sample, duals, self._intercept_penalty, self._most, run, threads
        )
        rows, tol = targets.rows, run.budget.tol
        space = LinearSpace(basis.data(rows, self._cache_bytes, threads), self._intercept_penalty)
        found = driver.solve(
            space, Planned(plan, _on_rows(targets, rows, 1.0)),
            starts if len(sample) == len(rows) else None,
            replace(run, budget=replace(run.budget, tol=_ROOM_FOR_ROUNDING * tol)), threads,
        )  # fmt: skip
        basis.restate(found, rows, tol, threads)
        found.stages = {"greedy": None} | found.stages
        return found

    def _exact_if_small(
        self, plan: Plan, targets: Targets, run: Run, threads: Threads
    ) -> Solutions | None:
        """More rows need more vectors. So a sample that needs far too many rules it out."""
        size, budget = _GROWTH * self._most, run.budget
        max_time = budget.max_time and budget.seconds + _SHARE_OF_TIME * budget.seconds_left
        trial = Run(replace(budget, tol=1e-2, max_iter=None, max_time=max_time), run.seed, False)
        while _SLACK * size < len(targets.rows):
            sample, weights = _sample(plan, targets, size, run.seed)[0], 0 * targets.weights
            weights[sample] = targets.weights[sample]
            duals = Planned(plan, Targets(targets.values, weights))
            found = driver.solve(self._space, duals, None, trial, threads)
            if _n_vectors(found) > _SLACK * self._most or trial.budget.seconds_left <= 0:
                return None
            size *= _GROWTH
        found = driver.solve(self._space, Planned(plan, targets), None, run, threads)
        return found if _n_vectors(found) <= self._most else None


def _n_vectors(solutions: Solutions) -> int:
    return len(np.unique(np.concatenate(solutions.supports)))


def _sample(plan: Plan, targets: Targets, size: int, seed: int) -> tuple[Indices, Floats]:
    """Return about `size` rows, and how many each stands for. A rare class keeps more of its."""
    rows = np.random.default_rng(seed).permutation(targets.rows)
    strata = plan.strata(targets)[rows]
    counts, order = np.bincount(strata), strata.argsort(kind="stable")
    wanted = np.ceil(np.maximum(counts * size / len(rows), size / (4 * len(counts))))
    ranks = np.arange(len(rows)) - (counts.cumsum() - counts)[strata[order]]
    kept = [rows[order[ranks < wanted[strata[order]]]]]
    if isinstance(plan.reduction.subproblems[0], OneLabel):  # No label may lose a side.
        sides = (label.select(targets) for label in plan.reduction.subproblems)
        kept += [own[[signs.argmin(), signs.argmax()]] for own, signs in sides]
    sample = np.unique(np.concatenate(kept))
    return sample, np.maximum(1, counts / wanted)[plan.strata(targets)[sample]]


def _on_rows(targets: Targets, rows: Indices, factors: Floats | float) -> Targets:
    return Targets(targets.values[rows], targets.weights[rows] * factors)
