"""Rows of a training kernel that stay on the device, for all the problems that share its points."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from maxmargin._backends.cuda.device import Picked, tensor_type
from maxmargin._backends.cuda.kernel import DeviceKernel
from maxmargin._backends.cuda.rows import weighted_sums
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices


class Product(NamedTuple):
    """Stands for `K[rows][:, columns] @ coefs`."""

    rows: Picked
    columns: Indices
    coefs: Floats


class KernelCache:
    """It keeps rows in the precision first asked for. Once it is full, others go in tiles."""

    def __init__(self, kernel: DeviceKernel, n_points: int, n_bytes: float) -> None:
        self.kernel, self._device = kernel, kernel.device
        self._n_bytes = self._device.fit_tiles_to(n_bytes)
        self._slots, self._n_kept = np.full(n_points, -1), 0
        self._kept: Tensor | None = None

    def products(self, wanted: Sequence[Product], dtype: Any, threads: Threads) -> list[Tensor]:
        """Return each product in float64. One operation reads the kept rows for them all."""
        device, columns = self._device, np.concatenate([product.columns for product in wanted])
        kept = self._keep(np.unique(columns), dtype, threads)
        slots = self._slots[columns] if kept is not None else np.full(len(columns), -1)
        coefs = np.concatenate([product.coefs for product in wanted])
        owners = np.arange(len(wanted)).repeat([len(product.coefs) for product in wanted])
        if kept is not None and (is_kept := slots >= 0).any():
            starts = owners[is_kept].searchsorted(np.arange(len(wanted)))
            terms = device.upload(slots[is_kept]), device.upload(starts)
            sums = weighted_sums(kept, *terms, device.upload(coefs[is_kept], kept.dtype)).double()
            found = [own[product.rows.device] for own, product in zip(sums, wanted, strict=True)]
        else:
            found = [device.zeros(len(product.rows)) for product in wanted]
        if (is_left := slots < 0).any():
            left, factors = device.pick(columns[is_left]), device.upload(coefs[is_left])
            edges = owners[is_left].searchsorted(np.arange(len(wanted) + 1)).tolist()
            for k, product in enumerate(wanted):
                own = slice(edges[k], edges[k + 1])
                found[k] += self.kernel.times(product.rows, left[own], factors[own], dtype, threads)
        return found

    def _keep(self, points: Indices, dtype: Any, threads: Threads) -> Tensor | None:
        """Add these points' rows while there is room. Return all rows, if they have this type."""
        device, n_points = self._device, len(self._slots)
        if self._kept is None:
            capacity = int(min(n_points, self._n_bytes // (n_points * np.dtype(dtype).itemsize)))
            self._kept = torch.empty(
                (capacity, n_points), dtype=tensor_type(dtype), device=device.place
            )
            self._everyone = device.pick(np.arange(n_points, dtype=np.uint32))
        if self._kept.dtype != tensor_type(dtype):
            return None
        missing = points[self._slots[points] < 0][: len(self._kept) - self._n_kept]
        if len(missing):
            fresh = self._kept[self._n_kept : self._n_kept + len(missing)]
            tiles = self.kernel.tiles(self._everyone, device.pick(missing), dtype, threads)
            for down, across, tile in tiles:
                fresh[across, down] = tile.T
            self._slots[missing] = np.arange(self._n_kept, self._n_kept + len(missing))
            self._n_kept += len(missing)
        return self._kept
