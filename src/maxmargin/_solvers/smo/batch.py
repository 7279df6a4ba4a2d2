"""Maximises many small duals of `_problems.dual` by pairwise steps, in one compiled call.

On few rows, a solver of one problem spends far more on Python than on arithmetic. The problems
share tiles of the kernel matrix, so each value is computed once, however many there are.

Fan, Chen and Lin, Working set selection using second order information, 2005.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from maxmargin._backends.cpu import batch_smo as compiled
from maxmargin._backends.cpu.rows import combine_rows
from maxmargin._backends.cpu.smo import MAX_BLOCK
from maxmargin._rounding import DEVIATIONS
from maxmargin._solvers import costs
from maxmargin._solvers.batches import Batch, cut
from maxmargin._solvers.stage import Turn
from maxmargin._solvers.totals import has_cancelled
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

_NO_TILE = np.empty((0, 0))


def advance(turn: Turn) -> None:
    if turn.run.budget.seconds_left <= 0:
        return
    shape, (groups, homes) = turn.shape, turn.duals.groups()
    chosen = turn.chosen[
        turn.duals.sizes[turn.chosen] * (shape.n_multipliers / shape.n_rows) <= MAX_BLOCK
    ]
    n_threads = turn.threads.worth(costs.work_in(len(chosen) * costs.batch_smo(shape)))
    if homes is None:
        batches = [((0, 0), own) for own in cut(turn, chosen, n_threads)]
    else:
        keys = homes[chosen] @ [len(groups), 1]
        order = keys.argsort(kind="stable")
        ends = [0, *(np.flatnonzero(np.diff(keys[order])) + 1).tolist(), len(keys)]
        parts = [chosen[order[start:stop]] for start, stop in pairwise(ends)]
        batches = [
            (tuple(homes[own[0]].tolist()), own)
            for part in parts
            for own in cut(turn, part, n_threads)
        ]
    tiles = _Tiles(turn, groups)
    if homes is None and batches:  # Every batch needs it, so all threads should share the work.
        tiles.between(0, 0, turn.threads, must_keep=True)
    threads = turn.threads if n_threads > 1 else turn.threads.alone()
    threads.map(lambda batch: _solve(turn, tiles, *batch), batches)


class _Tiles:
    """The kernel between groups of rows. While there is room, it keeps what will be used again."""

    def __init__(self, turn: Turn, groups: Sequence[Indices]) -> None:
        self.groups, self._kernel, self._caches = groups, turn.space.kernel, turn.caches
        self._views = turn.duals.views
        self._bytes_left = turn.space.cache_bytes - sum(
            t.nbytes for t in turn.caches.tiles.values()
        )

    def between(self, a: int, b: int, threads: Threads, must_keep: bool = False) -> Floats:
        if (tile := self._caches.tiles.get((a, b))) is not None:
            return tile
        if self._views:
            tile = self._kernel.square_blocks(self.groups[a].reshape(-1, self._views.size), threads)
        elif a == b:
            tile = self._kernel.square_block(self.groups[a], np.float64, threads)
        else:
            tile = self._kernel.block(self.groups[a], self.groups[b], np.float64)
        if must_keep or ((a == b or self._caches.is_on_path) and tile.nbytes <= self._bytes_left):
            self._caches.tiles[a, b], self._bytes_left = tile, self._bytes_left - tile.nbytes
        return tile


def _solve(turn: Turn, tiles: _Tiles, home: tuple[int, ...], chosen: Array) -> None:
    if turn.run.budget.seconds_left <= 0:
        return
    (a, b), kernel, alone = home, turn.space.kernel, turn.threads.alone()
    batch = Batch(turn, chosen)
    rows, blocks = tiles.groups[a], [tiles.between(a, a, alone), _NO_TILE, _NO_TILE]
    if a != b:
        rows = np.append(rows, tiles.groups[b])
        blocks[1:] = tiles.between(a, b, alone), tiles.between(b, b, alone)
    places = np.empty(int(turn.duals.rows[-1]) + 1, np.uint32)
    places[rows] = np.arange(len(rows))
    error = DEVIATIONS * kernel.entry_error(np.float64)
    own = compiled.Tiles(*blocks, kernel.norms(rows), error, kernel.is_definite)  # type: ignore[call-arg,arg-type]

    size, budget = batch.largest, turn.run.budget
    tol = budget.for_size(turn.shape.n_values).tol if kernel.is_definite else budget.tol
    step = costs.pairwise_step(size)
    overshoot = turn.duals.first.overshoot(tol) * kernel.is_definite
    most_steps = int(min(turn.allowance, costs.LONGEST_CALL) / step)
    goal = compiled.Goal(
        tol, float(overshoot), batch.iterations_left, most_steps, int(costs.CALL / step)
    )
    room = compiled.Workspace(
        np.empty((size, size)),  # Only written pages cost memory.
        np.zeros((compiled.N_VECTORS, size)), np.empty(size, np.uint32),
        np.empty(size + 1, np.int64), np.zeros(3, np.int64),
    )  # fmt: skip
    places, tops, intercepts = places[batch.stack.points], 0 * chosen, np.zeros(len(chosen))
    if views := turn.duals.views:
        places, tops = places % np.uint32(views.size), views.of[chosen] * views.size
    terms = own, tops, batch.stack, places, goal, room
    count = batch.solve(
        lambda k: compiled.solve_each(*terms, k, batch.coefs, intercepts, batch.figures)
    )
    intercepts[~np.isfinite(intercepts)] = 0.0
    entries, figures, intercepts = batch.entries(count), batch.figures[:count], intercepts[:count]
    w = _as_weights(turn, figures, entries, intercepts) if turn.shape.n_features else None
    batch.hand_in(entries, w, intercepts)


def _as_weights(
    turn: Turn, figures: Array, entries: tuple[Array, Array, Floats], intercepts: Floats
) -> Floats:
    """Return a linear kernel's models as weights, and restate their intercepts to match."""
    space, (starts, rows, values) = turn.space, entries
    w = np.zeros((len(figures), turn.shape.n_features))
    combine_rows(space.data.matrix.rows, rows, values, starts, w)
    is_homogeneous = turn.shape.has_totals and turn.duals.first.is_homogeneous
    for k in np.flatnonzero(figures["error"] == 0).tolist() if is_homogeneous else ():
        # Inner products lose a small column beside a large one, so w itself must show that it is 0.
        mass = float(np.abs(values[starts[k] : starts[k + 1]]).sum())
        if has_cancelled(w[k], mass, space.data.extents):
            w[k] = intercepts[k] = figures["primal"][k] = figures["margin"][k] = 0.0
        else:
            figures["primal"][k], figures["error"][k] = np.nan, np.inf
    if space.constant:
        intercepts[:] = [space.constant * values[a:b].sum() for a, b in pairwise(starts)]
    else:
        intercepts -= w @ space.data.centre
    figures["norm"] = np.sqrt(np.vecdot(w, w))
    return w
