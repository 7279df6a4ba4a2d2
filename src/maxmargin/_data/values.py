"""Reads a column as text, numbers, vectors or dates. Among numbers, NaN stands for a gap."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from maxmargin._arrays import LARGEST_VALUE
from maxmargin._caller import option
from maxmargin._data.cells import missing_numbers, without_missing
from maxmargin._data.dates import PIVOT, is_date, read_dates, read_times
from maxmargin._data.durations import read_durations
from maxmargin._data.numerals import Numerals, is_currency, sign_of, without_unit
from maxmargin._types import Array, Floats
from maxmargin.errors import _CellError

_IN_RANGE = f"finite numbers of at most {LARGEST_VALUE:.0e}"
_DAY = 86_400e6  # in microseconds
# What Python prints around numbers, as in np.float32(0.5) and tensor([0.5], device='cpu').
_WRAPPING = r"[A-Za-z_][\w.]*\(|\w+=[^,)]*"


def is_numeric(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Duration


def is_dated(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)


def holds_vectors(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric()


def as_text(column: pl.Series, missing: Collection[str] = ()) -> pl.Series:
    return without_missing(as_written(column), missing)


def as_written(column: pl.Series) -> pl.Series:
    if holds_vectors(column):
        return "[" + column.cast(pl.List(pl.String)).list.join(", ") + "]"
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise ValueError(f'Column "{column.name}" holds {column.dtype}, not plain values. Drop it.')
    if column.dtype == pl.Duration:
        column = column.to_physical()
    return column.cast(pl.String)


def as_numbers(column: pl.Series, spelling: Mapping[str, Any] | None = None) -> Floats:
    """`spelling` may hold what training found: "missing", "unit", "decimal" and "sign"."""
    spelling = spelling or {}
    missing = spelling.get("missing", ())
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = column.cast(pl.Float64).to_numpy()
        if sentinels := missing_numbers(missing):
            numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
    else:
        numbers = _from_text(column, missing, spelling)
    _refuse(column, np.abs(numbers) > LARGEST_VALUE, _IN_RANGE)
    return numbers


def _from_text(column: pl.Series, missing: Collection[str], spelling: Mapping[str, Any]) -> Floats:
    unit, usual_mark = spelling.get("unit"), spelling.get("decimal")
    cells = as_text(column, missing)
    read = Numerals.of(without_unit(cells, unit) if unit else cells, missing)
    sign = spelling.get("sign", "")
    if "edition" in spelling:
        own, is_other = sign_of(cells, read)
        sign = sign or own
        _refuse(column, is_other | (read.has_sign & (own != sign)), f"numbers in {sign}")
    numbers = read.by(mark := read.mark or usual_mark or ".", is_currency(sign))
    kind = f"numbers in {unit}" if unit else "numbers"
    _refuse(column, read.is_word, kind)
    _refuse(column, read.misfits(mark), f'{kind} with the decimal mark "{mark}"')
    if not (read.mark or usual_mark):
        is_unclear = read.is_ambiguous & cells.str.contains(",").fill_null(False).to_numpy()
        _refuse(column, is_unclear, f"{kind}, whose decimal mark {option('decimal')} must name")
    return numbers


def as_lists(column: pl.Series, missing: Collection[str] = (), are_bits: bool = False) -> pl.Series:
    """Return lists of floats. Text is read as Python prints a list or an array, or bare."""
    if not holds_vectors(column):
        cells = as_text(column, missing).str.replace_all(_WRAPPING, "")
        column = cells.str.extract_all("." if are_bits else r"[^\s,;/\[\](){}]+")
    return column.cast(pl.List(pl.Float64), strict=False)


def as_vectors(column: pl.Series, spelling: Mapping[str, Any]) -> Floats:
    width, are_bits = spelling["width"], spelling.get("are_bits", False)
    lists = as_lists(column, spelling.get("missing", ()), are_bits)
    kind = f"strings of {width} bits" if are_bits else f"vectors of {width} numbers"
    lengths = lists.list.len().fill_null(0).to_numpy()
    _refuse(column, (lengths != 0) & (lengths != width), kind)
    vectors = np.full((len(column), width), np.nan)
    if lengths.any():
        vectors[lengths > 0] = lists.filter(lengths > 0).list.to_array(width).to_numpy()
    _refuse(column, (lengths > 0) & ~(np.abs(vectors) <= LARGEST_VALUE).all(axis=1), kind)
    return vectors


def as_times(column: pl.Series, missing: Collection[str] = ()) -> Floats:
    """Return times of day as fractions of a day."""
    times = read_times(cells := as_text(column, missing))
    _refuse(column, (times.is_null() & cells.is_not_null()).to_numpy(), "times of day")
    return times.to_numpy()


def as_seconds(column: pl.Series, spelling: Mapping[str, Any]) -> Floats:
    """45:07 may be hours or minutes, so a clock must have as many "colons" as training's had."""
    if column.dtype == pl.Duration:
        return as_numbers(column)
    seconds = read_durations(cells := as_text(column, spelling.get("missing", ())))
    colons, known = cells.str.count_matches(":").fill_null(0).to_numpy(), spelling.get("colons")
    if known is not None:
        is_other = (colons != 1) if known == [1] else (colons == 1) & (1 not in known)
        form = "45:07" if known == [1] else "0:45:07"
        _refuse(column, is_other & seconds.is_not_null().to_numpy(), f"durations like {form}")
    _refuse(column, (seconds.is_null() & cells.is_not_null()).to_numpy(), "durations")
    return seconds.to_numpy()


