"""Reading files that may be compressed, and writing files so that a failure loses nothing."""

import bz2
import codecs
import gzip
import lzma
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from maxmargin._types import PathLike

DAMAGED_ARCHIVE = (EOFError, OSError, lzma.LZMAError, zlib.error)
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")

_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
}


@contextmanager
def open_decompressed(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file for reading. Compression is told by content, not by name."""
    with ExitStack() as stack:
        file = stack.enter_context(Path(path).open("rb"))
        head = file.peek(8)
        for signatures, decompressor in _DECOMPRESSORS.items():
            if head.startswith(signatures):
                file = stack.enter_context(decompressor(file))
        yield file


def as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Turn UTF-16 into UTF-8, so that a stream can be cut at line feeds. Drop a byte-order mark."""
    first = next(chunks, b"")
    if not first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
    yield decoder.decode(first).encode()
    for chunk in chunks:
        yield decoder.decode(chunk).encode()


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device can't be replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
