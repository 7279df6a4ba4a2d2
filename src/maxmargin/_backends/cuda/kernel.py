"""A kernel matrix whose values are computed on a device."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maxmargin._arrays import as_dense, on_host
from maxmargin._backends.cuda.device import Device, tensor_type
from maxmargin._backends.cuda.products import Products
from maxmargin._backends.cuda.resident import Resident, is_worth_filling, rows_on
from maxmargin._backends.cuda.rows import DenseRows, DeviceRows
from maxmargin._kernels import Kernel
from maxmargin._kernels.measures import PRODUCT
from maxmargin._kernels.posing import matrices_against
from maxmargin._kernels.remote import Remote
from maxmargin._kernels.sharp import FEWEST_POINTS, NEGLECTED, seems_sharp
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats, Indices


class DeviceKernel(Remote):
    place = "device"

    def __init__(
        self, kernel: Kernel, X: Resident, left: DeviceRows, right: DeviceRows,
        used: Array | None = None,
    ) -> None:  # fmt: skip
        """`left` are the rows of X, and share a centre with `right`."""
        self.device = device = X.device
        with device.working():
            sizes = (side.sizes(kernel.formula.measure.power)[1] for side in (left, right))
            super().__init__(kernel, X, next(sizes), next(sizes), left.longest_row, used)
        formula = self.formula
        is_dense = isinstance(left, DenseRows) and isinstance(right, DenseRows)
        # Without a matrix product, a distance takes no longer than an overlap.
        is_direct = is_dense and formula.is_radial and formula.measure is not PRODUCT
        self.products = Products(
            replace(formula, gamma=0.0), left, right, self.by_distance or is_direct
        )
        self.cost, self.is_fused = self.products.cost, device.is_fused
        self.can_run = is_dense or not self.by_distance
        if is_dense and formula.name == "rbf" and self.is_fused and not self.by_distance:
            self.n_rbf_features, shape = left.n_features, (left.n_rows, right.n_rows)
            if min(shape) >= FEWEST_POINTS and seems_sharp(self, *shape, 1):
                self.products, self.neglected = replace(self.products, is_sharp=True), NEGLECTED

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        if dtype is np.longdouble or not (len(rows) and len(columns)):
            return super().block(rows, columns, dtype)
        device = self.device
        with device.working():
            sides = device.pick(rows[None]), device.pick(columns[None])
            return device.download(self.products.blocks(*sides, self._gammas(dtype))[0])

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        """`coefs` may have a column for each of several outputs."""
        device, shape = self.device, (len(rows), *coefs.shape[1:])
        if not (len(rows) and len(columns)):
            return np.zeros(shape)
        with device.working():
            own = device.pick(rows[None])
            others = device.pick(columns[None])
            gammas = self._gammas(dtype)
            factors = device.upload(coefs.reshape(len(columns), -1))
            if factors.shape[1] == 1:
                n_rows = own.new_full((1,), len(rows))
                out = self.products.times(own, n_rows, others, factors.T, gammas, threads)
                return device.download(out).reshape(shape)
            out = device.zeros(*shape)
            for down in device.tiles(len(rows), max(len(columns), self.products.left.row_size)):
                device.pace(device.tile_entries * self.cost, threads)
                out[down] = self.products.blocks(own[:, down], others, gammas)[0].double() @ factors
            return device.download(out)

    def _gammas(self, dtype: Any) -> Tensor:
        return torch.full(
            (1,), self.formula.gamma, dtype=tensor_type(dtype), device=self.device.place
        )


def against(
    device: Device, kernel: Kernel, vectors: Data, X: Data, threads: Threads
) -> Callable[[Data], DeviceKernel]:
    """As `matrices_against`, for parts of X."""
    if isinstance(X, Resident) and not X.is_sparse:
        dense = as_dense(vectors)
        centre = dense.mean(axis=0) * kernel.formula.is_stationary
        right: DeviceRows = Resident(dense, X.device).less(centre)
        return lambda rows: DeviceKernel(kernel, rows, rows.less(centre), right)
    on_the_host = matrices_against(kernel, vectors, np.empty(0), X.shape[1:], threads)

    def on_rows(matrix: Matrix) -> DeviceRows:
        return rows_on(device, matrix, is_worth_filling(host.right))

    host: Any = on_the_host(on_host(X[:1]))
    right = on_rows(host.right)

    def pose(rows: Data) -> DeviceKernel:
        own: Any = on_the_host(on_host(rows))
        return DeviceKernel(kernel, Resident.of(rows, device), on_rows(own.left), right)

    return pose
