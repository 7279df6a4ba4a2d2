"""Tells the rows that are no data: titles, more rows of header, headings and footnotes."""

import re
from collections.abc import Collection

import numpy as np

from maxmargin._data.grid import Grid
from maxmargin._data.header import (
    name_key,
    names_columns,
)
from maxmargin._data.kinds import Kinds, are_like_headers
from maxmargin._data.numerals import Numerals
from maxmargin._types import Array

_MOST_TITLE_ROWS = 30
_MOST_HEADER_ROWS = 3  # below the first
_PROSE_ROWS, _PROSE_SPACES = 200, 3  # Names of people and places seldom have as many spaces.
_DASHES = re.compile(r"[-\u2013\u2014]+")  # in place of units, or as a rule below the header
_BRACKETED = re.compile(r"[(\[].*[)\]]")


def numerals_in(grid: Grid, row: int) -> Numerals:
    """Read the cells of a row that are not empty."""
    return Numerals.of(grid.texts.gather(grid.places[row, grid.is_filled[row]]))


def _is_remark(grid: Grid, row: int, width: int, usual: float) -> bool:
    """`usual` is the number of cells that most rows fill."""
    n_filled = np.count_nonzero(grid.places[row])
    if n_filled == width or numerals_in(grid, row).is_number[0]:
        return False
    if next(filter(None, grid.row(row))).startswith("#"):
        return True
    # Of two columns, the second alone is filled in a header above an index.
    is_index_header = usual <= 2 and grid.n_cells[row] >= width and not grid.places[row, 0]
    return n_filled == 1 and usual > 1 and not is_index_header


def title_rows(grid: Grid, width: int, keys: Collection[str], blank_lines: Array) -> int:
    n_filled, most = grid.is_filled.sum(axis=1), min(_MOST_TITLE_ROWS, len(grid) - 1)
    if keys:  # A title may well hold one of the names.
        least = min(2, len(keys), np.median(n_filled))
        for row in np.flatnonzero(n_filled[:most] >= least).tolist():
            if names_columns(grid.row(row), keys):  # Names that are merged down fill both rows.
                n_known = [len({*map(name_key, grid.row(k))} & {*keys}) for k in (row, row + 1)]
                return row + (n_known[1] > n_known[0])
    usual = np.median(n_filled)

    def is_preamble(row: int) -> bool:
        """Say whether this row is scant, and followed by what can only be a header."""
        full = row + int(np.argmax(n_filled[row:] >= usual))
        if full == row or numerals_in(grid, full).is_number.any():
            return False
        is_scant = n_filled[row] <= usual / 2 or grid.n_cells[row] < width - 1
        return is_scant or Kinds.of(grid.rows(slice(full, None))).heads_values(0)

    top = 0
    while top < most and (_is_remark(grid, top, width, usual) or is_preamble(top)):
        top += 1
    # A preamble may be as wide as the table. Then a blank line and a header follow it.
    for start in after_blanks(grid, blank_lines)[:_MOST_TITLE_ROWS].tolist():
        if top < start < most and Kinds.of(grid.rows(slice(start, None))).heads_values(0):
            if Kinds.of(grid.rows(slice(top, start))).heads_values(0):
                break
            top = start
    return top


def after_blanks(grid: Grid, blank_lines: Array) -> Array:
    """Return the rows that have a blank line between them and the row before."""
    rows = np.unique(np.searchsorted(grid.lines, blank_lines))
    return rows[(rows > 0) & (rows < len(grid))]


def footnotes(grid: Grid, width: int) -> Array:
    usual, end = np.median(grid.is_filled.sum(axis=1)), len(grid)
    while end > 2 and _is_remark(grid, end - 1, width, usual):
        if grid.n_cells[end - 1] >= width and _may_be_first_cell(grid, end - 1):
            break
        end -= 1
    return np.arange(len(grid)) >= end


def _may_be_first_cell(grid: Grid, row: int) -> bool:
    """A padded row with one cell is a row with gaps, unless that is unlike the cells above."""
    cell, rows = grid.row(row)[0], np.flatnonzero(grid.is_filled[:row].sum(axis=1) > 1)[1:]
    above = grid.texts.gather(grid.places[rows[:_PROSE_ROWS], 0]).fill_null("")
    spaces = above.str.count_matches(" ").to_numpy()
    if " " not in cell or (len(spaces) and np.median(spaces) >= _PROSE_SPACES):
        return True
    has_odd_mark = any(
        mark in cell and not above.str.contains(mark, literal=True).any() for mark in "#:*"
    )
    return cell.count(" ") <= 2 * spaces.max(initial=0) and not has_odd_mark


def headings(grid: Grid, width: int) -> Array:
    """Mark the comments, and the words that stand alone on their lines, between rows."""
    is_heading, short = np.zeros(len(grid), bool), np.flatnonzero(grid.n_cells < width)
    if len(short):
        firsts = grid.texts.gather(grid.places[short, 0]).fill_null("")
        is_alone = (grid.n_cells[short] == 1) & Numerals.of(firsts).is_word & (width > 2)
        is_heading[short] = is_alone | firsts.str.starts_with("# ").to_numpy()
    return is_heading


def more_headers(grid: Grid) -> int:
    """Count the rows at the top that are no data, such as units or a survey's questions."""
    cells = [cell for cell in grid.row(0) if cell]
    if len(grid) > 1 and grid.width > 3 and cells == [str(k + 1) for k in range(grid.width)]:
        return 1
    if len(grid) < 2 or numerals_in(grid, 0).is_number.any():
        return 0
    if all(map(_DASHES.fullmatch, cells)):
        return 1
    kinds, n = Kinds.of(grid), min(_MOST_HEADER_ROWS, max(1, len(grid) // 3))
    words, is_header = kinds.is_word[0], are_like_headers(kinds, n, least=1)
    are_on_values = kinds.holds_values(slice(n, None))[words].all() and not words.all()
    # Otherwise one strange word is more likely a slip, and has an error of its own.
    if not (are_on_values or all(map(_BRACKETED.fullmatch, cells))):
        is_header[0] &= are_like_headers(kinds, n)[0]
    return int(np.cumprod(is_header).sum())
