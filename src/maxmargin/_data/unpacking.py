"""Reads a file that may be compressed, a chunk at a time and within the limits."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable, Generator, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any

from maxmargin import _limits as limits
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
}


def read_bytes(path: PathLike) -> bytes:
    return b"".join(read_chunks(path, 2**20))


def read_chunks(path: PathLike, size: int) -> Generator[bytes, None, None]:
    """Yield a file's content. Compression is told by content, not by name."""
    with Path(path).open("rb") as file:
        chunks, head = iter(lambda: file.read(size), b""), file.peek(8)
        for signatures, decompressor in _DECOMPRESSORS.items():
            if head.startswith(signatures):
                chunks = _unpacked(path, _Counted(file), decompressor, size)
        yield from _with_short_lines(path, chunks)


def require_modest_unpacking(path: PathLike, n_packed: int, n_unpacked: int) -> None:
    if n_unpacked > limits.FREELY_UNPACKED_BYTES + limits.UNPACKING.value * n_packed:
        fact = f"{n_packed:,} bytes of this file unpack to {n_unpacked:,}"
        raise _DataError(path, None, limits.UNPACKING.refusal(fact, "Save it as plain text"))


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1") and b"\0" in head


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


class _Counted:
    """A pipe can't tell its position."""

    def __init__(self, file: BufferedReader) -> None:
        self._file, self.n_read = file, 0

    def read(self, size: int) -> bytes:
        content = self._file.read(size)
        self.n_read += len(content)
        return content


def _unpacked(
    path: PathLike, packed: _Counted, decompressor: Callable[[Any], Any], size: int
) -> Iterator[bytes]:
    n_unpacked = 0
    try:
        with decompressor(packed) as file:
            while chunk := file.read(size):
                n_unpacked += len(chunk)
                require_modest_unpacking(path, packed.n_read, n_unpacked)
                yield chunk
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        problem = f"the file is cut off or damaged ({error}). Fetch it again."
        raise _DataError(path, None, problem) from None


def _with_short_lines(path: PathLike, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Only a line that outlasts a chunk is measured."""
    longest, line_start, n_read = limits.LINE_BYTES.value, 0, 0
    for chunk in chunks:
        if not n_read and (is_parquet(chunk) or chunk.startswith(WORKBOOK_SIGNATURES)):
            yield chunk
            yield from chunks
            return
        last_feed = chunk.rfind(b"\n")
        if (last_end := max(last_feed, chunk.rfind(b"\r", last_feed + 1))) >= 0:
            line_start = n_read + last_end + 1
        n_read += len(chunk)
        if n_read - line_start > longest:
            fact = f"the line from byte {line_start:,} runs on for {n_read - line_start:,} bytes"
            raise _DataError(path, None, limits.LINE_BYTES.refusal(fact, "End each row's line"))
        yield chunk
