"""Reads a large CSV, TSV or Parquet file a block of rows at a time."""

import codecs
import re
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from maxmargin._data.layout import Table
from maxmargin._data.table import (
    Dialect,
    parquet_table,
    parse_table,
    reading_parquet,
)
from maxmargin._data.unpacking import WORKBOOK_SIGNATURES, as_utf8, is_parquet, read_chunks
from maxmargin._types import PathLike
from maxmargin.errors import _DataError, _NoRowsError

# Parsing takes about twenty times a block's size in memory.
_BLOCK_BYTES = 2**23
_BLOCK_CELLS = 2**22
_LINE_END = re.compile(rb"\r+\n|\r")
_QUOTED_CELL = re.compile(rb'"(?:(?<![^\n,;\t|]")|(?<=[,;\t|] "))(?:[^"]++|"")*+"?')
_LINE_IN_NOTE = re.compile(r"(?<=: line )\d+")


def stream_table(
    path: PathLike, dialect: Dialect, expected: Collection[str] = ()
) -> Iterator[Table]:
    """Yield the table in blocks. A workbook, and compressed Parquet, can only be read whole."""
    with closing(read_chunks(path, _BLOCK_BYTES)) as rest:
        head = next(rest, b"")
        if is_parquet(head) and _is_plain_parquet(path):
            yield from _parquet_blocks(path, dialect)
        elif len(head) < _BLOCK_BYTES or not _can_be_cut(head):
            yield parse_table(path, b"".join([head, *rest]), dialect, expected)
        else:
            if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                dialect = replace(dialect, encoding="utf-8")
            blocks = _whole_rows(as_utf8(chain([head], rest)))
            yield from _text_blocks(path, blocks, dialect, expected)


def _is_plain_parquet(path: PathLike) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(4) == b"PAR1"


def _can_be_cut(head: bytes) -> bool:
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and any(head[2:4])
    is_binary = is_parquet(head) or head.startswith(WORKBOOK_SIGNATURES) or b"\0" in head[:2000]
    return is_utf16 or not is_binary


def _parquet_blocks(path: PathLike, dialect: Dialect) -> Iterator[Table]:
    with reading_parquet(path, dialect):
        frame = pl.scan_parquet(Path(path), glob=False, hive_partitioning=False)
        n_rows = frame.select(pl.len()).collect().item()
        step = max(1, _BLOCK_CELLS // max(1, len(frame.collect_schema())))
        for start in range(0, max(1, n_rows), step):
            yield parquet_table(path, frame.slice(start, step).collect(), start + 1)


def _whole_rows(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut text after line feeds that are not inside quotes. The last block is never tiny."""
    pending = next(chunks)
    for chunk in chunks:
        if len(chunk) >= len(pending) / 8:
            held = len(pending) - len(pending.rstrip(b"\r"))  # Its line feed may be still to come.
            text = _with_line_feeds(pending[: len(pending) - held]) + b"\r" * held
            if cut := _last_row_end(text):
                yield text[:cut]
            pending = text[cut:]
        pending += chunk
    yield _with_line_feeds(pending)


def _with_line_feeds(text: bytes) -> bytes:
    return _LINE_END.sub(b"\n", text) if b"\r" in text else text


def _last_row_end(text: bytes) -> int:
    last = text.rfind(b"\n") + 1
    outside = _QUOTED_CELL.sub(lambda cell: bytes(len(cell[0])), text).rfind(b"\n") + 1
    return outside if outside > last / 2 else last  # A quote open so long is only a character.


def _text_blocks(
    path: PathLike, blocks: Iterator[bytes], dialect: Dialect, expected: Collection[str]
) -> Iterator[Table]:
    """Parse each later block as a file of its own, below the first one's title and header."""
    block = next(blocks)
    first = parse_table(path, block, dialect, expected)
    yield first
    top = b"".join(line + b"\n" for line in block.split(b"\n", first.lines[0] - 1)[:-1])
    dialect = replace(dialect, sep=first.separator, decimal=first.decimal, header=first.has_header)
    n_skipped, names = block.count(b"\n") - top.count(b"\n"), first.frame.columns
    for block in blocks:
        try:
            table = parse_table(path, top + block, dialect, names, is_part=True)
            dialect = replace(dialect, decimal=table.decimal)
            yield _shifted(table, n_skipped, first.notes)
        except _NoRowsError:
            pass
        except _DataError as error:
            _, line, problem = error.args
            raise _DataError(path, line and line + n_skipped, problem) from None
        n_skipped += block.count(b"\n")


def _shifted(table: Table, n_lines: int, known_notes: Collection[str]) -> Table:
    fresh = (note for note in table.notes if note not in known_notes)
    notes = [_LINE_IN_NOTE.sub(lambda line: str(int(line[0]) + n_lines), note) for note in fresh]
    return replace(table, lines=table.lines + n_lines, notes=notes)
