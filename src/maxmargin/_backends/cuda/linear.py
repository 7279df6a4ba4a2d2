"""A linear problem's rows on a device, with sums over them in float64. A row reads as `[x, 1]`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from maxmargin._backends.cuda.resident import Resident
from maxmargin._backends.cuda.rows import DeviceRows
from maxmargin._matrix import Matrix
from maxmargin._types import Array, Floats, Indices


class DeviceMatrix:
    """It stands in for a `Matrix`."""

    place = "device"

    def __init__(self, X: Resident | Matrix, rows: DeviceRows, centre: Floats) -> None:
        self._X, self.rows, self.centre, self.device = X, rows, centre, rows.device
        self.n_rows, self.n_features, self.row_size = rows.n_rows, rows.n_features, rows.row_size
        self.is_dense, self.is_exact = getattr(X, "is_dense", True), getattr(X, "is_exact", True)

    def take(self, rows: Array, dtype: Any = np.float64) -> Any:
        """Return a copy of some rows on the host."""
        if isinstance(self._X, Matrix):
            return self._X.take(rows, dtype)
        return np.subtract(self._X[rows].on_host(), self.centre, dtype=dtype)

    def scores(self, rows: Indices, coef: Floats) -> Floats:
        if not len(rows):
            return np.zeros(0)
        device = self.device
        with device.working():
            return device.download(self.times(device.pick(rows), device.upload(coef[None]))[0])

    def combine(self, rows: Indices, weights: Floats, power: int = 1) -> Floats:
        """Return the weighted sum of the rows, or of a power of their entries."""
        device = self.device
        with device.working():
            return device.download(
                self.sums(device.pick(rows), device.upload(weights[None]), power)[0]
            )

    def gram(self, rows: Indices, weights: Floats) -> Floats:
        device = self.device
        with device.working():
            return device.download(self.rows.gram(device.pick(rows), device.upload(weights)))

    # These run within `Device.working`. Their terms and answers have a row for each problem.

    def times(self, rows: Tensor, coefs: Tensor) -> Tensor:
        return self.rows.times(rows, coefs[:, :-1].T).T + coefs[:, -1:]

    def sums(self, rows: Tensor, weights: Tensor, power: int = 1) -> Tensor:
        return torch.cat([self.rows.combine(rows, weights.T, power).T, weights.sum(1, True)], dim=1)
