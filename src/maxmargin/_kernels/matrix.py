"""The interface between kernels and everything that uses them."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# A tile of this many entries stays in a core's own cache.
TILE_ROWS, TILE_COLUMNS = 256, 512


class KernelMatrix(ABC):
    """`K[i, j]` for points i on the left and j on the right. In training, they are the same."""

    cost = 1.0  # the time for one entry, in multiply-adds on data in memory
    float32_error = np.inf  # bounds an entry's error in float32; infinite if that is not on offer
    is_definite = False  # positive semidefinite
    is_sharp = False  # whether products skip the pairs that are far apart
    neglected = 0.0  # bounds each entry that a float64 product skips
    n_rbf_features = 0  # if it offers `rbf_points`
    is_caching = False  # whether `recurring_product` on all rows still has room to keep its columns

    @abstractmethod
    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        """Return `K[rows][:, columns]`."""

    @abstractmethod
    def norms(self, points: Indices) -> Floats:
        """Return some training points' lengths in the feature space. Their products bound K."""

    @abstractmethod
    def entry_error(self, dtype: Any) -> float:
        """Return the typical error of an entry in float64 or wider, over its points' `norms`."""

    @property
    def block_cost(self) -> float:
        """As `cost`, for an entry of a block."""
        return self.cost

    def rbf_points(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        """Return both sides' points, scaled so that the kernel is `2^-(squared distance)`."""
        raise NotImplementedError

    def column(self, rows: Indices, column: int) -> Floats:
        """It is asked for as a column, since a block's columns are copied and its rows are not."""
        return self.block(rows, np.array([column], np.uint32), np.float64)[:, 0]

    def add_product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, out: Floats
    ) -> None:
        """Add `K[rows][:, columns] @ coefs` to `out`, for at most a tile's width of columns."""
        for start in range(0, len(rows), 8 * TILE_ROWS):
            part = slice(start, start + 8 * TILE_ROWS)
            out[part] += self.block(rows[part], columns, dtype) @ coefs

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """Return `K[rows][:, columns] @ coefs`, in threads and in bounded memory."""
        out = np.zeros(len(rows))
        n_panels = -(-len(columns) // TILE_COLUMNS)
        width = -(-len(columns) // (64 * n_panels)) * 64 if n_panels else 1

        def fill(share: slice) -> None:
            own_rows, own_out = rows[share], out[share]
            for start in range(0, len(columns), width):
                panel = slice(start, start + width)
                for part in threads.paced(len(own_rows), width * self.cost):
                    self.add_product(
                        own_rows[part], columns[panel], coefs[panel], dtype, own_out[part]
                    )

        threads.map(fill, threads.split(len(rows), len(rows) * len(columns) * self.cost))
        return out

    def recurring_product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """As `product`, for rising `rows`, and for columns that will likely be asked for again."""
        return self.product(rows, columns, coefs, dtype, threads)

    def square_block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        """Return the kernel among some training points."""
        return self._block_in_threads(members, members, dtype, threads)

    def typical_diagonal(self, points: Indices, threads: Threads) -> float:
        """Return the mean size of `K[i, i]`, over a sample of some training points."""
        sample = points[:: -(-len(points) // 32)].copy()
        return float(np.abs(self.square_block(sample, np.float64, threads).diagonal()).mean())

    def _block_in_threads(
        self, rows: Indices, columns: Indices, dtype: Any, threads: Threads
    ) -> Array:
        parts = threads.split(len(rows), len(rows) * len(columns) * self.block_cost)
        blocks = threads.map(lambda part: self.block(rows[part], columns, dtype), parts)
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
