"""Guesses what each column of a table is: a number, a date, a category, text, or nothing useful."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from maxmargin._data.cells import category_keys, without_missing
from maxmargin._data.dates import is_date, read_dates
from maxmargin._data.header import positional_names
from maxmargin._data.numerals import Numerals
from maxmargin._data.words import UNSPACED
from maxmargin._types import Data
from maxmargin.errors import _CellError

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|uuid|no\.?|nr\.?)$|^(id|unnamed)[\W_])|[a-z]I[dD]$|编号|序号"
)
_SAMPLE_ROWS = 100_000
_LARGEST = 1e140  # Sums of squares must stay finite.


class Guess(NamedTuple):
    role: str  # "number", "date", "category", "text" or "dropped"
    why: str = ""


def as_frame(X: Data) -> pl.DataFrame:
    """Accept a Polars or pandas frame, a dict of columns, or a 2-D array."""
    if isinstance(X, pl.DataFrame):
        return X
    if scipy.sparse.issparse(X):
        raise TypeError(
            "TableEncoder takes a table, not sparse data. Give that to the SVM as it is."
        )
    if hasattr(X, "items") and getattr(X, "ndim", 2) == 2:
        names = [str(name) for name, _ in X.items()]
        if len(set(names)) < len(names):
            raise ValueError("Two columns have the same name. Rename one.")
        return pl.DataFrame([_as_series(str(name), values) for name, values in X.items()])
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise ValueError(
            f"A table needs rows and columns, but X has shape {array.shape}. Reshape your data."
        )
    return pl.DataFrame(list(map(_as_series, positional_names(array.shape[1]), array.T)))


def _as_series(name: str, values: Any) -> pl.Series:
    array = np.asarray(values, dtype=object if isinstance(values, list) else None)
    if array.dtype.kind in "Mm":  # Polars takes only some units of time.
        series = pl.Series(name, array.astype(f"{array.dtype.kind}8[us]"))
    elif array.dtype.kind in "biuf":
        series = pl.Series(name, array)
    else:
        texts = [None if value is None else str(value) for value in array.tolist()]
        series = pl.Series(name, texts, pl.String).replace("NaT", None)
    is_categorical = str(getattr(values, "dtype", "")) == "category"
    return series.cast(pl.String).cast(pl.Categorical) if is_categorical else series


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
            column, _is_ambiguous_date(cells), "dates, which must read one way, as 2024-12-31 does"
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


def _is_ambiguous_date(cells: pl.Series) -> pl.Series:
    return (read_dates(cells, True) != read_dates(cells, False)).fill_null(False)


def _refuse(column: pl.Series, is_wrong: pl.Series, kind: str) -> None:
    if is_wrong.any():
        row, name = is_wrong.arg_true()[0], column.name
        problem = f'column "{name}" holds "{column[row]}", but it is a column of {kind}.'
        raise _CellError(row, name, problem)


def guess_role(column: pl.Series) -> Guess:
    if column.dtype in (pl.Date, pl.Datetime):
        return Guess("date")
    if column.dtype in (pl.Categorical, pl.Enum, pl.Boolean):
        return Guess("category")
    if column.dtype.is_numeric() or column.dtype == pl.Duration:
        numbers = column.to_physical().cast(pl.Float64).fill_nan(None)
        return _guess_for_numbers(column.name, numbers.drop_nulls())
    cells = as_text(column.gather_every(math.ceil(len(column) / _SAMPLE_ROWS))).drop_nulls()
    if cells.is_empty():
        return Guess("dropped", "it is empty")
    if is_date(cells).sum() >= 0.8 * len(cells):
        if day_order(cells) is None and _is_ambiguous_date(cells).any():
            return Guess(
                "dropped", "its dates may be day/month or month/day; write them as 2024-12-31"
            )
        return Guess("date")
    read = Numerals.of(cells)
    n_numbers, words = int(read.is_number.sum()), cells.filter(read.is_word)
    # A few words among numbers are mistakes, which reading the column as numbers will report.
    are_rare = len(words) <= max(1, n_numbers / 4)
    are_placeholders = words.n_unique() <= 3 and cells.n_unique() > 13
    if n_numbers > len(words) and (are_rare or are_placeholders):
        if len(words):
            return Guess("number")
        return _guess_for_numbers(column.name, pl.Series(read.values).drop_nans())
    return _guess_for_words(cells)


def _guess_for_numbers(name: str, values: pl.Series) -> Guess:
    if values.is_empty():
        return Guess("dropped", "it is empty")
    numbers = values.to_numpy()
    if len(numbers) >= 4 and np.isfinite(numbers).all() and (numbers == numbers.round()).all():
        is_dense = len(numbers) >= 20 and np.ptp(numbers) <= 2.5 * len(numbers)
        if (is_dense or _ID_NAME.search(name)) and values.n_unique() >= 0.95 * len(numbers):
            return Guess("dropped", "it is an id, different on nearly every row")
    return Guess("number")


def _guess_for_words(cells: pl.Series) -> Guess:
    n_distinct = category_keys(cells).n_unique()
    is_varied = n_distinct > max(20, len(cells) / 2) or 4 <= len(cells) <= n_distinct / 0.9
    n_words = cells.str.count_matches(r"\S+") + cells.str.count_matches(f"[{UNSPACED}]") * 0.7
    if n_words.to_numpy().mean() >= 5 and (is_varied or n_distinct > 100):
        return Guess("text")
    if is_varied:
        return Guess("dropped", "it is a name or an id, different on most rows")
    return Guess("category")
