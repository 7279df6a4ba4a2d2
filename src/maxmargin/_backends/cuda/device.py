"""A PyTorch device: the one way on to it, the one way off, and the settings for work there."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maxmargin._backends.cuda import unfused
from maxmargin._caller import option, warn
from maxmargin._threads import Threads
from maxmargin._types import Array
from maxmargin.errors import _DeviceMemoryError

# On a GPU, a tile must outlast the launch of its operations. On a CPU it should stay in the cache.
_GPU_TILE, _CPU_TILE, _LEAST_TILE = 2**25, 2**20, 2**12
# A tile may take this share of a budget. With its inputs, it has up to this many bytes an entry.
_TILE_SHARE, _BYTES_PER_ENTRY = 0.25, 32
# A GPU's queue is drained after this many multiply-adds, or Ctrl-C would wait for all of it.
WORK_IN_FLIGHT = 2e10
# Threads take turns. One stream would make them anyway, and so only one of them holds a tile.
_turn = threading.RLock()


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def why_absent() -> str:
    """Say why a GPU was not found, and what mends that."""
    if count := gpu_count():
        return f"the last GPU is cuda:{count - 1}. Choose one that is there"
    if not torch.backends.cuda.is_built():
        return (
            f"PyTorch {torch.__version__} was built without CUDA. "
            "On a machine with an NVIDIA GPU, install a CUDA build of PyTorch"
        )
    return "PyTorch finds no GPU. Install NVIDIA's driver, and check it with nvidia-smi"


def tensor_type(dtype: Any) -> torch.dtype:
    return torch.float32 if dtype == np.float32 else torch.float64


class Device:
    def __init__(self, name: str) -> None:
        self.place = torch.device(name)
        self.is_gpu = self.place.type == "cuda"
        if self.is_gpu and self.place.index is None:  # Each thread has a current GPU of its own.
            self.place = torch.device("cuda", torch.cuda.current_device())
        self.tile_entries = _GPU_TILE if self.is_gpu else _CPU_TILE
        self._queued = 0.0

    @property
    def operations(self) -> ModuleType:
        """Triton's, where it can run, and else the same in PyTorch's own."""
        return _fused(self.place) or unfused

    @property
    def is_fused(self) -> bool:
        return self.operations is not unfused

    def free_bytes(self) -> int:
        """Return the GPU's free memory, with what PyTorch keeps for reuse."""
        kept = torch.cuda.memory_reserved(self.place) - torch.cuda.memory_allocated(self.place)
        return torch.cuda.mem_get_info(self.place)[0] + kept

    def fit_tiles_to(self, n_bytes: float) -> None:
        affordable = int(_TILE_SHARE * n_bytes / _BYTES_PER_ENTRY)
        self.tile_entries = max(_LEAST_TILE, min(self.tile_entries, affordable))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Every operation runs in this block, where the user's own settings don't reach it."""
        no_casts = torch.autocast(self.place.type, enabled=False)
        current = torch.cuda.device(self.place) if self.is_gpu else nullcontext()  # for Triton
        try:
            with _turn, current, torch.inference_mode(), no_casts, _whole_float32():
                yield
        except torch.OutOfMemoryError as error:
            raise _DeviceMemoryError(
                f"The device {self.place} has run out of memory. It must hold X, and some numbers "
                "for each row. Free what other programs hold there, lower cache_size in Python, "
                f"or use {option('device', 'cpu')}."
            ) from error

    def upload(self, array: Array, dtype: torch.dtype | None = None) -> Tensor:
        array = array.astype(np.int64) if array.dtype in (np.uint32, np.uint64) else array
        return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=self.place)

    def download(self, tensor: Tensor) -> Array:
        """Wait for a tensor, and return a copy. Pinned memory takes it at the link's full speed."""
        copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=self.is_gpu)
        return copy.copy_(tensor).numpy()

    def pick(self, rows: Array) -> Tensor:
        return self.upload(rows, torch.int64)

    def arange(self, length: int) -> Tensor:
        return torch.arange(length, device=self.place)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.place)

    def tiles(self, length: int, width: float, multiple: int = 1) -> list[slice]:
        """Cut `range(length)` into slices that each make a tile of about this width."""
        step = max(1, int(self.tile_entries / width / multiple)) * multiple
        return [slice(start, start + step) for start in range(0, length, step)]

    def pace(self, work: float, threads: Threads) -> None:
        """Count some work that is about to be queued."""
        if self._queued > WORK_IN_FLIGHT:
            self._queued = 0.0
            self.wait()
        self._queued += work
        threads.checkpoint()

    def wait(self) -> None:
        if self.is_gpu:
            torch.cuda.synchronize(self.place)


@cache
def _fused(place: torch.device) -> ModuleType | None:
    """Triton needs Linux, a C compiler, and a GPU with TensorFloat-32."""
    if place.type != "cuda" or torch.version.hip or not find_spec("triton"):
        return None
    if torch.cuda.get_device_capability(place) < (8, 0):
        return None
    try:
        from maxmargin._backends.cuda import fused

        with torch.cuda.device(place):
            fused.try_out(place)
    except Exception as error:
        warn(f"Triton can't run here, so kernel models will be slower. It says: {error}")
        return None
    return fused


@contextmanager
def _whole_float32() -> Iterator[None]:
    """A program may have let PyTorch multiply float32 with as few as 8 bits.

    A setting reads as the one that it inherits. So they are changed from the root down, and one
    that still differs is its own.
    """
    backends = torch.backends
    with ExitStack() as restore:
        for backend in (backends, backends.cudnn, backends.cuda.matmul, backends.mkldnn.matmul):
            if (precision := backend.fp32_precision) not in ("none", "ieee"):
                restore.callback(setattr, backend, "fp32_precision", precision)
                backend.fp32_precision = "ieee"
        yield
