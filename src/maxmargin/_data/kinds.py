"""What kind of thing each cell is, and so whether a row belongs with others."""

from dataclasses import dataclass

import numpy as np

from maxmargin._data.cells import category_keys, distinct_in, without_missing
from maxmargin._data.dates import is_date
from maxmargin._data.grid import Grid
from maxmargin._data.numerals import Numerals
from maxmargin._types import Array, Floats

_TOP_ROWS, _TOP_CELLS = 2000, 100_000
_FEWEST_ROWS = 8  # that show a column's words to be all that it has
# How well a cell fits a column: not at all, as to its kind, or as one of the column's own.
UNFIT, POSSIBLE, TYPICAL = 0, 1, 2


@dataclass(frozen=True)
class Kinds:
    """What the cells in the top rows of a grid are."""

    is_value: Array  # a number or a date
    is_word: Array
    codes: Array  # equal for spellings of one word
    numbers: Floats

    @classmethod
    def of(cls, grid: Grid, n_more: int = 0) -> "Kinds":
        top = grid.rows(slice(n_more + min(_TOP_ROWS, 50 + _TOP_CELLS // grid.width)))
        cells = without_missing(top.stacked())
        read = Numerals.of(cells)
        is_value, words = read.is_number, np.flatnonzero(read.is_word)
        texts, places = distinct_in(cells.gather(words))
        is_value[words] = is_date(texts).to_numpy()[places]
        codes = np.zeros(len(cells), int)
        codes[words] = category_keys(texts).rank("dense").to_numpy()[places]
        numbers = np.fmin(read.by_point, read.by_comma)
        parts: list[Array] = [is_value, read.is_word & ~is_value, codes, numbers]
        return cls(*(part.reshape(top.places.shape, order="F") for part in parts))

    def holds_values(self, rows: slice | Array) -> Array:
        """Mark the columns in which these rows hold values, for the most part."""
        n_values = self.is_value[rows].sum(axis=0)
        return (n_values > 0) & (n_values >= self.is_word[rows].sum(axis=0))

    def heads_values(self, row: int) -> bool:
        """Say whether a row has no value, and a word above each column of values."""
        below = self.holds_values(slice(row + 1, None))
        return bool(below.any() and self.is_word[row, below].all() and not self.is_value[row].any())

    def fit(self, n: int, shift: int = 0) -> Floats:
        """Grade the first `n` rows' cells by the other rows, `shift` columns on. A gap gets NaN."""
        is_value, is_word, codes, numbers = (
            np.roll(part[n:], -shift, axis=1)
            for part in (self.is_value, self.is_word, self.codes, self.numbers)
        )
        low, high = (end.reduce(numbers, initial=np.nan) for end in (np.fmin, np.fmax))
        with np.errstate(invalid="ignore", over="ignore"):
            is_near = np.abs(self.numbers[:n] - (low + high) / 2) <= high - low
        apart = np.arange(codes.shape[1]) * (self.codes.max() + 1)
        seen, counts = np.unique((codes + apart)[is_word], return_counts=True)
        is_seen = self.is_word[:n] & np.isin(self.codes[:n] + apart, seen)
        # Good and Turing: a column in which no word is alone is unlikely to have new ones.
        n_alone = np.bincount(seen[counts == 1] // (self.codes.max() + 1), minlength=len(apart))
        n_words, has_values = is_word.sum(axis=0), is_value.any(axis=0)
        is_closed = (n_words >= _FEWEST_ROWS) & (n_alone <= n_words / 100)
        takes_words = np.where(n_words > 0, ~is_closed, ~has_values)
        is_possible = np.where(self.is_word[:n], takes_words, has_values | (n_words == 0))
        grades = np.where(is_near | is_seen, TYPICAL, np.where(is_possible, POSSIBLE, UNFIT))
        return np.where(self.is_word[:n] | self.is_value[:n], grades, np.nan)


def beside(grid: Grid, rows: Array, others: Array) -> Kinds:
    """Return the kinds of a few rows, and below them those of the rows to judge them by."""
    return Kinds.of(grid.rows(np.append(rows, others[:_TOP_ROWS])), len(rows))


def are_like_headers(kinds: Kinds, n: int, least: int = 2) -> Array:
    """Mark those of the first rows that hold only words, which are strange to their columns."""
    grades = kinds.fit(n)
    is_strange = ((grades == UNFIT).sum(axis=1) >= least) & ~(grades == TYPICAL).any(axis=1)
    return is_strange & ~kinds.is_value[:n].any(axis=1)
