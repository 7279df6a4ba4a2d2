"""Infers what each column of a table is, and what it takes to read new cells as these are read."""

import math
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data.cells import category_keys
from maxmargin._data.cycles import cycles_of
from maxmargin._data.dates import (
    is_date,
    is_month,
    is_period,
    may_start_with_year,
    pivot_of,
    read_dates,
    read_times,
)
from maxmargin._data.durations import read_durations
from maxmargin._data.numerals import (
    Numerals,
    are_bits,
    are_codes,
    may_be_lists,
    sign_of,
    unit_of,
    without_unit,
)
from maxmargin._data.schema import Column
from maxmargin._data.spellings import FEW, spellings_of, worked_out
from maxmargin._data.values import (
    as_days,
    as_lists,
    as_text,
    as_written,
    day_order,
    holds_vectors,
    is_ambiguous_date,
    is_dated,
    is_numeric,
    zone_of,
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
_VECTOR = r"^(?:[\w.]*\()?[\[({]|^[-+]?\d*\.\d[\d.,;\seE+-]+$|^\d{2,3}/\d{2,3}$"
_UNREAD = {  # These differ on most rows, and yet are no names.
    r"^[-+]?\d[\d.,]*(?: \p{L}{1,4}|\.\d+\p{L}{1,4})?$": "numbers with several units or marks",
    r"^\d\d?\.?[- ]\p{L}{3,}\.?[- ]\d{4}$": "dates whose months are not in English",
}
_CUT_SHORT = r"^[^\[]{0,12}\[[\d.,\seE+-]*\d[\d.,\seE+-]*\s\.\.\.[,\s]"


def _named(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))(?i:{words})(?i:s?)(?![a-z])")


_YEAR_NAME = _named("year|yr|jahr|año|ano|année|anno|年")
_DAY_NAME = _named("date|datum|fecha|日期")
_DATE_NAME = _named("date|datum|fecha|day|month|period|time|timestamp|ts|epoch|at|日期")
_MEASURE_NAME = _named("age|year|day|week|month|hour|minute|second|time|dose|size|count|edad|alter")
# Unix time, in seconds or milliseconds, and a spreadsheet's days. Each has what such a column is
# called, its ticks in a day, and its day 0.
_COUNTED_DATES = [(_DATE_NAME, 86_400, 0), (_DATE_NAME, 86_400_000, 0), (_DAY_NAME, 1, -25_569)]
_COUNTED_DAYS = 3650, 47_500  # from 1980 to 2100


def infer(values: pl.Series, given: Column, day_first: bool | None, decimal: str | None) -> Column:
    """Return a column's description, given what has been said of it. That may include its role."""
    missing = given.get("missing", ())
    column = given if "role" in given else given | guess_role(values, missing)
    role, sample = column["role"], sample_of(values)
    if role == "date":
        return _with_dates(column, values, day_first)
    if role == "time":
        return column | {"cycles": ["hour"]}
    if role == "duration" and values.dtype == pl.String:
        colons = as_text(values, missing).str.count_matches(":").drop_nulls()
        return column | {"colons": sorted(colons.unique())}
    if role == "vector":
        lengths = as_lists(sample, missing, column.get("are_bits", False)).list.len()
        return column | {"width": lengths.drop_nulls()[0]}
    if role in ("category", "text"):
        return column | {"is_written": values.dtype == pl.String}
    if role != "number" or is_numeric(values):
        return column
    unit = unit_of(cells := as_text(sample, missing))
    read = Numerals.of(without_unit(cells, unit) if unit else cells)
    found = {"unit": unit, "decimal": read.mark or decimal, "sign": sign_of(cells, read)[0]}
    return column | {name: value for name, value in found.items() if value}


def _with_dates(column: Column, values: pl.Series, day_first: bool | None) -> Column:
    cells = as_text(sample := sample_of(values), column.get("missing", ())).drop_nulls()
    if day_first is None and may_start_with_year(cells):
        raise ValueError(
            f'the dates in column "{values.name}", such as {cells[0]}, may start with their year. '
            f"If so, write it with four digits. If not, pass {option('day_first', True)}."
        )
    day_first = day_order(values) if day_first is None else day_first
    if day_first is None and (is_unclear := is_ambiguous_date(cells)).any():
        raise ValueError(
            f'the dates in column "{values.name}", such as {cells[int(is_unclear.argmax())]}, may '
            f"be day/month or month/day. Say which, with {option('day_first', True)} or "
            f"{option('day_first', False)}."
        )
    column = column | {"day_first": day_first, "zone": zone_of(sample), "is_held": True}
    column["pivot"] = pivot_of(cells)
    cycles = cycles_of(as_days(values, column))
    return column | {"cycles": cycles, "are_months": is_month(cells).all()}


