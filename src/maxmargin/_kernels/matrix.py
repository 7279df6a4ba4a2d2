"""The interface between kernels and everything that uses them."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from maxmargin._backends.cpu.kernel import Lazy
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
    input_error = 0.0  # in an entry, if the points were rounded on their way in
    n_rbf_features = 0  # if it offers `rbf_points`
    place = "cpu"  # or "device" or "cluster": where the rows are
    is_fused = False  # on a device, by Triton
    has_cache = False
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

    def rbf_points(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        """Return both sides' points, scaled so that the kernel is `2^-(squared distance)`."""
        raise NotImplementedError

    def neighbourhoods(self, points: Indices, urgencies: Floats, size: int) -> list[Array]:
        """Return sets of about `size` similar points, around urgent ones, as rising positions.

        The kernel between any two of the sets is negligible, so they can be solved side by side.
        """
        # It is asked for as a column, since a block's columns are copied and its rows are not.
        likeness = self.block(points, points[[urgencies.argmax()]], np.float64)[:, 0]
        return [np.sort(np.argpartition(-likeness, size)[:size])]

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """Return `K[rows][:, columns] @ coefs`, in threads and in bounded memory."""
        out = np.zeros(len(rows))

        def fill(share: slice) -> None:
            own_rows, own_out = rows[share], out[share]
            for panel in panels(len(columns), TILE_COLUMNS):
                for top in range(0, len(own_rows), 8 * TILE_ROWS):
                    threads.checkpoint()
                    part = slice(top, top + 8 * TILE_ROWS)
                    own_out[part] += (
                        self.block(own_rows[part], columns[panel], dtype) @ coefs[panel]
                    )

        threads.map(fill, threads.split(len(rows), len(rows) * len(columns) * self.cost))
        return out

    def extended_product(self, rows: Indices, columns: Indices, coefs: Floats) -> Array:
        """As `product`, in long double. Audits and the models that rest on them both use it."""
        block = self.block(rows, columns, np.longdouble)
        return (block * coefs).sum(axis=1)  # It adds pairwise, unlike `@`.

    def extended_terms(self, columns: Indices, coefs: Floats) -> Floats:
        """Bound each term that `extended_product` adds up, for a row whose norm is 1."""
        return np.abs(coefs) * self.norms(columns)

    def recurring_product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """As `product`, for rising `rows`, and for columns that will likely be asked for again."""
        return self.product(rows, columns, coefs, dtype, threads)

    def square_block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        """Return the kernel among some training points."""
        return self.block_in_threads(members, members, dtype, threads)

    def square_blocks(self, groups: Indices, threads: Threads) -> Floats:
        """Return the kernel within each row of `groups`, one block below another."""
        return np.concatenate([self.square_block(own, np.float64, threads) for own in groups])

    def working_block(self, members: Indices, dtype: Any, threads: Threads) -> Array | Lazy:
        """As `square_block`, for pairwise steps, which may have its rows computed as they go."""
        return self.square_block(members, dtype, threads)

    def typical_diagonal(self, points: Indices, threads: Threads) -> float:
        """Return the mean size of `K[i, i]`, over a sample of some training points."""
        sample = points[:: -(-len(points) // 32)].copy()
        return float(np.abs(self.square_block(sample, np.float64, threads).diagonal()).mean())

    def block_in_threads(
        self, rows: Indices, columns: Indices, dtype: Any, threads: Threads
    ) -> Array:
        parts = threads.split(len(rows), len(rows) * len(columns) * self.cost)
        blocks = threads.map(lambda part: self.block(rows[part], columns, dtype), parts)
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def panels(n_columns: int, widest: int) -> list[slice]:
    """Cut the columns into about equal runs, of whole strips."""
    n_panels = -(-n_columns // widest)
    width = -(-n_columns // (128 * n_panels)) * 128 if n_panels else 1
    return [slice(start, start + width) for start in range(0, n_columns, width)]
