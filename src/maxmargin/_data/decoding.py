"""The one place where bytes become text."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

import chardet

from maxmargin._caller import option
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A table has few distinct words. With Hebrew, Thai, Big5 or KOI8 on this list, `é`, `°C` and
# `ZÜRICH` are taken for them.
_LEGACY = ("cp1252", "cp1251", "cp1253", "cp1254", "cp1256", "cp932", "euc-jp", "cp949", "gb18030")
# Byte-order marks of joined files, and what comes along unseen when text is pasted from the web.
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2060]")
_FOREIGN_WORD = re.compile(r"\w{0,12}[^\0-\x7f]\w{0,12}")

# A decoder knows no line numbers, so it leaves a mark for `text_blocks` to find.
codecs.register_error("maxmargin.nul", lambda error: ("\0", error.end))


def open_text(
    chunks: Iterator[bytes],
    encoding: str | None = None,
    likely: str | None = None,
    newline: str | None = None,
) -> TextIO:
    """The first chunk decides the encoding: Unicode, or else `likely` if that is given."""
    head = next(chunks, b"")
    likely = None if (likely or "").lower().startswith("utf") else likely
    encoding = (
        encoding
        or chardet.detect(
            head,
            max_bytes=len(head) + 1,
            include_encodings=[*_UNICODE, *([likely] if likely else _LEGACY)],
            no_match_encoding=likely or "cp1252",
            compat_names=False,
        )["encoding"]
    )
    stream = io.BufferedReader(_Stream(chain([head], chunks)), 2**20)
    try:
        return io.TextIOWrapper(
            stream, "utf-8" if encoding in (None, "ascii") else encoding, "maxmargin.nul", newline
        )
    except LookupError:
        raise ValueError(
            f"{encoding!r} is not an encoding. Try utf-8, cp1252 or gb18030."
        ) from None


def text_blocks(path: PathLike, text: TextIO, size: int = -1) -> Iterator[tuple[int, str]]:
    """Yield blocks of whole lines, each with the number of its first line.

    A short last block joins the one before, since totals and footnotes are told by the rows above.
    """
    blocks = iter(lambda: text.read(size) + text.readline(), "")
    line, following = 1, next(blocks, "")
    while block := following:
        if len(following := next(blocks, "")) < size:
            block, following = block + following, ""
        if "\0" in block:
            problem = (
                f"this line is not valid {text.encoding}. If the file has another encoding, name "
                f"it with {option('encoding')}. Otherwise it is damaged, or not a text file."
            )
            raise _DataError(path, line + block.count("\n", 0, block.index("\0")), problem)
        if "\r" in block:
            block = block.replace("\r\n", "\n").replace("\r\n", "\n")  # Some are converted twice.
        yield line, (block if block.isascii() else _INVISIBLE.sub("", block)).rstrip("\x1a")
        line += block.count("\n")


def decode(path: PathLike, content: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """Return a whole file as text, and notes on its encoding."""
    text = open_text(iter([content]), encoding)
    whole = "".join(block for _, block in text_blocks(path, text))
    return whole, [] if encoding else encoding_notes(path, text.encoding, whole)


def encoding_notes(path: PathLike, encoding: str, text: str) -> list[str]:
    """Code pages can't be told apart for sure, so show a word that a person can check."""
    if encoding.startswith("utf") or not (first := re.search(r"[^\0-\x7f]", text)):
        return []
    word: Any = _FOREIGN_WORD.search(text, max(0, first.start() - 12))
    return [
        f'{path} is read as {encoding}, which gives "{word[0]}". If that looks wrong, name the '
        f"encoding, as in {option('encoding', 'cp1250')}."
    ]


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._chunk = chunks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)
