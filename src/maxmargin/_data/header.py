"""Tells a header from a row of data, by the kinds of cell in and below it."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from maxmargin._caller import option
from maxmargin._data.cells import category_keys, without_missing
from maxmargin._data.dates import is_date
from maxmargin._data.grid import Grid
from maxmargin._data.numerals import Numerals
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError

HEADER, NO_HEADER = option("header", True), option("header", False)
_TOP_ROWS, _TOP_CELLS = 2000, 100_000
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Kinds:
    """What the cells in the top rows of a grid are."""

    is_value: Array  # a number or a date
    is_word: Array
    codes: Array  # equal for spellings of one value

    @classmethod
    def of(cls, grid: Grid) -> "Kinds":
        top = grid.rows(slice(min(_TOP_ROWS, 50 + _TOP_CELLS // grid.width)))
        cells = without_missing(top.stacked())
        read = Numerals.of(cells)
        is_value, words = read.is_number, np.flatnonzero(read.is_word)
        is_value[words] = is_date(cells.gather(words)).to_numpy()
        codes = np.zeros(len(cells), int)
        codes[words] = category_keys(cells.gather(words)).rank("dense").to_numpy()
        parts = is_value, read.is_word & ~is_value, codes
        return cls(*(part.reshape(top.places.shape, order="F") for part in parts))

    def holds_values(self, rows: slice | Array) -> Array:
        """Mark the columns in which these rows hold values, for the most part."""
        n_values = self.is_value[rows].sum(axis=0)
        return (n_values > 0) & (n_values >= self.is_word[rows].sum(axis=0))

    def heads_values(self, row: int) -> bool:
        """Say whether a row has no value, and a word above each column of values."""
        below = self.holds_values(slice(row + 1, None))
        return bool(below.any() and self.is_word[row, below].all() and not self.is_value[row].any())


def name_key(name: str) -> str:
    """Return one text for all spellings of a column's name."""
    return "".join(name.replace("_", " ").casefold().split())


def positional_names(count: int) -> list[str]:
    return [f"column_{k + 1}" for k in range(count)]


def names_columns(cells: list[str], keys: Collection[str]) -> bool:
    """Say whether a row holds enough of the names that a model knows, given their keys."""
    n_known = sum(name_key(cell) in keys for cell in cells)
    return n_known >= max(1, min(len(keys), len(cells)) / 2)


def has_header(path: PathLike, grid: Grid, keys: Collection[str]) -> bool:
    """A header differs in kind from what lies below it, and a row of data does not."""
    first = grid.row(0)
    if names_columns(first, keys):
        return True
    kinds = Kinds.of(grid)
    values = [first[k] for k in np.flatnonzero(kinds.is_value[0])]
    is_on_values = kinds.is_word[0] & kinds.holds_values(slice(1, None))
    is_again = (kinds.codes == kinds.codes[0]).all(axis=1) & is_on_values.any()  # in joined files
    is_again[0] = False
    codes = kinds.codes[~is_again][:, kinds.is_word[0] & ~is_on_values]
    recurs = (codes[1:] == codes[0]).any(axis=0)
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(codes, axis=0), axis=0), axis=0)
    # A word is a novelty if it doesn't recur, in a column whose words do.
    n_novelties = int((~recurs & (len(codes) > 5 * n_distinct)).sum())
    n_on_values, n_repeats = int(is_on_values.sum()), int(recurs.sum())
    n_signs = n_on_values + n_novelties
    if not values and n_signs >= n_repeats:
        return len(grid) > 1 or not keys
    # Columns may be named by years, or by positions as pandas writes them.
    are_whole = all(map(str.isdecimal, values))
    steps = set(np.diff([int(cell) for cell in values])) if are_whole else {0}
    is_sequence = len(steps) == 1 and min(steps) > 0
    years_below = len(grid) < 2 or any(map(_YEAR.fullmatch, grid.row(1)))
    are_years = all(map(_YEAR.fullmatch, values)) and not years_below
    are_steps = is_sequence and (n_signs > 0 or are_years)
    are_positions = grid.width > 3 and values == [str(k) for k in range(grid.width)]
    if values and not n_repeats and (n_on_values >= len(values) or are_steps or are_positions):
        return True
    if not n_on_values and (n_repeats or not n_novelties or 0 in steps or keys):
        return False
    problem = f"this row may be a header or data. Say which, with {HEADER} or {NO_HEADER}."
    raise _DataError(path, grid.lines[0], problem)


def column_names(path: PathLike, cells: list[str]) -> tuple[list[str], list[str]]:
    """Return a different name for each cell of a header, and notes on those that were alike."""
    given = [
        " ".join(cell.split()) or stand_in
        for cell, stand_in in zip(cells, positional_names(len(cells)), strict=True)
    ]
    names, notes, taken, counts = [], [], set(given), Counter[str]()
    for name in given:
        counts[name] += 1
        own = name
        if counts[name] > 1:
            while (own := f"{name}_{counts[name]}") in taken:
                counts[name] += 1
            notes.append(f'{path}: another column is named "{name}", and is read as "{own}".')
        names.append(own)
    return names, notes
