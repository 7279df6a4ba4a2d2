"""What the stages that solve many problems in one compiled call share."""

import math
from collections.abc import Callable

import numpy as np

from maxmargin._arrays import LARGEST_VALUE
from maxmargin._backends.cpu.proof import FIGURES
from maxmargin._backends.cpu.stack import Stack
from maxmargin._solvers.stage import Turn
from maxmargin._types import Array, Floats

# A stack of this many multipliers stays in a core's own cache.
_MULTIPLIERS_PER_BATCH = 2**16


class Batch:
    """Some of a turn's problems as one stack, with the coefficients that they start from."""

    def __init__(self, turn: Turn, chosen: Array) -> None:
        self._turn, self.chosen, stack = turn, chosen, turn.duals.stack(chosen)
        self.stack: Stack = (
            stack if turn.space.has_free_intercept else stack._replace(n_groups=0, score_centre=0.0)
        )
        self.sizes = stack.starts[1:] - stack.starts[:-1]
        self.largest: int = max(self.sizes.tolist())
        self.figures, self.coefs = np.zeros(len(chosen), FIGURES), np.zeros(len(stack.points))
        used = turn.solutions.figures["n_iter"][chosen]
        self.iterations_left = min(turn.run.budget.max_iter or 2**40, 2**40) - used
        self.is_warm = True in turn.solutions.is_begun[chosen].tolist()
        if self.is_warm:
            self._take_starts()

    def solve(self, solve_from: Callable[[int], int]) -> int:
        """Call a loop that returns the next problem's number, while there is time. Count those."""
        n_done, turn = 0, self._turn
        while n_done < len(self.chosen) and turn.run.budget.seconds_left > 0:
            turn.threads.checkpoint()
            n_done = solve_from(n_done)
        return n_done

    def first_models(self) -> Floats:
        """Return a row of `coef` for each linear problem."""
        space, solutions = self._turn.space, self._turn.solutions
        models = np.zeros((len(self.chosen), len(space.data.centre) + 1))
        models[:, -1] = self.stack.score_centre
        for model, k in zip(models, self.chosen.tolist(), strict=True) if self.is_warm else ():
            if (w := solutions.coefs[k]) is not None:
                model[:-1] = w
                model[-1] = space.regulariser.extents[-1] * (
                    solutions.intercepts[k] + w @ space.data.centre
                )
        return models

    def entries(self, count: int) -> tuple[Array, Array, Floats]:
        """Return the first problems' coefficients by row, as `Solutions.add_all` takes them."""
        starts, points, coefs = self.stack.starts[: count + 1], self.stack.points, self.coefs
        if np.count_nonzero(is_bounded := np.abs(coefs) < LARGEST_VALUE) < len(coefs):
            # Rounding, or an indefinite kernel, has made some dual unbounded.
            is_lost = ~np.logical_and.reduceat(is_bounded, self.stack.starts[:-1])
            coefs[is_lost.repeat(self.sizes)] = 0.0
            self.figures["primal"][is_lost], self.figures["error"][is_lost] = np.nan, np.inf
        if self.stack.has_twins and self.stack.n_groups == 2:  # Each sign lists all the rows.
            for start, size in zip(starts.tolist(), self.sizes.tolist(), strict=False):
                up, down = coefs[start : start + size].reshape(2, -1)
                up += down
                down[:] = 0.0
        used = coefs[: starts[-1]].nonzero()[0]
        return used.searchsorted(starts), points[used], coefs[used]

    def hand_in(
        self, entries: tuple[Array, Array, Floats], coefs: Floats | None, intercepts: Floats
    ) -> None:
        turn, count = self._turn, len(entries[0]) - 1
        chosen, figures = self.chosen[:count], self.figures[:count]
        figures["stop"] = figures["error"] <= turn.run.budget.tol  # `Stop.CONVERGED`, or `OVERRAN`
        turn.solutions.add_all(
            chosen, figures, entries, coefs, intercepts[:count], turn.run.budget.seconds
        )
        for k in chosen[np.isfinite(figures["primal"])].tolist() if turn.run.verbose else ():
            n_iter = turn.solutions.figures["n_iter"][k]
            turn.progress.watcher(k, turn.stage)(n_iter, turn.solutions.bounds(k))

    def hand_in_models(self, models: Floats, count: int) -> None:
        w = np.nan_to_num(models[:count, :-1]) if np.isnan(models.sum()) else models[:count, :-1]
        self.hand_in(self.entries(count), w, models[:count, -1] - w @ self._turn.space.data.centre)

    def _take_starts(self) -> None:
        stack, n_points = self.stack, int(self._turn.duals.rows[-1]) + 1
        owners, rows, values = self._turn.solutions.entries(self.chosen.tolist())
        if not len(values):
            return
        # A start may be from other data, with more rows.
        keys = np.where(rows < n_points, owners.astype(np.int64) * n_points + rows, -1)
        wanted = np.arange(len(self.chosen)).repeat(self.sizes) * n_points + stack.points
        order = keys.argsort(kind="stable")
        found = order[keys.searchsorted(wanted, sorter=order).clip(max=len(keys) - 1)]
        self.coefs = np.where(keys[found] == wanted, values[found], 0.0)
        if stack.score_unit == np.inf:  # Such a model has any scale, but its totals demand one.
            masses = np.add.reduceat(np.abs(self.coefs), stack.starts[:-1])
            self.coefs *= (stack.n_groups * stack.totals / np.where(masses, masses, 1)).repeat(
                self.sizes
            )


def cut(turn: Turn, chosen: Array, n_threads: int) -> list[Array]:
    """Return batches of these problems, with at least one for each thread."""
    most = min(_MULTIPLIERS_PER_BATCH / turn.shape.n_multipliers, len(turn.chosen) / n_threads)
    length = max(1, math.ceil(most))
    return [chosen[k : k + length] for k in range(0, len(chosen), length)]
