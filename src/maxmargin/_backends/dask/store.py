"""Holds a worker's arrays: in memory while they fit, and beyond that in mapped files."""

import mmap
import os
import tempfile
import threading
from typing import IO

import numpy as np

from maxmargin._types import Array

# Files are few and large, because each one takes a descriptor.
_FILE_BYTES = 2**30


class Store:
    def __init__(self, budget: float, folder: str | None) -> None:
        self._budget, self._folder = budget, folder
        self._lock = threading.Lock()
        self._maps: list[mmap.mmap] = []
        self._file: IO[bytes] | None = None
        self._spool: IO[bytes] | None = None

    def keep(self, array: Array) -> Array:
        """Return a C-ordered array with the same values, which may be a view of a file."""
        array = np.ascontiguousarray(array)
        with self._lock:
            if array.nbytes <= self._budget:
                self._budget -= array.nbytes
                return array
            file = self._file_with_room(array.nbytes)
            offset = file.seek(-file.tell() % 64, 1)
            file.write(array.data)  # On a full disk this raises, where a write to the map crashes.
            file.flush()
            kept = np.ndarray(array.shape, array.dtype, self._maps[-1], offset)
        kept.flags.writeable = array.flags.writeable
        return kept

    def spool(self, content: bytes) -> tuple[int, int]:
        """Put some bytes on disk until `drop_spool`. Return their place."""
        with self._lock:
            self._spool = self._spool or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            return self._spool.seek(0, os.SEEK_END), self._spool.write(content)

    def spooled(self, place: tuple[int, int]) -> bytes:
        assert self._spool is not None
        with self._lock:
            self._spool.seek(place[0])
            return self._spool.read(place[1])

    def drop_spool(self) -> None:
        if self._spool is not None:
            self._spool.close()

    def rest(self) -> None:
        """Hand mapped pages back to the system's cache, where Dask's limit doesn't count them."""
        if hasattr(mmap, "MADV_DONTNEED"):
            for pages in self._maps:
                pages.madvise(mmap.MADV_DONTNEED)

    def close(self) -> None:
        """Finish writing. The files have no names, and vanish with their last array."""
        if self._file is not None:
            self._file.close()

    def _file_with_room(self, size: int) -> IO[bytes]:
        if self._file is None or self._file.tell() + 64 + size > len(self._maps[-1]):
            self.close()
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._file.truncate(max(size, _FILE_BYTES))
            self._maps.append(mmap.mmap(self._file.fileno(), 0))
        return self._file
