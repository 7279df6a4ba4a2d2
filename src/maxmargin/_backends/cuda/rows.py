"""Rows on a device. No operation has a size that depends on the values there."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from maxmargin._backends.cuda.device import Device
from maxmargin._matrix import Matrix
from maxmargin._types import Floats

_LEAF = 64


class DeviceRows(ABC):
    """They read as `X - centre`. Its methods run within `Device.working`."""

    device: Device
    n_rows: int
    n_features: int
    row_size: float
    longest_row: int

    @abstractmethod
    def take(self, rows: Tensor, dtype: torch.dtype) -> Tensor:
        """Return a dense copy of some rows, in one more dimension than `rows` has."""

    @abstractmethod
    def times(self, rows: Tensor, factor: Tensor) -> Tensor:
        """Return `X[rows] @ factor`, in the factor's precision."""

    @abstractmethod
    def combine(self, rows: Tensor, weights: Tensor, power: int = 1) -> Tensor:
        """Return `X[rows].T ** power @ weights`, in float64."""

    @abstractmethod
    def entries(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Return the column and the stored value of each row's k-th entry, or else zeros."""

    @abstractmethod
    def _sizes_afresh(self, power: int) -> Tensor: ...

    def sizes(self, power: int) -> tuple[Tensor, Floats]:
        """Return each row's sum of `|x| ** power`, here and on the host."""
        if power not in self._sizes:
            self._sizes[power] = (sizes := self._sizes_afresh(power)), self.device.download(sizes)
        return self._sizes[power]

    @cached_property
    def _sizes(self) -> dict[int, tuple[Tensor, Floats]]:
        return {}

    def gram(self, rows: Tensor, weights: Tensor) -> Tensor:
        """Return the sum of `weight * [x, 1] [x, 1]'`."""
        out = self.device.zeros(size := self.n_features + 1, size)
        for part in self.device.tiles(len(rows), size):
            tile = torch.nn.functional.pad(self.take(rows[part], torch.float64), (0, 1), value=1.0)
            out.addmm_(tile.T, weights[part, None] * tile)
        return out


class DenseRows(DeviceRows):
    def __init__(self, values: Tensor, centre: Tensor, device: Device) -> None:
        self.values, self.centre, self.device = values, centre, device
        self.n_rows, self.n_features = values.shape
        self.row_size = self.longest_row = self.n_features

    def take(self, rows: Tensor, dtype: torch.dtype) -> Tensor:
        return (self.values[rows] - self.centre).to(dtype)

    def times(self, rows: Tensor, factor: Tensor) -> Tensor:
        parts = self.device.tiles(len(rows), self.n_features)
        return torch.cat([self.take(rows[part], factor.dtype) @ factor for part in parts])

    def combine(self, rows: Tensor, weights: Tensor, power: int = 1) -> Tensor:
        out = self.device.zeros(self.n_features, weights.shape[1])
        for part in self.device.tiles(len(rows), self.n_features):
            out.addmm_(self.take(rows[part], torch.float64).pow_(power).T, weights[part])
        return out

    def entries(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        return torch.full_like(rows, k), self.values[rows, k]

    def _sizes_afresh(self, power: int) -> Tensor:
        parts = self.device.tiles(self.n_rows, self.n_features)
        return torch.cat([(self.values[p] - self.centre).abs_().pow_(power).sum(1) for p in parts])

    @cached_property
    def in_float32(self) -> "DenseRows":
        """A centred copy, so that float32 products need no float64 arithmetic."""
        parts, shape = self.device.tiles(self.n_rows, self.n_features), self.values.shape
        values = self.device.zeros(*shape, dtype=torch.float32)
        for part in parts:
            values[part] = self.values[part] - self.centre
        return DenseRows(values, self.centre.new_zeros(shape[1], dtype=values.dtype), self.device)

    @cached_property
    def ranks(self) -> Tensor:
        """Each row's place in a k-d tree, so that rows of near ranks lie in a small box."""
        n_levels = max(0, (self.n_rows // _LEAF).bit_length() - 1)
        size = -(-self.n_rows // 2**n_levels) * 2**n_levels
        order, values = self.device.arange(size) % self.n_rows, self.in_float32.values
        for level in range(n_levels):
            order = order.view(2**level, -1)
            sample = order[:, :: max(1, order.shape[1] // _LEAF)]
            widest = values[sample].var(dim=1).argmax(dim=1, keepdim=True)
            order = order.gather(1, values[order, widest].argsort(dim=1, stable=True))
        places = self.device.arange(size)
        ranks = places.new_zeros(self.n_rows)
        return ranks.scatter_reduce_(0, order.flatten(), places, "amax")


class SparseRows(DeviceRows):
    """A product reads every row, since only the device knows the lengths of those wanted."""

    def __init__(self, matrix: Matrix, device: Device) -> None:
        self._matrix, self.device = matrix, device
        self.n_rows, self.n_features = matrix.n_rows, matrix.n_features
        self.row_size, self.longest_row = matrix.row_size, matrix.longest_row
        self.starts, self.columns, self.values = self._uploaded(matrix.stored)

    def take(self, rows: Tensor, dtype: torch.dtype) -> Tensor:
        places = self.starts[rows, None] + self.device.arange(self.longest_row)
        places = places.where(places < self.starts[rows + 1, None], -1)
        dense = self.device.zeros(*rows.shape, self.n_features, dtype=dtype)
        return dense.scatter_add_(-1, self.columns[places], self.values[places].to(dtype))

    def times(self, rows: Tensor, factor: Tensor) -> Tensor:
        return _product(self.starts, self.columns, self.values, factor)[rows]

    def combine(self, rows: Tensor, weights: Tensor, power: int = 1) -> Tensor:
        starts, owners, values = self._transposed
        spread = self.device.zeros(self.n_rows, weights.shape[1]).index_add_(0, rows, weights)
        return _product(starts, owners, values**power, spread)

    def entries(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        places = (self.starts[rows] + k).where(self.starts[rows] + k < self.starts[rows + 1], -1)
        return self.columns[places], self.values[places]

    def _sizes_afresh(self, power: int) -> Tensor:
        return self.device.upload(self._matrix.sizes(power))

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._uploaded(self._matrix.stored.T.tocsr())

    def _uploaded(self, X: Any) -> tuple[Tensor, Tensor, Tensor]:
        """One more entry, of 0, stands for those that a row lacks."""
        columns, values = (np.append(part[: X.nnz], 0) for part in (X.indices, X.data))
        device = self.device
        return device.pick(X.indptr), device.pick(columns), device.upload(values, torch.float64)


def _product(starts: Tensor, columns: Tensor, values: Tensor, factor: Tensor) -> Tensor:
    """Return a CSR matrix times `factor`. Unlike `torch.sparse`, it is stable, and never waits."""
    weights, table = values.to(factor.dtype), factor.contiguous()
    return embedding_bag(columns, table, starts[:-1], mode="sum", per_sample_weights=weights)
