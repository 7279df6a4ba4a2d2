"""A PyTorch device: the one way on to it, the one way off, and the settings for work there."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maxmargin._caller import option
from maxmargin._threads import Threads
from maxmargin._types import Array, Indices
from maxmargin.errors import _DeviceMemoryError

# On a GPU, a tile must outlast the launch of its operations. On a CPU it should stay in the cache.
_GPU_TILE, _CPU_TILE, _LEAST_TILE = 2**25, 2**20, 2**12
# A tile may take this share of a budget. With its inputs, it has up to this many bytes an entry.
_TILE_SHARE, _BYTES_PER_ENTRY = 0.25, 32
# A GPU's queue is drained this often, or Ctrl-C and `max_time` would wait for all that it holds.
_TILES_IN_FLIGHT = 8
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


@dataclass(frozen=True)
class Picked:
    """Some rows' numbers, on both sides, so that the host never has to ask for a size."""

    host: Indices
    device: Tensor

    def __len__(self) -> int:
        return len(self.host)

    def __getitem__(self, part: slice) -> "Picked":
        return Picked(self.host[part], self.device[part])


class Device:
    def __init__(self, name: str) -> None:
        self.place = torch.device(name)
        self.is_gpu = self.place.type == "cuda"
        if self.is_gpu and self.place.index is None:  # Each thread has a current GPU of its own.
            self.place = torch.device("cuda", torch.cuda.current_device())
        self.tile_entries = _GPU_TILE if self.is_gpu else _CPU_TILE

    def free_bytes(self) -> int:
        """Return the GPU's free memory, with what PyTorch keeps for reuse."""
        kept = torch.cuda.memory_reserved(self.place) - torch.cuda.memory_allocated(self.place)
        return torch.cuda.mem_get_info(self.place)[0] + kept

    def fit_tiles_to(self, n_bytes: float) -> float:
        """Shrink the tiles to their share of a budget, and return the bytes that are left."""
        affordable = int(_TILE_SHARE * n_bytes / _BYTES_PER_ENTRY)
        self.tile_entries = max(_LEAST_TILE, min(self.tile_entries, affordable))
        return max(0.0, n_bytes - _BYTES_PER_ENTRY * self.tile_entries)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Every operation runs in this block, where the user's own settings don't reach it."""
        no_casts = torch.autocast(self.place.type, enabled=False)
        try:
            with _turn, torch.inference_mode(), no_casts, _whole_float32():
                yield
        except torch.OutOfMemoryError as error:
            raise _DeviceMemoryError(
                f"The device {self.place} has run out of memory. It must hold X, and a kernel's "
                "cache. Free what other programs hold there, lower cache_size in Python, or use "
                f"{option('device', 'cpu')}."
            ) from error

    def upload(self, array: Array, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=self.place)

    def download(self, tensor: Tensor) -> Array:
        """Wait for a tensor, and return a copy. Pinned memory takes it at the link's full speed."""
        copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=self.is_gpu)
        return copy.copy_(tensor).numpy()

    def pick(self, rows: Indices) -> Picked:
        return Picked(rows, self.upload(rows.astype(np.int64)))

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.place)

    def tiles(self, length: int, width: float, threads: Threads) -> Iterator[slice]:
        """Cut `range(length)` into slices that each make a tile of about this width."""
        step = max(1, int(self.tile_entries / width))
        for count, start in enumerate(range(0, length, step), 1):
            if self.is_gpu and count % _TILES_IN_FLIGHT == 0:
                torch.cuda.synchronize(self.place)
            threads.checkpoint()
            yield slice(start, start + step)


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
