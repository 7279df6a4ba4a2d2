"""Reads a file of any tabular format into typed columns, whole or a block of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import polars as pl

from maxmargin._caller import note
from maxmargin._data import delimited, records
from maxmargin._data.arff import ARFF_START, Arff
from maxmargin._data.cells import as_names, without_missing_values
from maxmargin._data.column_types import ColumnTypes
from maxmargin._data.decoding import encoding_notes, open_text, text_blocks
from maxmargin._data.dialect import Dialect
from maxmargin._data.forks import require_polars_threads
from maxmargin._data.grid import Grid
from maxmargin._data.layout import Layout
from maxmargin._data.schema import Schema
from maxmargin._data.unpacking import (
    WORKBOOK_SIGNATURES,
    is_parquet,
    is_plain_parquet,
    parts_of,
    read_chunks,
)
from maxmargin._types import Array, PathLike
from maxmargin.errors import _NoRowsError

# Parsing takes about twenty times a block's size in memory.
_BLOCK_CHARACTERS = 2**23
_BLOCK_CELLS = 2**22
_CHUNK_BYTES = 2**20
_DECIDING_CHUNKS = 32  # of a stream, for its encoding
_NOT_FOR_RECORDS = ("sep", "decimal", "header", "sheet", "skip_rows")


@dataclass(frozen=True)
class Table:
    path: PathLike
    frame: pl.DataFrame
    lines: Array  # where each row stands in the file
    schema: Schema  # as it was found to be
    notes: list[str] = field(default_factory=list)
    written: pl.DataFrame | None = None  # the cells as text, if the file had them so
    skipped: Sequence[int] = ()  # the lines among its rows that hold no data


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    missing: str | Sequence[str] | None = None,
    skip_rows: int | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, JSON Lines or ARFF file, as people save them.

    Whatever is left as None is detected, and a file that could be read in two ways is an error.
    Notes on what was skipped go to the logger.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed, or a folder of parts.
    sep : str, default=None
        What parts the cells.
    decimal : {".", ","}, default=None
        The decimal mark.
    encoding : str, default=None
        As Python names it.
    header : bool, default=None
        Whether a row names the columns. If not, they are `column_1` and so on.
    sheet : str or int, default=None
        A workbook's sheet, by name or counted from 1.
    missing : list of str, default=None
        More texts that mean no value. "" among them drops the usual ones, such as NA.
    skip_rows : int, default=None
        The number of lines above the table.

    Returns
    -------
    Polars frame
        A column is numbers if all its cells are numbers or missing, and otherwise text.
    """
    dialect = Dialect(sep, decimal, encoding, header, sheet, as_names(missing), skip_rows)
    tables = [table for part in parts_of(path) for table in _tables(part, dialect, Schema(), True)]
    if not tables:
        raise _NoRowsError(path, None, "the file has no rows.")
    for text in (text for table in tables for text in table.notes):
        note(text)
    return pl.concat([table.frame for table in tables], how="diagonal_relaxed")


def read_blocks(
    path: PathLike, dialect: Dialect, known: Schema, whole: bool = False
) -> Iterator[Table]:
    """Yield at least one block. A workbook, and compressed Parquet, are always read whole."""
    tables = _tables(path, dialect, known, whole)
    if (first := next(tables, None)) is None:
        raise _NoRowsError(path, None, "the file has no rows.")
    yield first
    yield from tables


