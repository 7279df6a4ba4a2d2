"""Reads a file that may be compressed, a chunk at a time and within the limits."""

import bz2
import gzip
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any

from maxmargin import _limits as limits
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
}
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_ABOUT_DATA = ("readme", "license", "licence")


def parts_of(path: PathLike) -> list[Path]:
    """Return the files that a folder such as Spark's holds, or else the one file."""
    if not Path(path).is_dir():
        return [Path(path)]
    parts = in_order(part for part in Path(path).iterdir() if _is_data(part.name))
    if not parts or not all(part.is_file() and part.name.startswith("part") for part in parts):
        problem = (
            f"this is a folder, and not of part files alone. Name its files, as in '{path}/*.csv'."
        )
        raise _DataError(path, None, problem)
    return [part for part in parts if part.stat().st_size] or parts[:1]


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Sort as a person would, with part-2 before part-10."""
    return sorted(paths, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)), p))


def is_standard_input(path: PathLike) -> bool:
    return str(path) == "-" and not Path(path).exists()


def read_bytes(path: PathLike) -> bytes:
    return b"".join(read_chunks(path, 2**20))


def read_chunks(path: PathLike, size: int) -> Generator[bytes, None, None]:
    """Yield a file's content. Compression is told by content, not by name."""
    with _opened(path) as file:
        chunks, head = iter(lambda: file.read(size), b""), file.peek(8)
        for signatures, decompressor in _DECOMPRESSORS.items():
            if head.startswith(signatures):
                packed = _Counted(file)
                chunks = _unpacked(path, partial(decompressor, packed), packed.tell, size)
        if head.startswith(b"PK\x03\x04") and (member := _zipped(path, file)):
            chunks = _unpacked(path, member, file.tell, size)
        yield from _with_short_lines(path, chunks)


def require_modest_unpacking(path: PathLike, n_packed: int, n_unpacked: int) -> None:
    if n_unpacked > limits.FREELY_UNPACKED_BYTES + limits.UNPACKING.value * n_packed:
        fact = f"{n_packed:,} bytes of this file unpack to {n_unpacked:,}"
        raise _DataError(path, None, limits.UNPACKING.refusal(fact, "Save it as plain text"))


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1") and b"\0" in head


def is_plain_parquet(path: PathLike) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(4) == b"PAR1"


def _opened(path: PathLike) -> AbstractContextManager[BufferedReader]:
    if not is_standard_input(path):
        return Path(path).open("rb")
    (file := _spooled(sys.stdin.buffer)).seek(0)
    return nullcontext(file)


@lru_cache(maxsize=1)
def _spooled(stream: Any) -> Any:
    """Standard input goes to disk, so that it can be read twice like any other file."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    return file


def _is_data(name: str) -> bool:
    return not any(part.startswith((".", "_")) for part in PurePosixPath(name).parts)


def _zipped(path: PathLike, file: BufferedReader) -> Callable[[], Any] | None:
    """Return what opens an archive's one file of data. A workbook is an archive too."""
    if not file.seekable():
        return None
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return None  # The reader of workbooks explains it.
    finally:
        file.seek(0)
    if _WORKBOOK_MEMBERS & set(archive.namelist()):
        return None
    names = [
        name
        for name in archive.namelist()
        if _is_data(name)
        and not name.endswith("/")
        and not PurePosixPath(name).name.lower().startswith(_ABOUT_DATA)
    ]
    if len(names) != 1:
        some = ", ".join(names[:5])
        problem = f"this archive holds {len(names)} data files ({some}). Unpack it, and name one."
        raise _DataError(path, None, problem)
    return partial(archive.open, names[0])


class _Counted:
    """A pipe can't tell its position."""

    def __init__(self, file: BufferedReader) -> None:
        self._file, self._n_read = file, 0

    def tell(self) -> int:
        return self._n_read

    def read(self, size: int) -> bytes:
        content = self._file.read(size)
        self._n_read += len(content)
        return content


def _unpacked(
    path: PathLike, opened: Callable[[], Any], n_packed: Callable[[], int], size: int
) -> Iterator[bytes]:
    n_unpacked = 0
    try:
        with opened() as file:
            while chunk := file.read(size):
                n_unpacked += len(chunk)
                require_modest_unpacking(path, n_packed(), n_unpacked)
                yield chunk
    except (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        problem = f"the file is cut off or damaged ({error}). Fetch it again."
        raise _DataError(path, None, problem) from None
    except RuntimeError as error:  # A password, or a method that zipfile lacks.
        raise _DataError(
            path, None, f"this archive can't be opened ({error}). Unpack it."
        ) from None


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
