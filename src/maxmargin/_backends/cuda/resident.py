"""A user's X for a device: a tensor that is there already, or rows that go there once."""

import threading
from typing import Any, Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from maxmargin._arrays import LARGEST_VALUE, Elsewhere, require_finite, scaled_columns
from maxmargin._backends.cuda.device import Device
from maxmargin._backends.cuda.rows import DenseRows, DeviceRows, SparseRows
from maxmargin._kernels.measures import Measure
from maxmargin._kernels.posing import measured
from maxmargin._matrix import Columns, Matrix
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

# From this share of non-zeros, a dense kernel product is likely to beat a sparse one on a GPU.
_DENSE_FROM = 1 / 32
_DLPACK_CPU, _DLPACK_CUDA = 1, 2


class Resident(Elsewhere):
    """The fits of a search share one, and so its copy on the device."""

    def __init__(self, X: Data, device: Device) -> None:
        self._X, self.device, self.shape = X, device, tuple(X.shape)
        self._values: Tensor | None = X if torch.is_tensor(X) else None
        self._points: dict[bool, DeviceRows] = {}
        self._lock = threading.Lock()
        self.is_sparse, self.is_tensor = scipy.sparse.issparse(X), torch.is_tensor(X)

    @classmethod
    def of(cls, X: Data, device: Device) -> "Resident":
        return X if isinstance(X, Resident) else cls(X, device)

    @classmethod
    def of_tensor(cls, X: Any, device: Device | None, wants_gpu: bool) -> Self | None:
        """Return None if it is on another kind of device, or is no table of real numbers."""
        if X.__dlpack_device__()[0] != (_DLPACK_CUDA if wants_gpu else _DLPACK_CPU):
            return None
        tensor = X.detach() if torch.is_tensor(X) else torch.from_dlpack(X)
        if (
            tensor.ndim != 2
            or not tensor.numel()
            or tensor.is_complex()
            or tensor.layout != torch.strided
        ):
            return None
        device = device or Device(str(tensor.device))
        with device.working():
            return cls(tensor.to(device.place).contiguous(), device)

    def __getitem__(self, rows: Any) -> "Resident":
        if not self.is_tensor:
            return Resident(self._X[rows], self.device)
        with self.device.working():
            rows = rows if isinstance(rows, slice) else self.device.upload(np.asarray(rows))
            return Resident(self._X[rows], self.device)

    def on_host(self) -> Data:
        if not self.is_tensor:
            return self._X
        with self.device.working():
            is_narrow = self._X.is_floating_point() and self._X.itemsize <= 4
            return self.device.download(self._X.to(torch.float32 if is_narrow else torch.float64))

    def require_finite(self, positive_for: str = "") -> None:
        if not self.is_tensor:
            return require_finite(self._X, 0, positive_for)
        with self.device.working():
            tiles = (self._X[part].double() for part in self.device.tiles(*self.shape))
            lowest = 0 if positive_for else -LARGEST_VALUE
            marks = [(tile.clamp(lowest, LARGEST_VALUE) == tile).all(1) for tile in tiles]
            first = int(self.device.download(torch.cat(marks).byte().argmin()))
        return require_finite(self[first : first + 1].on_host(), first, positive_for)

    def scaled_columns(self, scales: Floats) -> "Resident":
        if not self.is_tensor:
            return Resident(scaled_columns(self._X, scales), self.device)
        with self.device.working():
            return Resident(self._X * self.device.upload(scales), self.device)

    def total_distance(self, measure: Measure, weights: Floats, point: Floats) -> float:
        if self.is_sparse:
            return measure.total_distance(measured(self._X, weights, Threads())[0], weights, point)
        device = self.device
        with device.working():
            z, parts = device.upload(point), device.tiles(*self.shape)
            sums = [measure.distance(self.values[part].double(), z).sum(1) for part in parts]
            return float(device.download(torch.cat(sums) @ device.upload(weights)))

    def moments(self, weights: Floats) -> Columns:
        if self.is_sparse:
            return measured(self._X, weights, Threads())[1]
        device, shares = self.device, weights / weights.sum()
        with device.working():
            # Measuring from a row of the data avoids cancellation where columns have large offsets.
            origin, factors = self.values[int(weights.argmax())].double(), device.upload(shares)
            sums, (lowest, highest) = device.zeros(2, self.shape[1]), (origin, origin)
            for part in device.tiles(*self.shape):
                tile = self.values[part].double()
                lowest, highest = lowest.minimum(tile.amin(0)), highest.maximum(tile.amax(0))
                tile = tile - origin
                sums += torch.stack([factors[part] @ tile, factors[part] @ tile.square()])
            variance = (sums[1] - sums[0] ** 2).clamp(min=0)
            found = device.download(torch.stack([origin + sums[0], variance, lowest, highest]))
        if not np.abs(found[2:]).max() <= LARGEST_VALUE:
            self.require_finite()
        return Columns(*found)

    @property
    def values(self) -> Tensor:
        """Dense rows, in the type that they came in."""
        if self._values is None:
            self._values = self.device.upload(self._X)
        return self._values

    def less(self, centre: Floats) -> DenseRows:
        with self.device.working():
            return DenseRows(self.values, self.device.upload(centre), self.device)

    def times(self, factor: Floats) -> Floats:
        device, rows = self.device, self.less(np.zeros(self.shape[1]))
        with device.working():
            product = rows.times(device.arange(len(self)), device.upload(factor, torch.float64))
            return device.download(product)

    def points(self, is_centred: bool) -> DeviceRows:
        """Return the rows as a kernel reads them. No weight counts, so that all fits may share."""
        with self._lock:
            if is_centred not in self._points:
                self._points[is_centred] = self._points_afresh(is_centred)
            return self._points[is_centred]

    def _points_afresh(self, is_centred: bool) -> DeviceRows:
        ones = np.ones(self.shape[0])
        if not self.is_sparse:
            return self.less(self.moments(ones).mean * is_centred)
        kept, columns = measured(self._X, ones, Threads())
        matrix = Matrix.of(kept, dense_from=np.inf)
        if is_worth_filling(matrix):
            return _filled(matrix, columns.mean * is_centred, self.device)
        return rows_on(self.device, matrix.centred(columns) if is_centred else matrix)


def is_worth_filling(matrix: Matrix) -> bool:
    return matrix.row_size >= _DENSE_FROM * matrix.n_features


def rows_on(device: Device, matrix: Matrix, may_fill: bool = False) -> DeviceRows:
    """Copy a matrix to the device."""
    if may_fill and not matrix.is_dense:
        return _filled(matrix, np.zeros(matrix.n_features), device)
    with device.working():
        if matrix.is_dense:
            return DenseRows(device.upload(matrix.stored), device.upload(matrix.centre), device)
        return SparseRows(matrix, device)


def _filled(matrix: Matrix, centre: Floats, device: Device) -> DenseRows:
    with device.working():
        sparse, everyone = SparseRows(matrix, device), device.arange(matrix.n_rows)
        values = device.zeros(matrix.n_rows, matrix.n_features)
        for part in device.tiles(*values.shape):
            values[part] = sparse.take(everyone[part], torch.float64)
        return DenseRows(values, device.upload(centre), device)
