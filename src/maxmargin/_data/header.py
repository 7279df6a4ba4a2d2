"""Tells a header from a row of data, by the kinds of cell in and below it."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from maxmargin._caller import option
from maxmargin._data.grid import Grid
from maxmargin._data.kinds import Kinds
from maxmargin._types import Array, Floats, PathLike
from maxmargin.errors import _DataError

HEADER, NO_HEADER = option("header", True), option("header", False)
_SHORTEST_AXIS = 8  # So many numbers are hardly in order by chance.
_YEAR = re.compile(r"(19|20)\d\d")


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
    # Columns may be named by years, by positions as pandas writes them, or by wavelengths.
    is_axis = _are_in_order(kinds.numbers[:, ~np.isnan(kinds.numbers[0])])
    if is_axis[0] and not n_repeats and len(grid) > 5 and not is_axis[1:].any():
        return True
    are_whole = all(map(str.isdecimal, values))
    steps = set(np.diff([int(cell) for cell in values])) if are_whole else {0}
    is_sequence = len(steps) == 1 and min(steps) > 0
    years_below = len(grid) < 2 or any(map(_YEAR.fullmatch, grid.row(1)))
    are_years = all(map(_YEAR.fullmatch, values)) and not years_below
    are_steps = is_sequence and (n_signs > 0 or are_years)
    are_positions = grid.width > 3 and values == [str(k) for k in range(grid.width)]
    if values and not n_repeats and (n_on_values >= len(values) or are_steps or are_positions):
        return True
    is_data = n_repeats or not n_novelties or (0 in steps and not is_axis[0]) or keys
    if is_data and not n_on_values:
        return False
    problem = f"this row may be a header or data. Say which, with {HEADER} or {NO_HEADER}."
    raise _DataError(path, grid.lines[0], problem)


def _are_in_order(rows: Floats) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(rows, axis=1)
    return ((steps > 0).all(axis=1) | (steps < 0).all(axis=1)) & (rows.shape[1] >= _SHORTEST_AXIS)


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