def _role(role: str, why: str = "", **more: Any) -> Column:
    return {"role": role, "why": why, **more}


def sample_of(column: pl.Series) -> pl.Series:
    step = math.ceil(len(column) / _SAMPLE_ROWS)
    return column.gather_every(step) if step > 1 else column


def guess_role(column: pl.Series, missing: Collection[str] = ()) -> Column:
    """The "role" is a key of CODINGS, or "dropped". An odd one has its reason in "why"."""
    if column.dtype == pl.Duration:
        return _role("duration")
    if is_numeric(column):
        return _guess_for_numbers(column.name, column.cast(pl.Float64).to_numpy())
    if is_dated(column):
        return _role("date")
    if column.dtype in (pl.Categorical, pl.Enum, pl.Boolean):
        return _role("category")
    if holds_vectors(column) and _are_vectors(column.drop_nulls()):
        return _role("vector")
    texts = spellings_of(sample := as_written(sample_of(column)))[0]
    is_few = len(texts) <= min(FEW, sample.count() / 2)
    if is_few and worked_out(_are_plain_words, texts, tuple(missing)):
        return _role("category")
    cells = as_text(sample, missing).drop_nulls()
    if cells.is_empty():
        return _role("dropped", "it is empty")
    if are_bits(cells):
        return _role("vector", are_bits=True, is_written=True)
    return (
        _guess_for_dates(cells)
        or _guess_for_numerals(cells, missing)
        or _guess_for_amounts(cells)
        or _guess_for_words(cells, len(sample))
    )


def _are_plain_words(texts: pl.Series, missing: Collection[str]) -> bool:
    cells = as_text(texts, missing).drop_nulls()
    is_value = is_date(cells) | is_period(cells) | cells.str.contains(rf"{_VECTOR}|^\d+:\d\d")
    is_value |= read_durations(cells).is_not_null()
    are_words = Numerals.of(cells, missing).is_word.all() and not is_value.any()
    return bool(len(cells) and are_words and not unit_of(cells))


def _are_vectors(cells: pl.Series) -> bool:
    lists = as_lists(cells)
    lengths = lists.list.len()
    return lengths.n_unique() == 1 and lengths[0] > 1 and not lists.explode().has_nulls()


def _guess_for_dates(cells: pl.Series) -> Column | None:
    if ":" in cells[0] and not read_times(cells).has_nulls():
        return _role("time")
    if cells.str.contains(r"^(?:1899-12-31|1900-01-\d\d) ").all():  # as a workbook has them
        return _role("duration")
    are_dates = is_date(cells).sum() >= 0.8 * len(cells) or is_period(cells).all()
    return _role("date") if are_dates else None


def _guess_for_amounts(cells: pl.Series) -> Column | None:
    """Tell the vectors and the durations. A look at the top spares prose the work."""
    if cells.head(20).str.contains(_VECTOR).all():
        if (is_cut := cells.str.contains(_CUT_SHORT)).any():
            raise ValueError(
                f'the vectors in column "{cells.name}" were cut short with "..." when they were '
                f'written, as in "{cells.filter(is_cut)[0][:80]}". Write each with .tolist(), or '
                "save the table as Parquet."
            )
        if _are_vectors(cells):
            return _role("vector")
    if not read_durations(cells.head(20)).count():
        return None
    return _role("duration") if read_durations(cells).count() >= 0.8 * len(cells) else None


def _guess_for_numerals(cells: pl.Series, missing: Collection[str]) -> Column | None:
    unit = unit_of(cells)
    read = Numerals.of(without_unit(cells, unit) if unit else cells, missing)
    n_numbers, words = int(read.is_number.sum()), cells.filter(read.is_word)
    if not n_numbers:
        return None
    if words.is_empty():
        if are_codes(cells, read) and not _are_unique(category_keys(cells)):
            return _role("category", CODES)
        if may_be_lists(cells, read):
            example = cells.filter(cells.str.contains(","))[0]
            return _role("category", f'"{example}" may be two answers, and not a decimal')
        return _role("number") if unit else _guess_for_numbers(cells.name, read.values)
    if words.str.contains(_ANSWERS).all():
        return _role("category", f'"{words[0]}" is several answers')
    is_band = words.str.contains(_BAND)
    are_bands = is_band.any() and (is_band | words.str.contains(_BOUND)).all()
    if are_bands and cells.n_unique() <= _MOST_BANDS:
        return _role("category", f'"{words.filter(is_band)[0]}" is a band, and not a number')
    # A few words among numbers are mistakes, which reading the column as numbers will report.
    are_rare = len(words) <= max(1, n_numbers / 4)
    are_placeholders = words.n_unique() <= 3 and cells.n_unique() > 13
    is_number = not unit and ((are_rare and n_numbers > len(words)) or are_placeholders)
    return _role("number") if is_number else None


