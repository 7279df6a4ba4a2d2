"""Reads CSV, TSV, xlsx and Parquet files into typed columns."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data import decoding, delimited
from maxmargin._data.cells import Numerals, without_missing
from maxmargin._data.layout import Table, find_table
from maxmargin._data.unpacking import (
    WORKBOOK_SIGNATURES,
    is_parquet,
    read_bytes,
    require_modest_unpacking,
)
from maxmargin._types import PathLike
from maxmargin.errors import _DataError, _NoRowsError


@dataclass(frozen=True)
class Dialect:
    """How a table is written. None means detect."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet file, plain or compressed, as people save them.

    Whatever is left as None is detected, and a file that could be read in two ways is an error.
    A column becomes numbers if all its cells are numbers or missing, and otherwise stays text.
    Without a header, columns are named `column_1` and so on. `sheet` is a name, or counts from 1.
    """
    return open_table(path, Dialect(sep, decimal, encoding, header, sheet)).frame


def open_table(path: PathLike, dialect: Dialect, expected: Collection[str] = ()) -> Table:
    return parse_table(path, read_bytes(path), dialect, expected)


def parse_table(
    path: PathLike,
    content: bytes,
    dialect: Dialect,
    expected: Collection[str],
    is_part: bool = False,
) -> Table:
    if dialect.decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {dialect.decimal!r}.")
    if is_parquet(content):
        with reading_parquet(path, dialect):
            frame = pl.scan_parquet(io.BytesIO(content))
            n_cells = frame.select(pl.len()).collect().item() * len(frame.collect_schema())
            require_modest_unpacking(path, len(content), n_cells)  # Each takes a byte at least.
            return parquet_table(path, frame.collect(), first_row=1)
    notes = []
    if content.startswith(WORKBOOK_SIGNATURES):
        _refuse(path, "workbook", dialect, "sep", "encoding")
        grid = _sheet(path, content, dialect.sheet)
    else:
        _refuse(path, "text file", dialect, "sheet")
        text, encoding = decoding.decode(path, content, dialect.encoding)
        if not dialect.encoding and not encoding.startswith("utf"):
            mend = f"If its text looks wrong, pass {option('encoding')}."
            notes.append(f"{path} is read as {encoding}. {mend}")
        grid = replace(delimited.split(path, text, dialect.sep), is_part=is_part)
    table = find_table(path, grid, dialect.header, expected)
    written = pl.DataFrame([without_missing(column) for column in table.frame])
    table = replace(
        table, frame=written, written=written, notes=notes + table.notes, separator=grid.separator
    )
    return _with_numbers(table, dialect.decimal)


def _refuse(path: PathLike, kind: str, dialect: Dialect, *names: str) -> None:
    for name in names:
        if getattr(dialect, name) is not None:
            problem = f"this is a {kind}, to which {option(name)} does not apply."
            raise _DataError(path, None, problem)


@contextmanager
def reading_parquet(path: PathLike, dialect: Dialect) -> Iterator[None]:
    _refuse(path, "Parquet file", dialect, "sep", "decimal", "encoding", "header", "sheet")
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        problem = f"the Parquet file is damaged ({error}). Fetch it again."
        raise _DataError(path, None, problem) from None


def parquet_table(path: PathLike, frame: pl.DataFrame, first_row: int) -> Table:
    if frame.is_empty():
        raise _NoRowsError(path, None, "the file has no rows.")
    rows = np.arange(first_row, first_row + len(frame))
    return Table(path, frame.drop("__index_level_0__", "__null_dask_index__", strict=False), rows)


def _sheet(path: PathLike, content: bytes, sheet: str | int | None) -> delimited.Grid:
    import fastexcel

    # The reader below explains a damaged archive.
    with suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        require_modest_unpacking(path, len(content), sum(member.file_size for member in members))
    try:
        book = fastexcel.read_excel(content)
        names = book.sheet_names if sheet is None else [_sheet_name(path, book.sheet_names, sheet)]
        sheets = {name: _sheet_cells(book, name) for name in names}
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        problem = f"this is no workbook, or a damaged one ({cause}). Unpack a zip archive first."
        raise _DataError(path, None, problem) from None
    filled = [name for name, cells in sheets.items() if min(cells.shape) > 1] or names[:1]
    if len(filled) > 1:
        listed = ", ".join(filled)
        problem = f"several sheets hold data: {listed}. Choose one with {option('sheet')}."
        raise _DataError(path, None, problem)
    cells = sheets[filled[0]]
    return delimited.Grid(cells, np.arange(1, len(cells) + 1))


def _sheet_name(path: PathLike, names: list[str], sheet: str | int) -> str:
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise _DataError(path, None, f"there is no sheet {sheet!r}, only {', '.join(names)}.")


def _sheet_cells(book: Any, name: str) -> pl.DataFrame:
    """Return a sheet as text. The library's text has only nine decimals, so those are mended."""
    texts, floats = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    columns = []
    for column in texts:
        text, exact = column.cast(pl.String).fill_null("").str.strip_chars(), floats[column.name]
        is_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(is_rounded, text))
    return pl.DataFrame(columns)


def _with_numbers(table: Table, decimal: str | None) -> Table:
    numerals = {}
    for column in table.frame:
        if Numerals.of(column.head(50)).is_word.any():  # Spares a long column of text the work.
            continue
        read = Numerals.of(column)
        if read.is_number.any() and not read.is_word.any():
            numerals[column.name] = read
    marks = {read.mark for read in numerals.values()} - {None}
    # In a workbook, numbers that were typed as text say nothing about the real ones.
    usual = marks.pop() if len(marks) == 1 and (table.separator or marks == {"."}) else None
    columns = []
    for name, read in numerals.items():
        mark = decimal or read.mark or usual or _likely_mark(table, read)
        values = read.readings[mark]
        if (is_wrong := values.is_null() & read.is_number).any():
            row = is_wrong.arg_true()[0]
            problem = (
                f'column "{name}" holds "{read.cells[row]}", but its decimal mark is "{mark}". '
                f"Correct the cell, or name the mark with {option('decimal')}."
            )
            raise _DataError(table.path, table.lines[row], problem)
        columns.append(_narrowed(read.cells, values).alias(name))
    was_assumed = not usual and not marks and any(r.is_ambiguous.any() for r in numerals.values())
    decimal = decimal or ("." if was_assumed else usual)
    return replace(table, frame=table.frame.with_columns(columns), decimal=decimal)


def _likely_mark(table: Table, read: Numerals) -> str:
    """Choose the mark for a column that doesn't settle it, unless that would be a guess."""
    if not read.is_ambiguous.any():
        return "."
    row = read.is_ambiguous.arg_true()[0]
    # No program writes 2.500 beside 800, unless the point marks thousands.
    has_point = read.cells.str.contains(".", literal=True)
    seems_grouped = (has_point & read.cells.str.ends_with("0")).any() and not has_point.all()
    if has_point[row] and table.separator != ";" and not seems_grouped:
        return "."
    problem = (
        f'"{read.cells[row]}" in column "{read.cells.name}" may have decimals or thousands. '
        f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
    )
    raise _DataError(table.path, table.lines[row], problem)


def _narrowed(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Return integers where the cells are whole numbers."""
    exact = cells.cast(pl.Int64, strict=False)
    if exact.null_count() == values.null_count():
        return exact
    is_whole = (values == values.round()) & (values.abs() < 2**53)
    return values.cast(pl.Int64) if is_whole.all() else values
