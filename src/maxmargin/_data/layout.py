"""Finds the table in a grid of cells: below any title, with or without a header."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from maxmargin._data.cells import Numerals, category_keys, is_date, without_missing
from maxmargin._data.delimited import Grid
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError

_MOST_TITLE_ROWS = 30
_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Table:
    path: PathLike
    frame: pl.DataFrame
    lines: Array  # where each row stands in the file
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    written: pl.DataFrame | None = None  # the cells as text, if the file had them so


def name_key(name: str) -> str:
    """Return one text for all spellings of a column's name."""
    return "".join(name.replace("_", " ").casefold().split())


def positional_names(count: int) -> list[str]:
    return [f"column_{k + 1}" for k in range(count)]


def find_table(path: PathLike, grid: Grid, header: bool | None, expected: Collection[str]) -> Table:
    """`expected` are names that the header is likely to hold, such as a model's columns."""
    n_filled = _count(grid.cells, pl.all() != "")
    cells, lines = grid.cells.filter(n_filled > 0), grid.lines[n_filled > 0]
    if cells.is_empty():
        raise _DataError(path, None, "the file has no rows.")
    n_filled, n_cells = n_filled[n_filled > 0], _count(cells, pl.all().is_not_null())
    width = int(np.flatnonzero(np.bincount(n_cells) == np.bincount(n_cells).max())[-1])
    top, bottom = _extent(cells, n_filled, n_cells, width)
    notes = [
        f"{path}: line {line} is not part of the table, and is skipped."
        for line in [*lines[:top], *lines[bottom:]]
    ]
    cells, lines, n_cells = cells[top:bottom], lines[top:bottom], n_cells[top:bottom]
    if (
        header is not False
        and len(cells) > 1
        and n_cells[0] == width - 1
        and (cells[1:, width - 1] != "").any()
    ):
        # R writes no name above its row names.
        shifted = pl.DataFrame([["", *cells.row(0)[:-1]]], cells.schema, orient="row")
        cells, n_cells[0] = pl.concat([shifted, cells[1:]]), width
    _require_rectangle(path, grid.separator, cells, lines, n_cells, width)
    cells = cells[:, :width].fill_null("")
    if header is None:
        header = _has_header(path, cells, lines[0], expected)
    # Spreadsheets add empty columns at either side. Elsewhere in a bare grid, position matters.
    used = [k for k, column in enumerate(cells) if (column != "").any()]
    cells = cells[:, used] if header else cells if expected else cells[:, used[0] : used[-1] + 1]
    if not header:
        return Table(
            path,
            pl.DataFrame(dict(zip(positional_names(cells.width), cells, strict=True))),
            lines,
            False,
            notes,
        )
    first = cells.row(0)
    is_data = _count(cells, *(pl.nth(k) != name for k, name in enumerate(first))) > 0
    notes += [
        f"{path}: line {line} repeats the header, and is skipped." for line in lines[~is_data][1:]
    ]
    if not is_data.any():
        raise _DataError(
            path, lines[0], "the file has a header but no rows. If this is a row, pass --no-header."
        )
    names = _names(path, first, lines[0])
    return Table(
        path,
        pl.DataFrame(dict(zip(names, cells.filter(is_data), strict=True))),
        lines[is_data],
        True,
        notes,
    )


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
        is_lone = (
            len(texts) == 1
            and usual > 1
            and (usual > 2 or n_cells[row] < width or bool(cells[row, 0]))
        )
        return is_lone or texts[0].startswith("#")

    def is_preamble(row: int) -> bool:
        """Say whether this row is scant, and followed by what can only be a header."""
        full = row + int(np.argmax(n_filled[row:] >= usual))
        texts = pl.Series([cell for cell in cells.row(full) if cell])
        is_scant = n_filled[row] <= usual / 2 or n_cells[row] < width - 1
        return bool(full > row and is_scant and not Numerals.of(texts).is_number.any())

    top, bottom = 0, len(cells)
    while top < min(_MOST_TITLE_ROWS, bottom - 1) and (is_remark(top) or is_preamble(top)):
        top += 1
    # A padded row with one cell may be a row with gaps, unless that cell is a whole phrase.
    while (
        bottom > top + 2
        and is_remark(bottom - 1)
        and (n_cells[bottom - 1] < width or " " in cells[bottom - 1, 0])
    ):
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
        mend = (
            "Write a separator for each empty cell"
            if n_cells[row] < width
            else "Put quotes around a cell that holds the separator"
        )
        problem = (
            f"this row has {n_cells[row]} cells, but most have {width}. {mend}, "
            f"or name another separator than {separator!r} with --sep."
        )
        raise _DataError(path, lines[row], problem)


def _has_header(path: PathLike, cells: pl.DataFrame, line: int, expected: Collection[str]) -> bool:
    """A header differs in kind from what lies below it, and a row of data does not."""
    first, known = cells.row(0), {name_key(name) for name in expected}
    if sum(name_key(cell) in known for cell in first) >= max(1, min(len(known), len(first)) / 2):
        return True
    words_on_numbers, novelties, repeats, numbers = 0, 0, 0, []
    for column in cells:
        sample = without_missing(column.head(_SAMPLE_ROWS))
        if sample[0] is None:
            continue
        is_value = Numerals.of(sample).is_number | is_date(sample)
        if is_value[0]:
            numbers.append(sample[0])
        elif 0 < is_value.sum() >= (sample.count() - 1) / 2:
            words_on_numbers += 1
        elif (category_keys(sample[1:]) == category_keys(sample[:1])[0]).any() or (
            column[1:] == column[0]
        ).any():
            repeats += 1
        else:
            novelties += len(sample) > 5 * sample.n_unique()
    if not numbers and words_on_numbers + novelties >= repeats:
        return len(cells) > 1 or not expected
    # Columns may be named by years, or by positions as pandas writes them.
    steps = (
        set(np.diff([int(cell) for cell in numbers])) if all(map(str.isdecimal, numbers)) else {0}
    )
    if numbers and not repeats:
        if words_on_numbers >= len(numbers) or (
            len(steps) == 1 and min(steps) > 0 and words_on_numbers + novelties
        ):
            return True
        if numbers == [str(k) for k in range(len(first))] and len(first) > 3:
            return True
    if not words_on_numbers and (repeats or not novelties or 0 in steps or expected):
        return False
    raise _DataError(
        path, line, "this row may be a header or data. Say which, with --header or --no-header."
    )


def _names(path: PathLike, first: tuple[str, ...], line: int) -> list[str]:
    names = [
        " ".join(cell.split()) or stand_in
        for cell, stand_in in zip(first, positional_names(len(first)), strict=True)
    ]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise _DataError(
            path,
            line,
            f'two columns are named "{twice}". Rename one, or pass --no-header if this is data.',
        )
    return names
