"""Finds the table in a grid of cells: below any title, with or without a header."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data.dialect import Dialect
from maxmargin._data.grid import Grid
from maxmargin._data.header import (
    NO_HEADER,
    Kinds,
    column_names,
    has_header,
    name_key,
    names_columns,
    positional_names,
)
from maxmargin._data.numerals import Numerals
from maxmargin._data.totals import find_totals
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError, _NoRowsError

_MOST_TITLE_ROWS = 30
_MOST_NOTES = 5  # of one kind
_PROSE_ROWS, _PROSE_SPACES = 200, 3  # Names of people and places seldom have as many spaces.
_DASHES = re.compile(r"[-\u2013\u2014]+")  # in place of units, or as a rule below the header
_BRACKETED = re.compile(r"[(\[].*[)\]]")


@dataclass
class Layout:
    """Takes the grids of one file in turn. The first settles the header and the width."""

    path: PathLike
    dialect: Dialect
    expected: Collection[str]  # names that the header is likely to hold, such as a model's columns
    notes: list[str] = field(default_factory=list)
    header: Grid | None = None
    _width: int = 0

    def rows_of(self, grid: Grid, is_last: bool) -> tuple[list[str], Grid]:
        """Return the columns' names, and the rows of data. Some cell must be filled."""
        is_first, is_empty = not self._width, ~grid.is_filled.any(axis=1)
        empty_lines, grid = grid.lines[is_empty], grid.rows(~is_empty)
        grid = self._top(grid) if is_first else grid
        if is_last:
            grid = self._without(grid, _footnotes(grid, self._width), "is not part of the table")
        is_inside = (grid.lines[0] < empty_lines) & (empty_lines < grid.lines[-1])
        self._note(empty_lines[is_inside], "has only empty cells, and is skipped")
        if is_first:
            grid = self._below_header(grid)
        elif self.header is not None:
            grid = self._without_repeats(grid.below(self.header), self.header).rows(slice(1, None))
        grid = self._rectangle(grid)
        is_total = find_totals(grid, self.dialect.missing, is_part=not is_first)
        return self._named(self._without(grid, is_total, "holds totals"))

    def _note(self, lines: Array, what: str) -> None:
        self.notes += [f"{self.path}: line {line} {what}." for line in lines[:_MOST_NOTES]]
        if (n_more := len(lines) - _MOST_NOTES) > 0:
            self.notes[-1] += f" The same holds for {n_more:,} more lines."

    def _without(self, grid: Grid, is_skipped: Array, why: str) -> Grid:
        self._note(grid.lines[is_skipped], f"{why}, and is skipped")
        return grid.rows(~is_skipped)

    def _top(self, grid: Grid) -> Grid:
        """Settle the width, and return the rows below any title."""
        n_rows_by_width = np.bincount(grid.n_cells)
        width = int(np.flatnonzero(n_rows_by_width == n_rows_by_width.max())[-1])
        if self.dialect.skip_rows is None and (top := _title_rows(grid, width, self._keys)):
            mend = f"If the table starts elsewhere, pass {option('skip_rows')}"
            self._note(grid.lines[:top], f"is not part of the table, and is skipped. {mend}")
            grid = grid.rows(slice(top, None))
        self._width = width
        if self.dialect.header is False:
            return grid
        if grid.n_cells[0] == width - 1 and _has_row_names(grid, width, self.dialect.sep):
            places = grid.places.copy()
            places[0] = np.roll(places[0], 1)
            return replace(grid, places=places, n_cells=np.append(width, grid.n_cells[1:]))
        if grid.n_cells[0] < width and not grid.is_filled[:, grid.n_cells[0] :].any():
            self._width = int(grid.n_cells[0])  # Each row ends in a separator.
        n_names = np.flatnonzero(grid.is_filled[0])[-1] + 1
        if n_names > width and not _numerals(grid, 0).is_number.any():
            self._width = n_names  # Most rows leave out their last, empty cells.
        return grid

    @property
    def _keys(self) -> set[str]:
        return {name_key(name) for name in self.expected}

    def _below_header(self, grid: Grid) -> Grid:
        if self.dialect.header is False:
            return grid
        if not self.dialect.header and not has_header(self.path, grid, self._keys):
            return grid
        self.header = self._rectangle(grid.rows([0]), may_be_short=False)
        grid = self._without_repeats(grid, self.header)
        if len(grid) == 1:
            problem = f"the file has a header but no rows. If this is a row, pass {NO_HEADER}."
            raise _NoRowsError(self.path, grid.lines[0], problem)
        grid = grid.rows(slice(1, None))
        is_units = np.arange(len(grid)) < _starts_with_units(grid)
        return self._without(grid, is_units, "holds units or a second header")

    def _without_repeats(self, grid: Grid, header: Grid) -> Grid:
        """The header is the grid's first row."""
        names, rows = header.row(0), np.arange(1, len(grid))
        for k in np.flatnonzero(header.is_filled[0]):
            cells = grid.texts.gather(grid.places[rows, k])
            if not len(rows := rows[cells.eq_missing(names[k]).to_numpy()]):
                return grid
        return self._without(grid, np.isin(np.arange(len(grid)), rows), "repeats the header")

    def _rectangle(self, grid: Grid, may_be_short: bool = True) -> Grid:
        """Return rows of the table's width, or refuse those whose cells may have slipped."""
        width = self._width
        if may_be_short:
            grid = self._without(grid, _headings(grid, width), "is not part of the table")
        is_wrong = grid.is_filled[:, width:].any(axis=1)
        if grid.width != width:
            padding = (0, 0), (0, max(0, width - grid.width))
            grid = replace(grid, places=np.pad(grid.places[:, :width], padding))
        is_used = grid.is_filled.any(axis=0)
        if self.header is not None:
            is_used |= self.header.is_filled[0]
        n_needed = np.flatnonzero(is_used).max(initial=0) + 1 if may_be_short else width
        if (is_short := grid.n_cells < n_needed).any():
            is_wrong |= _slipped(grid, is_short) if may_be_short else is_short
        if is_wrong.any():
            raise self._ragged(grid, int(is_wrong.argmax()))
        self._note(grid.lines[is_short], "ends early, and is read with its last cells empty")
        return grid

    def _ragged(self, grid: Grid, row: int) -> _DataError:
        mend = "Put quotes around a cell that holds the separator"
        if grid.n_cells[row] < self._width:
            mend = "Write a separator for each empty cell, put quotes around a cell that holds one"
        if self.header is None:
            mend += f", skip a title with {option('skip_rows')}"
        problem = (
            f"this row has {grid.n_cells[row]} cells, but most have {self._width}. {mend}, "
            f"or name another separator than {self.dialect.sep!r} with {option('sep')}."
        )
        return _DataError(self.path, grid.lines[row], problem)

    def _named(self, grid: Grid) -> tuple[list[str], Grid]:
        # Spreadsheets add empty columns at either side. Elsewhere in a bare grid, position matters.
        is_used = grid.is_filled.any(axis=0)
        if self.header is None:
            if not self.expected:
                grid = grid.columns(slice(is_used.argmax(), np.flatnonzero(is_used)[-1] + 1))
            return positional_names(grid.width), grid
        is_used |= self.header.is_filled[0]
        names, notes = column_names(self.path, self.header.columns(is_used).row(0))
        self.notes += notes
        return names, grid if is_used.all() else grid.columns(is_used)


