"""Keeps compiled loops on disk: those that came with the package, and those compiled since.

A folder's name is a hash of all that its code depends on, so code that doesn't fit is never found.
Each loop and signature has a file of its own, so processes can't spoil each other's.
"""

import hashlib
import pickle
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from maxmargin._backends.cpu import target

_HERE = Path(__file__).parent
SHIPPED = _HERE / "compiled"


@cache
def key(name: str, features: str) -> str:
    """Name the folder of the code for a processor."""
    versions = numba.__version__, llvmlite.__version__, np.__version__.split(".")[0]
    python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
    options = target.VECTOR_BYTES, numba.config.BOUNDSCHECK, repr(numba.config.OPT)
    machine = llvmlite.binding.get_process_triple(), name, features
    digest = hashlib.sha256(repr((versions, python, options, machine)).encode())
    for source in [*sorted(_HERE.glob("*.py")), _HERE.parents[1] / "_rounding.py"]:
        digest.update(source.read_bytes())
    return f"{name}-{digest.hexdigest()[:16]}"


@cache
def own_folders() -> list[Path]:
    """Return where code that is compiled here may be kept, in order of preference."""
    homes = [_HERE / "__pycache__", Path(user_cache_dir("maxmargin", False))]
    name = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    homes = [Path(numba.config.CACHE_DIR)] if numba.config.CACHE_DIR else homes
    return [home / key(name, target.FEATURES) for home in homes]


def _folders() -> Iterator[Path]:
    if target.LEVEL:
        yield SHIPPED / key(target.LEVEL, target.features_of(target.LEVEL))
    yield SHIPPED / (own := own_folders())[0].name
    yield from own


def read(path: Path) -> Any:
    return pickle.loads(zlib.decompress(path.read_bytes()))  # zlib's checksum shows any damage.


class Store(NullCache):
    """A dispatcher's cache. A damaged file, or a full disk, costs only the time to compile."""

    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in _folders():
            with suppress(OSError, zlib.error):
                stored, code = read(folder / self._file(signature))
                # Numba would first load its compiler and its runtime. Nothing here allocates.
                if stored == signature:
                    return CompileResult._rebuild(context, *code)  # noqa: SLF001
        _say_so()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        content = zlib.compress(dumps((signature, result._reduce())), 1)  # noqa: SLF001
        for folder in own_folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    (whole := Path(scratch, "whole")).write_bytes(content)
                    whole.replace(folder / self._file(signature))
                return

    def _file(self, signature: Any) -> str:
        return f"{self._name}.{hashlib.sha256(repr(signature).encode()).hexdigest()[:16]}.loop"


@cache
def _say_so() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("maxmargin is compiling code for this machine. Later runs reuse it.", file=sys.stderr)
