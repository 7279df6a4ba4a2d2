"""Finds the table in a grid of cells: below any title, with or without a header."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data.cells import Numerals, category_keys, is_date, without_missing
from maxmargin._data.delimited import Grid
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError, _NoRowsError

_HEADER, _NO_HEADER = option("header", True), option("header", False)
_MOST_TITLE_ROWS = 30
_SAMPLE_ROWS = 2000
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(r"(?i)((grand )?totals?|totale|totaal|sum|summe|gesamt|[合总總][计計]|итого):?")


@dataclass(frozen=True)
class Table:
    path: PathLike
    frame: pl.DataFrame
    lines: Array  # where each row stands in the file
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    written: pl.DataFrame | None = None  # the cells as text, if the file had them so
    separator: str | None = None
    decimal: str | None = None  # if the numbers agree on one


def name_key(name: str) -> str:
    """Return one text for all spellings of a column's name."""
    return "".join(name.replace("_", " ").casefold().split())


def positional_names(count: int) -> list[str]:
    return [f"column_{k + 1}" for k in range(count)]


def find_table(path: PathLike, grid: Grid, header: bool | None, expected: Collection[str]) -> Table:
    """`expected` are names that the header is likely to hold, such as a model's columns."""
    cells, lines, notes = _rectangle(path, grid, header)
    if header is None:
        header = _has_header(path, cells, lines[0], expected)
    # Spreadsheets add empty columns at either side. Elsewhere in a bare grid, position matters.
    used = [k for k, column in enumerate(cells) if (column != "").any()]
    if not header:
        cells = cells if expected else cells[:, used[0] : used[-1] + 1]
        return Table(path, _named(cells, positional_names(cells.width)), lines, False, notes)
    cells = cells[:, used]
    first = cells.row(0)
    is_data = _count(cells, *(pl.nth(k) != name for k, name in enumerate(first))) > 0
    if not is_data.any():
        problem = f"the file has a header but no rows. If this is a row, pass {_NO_HEADER}."
        raise _NoRowsError(path, lines[0], problem)
    notes += _skipped(path, lines[~is_data][1:], "repeats the header")
    frame = _named(cells.filter(is_data), _names(path, first, lines[0]))
    return Table(path, frame, lines[is_data], True, notes)


def _rectangle(
    path: PathLike, grid: Grid, header: bool | None
) -> tuple[pl.DataFrame, Array, list[str]]:
    """Return the cells of the header and the data, their lines, and notes on what is left out."""
    n_filled = _count(grid.cells, pl.all() != "")
    cells, lines = grid.cells.filter(n_filled > 0), grid.lines[n_filled > 0]
    if cells.is_empty():
        raise _NoRowsError(path, None, "the file has no rows.")
    empty_lines = grid.lines[n_filled == 0]
    n_filled, n_cells = n_filled[n_filled > 0], _count(cells, pl.all().is_not_null())
    n_rows_by_width = np.bincount(n_cells)
    width = int(np.flatnonzero(n_rows_by_width == n_rows_by_width.max())[-1])
    top, bottom = _extent(cells, n_filled, n_cells, width)
    notes = _skipped(path, np.append(lines[:top], lines[bottom:]), "is not part of the table")
    if _ends_in_totals(cells[top:bottom], grid.is_part):
        bottom -= 1
        notes += _skipped(path, lines[[bottom]], "holds totals")
    cells, lines, n_cells = cells[top:bottom], lines[top:bottom], n_cells[top:bottom]
    is_inside = (lines[0] < empty_lines) & (empty_lines < lines[-1])
    notes += _skipped(path, empty_lines[is_inside][:3], "has only empty cells")
    if header is not False and n_cells[0] == width - 1 and _has_row_names(cells, width, grid):
        shifted = pl.DataFrame([["", *cells.row(0)[:-1]]], cells.schema, orient="row")
        cells, n_cells[0] = pl.concat([shifted, cells[1:]]), width
    _require_rectangle(path, grid.separator, cells, lines, n_cells, width)
    return cells[:, :width].fill_null(""), lines, notes


def _skipped(path: PathLike, lines: Array, why: str) -> list[str]:
    return [f"{path}: line {line} {why}, and is skipped." for line in lines]


def _named(cells: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, cells, strict=True)))


def _ends_in_totals(cells: pl.DataFrame, is_part: bool) -> bool:
    """Say whether the last row calls itself a total, and in some column is one."""
    label = next(cell for cell in cells.row(-1) if cell)
    if len(cells) < 4 or not _TOTAL.fullmatch(label):
        return False
    for column in cells:
        numbers = Numerals.of(without_missing(column)).values
        total, parts = numbers[-1], numbers[:-1].drop_nulls().to_list()
        if not total or np.count_nonzero(parts) < 2:
            continue
        # The parts may have been rounded for display, and some may lie in earlier blocks.
        is_beyond = is_part and abs(total) > sum(map(abs, parts))
        if is_beyond or math.isclose(sum(parts), total, rel_tol=1e-3):
            return True
    return False


def _has_row_names(cells: pl.DataFrame, width: int, grid: Grid) -> bool:
    """R writes no name above its row names. Bare decimal commas also leave a header short."""
    names = cells[1:, 0]
    if not (cells[1:, width - 1] != "").any() or names.n_unique() < len(names):
        return False
    numbers = names.cast(pl.Int64, strict=False)
    return grid.separator != "," or numbers.has_nulls() or numbers.is_sorted()


