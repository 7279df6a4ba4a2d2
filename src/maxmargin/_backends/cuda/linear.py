"""Sums over the rows of a linear problem, in float64. A row reads as `[x, 1]`."""

import numpy as np
import torch

from maxmargin._backends.cuda.device import Device
from maxmargin._backends.cuda.rows import rows_on
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices


class DeviceMatrix:
    def __init__(self, matrix: Matrix, device: Device) -> None:
        self._device = device
        with device.working():
            self._X = rows_on(device, matrix)

    def scores(self, rows: Indices, coef: Floats, threads: Threads) -> Floats:
        device = self._device
        with device.working():
            picked, w, out = (
                device.pick(rows),
                device.upload(coef[:-1, None]),
                device.zeros(len(rows)),
            )
            for part in device.tiles(len(rows), self._X.row_size, threads):
                out[part] = self._X.times(picked[part], w)[:, 0]
            return device.download(out) + coef[-1]

    def combine(self, rows: Indices, weights: Floats, threads: Threads, power: int = 1) -> Floats:
        """Return the weighted sum of the rows, or of a power of their entries."""
        device = self._device
        with device.working():
            picked, factors = device.pick(rows), device.upload(weights)
            out = device.zeros(self._X.n_features)
            for part in device.tiles(len(rows), self._X.row_size, threads):
                out += self._X.combine(picked[part], factors[part], power)
            return np.append(device.download(out), weights.sum())

    def gram(self, rows: Indices, weights: Floats, threads: Threads) -> Floats:
        device, size = self._device, self._X.n_features + 1
        with device.working():
            picked, factors, out = (
                device.pick(rows),
                device.upload(weights),
                device.zeros(size, size),
            )
            for part in device.tiles(len(rows), size, threads):
                tile = self._X.take(picked[part], torch.float64)
                tile = torch.nn.functional.pad(tile, (0, 1), value=1.0)
                out.addmm_(tile.T, factors[part, None] * tile)
            return device.download(out)
