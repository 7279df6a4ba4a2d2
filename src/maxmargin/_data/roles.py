"""Guesses what each column of a table is: a number, a date, a category, text, or nothing useful."""

import math
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from maxmargin._data.cells import category_keys
from maxmargin._data.dates import is_date
from maxmargin._data.numerals import Numerals
from maxmargin._data.values import as_text, day_order, is_ambiguous_date
from maxmargin._data.words import UNSPACED

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|uuid|no\.?|nr\.?)$|^(id|unnamed)[\W_])|[a-z]I[dD]$|编号|序号"
)
_SAMPLE_ROWS = 100_000


class Guess(NamedTuple):
    role: str  # "number", "date", "category", "text" or "dropped"
    why: str = ""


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
        if day_order(cells) is None and is_ambiguous_date(cells).any():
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
