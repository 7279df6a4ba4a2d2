"""Rows in a kernel's feature space, and the frame around the solver that runs on them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from maxmargin._backends.iterates.host import Iterate
from maxmargin._kernels import Kernel
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._kernels.polynomial import n_monomials
from maxmargin._kernels.training import kernel_among
from maxmargin._problems.kernel import Problem
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.separability import ConflictWatch, conflicting
from maxmargin._solvers import costs
from maxmargin._solvers.budget import Outcome, Stop
from maxmargin._solvers.duals import Duals
from maxmargin._solvers.shape import Shape
from maxmargin._solvers.smo.rounds import HostSmo
from maxmargin._solvers.smo.solver import Smo
from maxmargin._solvers.smo.starts import along_path
from maxmargin._solvers.solution import Solution, intercept_and_margin
from maxmargin._solvers.stage import Job, Space, Turn
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import _TooCloseError

# Features recovered from a kernel block have half of float64's digits.
_NARROWEST = 1e-7
_MOST_SUSPECTS = 1000


class KernelSpace(Space):
    def __init__(
        self, function: Kernel, X: Data, kernel: KernelMatrix, has_intercept: bool,
        cache_bytes: float,
    ) -> None:  # fmt: skip
        self.function, self.X, self.kernel = function, X, kernel
        self.has_free_intercept, self.cache_bytes = has_intercept, cache_bytes
        self.iterate: Callable[..., Iterate] = getattr(kernel, "iterate", Iterate)

    def shape(self, duals: Duals) -> Shape:
        function, kernel = self.function, self.kernel
        if duals.first.is_hard and not kernel.is_definite:
            raise ValueError("This kernel is indefinite, so it has no hard margin. Use a finite C.")
        has_monomials = function.function == "poly" and function.degree and kernel.is_definite
        return Shape.of(
            duals, 1.0, entry_cost=kernel.cost, is_definite=kernel.is_definite,
            n_monomials=n_monomials(function.formula, self.X.shape[1]) if has_monomials else 0,
            place=kernel.place, is_fused=kernel.is_fused,
        )  # fmt: skip

    def takes_turns(self, turn: Turn) -> bool:
        """Problems on the same rows share one kernel, and take turns while it fills its cache."""
        caches, shape = turn.caches, turn.shape
        # Under nu, each problem lists the rows in an order of its own.
        are_alike = shape.share_rows and shape.count > 1 and not shape.has_totals
        if are_alike and not caches.shared_kernel:
            caches.shared_kernel = kernel_among(
                self.kernel, turn.duals.rows, self.cache_bytes, turn.threads
            )
        has_cache = bool(caches.shared_kernel and caches.shared_kernel.has_cache)
        return has_cache or shape.place == "cluster"  # Workers hold one problem at a time.

    def problem(self, job: Job) -> Problem:
        turn, caches, is_definite = job.turn, job.turn.caches, self.kernel.is_definite
        dual = job.dual if self.has_free_intercept else job.dual.without_intercept()
        if job.k in caches.problems:
            return replace(caches.problems[job.k][0], dual=dual)
        n_caches = (
            len(turn.duals) if caches.is_on_path else min(turn.threads.count, len(turn.chosen))
        )
        kernel = caches.shared_kernel or kernel_among(
            self.kernel, dual.rows, self.cache_bytes / max(1, n_caches), job.threads
        )
        return Problem(dual, kernel, is_definite)

    def checked(self, job: Job) -> Solution:
        return self.attempt(job, HostSmo, may_step=False)

    def attempt(self, job: Job, kind: type[Smo], may_step: bool = True) -> Solution:
        """Run `Smo` from the job's start."""
        problem, start, threads, caches = self.problem(job), job.start, job.threads, job.turn.caches
        if (
            (kept := caches.problems.get(job.k))
            and start is kept[1]
            and kept[2] is not job.turn.duals
        ):
            start = along_path(cast(Solution, start), kept[0].dual, problem.dual)
        budget = (
            job.budget.for_size(len(problem.dual.rows) ** 2) if problem.is_definite else job.budget
        )
        solver = kind(self, problem, start, budget, job.turn.run.seed, threads)

        solver.show_estimate = partial(job.turn.progress.estimate, job.k, job.turn.stage)

        def find_conflict(effort: int) -> Array | None:
            if costs.monomials(job.turn.shape) < math.inf:  # They will show one with more digits.
                return None
            return _find_conflict(problem, solver.coefs, min(16 * effort, _MOST_SUSPECTS), threads)

        conflicts = ConflictWatch(0.0, find_conflict, budget.deadline, threads, _TooCloseError)

        def watch(n_iter: int, bounds: Bounds) -> None:
            job.watch(n_iter, bounds)
            conflicts.check(bounds)

        if may_step:
            solver.checker.forget_unless_proven()
            outcome = job.iterate(solver, budget, watch)
        else:
            bounds = solver.checker.best_bounds if solver.checker.best else solver.certify()
            outcome = Outcome(
                bounds, Stop.OVERRAN, 0, [(budget.seconds, bounds.primal, bounds.dual)]
            )
        is_last = may_step and job.turn.allowance == math.inf
        conflicts.check(solver.checker.best_bounds, last_chance=is_last)
        best = solver.checker.conclude()
        support = np.flatnonzero(best.coefs)
        intercept, margin = intercept_and_margin(best.intercepts)
        square = max(best.squared_norm, 0.0) if problem.is_definite else best.squared_norm
        scores = solver.checker.scores.known(best.coefs) if caches.is_on_path else None
        found = Solution(
            support=problem.dual.rows[support], dual_coef=best.coefs[support], intercept=intercept,
            margin=margin, scores=scores,
            norm=math.sqrt(square) if square >= 0 else math.nan,
            outcome=outcome.ending_at(best.bounds, job.budget.tol),
        )  # fmt: skip
        if caches.is_on_path:
            caches.problems[job.k] = problem, found, job.turn.duals
        return found


def _find_conflict(problem: Problem, coefs: Floats, count: int, threads: Threads) -> Array | None:
    dual, suspects = problem.dual, np.argsort(-np.abs(coefs))[:count].astype(np.uint32)
    values, vectors = np.linalg.eigh(problem.block(suspects, np.float64, threads))
    is_real = values > 1e-15 * values.max()
    features = vectors[:, is_real] * np.sqrt(values[is_real])
    signs = dual.signs[suspects, None]
    found = conflicting(
        features, signs, bool(dual.totals), threads, _NARROWEST, dual.unit_margins(suspects)
    )
    return None if found is None else dual.points[suspects[found]]