def _tables(path: PathLike, dialect: Dialect, known: Schema, whole: bool) -> Iterator[Table]:
    require_polars_threads()
    with closing(read_chunks(path, _CHUNK_BYTES)) as rest:
        head = next(rest, b"")
        chunks = chain([head], rest)
        if is_parquet(head):
            dialect.refuse(path, "a Parquet file", "encoding", *_NOT_FOR_RECORDS)
            source = path if not whole and is_plain_parquet(path) else b"".join(chunks)
            blocks = records.parquet_blocks(path, source, None if whole else _BLOCK_CELLS)
            yield from _of_records(path, blocks, dialect)
        elif head.startswith(WORKBOOK_SIGNATURES):
            from maxmargin._data.workbook import read_sheet

            dialect.refuse(path, "a workbook", "sep", "encoding")
            grid, notes = read_sheet(path, b"".join(chunks), dialect.sheet, known.is_former)
            grid = grid.rows(grid.lines > (dialect.skip_rows or 0))
            yield from _of_grids(path, [(grid, True)], dialect, known, notes)
        else:
            dialect.refuse(path, "a text file", "sheet")
            head = b"".join(islice(chunks, None if whole else _DECIDING_CHUNKS))
            yield from _of_text(path, head, rest, dialect, known, whole)


def _of_text(
    path: PathLike, head: bytes, rest: Iterator[bytes], dialect: Dialect, known: Schema, whole: bool
) -> Iterator[Table]:
    newline = delimited.line_end(head)
    file = open_text(chain([head], rest), dialect.encoding, known.dialect.encoding, newline)
    blocks = text_blocks(path, file, -1 if whole else _BLOCK_CHARACTERS)
    line, text = next(blocks, (1, ""))
    is_known = dialect.encoding or file.encoding == known.dialect.encoding
    notes = [] if is_known else encoding_notes(path, file.encoding, text)
    dialect = replace(dialect, encoding=file.encoding)
    if records.JSON_START.match(text):
        dialect.refuse(path, "JSON", *_NOT_FOR_RECORDS)
        yield from _of_records(path, records.json_blocks(path, chain([(1, text)], blocks)), dialect)
    elif ARFF_START.match(text):
        dialect.refuse(path, "an ARFF file", *_NOT_FOR_RECORDS)
        arff = Arff.of(path, text, known.is_former)
        missing = [*dialect.missing, *arff.missing]
        dialect = replace(dialect, decimal=".", header=True, skip_rows=0, missing=missing)
        for table in _of_grids(path, arff.grids(blocks), dialect, known, notes):
            yield replace(table, frame=arff.as_declared(table.frame, table.written, table.lines))
    else:
        if n_skipped := dialect.skip_rows:
            line, text = 1 + n_skipped, "".join(text.split("\n", n_skipped)[n_skipped:])
        punctuation, text = delimited.sniff(text, dialect.sep, known.dialect.sep, known.names)
        if known.keeps_single_quotes:
            punctuation = replace(punctuation, quote='"')
        grids = delimited.split(path, chain([(line, text)], blocks), punctuation)
        yield from _of_grids(path, grids, replace(dialect, sep=punctuation.separator), known, notes)


def _of_records(
    path: PathLike, blocks: Iterable[tuple[pl.DataFrame, Array]], dialect: Dialect
) -> Iterator[Table]:
    for frame, lines in blocks:
        if not frame.is_empty():
            cells = without_missing_values(frame, dialect.missing)
            yield Table(path, cells, lines, Schema(replace(dialect, header=True), cells.columns))


def _of_grids(
    path: PathLike, grids: Iterable[tuple[Grid, bool]], dialect: Dialect, known: Schema,
    notes: list[str],
) -> Iterator[Table]:  # fmt: skip
    if dialect.header is None and known.dialect.header is False:
        dialect = replace(dialect, header=False)
    layout = Layout(path, dialect, known.names, notes)
    types = ColumnTypes(path, dialect, known, notes)
    for grid, is_last in grids:
        if grid.is_filled.any():
            names, rows = layout.rows_of(grid, is_last)
            if len(rows):
                frame, written = types.frames(names, rows)
                found = replace(types.dialect, header=layout.header is not None)
                schema = Schema(found, names, dict(types.signs), layout.units)
                skipped = layout.skipped(grid, rows, is_last)
                yield Table(path, frame, rows.lines, schema, notes.copy(), written, skipped)
                notes.clear()
