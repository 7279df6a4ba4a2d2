"""What `fused` and `unfused` are both given. Each tensor's first dimension is the problem."""

from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from maxmargin._kernels.formula import Formula

if TYPE_CHECKING:
    from maxmargin._backends.cuda.rows import DeviceRows

# Rows and columns of a kernel come in whole tiles of this many.
TILE = 64


class Tiling(NamedTuple):
    """`K[rows][:, columns]` for each of several problems, whose kernels differ only in gamma."""

    formula: Formula  # with no gamma
    by_distance: bool  # If so, no point is centred, since that would round.
    gammas: Tensor
    left: "DeviceRows"
    rows: Tensor
    row_sizes: Tensor
    points: Tensor  # the columns', dense
    point_sizes: Tensor


class Needed(NamedTuple):
    """The part of a product that counts. The rest may be skipped."""

    n_rows: Tensor
    n_columns: Tensor
    is_near: Tensor | None  # for each tile


class Sets(NamedTuple):
    """Working sets. A coefficient may change by anything from `least` to `most`."""

    blocks: Tensor  # with the ridges
    gradient: Tensor
    least: Tensor
    most: Tensor
    groups: Tensor
    n_groups: int
    factor: float  # A set is done once its violation has fallen by this, or to its floor.
    floors: Tensor
    max_steps: int

    @property
    def flat(self) -> float:
        """The least curvature that counts."""
        return 1e-6 if self.blocks.itemsize == 4 else 1e-12
