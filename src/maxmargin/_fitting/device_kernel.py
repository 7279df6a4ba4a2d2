"""Puts a training kernel on a device, once for all the fits that share it."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from maxmargin._kernels import Kernel
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._types import Floats

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device


class DeviceKernelSource:
    """Fits that share one have the same X and kernel, and leave rows out by a weight of 0."""

    def __init__(self, device: "Device", n_bytes: float, weights: Floats | None = None) -> None:
        """`weights` are above 0 wherever any of the fits' are. None is for a single fit."""
        self._device, self._n_bytes, self._weights = device, n_bytes, weights
        self._lock = threading.Lock()
        self._made: tuple[Kernel, KernelMatrix] | None = None

    def kernel(
        self, make: Callable[[Floats], tuple[Kernel, KernelMatrix]], weights: Floats
    ) -> tuple[Kernel, KernelMatrix]:
        from maxmargin._backends.cuda.kernel import DeviceKernel

        with self._lock:
            if self._made is None:
                kernel, host = make(weights if self._weights is None else self._weights)
                self._device.fit_tiles_to(self._n_bytes)
                matrix = DeviceKernel(host, self._device)
                self._made = kernel, matrix
            return self._made
