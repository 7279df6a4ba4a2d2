"""Reads a column as text, numbers or dates."""

import numpy as np
import polars as pl

from maxmargin._data.cells import without_missing
from maxmargin._data.dates import read_dates
from maxmargin._data.numerals import Numerals
from maxmargin.errors import _CellError

_LARGEST = 1e140  # Sums of squares must stay finite.


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise ValueError(f'Column "{column.name}" holds {column.dtype}, not plain values. Drop it.')
    if column.dtype == pl.Duration:
        column = column.to_physical()
    return without_missing(column.cast(pl.String))


def as_numbers(column: pl.Series) -> pl.Series:
    """Return floats, with null for missing values, or raise an error at the first other cell."""
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = column.cast(pl.Float64)
    else:
        read = Numerals.of(cells := as_text(column))
        numbers = pl.Series(column.name, read.values)
        _refuse(
            column, pl.Series(read.is_word | (read.is_number & np.isnan(read.values))), "numbers"
        )
        if read.mark is None:
            is_unclear = pl.Series(read.is_ambiguous) & cells.str.contains(",")
            _refuse(column, is_unclear, "numbers with a clear decimal mark")
    numbers = numbers.fill_nan(None)
    _refuse(column, numbers.abs() > _LARGEST, "finite numbers")
    return numbers


def as_days(column: pl.Series, day_first: bool | None) -> pl.Series:
    """Return days since 1970. If `day_first` is None, the dates must settle it themselves."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime("us")).to_physical() / 86_400e6
    cells = as_text(column)
    order = day_order(cells) if day_first is None else day_first
    if order is None:
        _refuse(
            column, is_ambiguous_date(cells), "dates, which must read one way, as 2024-12-31 does"
        )
    days = read_dates(cells, order is not False)
    kind = {None: "dates", True: "day/month dates", False: "month/day dates"}[order]
    _refuse(column, days.is_null() & cells.is_not_null(), kind)
    return days


def day_order(column: pl.Series) -> bool | None:
    """Say whether days come before months, or return None if no date shows that."""
    if column.dtype in (pl.Date, pl.Datetime):
        return None
    by_day, by_month = (read_dates(as_text(column), order).count() for order in (True, False))
    return None if by_day == by_month else by_day > by_month


def is_ambiguous_date(cells: pl.Series) -> pl.Series:
    return (read_dates(cells, True) != read_dates(cells, False)).fill_null(False)


def _refuse(column: pl.Series, is_wrong: pl.Series, kind: str) -> None:
    if is_wrong.any():
        row, name = is_wrong.arg_true()[0], column.name
        problem = f'column "{name}" holds "{column[row]}", but it is a column of {kind}.'
        raise _CellError(row, name, problem)