def _numerals(grid: Grid, row: int) -> Numerals:
    """Read the cells of a row that are not empty."""
    return Numerals.of(grid.texts.gather(grid.places[row, grid.is_filled[row]]))


def _has_row_names(grid: Grid, width: int, separator: str | None) -> bool:
    """R writes no name above its row names. Bare decimal commas also leave a header short."""
    names = grid.texts.gather(grid.places[1:, 0])
    if not grid.is_filled[1:, width - 1].any() or names.n_unique() < len(names):
        return False
    numbers = names.cast(pl.Int64, strict=False)
    return separator != "," or numbers.has_nulls() or numbers.is_sorted()


def _is_remark(grid: Grid, row: int, width: int, usual: float) -> bool:
    """`usual` is the number of cells that most rows fill."""
    n_filled = np.count_nonzero(grid.places[row])
    if n_filled == width or _numerals(grid, row).is_number[0]:
        return False
    if next(filter(None, grid.row(row))).startswith("#"):
        return True
    # Of two columns, the second alone is filled in a header above an index.
    is_index_header = usual <= 2 and grid.n_cells[row] >= width and not grid.places[row, 0]
    return n_filled == 1 and usual > 1 and not is_index_header


def _title_rows(grid: Grid, width: int, keys: Collection[str]) -> int:
    n_filled, most = grid.is_filled.sum(axis=1), min(_MOST_TITLE_ROWS, len(grid) - 1)
    if keys:  # A title may well hold one of the names.
        least = min(2, len(keys), np.median(n_filled))
        for row in np.flatnonzero(n_filled[:most] >= least).tolist():
            if names_columns(grid.row(row), keys):
                return row
    usual = np.median(n_filled)

    def is_preamble(row: int) -> bool:
        """Say whether this row is scant, and followed by what can only be a header."""
        full = row + int(np.argmax(n_filled[row:] >= usual))
        if full == row or _numerals(grid, full).is_number.any():
            return False
        is_scant = n_filled[row] <= usual / 2 or grid.n_cells[row] < width - 1
        return is_scant or Kinds.of(grid.rows(slice(full, None))).heads_values(0)

    top = 0
    while top < most and (_is_remark(grid, top, width, usual) or is_preamble(top)):
        top += 1
    return top


