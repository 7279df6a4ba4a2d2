"""Finds the rows that sum up other rows."""

from collections.abc import Collection

import numpy as np
import polars as pl

from maxmargin._data.grid import Grid
from maxmargin._data.numerals import Numerals
from maxmargin._types import Array, Floats

_SUMS = (
    r"totals?|totale|totaal|sum|summe|gesamt|ergebnis|suma|somme|итого|всего|overall"
    r"|(?:carried|brought) forward"
)
_MEANS = r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio"
_MEAN_LABEL = rf"(?i)\b(?:{_MEANS})\b|平均"
_LABEL = rf"{_MEAN_LABEL}|\b(?:sub|zwischen)?(?:{_SUMS})\b|[合总總小][计計]"
_PLAIN_LABEL = rf"(?i)^(?:grand |overall )?(?:{_LABEL})\W*$"
_STATISTICS = (
    r"s\.?d|std\.? ?(?:dev)?|standard deviation|variance|median|m(?:in|ax)(?:imum)?|count|n"
)
_STATISTIC = rf"(?i)^(?:{_MEANS}|{_SUMS}|{_STATISTICS})\W*$"
_FEWEST_PARTS, _SAMPLE = 8, 50  # rows whose sum is hardly another row by chance
_LONGEST_LABEL, _LARGEST_GROUP = 40, 1000
_ROUNDING = 1e-3  # The parts may have been rounded for display.


def find_totals(grid: Grid, missing: Collection[str], is_part: bool) -> Array:
    """Mark the rows that hold sums or means. If `is_part`, earlier rows are not at hand."""
    is_total = np.zeros(len(grid), bool)
    if len(grid) < 4:
        return is_total
    firsts = grid.texts.gather(grid.places[np.arange(len(grid)), grid.is_filled.argmax(axis=1)])
    if 0 < (n := _n_statistics(firsts.tail(12))) < len(grid) / 2:
        return np.append(find_totals(grid.rows(slice(-n)), missing, is_part), [True] * n)
    is_called = _called(grid, firsts)
    if is_called.sum() > len(grid) / 2:  # Then the word is data.
        is_called[:] = False
    is_total[_subtotals(grid, missing)] = True
    is_called |= is_total
    is_summary, (is_first_large, is_last_large) = is_called.copy(), _are_ends_large(grid)
    is_summary[-1] |= is_last_large or _lacks_label(grid)
    is_summary[0] |= is_first_large and not is_called.any()  # It may be a part of those sums.
    if not is_summary.any():
        return is_total
    columns = Numerals.of(grid.stacked(), missing).split(grid.width)
    numbers = np.column_stack([column.values for column in columns])
    numbers[~np.isfinite(numbers)] = np.nan
    parts = np.where(is_summary[:, None], np.nan, numbers)
    whole, start = _Parts(parts), 0
    for row in np.flatnonzero(is_summary):
        total, is_last = numbers[row], row == len(grid) - 1
        fits = whole.add_up_to(total) | _Parts(parts[start:row]).add_up_to(total)
        if start and not fits.any() and is_called.sum() <= 200:  # A sum may be carried on.
            fits = _Parts(parts[:row]).add_up_to(total)
        n_numbers = np.count_nonzero(np.abs(total) > 0)
        most_fit = fits.sum() > n_numbers / 2
        if not is_called[row]:  # Then the numbers alone must make the case.
            is_total[row] = fits.any() and (fits | whole.have_mean(total))[np.abs(total) > 0].all()
        elif is_summary[row:].all():  # Only the rows at the end are taken for means.
            is_beyond = is_part and is_last and (np.abs(total) > whole.size).any()
            is_plain = bool(grid.rows([row]).stacked().str.contains(_PLAIN_LABEL).any())
            is_mean = whole.average(total) and (is_plain or n_numbers > 1)
            is_beyond |= is_plain and len(grid) > _FEWEST_PARTS and (total > whole.size / 2).any()
            is_total[row] |= most_fit or (is_plain and fits.any()) or is_mean or is_beyond
        else:
            is_total[row] |= most_fit
        start = int(row) + 1
    return is_total


