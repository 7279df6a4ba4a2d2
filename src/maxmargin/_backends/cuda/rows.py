"""A `Matrix` on a device. No operation has a size that depends on the values there."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from maxmargin._backends.cpu.rows import Sparse
from maxmargin._backends.cuda.device import Device, Picked
from maxmargin._matrix import Matrix


class DeviceRows(ABC):
    """Its methods run within `Device.working`, on as many rows as make a tile."""

    n_features: int
    row_size: float  # the numbers that `times` and `combine` hold for each row

    @abstractmethod
    def take(self, rows: Picked, dtype: torch.dtype) -> Tensor:
        """Return a dense copy of some rows."""

    @abstractmethod
    def times(self, rows: Picked, factor: Tensor) -> Tensor:
        """Return `X[rows] @ factor`, in the factor's precision."""

    @abstractmethod
    def combine(self, rows: Picked, weights: Tensor, power: int) -> Tensor:
        """Return `weights @ X[rows] ** power`, in float64."""


class DenseRows(DeviceRows):
    def __init__(self, values: Tensor, centre: Tensor) -> None:
        self.values, self._centre = values, centre  # Rows read as `values - centre`.
        self.n_features = self.row_size = values.shape[1]

    def take(self, rows: Picked, dtype: torch.dtype) -> Tensor:
        taken = self.values.index_select(0, rows.device).to(torch.float64)
        return taken.sub_(self._centre).to(dtype)

    def times(self, rows: Picked, factor: Tensor) -> Tensor:
        return self.take(rows, factor.dtype) @ factor

    def combine(self, rows: Picked, weights: Tensor, power: int) -> Tensor:
        return weights @ self.take(rows, torch.float64).pow_(power)


class SparseRows(DeviceRows):
    def __init__(self, X: Sparse, n_features: int, device: Device) -> None:
        self._device, self.n_features = device, n_features
        starts = X.starts.astype(np.int64)
        self._host_lengths = np.diff(starts)
        self.row_size = 4 * max(1.0, self._host_lengths.mean())  # Each entry has three indices.
        self._values, self._columns = (
            device.upload(X.values),
            device.upload(X.columns.view(np.int32)),
        )
        self._starts, self._lengths = device.upload(starts), device.upload(self._host_lengths)

    def take(self, rows: Picked, dtype: torch.dtype) -> Tensor:
        values, columns, owners, _ = self._entries(rows)
        dense = self._device.zeros(len(rows), self.n_features, dtype=dtype)
        return dense.index_put_((owners, columns), values.to(dtype))

    def times(self, rows: Picked, factor: Tensor) -> Tensor:
        values, columns, _, starts = self._entries(rows)
        return weighted_sums(factor.contiguous(), columns, starts, values.to(factor.dtype))

    def combine(self, rows: Picked, weights: Tensor, power: int) -> Tensor:
        values, columns, owners, _ = self._entries(rows)
        terms = weights[owners] * values.to(torch.float64) ** power
        return self._device.zeros(self.n_features).index_add_(0, columns, terms)

    def _entries(self, rows: Picked) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return each entry's value, column and position in `rows`, and where each row starts."""
        count, lengths = int(self._host_lengths[rows.host].sum()), self._lengths[rows.device]
        owners = torch.repeat_interleave(lengths, output_size=count)
        starts = lengths.cumsum(0) - lengths
        places = torch.arange(count, device=self._device.place)
        places += (self._starts[rows.device] - starts)[owners]
        return self._values[places], self._columns[places].long(), owners, starts


def weighted_sums(table: Tensor, chosen: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    """Return a CSR matrix times `table`. Unlike `torch.sparse`, this is stable, and never waits."""
    return embedding_bag(chosen, table, starts, mode="sum", per_sample_weights=weights)


def rows_on(device: Device, matrix: Matrix, dense_from: float = 1.0) -> DeviceRows:
    """Copy a matrix to the device. Sparse rows with this share of non-zeros become dense."""
    if not isinstance(matrix.rows, Sparse):
        return DenseRows(device.upload(matrix.rows.values), device.upload(matrix.centre))
    rows = SparseRows(matrix.rows, matrix.n_features, device)
    if matrix.row_size < dense_from * matrix.n_features:
        return rows
    everyone = device.pick(np.arange(matrix.n_rows, dtype=np.uint32))
    return DenseRows(rows.take(everyone, torch.float64), device.zeros(matrix.n_features))