def _footnotes(grid: Grid, width: int) -> Array:
    """A padded row with one cell may be a row with gaps, unless that cell alone is a phrase."""
    usual, end = np.median(grid.is_filled.sum(axis=1)), len(grid)
    while end > 2 and _is_remark(grid, end - 1, width, usual):
        if grid.n_cells[end - 1] >= width and (" " not in grid.row(end - 1)[0] or _is_prose(grid)):
            break
        end -= 1
    return np.arange(len(grid)) >= end


def _is_prose(grid: Grid) -> bool:
    """Say whether the first column holds texts. Beside one other column, names count too."""
    spaces = grid.texts.gather(grid.places[:_PROSE_ROWS, 0]).str.count_matches(" ").fill_null(0)
    return bool(np.median(spaces) >= (_PROSE_SPACES if grid.width > 2 else 1))


def _headings(grid: Grid, width: int) -> Array:
    """Mark the comments, and the words that stand alone on their lines, between rows."""
    is_heading, short = np.zeros(len(grid), bool), np.flatnonzero(grid.n_cells < width)
    if len(short):
        firsts = grid.texts.gather(grid.places[short, 0]).fill_null("")
        is_alone = (grid.n_cells[short] == 1) & Numerals.of(firsts).is_word & (width > 2)
        is_heading[short] = is_alone | firsts.str.starts_with("# ").to_numpy()
    return is_heading


def _starts_with_units(grid: Grid) -> bool:
    cells = [cell for cell in grid.row(0) if cell]
    if len(grid) < 2 or _numerals(grid, 0).is_number.any():
        return False
    if all(map(_DASHES.fullmatch, cells)):
        return True
    kinds = Kinds.of(grid)
    has_only_values = kinds.is_value[1:].any(axis=0) & ~kinds.is_word[1:].any(axis=0)
    n_on_values = np.count_nonzero(kinds.is_word[0] & has_only_values)
    are_marked = all(map(_BRACKETED.fullmatch, cells)) or n_on_values == len(cells) < grid.width
    # One word among numbers is more likely a slip, and has an error of its own.
    return not kinds.is_value[0].any() and bool(n_on_values >= 2 - are_marked)


def _slipped(grid: Grid, is_short: Array) -> Array:
    """Mark the short rows that seem to lack a cell from their middle, not from their end."""
    short, full = np.flatnonzero(is_short)[:25], np.flatnonzero(~is_short)[:2000]
    kinds, n = Kinds.of(grid.rows(np.append(short, full))), len(short)
    has_values, has_words = kinds.is_value[n:].any(axis=0), kinds.is_word[n:].any(axis=0)
    is_odd = kinds.is_word[:n] & has_values & ~has_words
    is_odd |= kinds.is_value[:n] & has_words & ~has_values
    has_slipped = np.zeros(len(grid), bool)
    for k, row in enumerate(short):
        code = kinds.codes[k, last := grid.n_cells[row] - 1]
        is_from_end = code and code in kinds.codes[n:, -1] and code not in kinds.codes[n:, last]
        has_slipped[row] = is_odd[k].any() or is_from_end
    return has_slipped