def _subtotals(grid: Grid, missing: Collection[str]) -> list[int]:
    """Whatever their labels, find rows that each add up those since the last, down to the end."""

    def numbers_in(rows: slice) -> Floats:
        some = grid.rows(rows).columns(slice(_SAMPLE))
        values = np.array(
            [c.values for c in Numerals.of(some.stacked(), missing).split(some.width)]
        )
        return np.nan_to_num(values.T, posinf=0, neginf=0)

    def first_sum(numbers: Floats) -> int:
        with np.errstate(all="ignore"):
            fits = np.abs(numbers.cumsum(axis=0) - 2 * numbers) < _ROUNDING * np.abs(numbers)
        fits &= (numbers != 0).cumsum(axis=0) > 2  # A copy of one number is no sum.
        return int((fits.sum(axis=1) > np.count_nonzero(numbers, axis=1) / 2).argmax())

    if len(grid) < 2 * _FEWEST_PARTS or not first_sum(numbers_in(slice(_LARGEST_GROUP))):
        return []
    numbers, found = numbers_in(slice(None)), [-1]
    while len(rest := numbers[found[-1] + 1 :][:_LARGEST_GROUP]) and (row := first_sum(rest)):
        found.append(found[-1] + 1 + row)
    # A grand total may follow. Sums that recur are a cycle, such as 1, 2, 3, 1, 2, 3.
    n_distinct = len(np.unique(numbers[sums := found[1:]], axis=0))
    return sums if len(rest) <= 2 and n_distinct > max(1, 0.7 * len(sums)) else []


def _n_statistics(last: pl.Series) -> int:
    """Several statistics at the end vouch for each other, though Max alone may be a person."""
    is_named = last.str.contains(_STATISTIC).to_numpy()
    for start in np.flatnonzero(is_named).tolist():
        own = last[start:]
        least = 0.6 if own.head(1).str.contains(_LABEL).all() else 1
        if len(own) > 1 and is_named[start:].mean() >= least and own.is_unique().all():
            return 0 if own.is_in(last[:start].to_list()).any() else len(own)
    return 0


def _are_ends_large(grid: Grid) -> Array:
    """Say of the first row, and of the last, whether it may be a total under any other name."""
    if len(grid) <= _FEWEST_PARTS + 1:
        return np.zeros(2, bool)
    others = np.arange(1, len(grid) - 1, 1 + len(grid) // _SAMPLE)
    some = grid.rows(np.append([0, -1], others)).columns(slice(_SAMPLE))
    sizes = np.abs([own.values for own in Numerals.of(some.stacked()).split(some.width)]).T
    are_parts = np.count_nonzero(sizes[2:] > 0, axis=0) >= _FEWEST_PARTS
    with np.errstate(over="ignore"):
        return (are_parts & (sizes[:2] > 0.99 * np.nansum(sizes[2:], axis=0))).any(axis=1)


def _called(grid: Grid, firsts: pl.Series) -> Array:
    """Mark the rows that are labelled as totals or means."""
    is_called = _are_labels_in_column(firsts)
    # At the end, where totals mostly are, it is cheap to seek the label in every column.
    has_label = _are_labels(grid.rows(slice(-3, None)).stacked()).reshape(-1, 3).any(axis=1)
    for k in np.flatnonzero(has_label):
        is_called[-3:] |= _are_labels_in_column(grid.texts.gather(grid.places[:, k]))[-3:]
    return is_called


def _are_labels_in_column(cells: pl.Series) -> Array:
    """Subtotals recur, but an "average" that does is a grade."""
    found = cells.filter(are_labels := _are_labels(cells))
    are_labels[are_labels] = ~(found.str.contains(_MEAN_LABEL) & found.is_duplicated()).to_numpy()
    return are_labels


def _are_labels(cells: pl.Series) -> Array:
    are_labels = cells.str.contains(_LABEL) & (cells.str.len_chars() < _LONGEST_LABEL)
    return are_labels.fill_null(False).to_numpy(writable=True)


def _lacks_label(grid: Grid) -> bool:
    """Say whether the last row leaves out its first cell, or all the words that others have."""
    if not (is_gap := grid.is_filled[-4:-1].all(axis=0) & ~grid.is_filled[-1]).any():
        return False
    is_word = Numerals.of(grid.rows(slice(-2, None)).stacked()).is_word.reshape(-1, 2)
    return bool(is_gap[0] or (is_word[is_gap, 0].any() and not is_word[:, 1].any()))


class _Parts:
    def __init__(self, numbers: Floats) -> None:
        self.sum, self.size = np.nansum(numbers, axis=0), np.nansum(np.abs(numbers), axis=0)
        self._counts = np.count_nonzero(~np.isnan(numbers), axis=0)
        self._are_several = np.count_nonzero(np.abs(numbers) > 0, axis=0) >= 2

    def add_up_to(self, total: Floats) -> Array:
        return self._are_several & (np.abs(self.sum - total) < _ROUNDING * np.abs(total))

    def average(self, means: Floats) -> bool:
        is_given = self._are_several & ~np.isnan(means)
        return bool(is_given.any() and self.have_mean(means)[is_given].all())

    def have_mean(self, means: Floats) -> Array:
        return np.abs(self.sum - means * self._counts) <= 20 * _ROUNDING * self.size
