"""Guesses what a column of a table is: numbers, dates, a category, text, or nothing useful."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from maxmargin._data.cells import category_keys
from maxmargin._data.dates import is_date, is_month, read_times
from maxmargin._data.numerals import Numerals, are_codes, may_be_lists, unit_of, without_unit
from maxmargin._data.spellings import FEW, spellings_of, worked_out
from maxmargin._data.values import (
    as_lists,
    as_text,
    as_written,
    day_order,
    holds_vectors,
    is_ambiguous_date,
    is_dated,
    is_numeric,
)
from maxmargin._data.words import UNSPACED
from maxmargin._types import Floats

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|uuid|no\.?|nr\.?)$|^(id|unnamed)[\W_])|[a-z]I[dD]$|编号|序号"
)
_SAMPLE_ROWS = 100_000
_AMOUNT = r"\p{Sc}?\d[\d.,]*\s?[%kK\p{Sc}]?"
_BAND = rf"^(?:{_AMOUNT}\s?(?:-|\u2013|to)\s?{_AMOUNT}|{_AMOUNT}\s?\+)$"
_BOUND = rf"^[<>≤≥]=?\s?{_AMOUNT}$"
_MOST_BANDS = 20
_ANSWERS = r"^\d\d?(?:[,;] ?\d\d?)+$"
CODES = "its numbers are codes, with zeros in front"


class Guess(NamedTuple):
    role: str  # a key of CODINGS, or "dropped"
    why: str = ""


def sample_of(column: pl.Series) -> pl.Series:
    step = math.ceil(len(column) / _SAMPLE_ROWS)
    return column.gather_every(step) if step > 1 else column


def guess_role(column: pl.Series, missing: Collection[str] = ()) -> Guess:
    if is_numeric(column):
        return _guess_for_numbers(column.name, column.to_physical().cast(pl.Float64).to_numpy())
    if is_dated(column):
        return Guess("date")
    if column.dtype in (pl.Categorical, pl.Enum, pl.Boolean):
        return Guess("category")
    if holds_vectors(column) and _are_vectors(column.drop_nulls()):
        return Guess("vector")
    texts = spellings_of(sample := as_written(sample_of(column)))[0]
    if len(texts) <= min(FEW, sample.count() / 2) and worked_out(_are_plain_words, texts, missing):
        return Guess("category")
    cells = as_text(sample, missing).drop_nulls()
    if cells.is_empty():
        return Guess("dropped", "it is empty")
    if cells.str.starts_with("[").all() and _are_vectors(cells):
        return Guess("vector")
    return _guess_for_dates(cells) or _guess_for_numerals(cells, missing) or _guess_for_words(cells)


def _are_plain_words(texts: pl.Series, missing: Collection[str]) -> bool:
    cells = as_text(texts, missing).drop_nulls()
    is_value = is_date(cells) | is_month(cells) | cells.str.contains(r"^\[|^\d+:\d\d")
    are_words = Numerals.of(cells, missing).is_word.all() and not is_value.any()
    return bool(len(cells) and are_words and not unit_of(cells))


def _are_vectors(cells: pl.Series) -> bool:
    lists = as_lists(cells)
    lengths = lists.list.len()
    return lengths.n_unique() == 1 and lengths[0] > 1 and not lists.explode().has_nulls()


def _guess_for_dates(cells: pl.Series) -> Guess | None:
    if ":" in cells[0] and not read_times(cells).has_nulls():
        return Guess("time")
    if is_date(cells).sum() < 0.8 * len(cells) and not is_month(cells).all():
        return None
    if day_order(cells) is None and is_ambiguous_date(cells).any():
        return Guess("dropped", "its dates may be day/month or month/day; write them as 2024-12-31")
    return Guess("date")


def _guess_for_numerals(cells: pl.Series, missing: Collection[str]) -> Guess | None:
    unit = unit_of(cells)
    read = Numerals.of(without_unit(cells, unit) if unit else cells, missing)
    n_numbers, words = int(read.is_number.sum()), cells.filter(read.is_word)
    if not n_numbers:
        return None
    if words.is_empty():
        if are_codes(cells, read) and _guess_for_words(cells).role == "category":
            return Guess("category", CODES)
        if may_be_lists(cells, read):
            example = cells.filter(cells.str.contains(","))[0]
            return Guess("category", f'"{example}" may be two answers, and not a decimal')
        return Guess("number") if unit else _guess_for_numbers(cells.name, read.values)
    if words.str.contains(_ANSWERS).all():
        return Guess("category", f'"{words[0]}" is several answers')
    is_band = words.str.contains(_BAND)
    are_bands = is_band.any() and (is_band | words.str.contains(_BOUND)).all()
    if are_bands and cells.n_unique() <= _MOST_BANDS:
        return Guess("category", f'"{words.filter(is_band)[0]}" is a band, and not a number')
    # A few words among numbers are mistakes, which reading the column as numbers will report.
    are_rare = len(words) <= max(1, n_numbers / 4)
    are_placeholders = words.n_unique() <= 3 and cells.n_unique() > 13
    is_number = not unit and n_numbers > len(words) and (are_rare or are_placeholders)
    return Guess("number") if is_number else None


def _guess_for_numbers(name: str, values: Floats) -> Guess:
    if not len(numbers := values[~np.isnan(values)]):
        return Guess("dropped", "it is empty")
    are_whole = np.isfinite(numbers).all() and (numbers == numbers.round()).all()
    may_be_id = len(numbers) >= 4 and are_whole and (_ID_NAME.search(name) or _may_count(numbers))
    if may_be_id and len(np.unique(numbers)) >= 0.95 * len(numbers):
        return Guess("dropped", "it is an id, different on nearly every row")
    return Guess("number")


def _may_count(numbers: Floats) -> bool:
    """Say whether whole numbers may count the rows. A few ages can all differ by chance."""
    n, reach = len(numbers), np.ptp(numbers)
    is_chance = n < 100 and reach >= n and (np.diff(numbers) < 0).any()
    return bool(n >= 20 and reach <= 2.5 * n and not is_chance)


def _guess_for_words(cells: pl.Series) -> Guess:
    n_distinct = category_keys(cells).n_unique()
    is_varied = n_distinct > max(20, len(cells) / 2) or 4 <= len(cells) <= n_distinct / 0.9
    n_words = cells.str.count_matches(r"\S+") + cells.str.count_matches(f"[{UNSPACED}]") * 0.7
    if n_words.to_numpy().mean() >= 5 and (is_varied or n_distinct > 100):
        return Guess("text")
    if is_varied:
        return Guess("dropped", "it is a name or an id, different on most rows")
    return Guess("category")
