"""Finds the table in a grid of cells: below any title, with or without a header."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data.dialect import Dialect
from maxmargin._data.grid import Grid
from maxmargin._data.header import (
    NO_HEADER,
    column_names,
    has_header,
    name_key,
    positional_names,
)
from maxmargin._data.kinds import TYPICAL, UNFIT, are_like_headers, beside
from maxmargin._data.remarks import (
    after_blanks,
    footnotes,
    headings,
    more_headers,
    numerals_in,
    title_rows,
)
from maxmargin._data.totals import find_totals
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError, _NoRowsError

_MOST_JUDGED = 100  # rows of one kind in a block. More are the way that the file was written.
_UNIT = re.compile(r"[(\[]?([^\s\d()\[\]-][^\s()\[\]]{0,6})[)\]]?")
_MOST_NOTES = 5  # of one kind


@dataclass
class Layout:
    """Takes the grids of one file in turn. The first settles the header and the width."""

    path: PathLike
    dialect: Dialect
    expected: Collection[str]  # names that the header is likely to hold, such as a model's columns
    notes: list[str] = field(default_factory=list)
    header: Grid | None = None
    units: dict[str, str] = field(default_factory=dict)  # from a row below the header, or above it
    _width: int = 0
    _above: list[str] = field(default_factory=list)  # the row before the header
    _top_line: int = 0  # the last that is not below the header

    def rows_of(self, grid: Grid, is_last: bool) -> tuple[list[str], Grid]:
        """Return the columns' names, and the rows of data. Some cell must be filled."""
        is_first, is_empty = not self._width, ~grid.is_filled.any(axis=1)
        empty, grid = grid.rows(is_empty), grid.rows(~is_empty)
        grid = self._top(grid, empty.lines) if is_first else grid
        empty_lines = empty.lines[self._are_rows(empty)]
        if is_last:
            grid = self._without(grid, footnotes(grid, self._width), "is not part of the table")
        is_inside = (grid.lines[0] < empty_lines) & (empty_lines < grid.lines[-1])
        self._note(empty_lines[is_inside], "has only empty cells, and is skipped")
        if is_first:
            grid = self._below_header(grid)
        elif self.header is not None:
            grid = self._without_repeats(grid.below(self.header), self.header).rows(slice(1, None))
        self._refuse_second_table(grid, empty.lines)
        grid = self._rectangle(grid)
        is_total = find_totals(grid, self.dialect.missing, is_part=not is_first)
        return self._named(self._without(grid, is_total, "holds totals"))

    def skipped(self, grid: Grid, rows: Grid, is_last: bool) -> list[int]:
        """Return the lines of a grid that lie within the table, but are not among its `rows`."""
        lines = grid.lines[self._are_rows(grid) & (grid.lines > self._top_line)]
        lines = lines[lines <= rows.lines[-1]] if is_last else lines
        return np.setdiff1d(lines, rows.lines, True).tolist() if len(lines) > len(rows) else []

    def _are_rows(self, grid: Grid) -> Array:
        """A blank line is a row only in a table of one column."""
        return (grid.n_cells > 1) | grid.is_filled[:, 0] | (self._width == 1)

    def _note(self, lines: Array, what: str) -> None:
        self.notes += [f"{self.path}: line {line} {what}." for line in lines[:_MOST_NOTES]]
        if (n_more := len(lines) - _MOST_NOTES) > 0:
            self.notes[-1] += f" The same holds for {n_more:,} more lines."

    def _without(self, grid: Grid, is_skipped: Array, why: str) -> Grid:
        self._note(grid.lines[is_skipped], f"{why}, and is skipped")
        return grid.rows(~is_skipped)

    def _top(self, grid: Grid, blank_lines: Array) -> Grid:
        """Settle the width, and return the rows below any title."""
        n_rows_by_width = np.bincount(grid.n_cells)
        width = int(np.flatnonzero(n_rows_by_width == n_rows_by_width.max())[-1])
        if self.dialect.skip_rows is None and (
            top := title_rows(grid, width, self._keys, blank_lines)
        ):
            mend = f"If the table starts elsewhere, pass {option('skip_rows')}"
            self._note(grid.lines[:top], f"is not part of the table, and is skipped. {mend}")
            self._above, grid = grid.row(top - 1), grid.rows(slice(top, None))
        self._width, self._top_line = width, grid.lines[0] - 1
        if self.dialect.header is False:
            return grid
        if grid.n_cells[0] == width - 1 and _has_row_names(grid, width, self.dialect.sep):
            places = grid.places.copy()
            places[0] = np.roll(places[0], 1)
            return replace(grid, places=places, n_cells=np.append(width, grid.n_cells[1:]))
        if grid.n_cells[0] < width and not grid.is_filled[:, grid.n_cells[0] :].any():
            self._width = int(grid.n_cells[0])  # Each row ends in a separator.
        n_names = np.flatnonzero(grid.is_filled[0])[-1] + 1
        if n_names > width and not numerals_in(grid, 0).is_number.any():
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
        self._top_line = grid.lines[0]
        grid = self._without_repeats(grid, self.header)
        if len(grid) == 1:
            problem = f"the file has a header but no rows. If this is a row, pass {NO_HEADER}."
            raise _NoRowsError(self.path, grid.lines[0], problem)
        grid = grid.rows(slice(1, None))
        is_units = np.arange(len(grid)) < more_headers(grid)
        if is_units[0] and not is_units[1:].any():
            pairs = zip(self.header.row(0), grid.row(0), strict=False)
            self.units = {n: unit[1] for n, cell in pairs if (unit := _UNIT.fullmatch(cell))}
        return self._without(grid, is_units, "holds units or a second header")

    def _without_repeats(self, grid: Grid, header: Grid) -> Grid:
        """The header is the grid's first row."""
        names, rows = header.row(0), np.arange(1, len(grid))
        firsts = grid.texts.gather(grid.places[rows, 0])
        for row in rows[firsts.is_in(names).fill_null(False).to_numpy()][:_MOST_JUDGED]:
            if (own := grid.row(row)[: len(names)]) != names and sorted(own) == sorted(names):
                problem = (
                    "the header comes again in another order. Save each table in its own file."
                )
                raise _DataError(self.path, grid.lines[row], problem)
        for k in np.flatnonzero(header.is_filled[0]):
            cells = grid.texts.gather(grid.places[rows, k])
            if not len(rows := rows[cells.eq_missing(names[k]).to_numpy()]):
                return grid
        return self._without(grid, np.isin(np.arange(len(grid)), rows), "repeats the header")

    def _refuse_second_table(self, grid: Grid, blank_lines: Array) -> None:
        starts = after_blanks(grid, blank_lines)
        starts = starts[grid.is_filled[starts].sum(axis=1) > 1]
        if len(starts := starts[:_MOST_JUDGED]):
            above = np.setdiff1d(np.arange(max(starts[0], min(starts[-1], 20))), starts)
            if (is_header := are_like_headers(beside(grid, starts, above), len(starts))).any():
                problem = (
                    "a second table seems to start here, after a blank line. Save each table in a "
                    f"file of its own, or pass {option('skip_rows')} if the first is not wanted."
                )
                raise _DataError(self.path, grid.lines[starts[is_header.argmax()]], problem)

    def _rectangle(self, grid: Grid, may_be_short: bool = True) -> Grid:
        """Return rows of the table's width, or refuse those whose cells may have slipped."""
        width = self._width
        if may_be_short:
            grid = self._without(grid, headings(grid, width), "is not part of the table")
        is_wrong = grid.is_filled[:, width:].any(axis=1)
        if grid.width != width:
            padding = (0, 0), (0, max(0, width - grid.width))
            grid = replace(grid, places=np.pad(grid.places[:, :width], padding))
        is_used = grid.is_filled.any(axis=0)
        if self.header is not None:
            is_used |= self.header.is_filled[0]
        n_needed = np.flatnonzero(is_used).max(initial=0) + 1 if may_be_short else width
        if (is_short := grid.n_cells < n_needed).any():
            is_wrong |= _slipped(grid, is_short, 1) if may_be_short else is_short
        if may_be_short and 0 < (is_long := grid.n_cells > width).sum() < len(grid) / 2:
            is_wrong |= _slipped(grid, is_long, -1)
        if is_wrong.any():
            raise self._ragged(grid, int(is_wrong.argmax()))
        self._note(grid.lines[is_short], "ends early, and is read with its last cells empty")
        return grid

    def _ragged(self, grid: Grid, row: int) -> _DataError:
        mend = "Put quotes around a cell that holds the separator"
        if grid.n_cells[row] < self._width:
            mend = "Write a separator for each empty cell, put quotes around a cell that holds one"
        if any("\r" in cell for cell in grid.row(row)):
            mend = "It holds a carriage return. End all lines alike"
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
        if notes:  # Columns of one name are known by their order, so their groups must keep theirs.
            above = pl.Series([cell or None for cell in self._above], dtype=pl.String)
            groups = compress(above.forward_fill(), is_used)
            cells = list(compress(self.header.row(0), is_used))
            own = zip(names, cells, groups if sum(map(bool, self._above)) > 1 else (), strict=False)
            self.units |= {name: f'"{g}"' for name, cell, g in own if g and cells.count(cell) > 1}
        return names, grid if is_used.all() else grid.columns(is_used)


