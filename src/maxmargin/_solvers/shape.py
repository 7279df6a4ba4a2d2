"""All that the route may know of a list of problems."""

import math
from dataclasses import dataclass, replace
from typing import Any

from maxmargin._backends.cpu.dual import Box
from maxmargin._problems.dual import Dual, JointDual
from maxmargin._solvers.duals import Duals


@dataclass(slots=True)
class Shape:
    """Sizes are those of a typical problem."""

    count: int
    n_rows: float
    n_entries: float  # of the kernel among all the problems' rows
    share_rows: bool
    box: Box
    n_multipliers: float = 0.0
    n_classes: int = 1  # of a joint loss
    n_pairs: float = 0.0  # if the problem is ranking
    has_totals: bool = False  # other than 0, as under nu
    # A multiplier's cost times a row's squared norm, in score units. First-order steps mind it.
    stiffness: float = 1.0
    entry_cost: float = 0.0  # as `KernelMatrix.cost`

    n_features: int = 0  # if they are explicit
    row_size: float = 0.0
    is_dense: bool = True
    has_l1: bool = False

    is_definite: bool = True
    n_monomials: int = 0  # if the kernel is a polynomial

    place: str = "cpu"  # or "device", or "cluster"
    is_fused: bool = False  # whether a device runs Triton
    method: str = "auto"  # or the one that the user names: "newton" or "coordinate"

    @classmethod
    def of(cls, duals: Duals, squared_norm: float, **space: Any) -> "Shape":
        first, n_rows = duals.first, math.sqrt(int(duals.sizes.dot(duals.sizes)) / len(duals))
        n_entries = len(duals.rows) * (duals.views.size if duals.views else len(duals.rows))
        shape = cls(len(duals), n_rows, n_entries, duals.share_rows, first.box, n_rows, **space)
        if isinstance(first, Dual):
            shape.n_multipliers, shape.has_totals = n_rows * (1 + first.has_twins), first.mass > 0
            unit = first.score_unit
        elif isinstance(first, JointDual):
            shape.n_classes, unit = first.n_classes, first.margin
        else:
            shape.n_pairs = first.n_pairs
            shape.stiffness = 2 * first.C * squared_norm / first.margin
            return shape
        shape.stiffness = float(first.costs.sum()) / len(first) * squared_norm / unit
        return shape

    def on_dense_features(self, n_features: int) -> "Shape":
        return replace(self, n_features=n_features, row_size=n_features, is_dense=True)

    def as_differences(self) -> "Shape":
        """Return the shape of a ranking problem's pairs as rows. About a third are ties."""
        n, row_size = 1 + 2 * self.n_pairs / 3, self.row_size * (1 if self.is_dense else 2)
        return replace(
            self, n_pairs=0, n_rows=n, n_multipliers=n, n_entries=n * n, row_size=row_size
        )

    @property
    def is_hard(self) -> bool:
        return not self.box.smoothing and self.box.limit == math.inf

    @property
    def is_dual(self) -> bool:
        """Say whether each problem is a `Dual`."""
        return self.n_classes == 1 and not self.n_pairs

    @property
    def n_values(self) -> float:
        """The numbers that state a problem."""
        return self.n_rows * (self.row_size if self.n_features else self.n_rows)

    @property
    def pass_work(self) -> float:
        """The multiply-adds in scoring each row."""
        return self.n_values * (self.n_classes if self.n_features else self.entry_cost)
