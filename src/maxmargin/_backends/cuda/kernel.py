"""A kernel matrix whose values are computed on a device, a tile at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maxmargin._backends.cuda.device import Device, Picked, tensor_type
from maxmargin._backends.cuda.rows import DenseRows, rows_on
from maxmargin._kernels.builtin import Builtin
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# From this share of non-zeros, a dense product is likely to beat a sparse one on a GPU.
_DENSE_FROM = 1 / 32


class DeviceKernel(KernelMatrix):
    """It has the errors of `host`, which still serves for audits in extended precision."""

    place = "device"

    def __init__(self, host: KernelMatrix, device: Device) -> None:
        self._host, self.device = host, device
        self.cost, self.is_definite = host.cost, host.is_definite
        self._formula: _Formula | None = None
        # A user's function runs on the host. So do exact distances between wide, sparse rows.
        if isinstance(host, Builtin) and not (host.by_distance and _stays_sparse(host)):
            with device.working():
                self._formula = _Formula(host, device)
            self.float32_error = host.float32_error if host.is_far is None else np.inf

    def norms(self, points: Indices) -> Floats:
        return self._host.norms(points)

    def entry_error(self, dtype: Any) -> float:
        return self._host.entry_error(dtype)

    def extended_product(self, rows: Indices, columns: Indices, coefs: Floats) -> Array:
        return self._host.extended_product(rows, columns, coefs)

    def extended_terms(self, columns: Indices, coefs: Floats) -> Floats:
        return self._host.extended_terms(columns, coefs)

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        return self.block_in_threads(rows, columns, dtype, Threads())

    def block_in_threads(
        self, rows: Indices, columns: Indices, dtype: Any, threads: Threads
    ) -> Array:
        if self._formula is None:
            return self._host.block_in_threads(rows, columns, dtype, threads)
        with self.device.working():
            block = self.device.zeros(len(rows), len(columns), dtype=tensor_type(dtype))
            own = self.device.pick(rows)
            others = own if np.array_equal(rows, columns) else self.device.pick(columns)
            for down, across, tile in self.tiles(own, others, dtype, threads):
                block[down, across] = tile
            return self.device.download(block)

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """`coefs` may have a column for each of several outputs."""
        device = self.device
        with device.working():
            terms = device.pick(rows), device.pick(columns), device.upload(coefs)
            return device.download(self.times(*terms, dtype, threads))

    def neighbourhoods(self, points: Indices, urgencies: Floats, size: int) -> list[Array]:
        with self.device.working():
            own, urgent = self.device.pick(points), int(urgencies.argmax())
            ones = self.device.zeros(1) + 1
            likeness = self.times(own, own[urgent : urgent + 1], ones, np.float64, Threads())
            return [np.sort(self.device.download(likeness.topk(size, sorted=False).indices))]

    # These run within `Device.working`.

    def times(
        self, rows: Picked, columns: Picked, coefs: Tensor, dtype: Any, threads: Threads
    ) -> Tensor:
        """As `product`, with its terms and its answer on the device."""
        out, coefs = self.device.zeros(len(rows), *coefs.shape[1:]), coefs.to(tensor_type(dtype))
        for down, across, tile in self.tiles(rows, columns, dtype, threads):
            out[down] += tile @ coefs[across]
        return out

    def tiles(
        self, rows: Picked, columns: Picked, dtype: Any, threads: Threads
    ) -> Iterator[tuple[slice, slice, Tensor]]:
        """Yield the tiles of `K[rows][:, columns]`, each with its place."""
        device, formula = self.device, self._formula
        n_features, row_size = formula.sizes if formula else (1, 1)
        height = min(len(rows), math.isqrt(device.tile_entries))
        for across in device.tiles(len(columns), max(height, n_features), threads):
            own = columns[across]
            panel = formula and formula.panel(own, tensor_type(dtype))
            for down in device.tiles(len(rows), max(len(own), row_size), threads):
                if formula and panel:
                    yield down, across, formula.tile(rows[down], *panel)
                else:
                    yield (
                        down,
                        across,
                        device.upload(self._host.block(rows.host[down], own.host, dtype)),
                    )


class _Formula:
    """A built-in kernel, in the terms of `Formula.terms`."""

    def __init__(self, host: Builtin, device: Device) -> None:
        self._host, self._left = host, rows_on(device, host.left, _DENSE_FROM)
        is_square = host.right is host.left
        dense_from = 0.0 if host.by_distance else _DENSE_FROM
        self._right = self._left if is_square else rows_on(device, host.right, dense_from)
        self._row_offsets = device.upload(host.row_offsets)
        self._column_offsets = device.upload(host.column_offsets)
        self.sizes = self._left.n_features, self._left.row_size

    def panel(self, columns: Picked, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Return what all the tiles of some columns share: their points, and their offsets."""
        offsets = self._column_offsets[columns.device].to(dtype)
        if self._host.by_distance:
            return _uncentred(self._right, columns), offsets
        points = self._right.take(columns, torch.float64).mul_(self._host.scale)
        return points.to(dtype).T.contiguous(), offsets

    def tile(self, rows: Picked, points: Tensor, offsets: Tensor) -> Tensor:
        formula = self._host.formula
        if self._host.by_distance:
            own = _uncentred(self._left, rows)
            distances = torch.cdist(own, points, compute_mode="donot_use_mm_for_euclid_dist")
            return distances.square_().mul_(-formula.gamma).exp_()
        tile = self._left.times(rows, points).add_(offsets)
        if formula.name == "poly":
            return tile.pow_(formula.degree)
        if formula.name == "sigmoid":
            return tile.mul_(math.log(2) / 2).tanh_()
        return tile.add_(self._row_offsets[rows.device, None].to(tile.dtype)).exp2_()


def _stays_sparse(kernel: Builtin) -> bool:
    return kernel.left.row_size < _DENSE_FROM * kernel.left.n_features


def _uncentred(X: Any, rows: Picked) -> Tensor:
    """Centring would round."""
    assert isinstance(X, DenseRows)
    return X.values[rows.device].to(torch.float64)