def _has_row_names(grid: Grid, width: int, separator: str | None) -> bool:
    """R writes no name above its row names. Bare decimal commas also leave a header short."""
    names = grid.texts.gather(grid.places[1:, 0])
    if not grid.is_filled[1:, width - 1].any() or names.n_unique() < len(names):
        return False
    numbers = names.cast(pl.Int64, strict=False)
    return separator != "," or numbers.has_nulls() or numbers.is_sorted()


def _slipped(grid: Grid, is_odd: Array, direction: int) -> Array:
    """Mark the rows of an odd length that have a cell which belongs in another column.

    A short row's cells may belong to the right, and a long row's to the left.
    """
    has_slipped, even = np.zeros(len(grid), bool), np.flatnonzero(~is_odd)
    odd = np.flatnonzero(is_odd)[:_MOST_JUDGED]
    kinds, n = beside(grid, odd, even), len(odd)
    own, reach = kinds.fit(n), np.abs(grid.n_cells[odd] - grid.width)
    is_wrong = (own == UNFIT) & (kinds.is_value[:n] | kinds.holds_values(slice(n, None)))
    for shift in np.unique(np.append(reach, 1))[:_MOST_JUDGED].tolist():
        columns = np.arange(grid.width) + direction * shift
        is_inside = (columns >= 0) & (columns < grid.width) & (shift <= reach[:, None])
        is_wrong |= is_inside & (own < TYPICAL) & (kinds.fit(n, direction * shift) == TYPICAL)
    has_slipped[odd] = is_wrong.any(axis=1)
    return has_slipped