def as_days(column: pl.Series, spelling: Mapping[str, Any]) -> Floats:
    """Return days since 1970.

    If "day_first" is None, the dates must settle it themselves. Times that have a zone are moved
    to "zone", or if that is None left as they were written. Numbers count "ticks" from "origin".
    """
    zone, missing = spelling.get("zone", "UTC"), spelling.get("missing", ())
    if is_dated(column):
        return _by_clock(column, zone).to_numpy()
    if "ticks" in spelling and (is_numeric(column) or not is_date(as_text(column)).any()):
        return as_numbers(column, spelling) / spelling["ticks"] + spelling["origin"]
    cells, day_first = as_text(column, missing), spelling.get("day_first")
    order = day_order(cells) if day_first is None else day_first
    if order is None:
        kind = "dates, which must read one way, as 2024-12-31 does"
        _refuse(column, is_ambiguous_date(cells), kind)
    days, leads = read_dates(cells, order is not False, spelling.get("pivot", PIVOT))
    kind = {None: "dates", True: "day/month dates", False: "month/day dates"}[order]
    _refuse(column, (days.is_null() & cells.is_not_null()).to_numpy(), kind)
    if zone is not None and leads.count():
        instants = ((days - leads) * _DAY).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
        days = _by_clock(instants, zone).fill_null(days)
    return days.to_numpy()


def _by_clock(dates: pl.Series, zone: str | None) -> pl.Series:
    if own := getattr(dates.dtype, "time_zone", None):
        dates = dates.dt.convert_time_zone(zone or own).dt.replace_time_zone(None)
    return dates.cast(pl.Datetime("us")).to_physical() / _DAY


def zone_of(column: pl.Series) -> str | None:
    """Return the one zone that dates are in, if they say."""
    if is_dated(column):
        return getattr(column.dtype, "time_zone", None)
    leads = read_dates(as_text(column), True)[1].drop_nulls()
    return "UTC" if len(leads) and (leads == 0).all() else None


def day_order(column: pl.Series) -> bool | None:
    """Say whether days come before months, or return None if no date shows that."""
    if is_dated(column):
        return None
    by_day, by_month = (read_dates(as_text(column), order)[0].count() for order in (True, False))
    return None if by_day == by_month else by_day > by_month


def is_ambiguous_date(cells: pl.Series) -> Array:
    by_day, by_month = (read_dates(cells, order)[0] for order in (True, False))
    return (by_day != by_month).fill_null(False).to_numpy()


def _refuse(column: pl.Series, is_wrong: Array, kind: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise _CellError(row, column.name, as_written(column[row : row + 1])[0].strip(), kind)
