"""Solves a fit's small subproblems in batches, before the other solvers get what is left."""

import numpy as np

from maxmargin._backends.cpu.batch import Tiles
from maxmargin._fitting.batch_layout import Batch, Layout, lay_out
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets, TwoSides
from maxmargin._fitting.run import Run
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._problems.dual import Dual
from maxmargin._solvers.batch.spaces import Space
from maxmargin._solvers.driver import Budget, Stop
from maxmargin._solvers.smo.batch import Picks, solve_batch
from maxmargin._solvers.solution import Solution, Start
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

NO_TILE = np.empty((0, 0))


class Batches:
    """Serves one fit, or a whole path, along which it keeps its tiles and coefficients."""

    _layout: Layout
    _tiles: "_TileCache"

    def __init__(self, space: Space, targets: Targets, cache_bytes: float) -> None:
        self._space, self._targets, self._cache_bytes = space, targets, cache_bytes
        self._is_laid_out = False
        self._coefs: dict[int, Floats] = {}  # by subproblem, where a path stands
        self._costs: Floats | float = 0.0  # those that it was solved for
        self._given_up: dict[int, Solution] = {}

    def start(self, k: int) -> Start | None:
        """Return where a subproblem stood when it was given up."""
        return self._given_up.get(k)

    def solve(
        self, plan: Plan, run: Run, threads: Threads, progress: Progress, is_on_path: bool = False
    ) -> dict[int, Solution]:
        """Return the solutions that are proven, by subproblem."""
        proven: dict[int, Solution] = {}
        if run.budget.max_iter is not None or not self._may_suit(plan):
            return proven
        whole = self._whole_dual(plan)
        if not self._is_laid_out:
            self._lay_out(plan, whole, threads, is_on_path)
        if (whole.costs < self._costs).any():  # The coefficients may now be beyond their bounds.
            self._coefs.clear()
        self._costs = whole.costs
        budget = run.budget.for_size(self._space.n_values(len(whole) >> whole.has_twins))

        def solve_one(batch: Batch) -> None:
            threads.checkpoint()
            for k, solution in self._solve(batch, whole, budget, is_on_path).items():
                if solution.outcome.stop is not Stop.CONVERGED:
                    self._given_up[k] = solution
                    continue
                proven[k] = solution
                if run.verbose:
                    progress.watcher(k)(1, solution.outcome.bounds)

        (threads if self._layout.n_threads > 1 else Threads()).map(solve_one, self._layout.batches)
        if not is_on_path:
            del self._tiles  # The other solvers' cache takes its place.
            self._is_laid_out = False
        return proven

    def _may_suit(self, plan: Plan) -> bool:
        """A first look, which spares a large fit the cost of a layout."""
        n_rows = int(np.count_nonzero(self._targets.weights) * plan.reduction.row_share)
        return plan.has_plain_duals and self._space.suits(n_rows, n_entries=0)

    def _whole_dual(self, plan: Plan) -> Dual:
        """Pose every row's multipliers. The plan's duals differ only in which they pick."""
        first = plan.reduction.subproblems[0]
        widest = first._replace(negative=None) if isinstance(first, TwoSides) else first
        dual = plan.dual(widest, self._targets)
        assert isinstance(dual, Dual)
        return dual if self._space.has_intercept else dual.without_intercept()

    def _lay_out(self, plan: Plan, whole: Dual, threads: Threads, is_on_path: bool) -> None:
        space, step = self._space, 1 + whole.has_twins
        self._layout = lay_out(whole, plan.reduction.subproblems, self._targets, space, threads)
        groups = [whole.points[members[::step]] for members in self._layout.members]
        self._tiles = _TileCache(space.kernel, groups, self._cache_bytes, is_on_path, threads)
        self._is_laid_out = True

    def _solve(
        self, batch: Batch, whole: Dual, budget: Budget, is_on_path: bool
    ) -> dict[int, Solution]:
        layout = self._layout
        chosen = [k for k in batch.subproblems.tolist() if k not in self._given_up]
        if not chosen or budget.seconds_left <= 0:
            return {}
        members = np.concatenate([layout.members[g] for g in sorted(set(batch.groups))])
        picks = Picks(layout.labels[members], layout.sides[chosen], layout.sizes[chosen])
        if chosen[0] in self._coefs:
            coefs = np.concatenate([self._coefs[k] for k in chosen])
        else:
            coefs = np.zeros(picks.sizes.sum())
        tiles = self._tiles.between(*batch.groups)
        solutions = solve_batch(self._space, tiles, whole[members], picks, coefs, budget)
        if is_on_path:
            self._coefs.update(zip(chosen, np.split(coefs, picks.sizes.cumsum()), strict=False))
        return dict(zip(chosen, solutions, strict=True))


class _TileCache:
    """The kernel between groups of rows. While there is room, it keeps what will be used again."""

    def __init__(
        self, kernel: KernelMatrix, groups: list[Indices], n_bytes: float, keeps_all: bool,
        threads: Threads,
    ) -> None:  # fmt: skip
        self._kernel, self._groups = kernel, groups
        self._bytes_left, self._keeps_all = n_bytes, keeps_all
        self._kept: dict[tuple[int, int], Floats] = {}
        if len(groups) == 1:  # Every batch needs it, so all threads should share the work.
            self._kept[0, 0] = kernel.square_block(groups[0], np.float64, threads)

    def between(self, a: int, b: int) -> Tiles:
        if a == b:
            return Tiles(self._tile(a, a), NO_TILE, NO_TILE)
        return Tiles(self._tile(a, a), self._tile(a, b), self._tile(b, b))

    def _tile(self, a: int, b: int) -> Floats:
        if (a, b) in self._kept:
            return self._kept[a, b]
        tile = self._kernel.block(self._groups[a], self._groups[b], np.float64)
        if (a == b or self._keeps_all) and tile.nbytes <= self._bytes_left:
            self._kept[a, b], self._bytes_left = tile, self._bytes_left - tile.nbytes
        return tile
