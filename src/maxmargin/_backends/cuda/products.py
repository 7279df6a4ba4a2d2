"""Blocks and products of several problems' kernels at once, in bounded memory."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from maxmargin._backends.cuda.device import WORK_IN_FLIGHT
from maxmargin._backends.cuda.rows import DenseRows, DeviceRows
from maxmargin._backends.cuda.tiling import TILE, Needed, Tiling
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.measures import PRODUCT
from maxmargin._kernels.sharp import REACH
from maxmargin._threads import Threads

# Longer sums would round more than the proof allows for.
_MOST_COLUMNS = 2**13


@dataclass(frozen=True)
class Products:
    """Problems may share a batch if theirs are equal. Its methods run within `Device.working`.

    Each tensor has a row for each problem. The `gammas` set the precision.
    """

    formula: Formula  # with no gamma
    left: DeviceRows
    right: DeviceRows
    by_distance: bool
    is_sharp: bool = False

    @property
    def cost(self) -> float:
        """The time for one entry, as in `KernelMatrix`."""
        is_dot = isinstance(self.left, DenseRows) and self.formula.measure is PRODUCT
        return 0.3 + self.left.row_size / (100 if is_dot else 10)

    def blocks(self, rows: Tensor, columns: Tensor, gammas: Tensor) -> Tensor:
        device, width = self.left.device, columns.shape[1]
        parts = [
            device.operations.block(self._tiling(rows, _padded(columns[:, part]), gammas))
            for part in device.tiles(width, len(rows) * self._column_size, TILE)
        ]
        return (torch.cat(parts, dim=2) if len(parts) > 1 else parts[0])[..., :width]

    def times(
        self, rows: Tensor, n_rows: Tensor, columns: Tensor, coefs: Tensor, gammas: Tensor,
        threads: Threads,
    ) -> Tensor:  # fmt: skip
        """Return `K[rows][:, columns] @ coefs` in float64, as far as each one's first `n_rows`."""
        device, (count, height) = self.left.device, rows.shape
        order = self._in_order(self.right, columns, coefs == 0)
        columns, coefs = columns.gather(1, order), coefs.gather(1, order).to(gammas.dtype)
        if self.is_sharp:
            order = self._in_order(self.left, rows, device.arange(height) >= n_rows[:, None])
            rows = rows.gather(1, order)
        out, size = device.zeros(count, height), count * self._column_size
        for across in device.tiles(
            columns.shape[1], max(size, device.tile_entries / _MOST_COLUMNS), TILE
        ):
            own = _padded(columns[:, across])
            factors = torch.nn.functional.pad(
                coefs[:, across], (0, -coefs[:, across].shape[1] % TILE)
            )
            n_columns, work = (factors != 0).sum(1), own.numel() * self.cost
            tiling = self._tiling(rows[:, :0], own, gammas)
            row_size = count if gammas.dtype == torch.float32 else count * self.left.row_size
            row_size = max(row_size, work * device.tile_entries / WORK_IN_FLIGHT)
            if self.is_sharp:
                row_size = max(row_size, size * (1 + own.shape[1] / TILE**2))
            for down in device.tiles(height, row_size, TILE):
                tiling = self._on_rows(tiling, rows[:, down])
                device.pace(work * tiling.rows.shape[1], threads)
                is_near = _near(tiling) if self.is_sharp else None
                needed = Needed(n_rows - down.start, n_columns, is_near)
                out[:, down] += device.operations.product(tiling, factors.contiguous(), needed)
        return torch.empty_like(out).scatter_(1, order, out) if self.is_sharp else out

    @property
    def _column_size(self) -> int:
        """The numbers that a column takes. An unfused sparse product reads every row."""
        is_whole = not (isinstance(self.left, DenseRows) or self.left.device.is_fused)
        return self.left.n_features + self.left.n_rows * is_whole

    def _in_order(self, side: DeviceRows, points: Tensor, is_last: Tensor) -> Tensor:
        keys = is_last * side.n_rows
        if self.is_sharp:
            assert isinstance(side, DenseRows)
            keys += side.ranks[points]
        return keys.argsort(dim=1, stable=True)

    def _tiling(self, rows: Tensor, columns: Tensor, gammas: Tensor) -> Tiling:
        formula, left, right, dtype = self.formula, self.left, self.right, gammas.dtype
        sizes = right.sizes(formula.measure.power)[0][columns].to(dtype)
        if dtype == torch.float32:
            left, right = (getattr(side, "in_float32", side) for side in (left, right))
        if self.by_distance:
            assert isinstance(right, DenseRows)
            points = right.values[columns].to(dtype)
        else:
            points = right.take(columns, dtype)
        tiling = Tiling(formula, self.by_distance, gammas, left, rows, sizes, points, sizes)
        return self._on_rows(tiling, rows)

    def _on_rows(self, tiling: Tiling, rows: Tensor) -> Tiling:
        sizes = self.left.sizes(self.formula.measure.power)[0][rows].to(tiling.gammas.dtype)
        return tiling._replace(rows=rows, row_sizes=sizes)


def _padded(points: Tensor) -> Tensor:
    """Repeat each row's last, to fill a tile."""
    return torch.cat([points, points[:, -1:].expand(-1, -points.shape[1] % TILE)], dim=1)


def _near(tiling: Tiling) -> Tensor:
    """Mark the tiles that count. The distance between two boxes bounds every entry in theirs."""
    dtype = tiling.gammas.dtype
    sides = tiling.left.take(_padded(tiling.rows), dtype), tiling.points
    (low, high), (other_low, other_high) = (
        side.unflatten(1, (-1, TILE)).aminmax(dim=2) for side in sides
    )
    gaps = (low[:, :, None] - other_high[:, None]).maximum(other_low[:, None] - high[:, :, None])
    reach = math.log(2) * REACH[dtype.itemsize] / tiling.gammas[:, None, None]
    return gaps.clamp_(min=0).square_().sum(3) <= reach
