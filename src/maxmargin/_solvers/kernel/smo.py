"""Sequential minimal optimisation on working sets.

Each iteration takes about a thousand of the most violating rows, optimises them by pairwise
steps on their own block of the kernel, and then updates the other slopes in one product.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._compiled import smo as compiled
from maxmargin._compiled.order import shuffle
from maxmargin._solvers.driver import Bounds
from maxmargin._solvers.kernel import block
from maxmargin._solvers.kernel.certificate import (
    Candidate,
    Scores,
    allowing_for_rounding,
    balanced,
    best_intercept,
    evaluate,
)
from maxmargin._solvers.kernel.problem import Problem, Start
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

_WORKING_SET = 1024
# A working set is left once its violation has fallen by this factor.
_INNER_FACTOR = 0.1
# Rows sit out if they are held at a bound by more than this times the worst violation.
_REACH = 0.3
_ROUNDS_PER_SHRINK = 4
# Rows that sat out by mistake are called back once the gap is this many times `tol`.
_LOOK_BACK_AT = 30
_MAX_FREE = 3000
_WARM_REACH = 0.2
# Below this many entries, float32 saves less than a second look would cost.
_FLOAT32_FROM = 100_000


class Smo:
    patience = 20

    def __init__(
        self, problem: Problem, start: Start | None, tol: float, seed: int, threads: Threads
    ) -> None:
        self._problem, self._tol, self._threads = problem, tol, threads
        self._kernel, box, n = problem.kernel, problem.box, len(problem.signs)
        self.max_iter = 10_000 + n
        limits = box.limit * problem.costs
        low = np.where(problem.signs > 0, 0.0, -limits)
        high = np.where(problem.signs > 0, limits, 0.0)
        # Aiming just past the margin makes a small error cost a row's multiplier, not its whole C.
        overshoot = tol / 4 if problem.is_definite and box.limit == 1 and not box.smoothing else 0.0
        self._goals = box.margin * (1 + overshoot) * problem.signs
        coefs = np.zeros(n) if start is None else balanced(problem, np.clip(start.coefs, low, high))
        self._duals = compiled.Duals(
            coefs, self._goals.copy(), low, high, box.smoothing / problem.costs
        )
        is_float32 = self._kernel.matrix.float32_error < 1 and n * n >= _FLOAT32_FROM
        self._dtype: Any = np.float32 if is_float32 else np.float64
        self.scores = Scores(problem, threads)
        self._everyone = self._active = np.arange(n, dtype=np.uint32)
        self._seed = seed
        self._working = self._everyone[:0]
        self._block = np.empty((0, 0))
        self._floor = tol * box.margin / 4
        self._intercept = 0.0
        self._work = self._credit = 0.0
        self._n_rounds = self._n_misled = 0
        self._has_looked_back = self._expects_proof = self._crawls = False
        self.best: Candidate | None = None
        if start is not None and coefs.any():
            if start.scores is not None:
                self.scores.assume(start.coefs, start.scores)
            self.certify()
            # Rows well beyond the last margin seldom matter. The first check recalls any that do.
            excess = problem.signs * (self._duals.slopes - self._intercept)
            self._active = self._everyone[(coefs != 0) | (excess > -_WARM_REACH * box.margin)]

    def advance(self) -> bool:
        working = self._choose_working()
        dtype = np.float64 if self._crawls else self._dtype
        if not np.array_equal(working, self._working) or self._block.dtype != dtype:
            self._working, self._block = working, self._kernel.block(working, dtype, self._threads)
        own, is_whole = block.subset(self._duals, working), len(working) == len(self._everyone)
        work = self._optimise(own, 0.0 if working is self._active else _INNER_FACTOR)
        self._work += work
        update = self._adopt(working, own)
        self._n_rounds += 1
        if self._n_rounds > 20 + len(self._everyone) / 200 and self._problem.is_definite:
            self._credit += work + update + 100_000
            self._finish_by_newton()
        if not work:
            self._floor /= 10
        return (is_whole and self._n_rounds == 1) or self._review(is_stuck=not work)

    def _optimise(self, own: compiled.Duals, factor: float) -> float:
        """Improve the working set's coefficients, and return the work done."""
        has_intercept, size = self._problem.has_intercept, len(own.coefs)
        if self._crawls:
            goal = max(self._floor, factor * self._survey())
            return block.active_set_steps(self._block, own, has_intercept, goal, self._threads)
        max_steps = 6 * size + 1000
        n_steps = block.pairwise_steps(
            self._block, own, has_intercept, factor, self._floor, max_steps
        )
        self._crawls = n_steps == max_steps and self._problem.is_definite
        return 2 * n_steps * size

    def certify(self) -> Bounds:
        problem, duals = self._problem, self._duals
        duals.coefs[:] = coefs = balanced(problem, duals.coefs).copy()
        if not np.abs(coefs).sum() < 1e100:
            raise ValueError(
                "The kernel is indefinite, so with this loss the problem has no solution. "
                "Use the hinge loss with a finite C, or another kernel."
            )
        if self._kernel.is_keeping and self._dtype is np.float32 and not self._n_misled:
            scores = self.scores.screened(coefs, self._intercept)
        else:
            scores = self.scores.exact(coefs)
        duals.slopes[:] = self._goals - scores - duals.ridges * coefs
        n_active, self._active, self._work = len(self._active), self._everyone, 0.0
        violation = self._survey()
        self._intercept = best_intercept(problem, scores, self._intercept)
        found = allowing_for_rounding(
            problem, evaluate(problem, coefs, scores, self._intercept), scores
        )
        if not problem.is_definite:
            found = replace(found, bounds=Bounds(found.bounds.primal, math.nan, violation))
        if self.best is None or found.bounds.error <= self.best.bounds.error:
            self.best = found
        self.latest = found
        if found.bounds.error > self._tol:
            self._floor = min(self._floor, violation / 4)
            # float32 slopes that promise a proof and then fail it twice are not good enough.
            self._n_misled += self._expects_proof
            if self._n_misled >= 2:
                self._dtype = np.float64
            is_near = violation < _WARM_REACH * problem.box.margin
            if is_near and self._n_rounds and n_active < len(coefs):
                self._shrink(2 * violation / _REACH)
        self._expects_proof = False
        return found.bounds

    def _choose_working(self) -> Indices:
        """Keep the last working set's free rows, and add the most violating ones."""
        size, duals = _WORKING_SET, self._duals
        if len(self._active) <= 1.5 * size:
            return self._active
        last, order = self._working, self._active
        kept = last[(duals.low[last] < duals.coefs[last]) & (duals.coefs[last] < duals.high[last])]
        if self._n_rounds == 0:  # All slopes tie, and the first rows of sorted data are all alike.
            shuffle(order := order.copy(), self._seed)
        kept = kept[-size // 2 :]
        keys = np.full((2, (size - len(kept)) // 2), -np.inf)
        members = np.empty(keys.shape, np.uint32)
        compiled.most_violating(duals, order, keys, members)
        fresh = np.unique(members[keys > -np.inf])
        return np.concatenate(
            [kept[~np.isin(kept, fresh, assume_unique=True, kind="table")], fresh]
        )

    def _adopt(self, members: Indices, own: compiled.Duals) -> float:
        """Take over some rows' new coefficients, update the active slopes, and return the work."""
        duals, active = self._duals, self._active
        change = own.coefs - duals.coefs[members]
        duals.coefs[members] = own.coefs
        if members is active:
            duals.slopes[members] = own.slopes
            return 0.0
        changed, change = members[change != 0], change[change != 0]
        duals.slopes[active] -= self._kernel.product(
            active, changed, change, self._dtype, self._threads
        )
        duals.slopes[changed] -= duals.ridges[changed] * change
        work = len(active) * len(changed) * self._kernel.matrix.cost
        self._work += work
        return work

    def _finish_by_newton(self) -> None:
        """Step on all free rows at once, for about as long as slow working sets have taken."""
        free = block.free_rows(self._duals)
        entry = len(free) * (2 * len(free) + len(self._active)) * self._kernel.matrix.cost
        is_affordable = self._credit >= entry + 3 * block.newton_work(len(free))
        if is_affordable and _WORKING_SET / 4 < len(free) <= _MAX_FREE:
            own = block.subset(self._duals, free)
            values = self._kernel.block(free, np.float64, self._threads)
            has_intercept = self._problem.has_intercept
            self._credit -= entry + block.newton_steps(
                values, own, has_intercept, self._credit, self._threads
            )
            self._adopt(free, own)

    def _survey(self) -> float:
        """Update the guess at the intercept, and return the active rows' violation."""
        top, bottom, total, n_free = compiled.survey(self._duals, self._active)
        if not self._problem.has_intercept:
            return max(top, -bottom, 0.0)
        if n_free or math.isfinite(top + bottom):
            self._intercept = total / n_free if n_free else (top + bottom) / 2
        return max(top - bottom, 0.0)

    def _review(self, is_stuck: bool) -> bool:
        """Shrink, and say from the running slopes whether a check is due."""
        problem, duals = self._problem, self._duals
        error = violation = self._survey()
        if problem.is_definite:
            scores = self._goals - duals.slopes - duals.ridges * duals.coefs
            bounds = evaluate(problem, duals.coefs, scores, self._intercept).bounds
            error = self._active_gap(scores) / max(bounds.dual, 1e-300)
        is_shrunk = len(self._active) < len(self._everyone)
        if error <= 0.8 * self._tol or is_stuck:
            self._expects_proof = not is_shrunk or self._has_looked_back
            self._has_looked_back = True
            return True
        if is_shrunk and not self._has_looked_back and error <= _LOOK_BACK_AT * self._tol:
            self._has_looked_back = True  # Rows that left by mistake should return before the end.
            return True
        rounding = 1e-7 * math.sqrt(duals.coefs @ duals.coefs)
        if self._dtype is np.float32 and rounding > 1e-3 * problem.box.margin:
            self._dtype = np.float64  # Sums this large would lose the slopes in float32.
            return True
        if not self._kernel.is_keeping and self._n_rounds % _ROUNDS_PER_SHRINK == 0:
            self._shrink(violation)
        return self._work > 8 * (self.scores.cost(duals.coefs) * self._kernel.matrix.cost + 100_000)

    def _active_gap(self, scores: Floats) -> float:
        problem = self._problem
        return compiled.slack(
            problem.box,
            problem.signs,
            problem.costs,
            self._duals.coefs,
            scores,
            self._intercept,
            self._active,
        )

    def _shrink(self, violation: float) -> None:
        duals, active = self._duals, self._active
        excess, coefs = duals.slopes[active] - self._intercept, duals.coefs[active]
        reach = _REACH * violation
        is_held = (coefs == duals.low[active]) & (excess < -reach)
        is_held |= (coefs == duals.high[active]) & (excess > reach)
        if is_held.any():
            self._active = active[~is_held]
