"""What the kernel solver is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._backends.cpu.kernel import Lazy
from maxmargin._backends.cpu.smo import Whole
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._problems.dual import Dual
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices


@dataclass(frozen=True)
class Problem:
    """A dual in a kernel's feature space. Its methods take multipliers, the kernel's take rows."""

    dual: Dual
    kernel: KernelMatrix  # among `dual.rows`
    is_definite: bool

    def block(self, members: Indices, dtype: Any, threads: Threads) -> Array:
        return self.kernel.square_block(self.dual.positions[members], dtype, threads)

    def working_block(self, members: Indices, dtype: Any, threads: Threads) -> Whole | Lazy:
        block = self.kernel.working_block(self.dual.positions[members], dtype, threads)
        return block if isinstance(block, Lazy) else Whole(block)

    def neighbourhoods(self, members: Indices, urgencies: Floats, size: int) -> list[Indices]:
        found = self.kernel.neighbourhoods(self.dual.positions[members], urgencies, size)
        return [members[own] for own in found]

    def score_changes(
        self, members: Indices, changed: Indices, changes: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """Return how the members' scores change with some coefficients. Twins share the work."""
        if not self.dual.has_twins:
            return self.kernel.recurring_product(members, changed, changes, dtype, threads)
        positions, n_rows = self.dual.positions, len(self.dual.rows)
        net: Array = np.bincount(positions[changed], changes, n_rows)
        own, is_wanted = positions[members], np.zeros(n_rows, bool)
        is_wanted[own] = True
        rows, columns = (np.flatnonzero(marks).astype(np.uint32) for marks in (is_wanted, net))
        by_row = np.empty(n_rows)
        by_row[rows] = self.kernel.recurring_product(rows, columns, net[columns], dtype, threads)
        return by_row[own]
