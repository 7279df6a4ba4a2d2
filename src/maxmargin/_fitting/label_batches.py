"""Solves a multilabel fit's labels together, before the other solvers get what is left."""

from collections.abc import Callable, Sequence

import numpy as np

from maxmargin._backends.cpu.batch import REST, Tiles
from maxmargin._fitting.batches import NO_TILE
from maxmargin._fitting.run import Run
from maxmargin._problems.dual import Dual
from maxmargin._solvers.batch.spaces import Space
from maxmargin._solvers.coordinate.strips import STRIP, solve_labels
from maxmargin._solvers.driver import Stop
from maxmargin._solvers.linear.handover import newton_goes_first, newton_passes
from maxmargin._solvers.linear.workspace import Workspace
from maxmargin._solvers.smo.batch import Picks, solve_batch
from maxmargin._solvers.solution import Solution, Start
from maxmargin._terminal import Progress
from maxmargin._threads import Threads


def off_one_tile(
    space: Space, dual_of: Callable[[int], Dual], count: int, run: Run, threads: Threads
) -> dict[int, Solution]:
    """Solve labels of few rows off one kernel matrix. Return nothing if they are not that small."""
    first = dual_of(0)
    if first.is_hard or not space.suits(len(first), n_entries=len(first) ** 2 / count):
        return {}
    tiles = Tiles(space.kernel.square_block(first.points, np.float64, threads), NO_TILE, NO_TILE)
    budget = run.budget.for_size(space.n_values(len(first)))

    def solve_one(k: int) -> Solution | None:
        if budget.seconds_left <= 0:
            return None
        dual = dual_of(k) if space.has_intercept else dual_of(k).without_intercept()
        picks = Picks(
            (dual.signs > 0).astype(np.int32), np.array([[1, REST]]), np.array([len(dual)])
        )
        return solve_batch(space, tiles, dual, picks, np.zeros(len(dual)), budget)[0]

    return {k: found for k, found in enumerate(threads.map(solve_one, range(count))) if found}


def in_shared_passes(
    space_of: Callable[[int, Threads], Workspace], start_of: Callable[[int], Start | None],
    count: int, run: Run, threads: Threads, progress: Progress,
) -> dict[int, Solution]:  # fmt: skip
    """Solve linear labels a strip at a time. Return nothing if Newton's method is quicker."""
    first = space_of(0, alone := threads.alone())
    objective, examples = first.objective, first.examples
    newton_cost = newton_passes(objective.shape[0], 1, first.pass_size, rotation=0)
    if objective.is_hard or newton_goes_first(newton_cost, first.checker.scale, objective):
        return {}
    norms, found = examples.matrix.squared_norms(examples.dual.points), dict[int, Solution]()

    def solve_strip(labels: Sequence[int]) -> None:
        if run.budget.seconds_left > 0:
            terms = [space_of(k, alone) for k in labels], [start_of(k) for k in labels], norms
            own = dict(zip(labels, solve_labels(*terms, run.budget, run.seed, alone), strict=True))
            found.update(own)
            for k, solution in proven(own).items():
                progress.watcher(k)(solution.outcome.n_iter, solution.outcome.bounds)

    n_strips = min(count, -(-count // (STRIP * threads.count)) * threads.count)
    threads.map(solve_strip, [range(k, count, n_strips) for k in range(n_strips)])
    return found


def proven(solutions: dict[int, Solution]) -> dict[int, Solution]:
    return {k: found for k, found in solutions.items() if found.outcome.stop is Stop.CONVERGED}
