"""Points cut into cells of close neighbours, by a k-d tree that prefers to cut at gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._backends.cpu import cells as compiled
from maxmargin._backends.cpu.cells import CELL, Boxes, Packed
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# Across a gap this wide the kernel falls to a sixteenth, as between two values of a category.
_WIDE_GAP = 2.0
# Emptier cells waste their lanes, and more of them make too large a table of pairs.
_LEAST_MEAN_SIZE, _MOST_CELLS = CELL // 8, 2**14


@dataclass(frozen=True)
class Cells:
    points: Floats  # scaled so that the kernel is `2^-(squared distance)`
    members: list[Indices]
    boxes: Boxes
    slots: Array  # of each point: its cell times CELL, plus its place there

    @classmethod
    def of(cls, points: Floats, threads: Threads) -> "Cells | None":
        """Return None if the points don't fall into a fair number of cells."""
        most = min(_MOST_CELLS, 1 + len(points) // _LEAST_MEAN_SIZE)
        pending = [np.arange(len(points), dtype=np.uint32)]
        leaves: list[tuple[Indices, Floats, Floats]] = []
        while pending:
            if len(leaves) + len(pending) > most:
                return None
            threads.checkpoint()
            members = pending.pop()
            low, high = np.full((2, points.shape[1]), [[np.inf], [-np.inf]])
            compiled.bound(points, members, low, high)
            if len(members) <= CELL:
                leaves.append((members, low, high))
            else:
                pending += _halves(members, points[members, (high - low).argmax()])
        cells, lows, highs = map(list, zip(*leaves, strict=True))
        slots = np.empty(len(points), np.intp)
        for c, members in enumerate(cells):
            slots[members] = np.arange(c * CELL, c * CELL + len(members))
        return cls(points, cells, Boxes(np.array(lows), np.array(highs)), slots)

    @cached_property
    def centres(self) -> Floats:
        return np.array([self.points[members].mean(axis=0) for members in self.members])

    def packed(self, dtype: Any) -> Packed:
        low, high = self.boxes
        owners, features = np.nonzero(low < high)
        starts = np.searchsorted(owners, np.arange(len(low) + 1))
        values = np.zeros((len(features), CELL), dtype)
        for c, members in enumerate(self.members):
            own = slice(starts[c], starts[c + 1])
            values[own, : len(members)] = (self.points[members] - low[c]).T[features[own]]
        return Packed(starts, features.astype(np.uint32), values)


def _halves(members: Indices, values: Floats) -> list[Indices]:
    """Cut at a wide gap in the middle of the range, or else into whole cells near the median."""
    is_low = values < (values.min() + values.max()) / 2
    if is_low.any() and values[~is_low].min() - values[is_low].max() >= _WIDE_GAP:
        return [members[is_low], members[~is_low]]
    cut = -(-len(members) // (2 * CELL)) * CELL
    return np.split(members[np.argpartition(values, cut)], [cut])