def _guess_for_numbers(name: str, values: Floats) -> Column:
    if not len(numbers := values[~np.isnan(values)]):
        return _role("dropped", "it is empty")
    if not np.isfinite(numbers).all():
        return _role("number")
    low, high, are_whole = numbers.min(), numbers.max(), (numbers == numbers.round()).all()
    first, last = _COUNTED_DAYS
    for name_form, ticks, origin in _COUNTED_DATES if low > 1e4 else ():
        if first < low / ticks + origin and high / ticks + origin < last and name_form.search(name):
            return _role("date", ticks=ticks, origin=origin)
    if are_whole and low >= 1e5 and not _ID_NAME.search(name) and _are_compact_dates(name, numbers):
        return _role("date")
    if are_whole and low >= 1900 and high <= 2100 and _YEAR_NAME.search(name):
        return _role("number", is_held=True)
    if are_whole and _is_id(name, numbers):
        return _role("dropped", "it is an id, different on nearly every row")
    return _role("number", is_held=True) if _is_clock(numbers) else _role("number")


def _is_clock(numbers: Floats) -> bool:
    """What rises evenly from row to row will go on rising, as dates do."""
    if len(numbers) < 20 or not numbers[0] < numbers[1] < numbers[2] < numbers[3]:
        return False
    steps = np.diff(numbers)
    return bool(steps.min() > 0 and steps.max() <= 3 * np.median(steps))


def _are_compact_dates(name: str, numbers: Floats) -> bool:
    """Few other numbers look like 20240131 or 202401, and hardly a dozen in a row."""
    if numbers.max() >= 1e8 or not all(numbers[:20] % 100 <= 31):
        return False
    texts = pl.Series(np.unique(numbers).astype(int)).cast(pl.String)
    is_likely = _DATE_NAME.search(name) or len(texts) > 12
    return bool(is_likely) and not read_dates(texts, True)[0].has_nulls()


def _is_id(name: str, numbers: Floats) -> bool:
    """Its name says so, or it counts the rows. A few dozen ages may be as close together."""
    n, reach = len(numbers), np.ptp(numbers)
    counts = n >= 20 and reach <= 2.5 * n and (n >= 100 or (reach < n and 0 <= numbers.min() <= 1))
    may_be = _ID_NAME.search(name) or (counts and not _MEASURE_NAME.search(name))
    return bool(may_be and n >= 4 and len(np.unique(numbers)) >= 0.95 * n)


def _are_unique(keys: pl.Series) -> bool:
    return 4 <= len(keys) <= keys.n_unique() / 0.9


def _guess_for_words(cells: pl.Series, n_rows: int) -> Column:
    keys = category_keys(cells)
    distinct, are_unique = keys.unique(), _are_unique(keys)
    are_varied = are_unique or len(distinct) > min(100, max(20, len(cells) / 2))
    n_words = cells.str.count_matches(r"\S+") + cells.str.count_matches(f"[{UNSPACED}]") * 0.7
    # Several answers to one question make many more lists than there are answers.
    answers = distinct.str.extract_all(r"[^,;| ][^,;|]*").explode()
    if (are_varied and n_words.to_numpy().mean() >= 5) or (
        len(distinct) > 2 * answers.n_unique() and not answers.str.contains(r"^\d+$").any()
    ):
        return _role("text")
    for form, what in _UNREAD.items() if are_varied else ():
        if cells.str.contains(form).sum() >= 0.9 * len(cells):
            raise ValueError(
                f'column "{cells.name}" holds {what}, such as "{cells[0]}" and "{cells[-1]}". '
                f"Write them plainly, or pass {option('drop', cells.name)} or "
                f"{option('categorical', cells.name)}."
            )
    if are_unique and len(cells) > n_rows / 4:
        return _role("dropped", "it is a name or an id, different on most rows")
    return _role("category")