def _count(cells: pl.DataFrame, *conditions: pl.Expr) -> Array:
    """Count, in each row, the cells that meet a condition."""
    if not cells.width:
        return np.zeros(0, int)
    return cells.select(pl.sum_horizontal(*conditions)).to_series().to_numpy().astype(int)


def _extent(cells: pl.DataFrame, n_filled: Array, n_cells: Array, width: int) -> tuple[int, int]:
    """Return the range of rows that lies between any title and any footnote."""
    usual = np.median(n_filled)

    def is_remark(row: int) -> bool:
        texts = [cell for cell in cells.row(row) if cell]
        if len(texts) == width or Numerals.of(pl.Series(texts[:1])).is_number[0]:
            return False
        if texts[0].startswith("#"):
            return True
        # Of two columns, the second alone is filled in a header above an index.
        is_index_header = usual <= 2 and n_cells[row] >= width and not cells[row, 0]
        return len(texts) == 1 and usual > 1 and not is_index_header

    def is_preamble(row: int) -> bool:
        """Say whether this row is scant, and followed by what can only be a header."""
        full = row + int(np.argmax(n_filled[row:] >= usual))
        texts = pl.Series([cell for cell in cells.row(full) if cell])
        is_scant = n_filled[row] <= usual / 2 or n_cells[row] < width - 1
        return bool(full > row and is_scant and not Numerals.of(texts).is_number.any())

    def is_footnote(row: int) -> bool:
        """A padded row with one cell may be a row with gaps, unless that cell is a whole phrase."""
        return is_remark(row) and (n_cells[row] < width or " " in cells[row, 0])

    top, bottom = 0, len(cells)
    while top < min(_MOST_TITLE_ROWS, bottom - 1) and (is_remark(top) or is_preamble(top)):
        top += 1
    while bottom > top + 2 and is_footnote(bottom - 1):
        bottom -= 1
    return top, bottom


def _require_rectangle(
    path: PathLike, separator: str, cells: pl.DataFrame, lines: Array, n_cells: Array, width: int
) -> None:
    n_needed = max((k + 1 for k in range(width) if (cells[:, k] != "").any()), default=0)
    is_wrong = n_cells < n_needed
    if cells.width > width:
        is_wrong |= _count(cells[:, width:], pl.all() != "") > 0
    if is_wrong.any():
        row = int(np.argmax(is_wrong))
        mend = "Put quotes around a cell that holds the separator"
        if n_cells[row] < width:
            mend = "Write a separator for each empty cell, put quotes around a cell that holds one"
        problem = (
            f"this row has {n_cells[row]} cells, but most have {width}. {mend}, "
            f"or name another separator than {separator!r} with {option('sep')}."
        )
        raise _DataError(path, lines[row], problem)


@dataclass
class _FirstRow:
    """How the cells of the first row compare with what lies below them."""

    values: list[str] = field(default_factory=list)  # its numbers and dates
    words_on_values: int = 0
    repeats: int = 0  # words that recur below
    novelties: int = 0  # words that don't, in columns where words do

    @classmethod
    def of(cls, cells: pl.DataFrame) -> "_FirstRow":
        row = cls()
        for column in cells:
            sample = without_missing(column.head(_SAMPLE_ROWS))
            if sample[0] is None:
                continue
            is_value, keys = Numerals.of(sample).is_number | is_date(sample), category_keys(sample)
            if is_value[0]:
                row.values.append(sample[0])
            elif is_value.any() and is_value.sum() >= (sample.count() - 1) / 2:
                row.words_on_values += 1
            elif (keys[1:] == keys[0]).any() or (column[1:] == column[0]).any():
                row.repeats += 1
            else:
                row.novelties += len(sample) > 5 * sample.n_unique()
        return row


def _has_header(path: PathLike, cells: pl.DataFrame, line: int, expected: Collection[str]) -> bool:
    """A header differs in kind from what lies below it, and a row of data does not."""
    known = {name_key(name) for name in expected}
    n_known = sum(name_key(cell) in known for cell in cells.row(0))
    if n_known >= max(1, min(len(known), cells.width) / 2):
        return True
    row = _FirstRow.of(cells)
    n_signs = row.words_on_values + row.novelties
    if not row.values and n_signs >= row.repeats:
        return len(cells) > 1 or not expected
    # Columns may be named by years, or by positions as pandas writes them.
    are_whole = all(map(str.isdecimal, row.values))
    steps = set(np.diff([int(cell) for cell in row.values])) if are_whole else {0}
    is_sequence = len(steps) == 1 and min(steps) > 0
    years_below = len(cells) < 2 or any(map(_YEAR.fullmatch, cells.row(1)))
    are_years = all(map(_YEAR.fullmatch, row.values)) and not years_below
    are_steps = is_sequence and (n_signs > 0 or are_years)
    are_positions = cells.width > 3 and row.values == [str(k) for k in range(cells.width)]
    are_few = row.words_on_values >= len(row.values)
    if row.values and not row.repeats and (are_few or are_steps or are_positions):
        return True
    if not row.words_on_values and (row.repeats or not row.novelties or 0 in steps or expected):
        return False
    problem = f"this row may be a header or data. Say which, with {_HEADER} or {_NO_HEADER}."
    raise _DataError(path, line, problem)


def _names(path: PathLike, first: tuple[str, ...], line: int) -> list[str]:
    names = [
        " ".join(cell.split()) or stand_in
        for cell, stand_in in zip(first, positional_names(len(first)), strict=True)
    ]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        problem = (
            f'two columns are named "{twice}". Rename one, or pass {_NO_HEADER} if this is data.'
        )
        raise _DataError(path, line, problem)
    return names
