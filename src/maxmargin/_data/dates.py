"""Dates, months and times of day, however they are spelt."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from maxmargin._data.cells import distinct_in, nulled

PIVOT = 69  # A year of two digits is in the 1900s from here on.
_CLEAR_FORMS = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y")
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th|\.)?"
_DAY = (
    r"\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?"
    rf"|{_ORDINAL}[-/ ]{_MONTH},?[-/ ]\d{{2,4}}"
    rf"|{_MONTH} {_ORDINAL},? \d{{4}}"
)
_TIME = r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s?([ap]m)?"
_ZONE = r"(Z|UTC|GMT)|([-+])(\d\d):?(\d\d)?"
_DATE = rf"(?i)^(?:{_WEEKDAY})?({_DAY})(?: ?星期.)?(?:[T, ]+{_TIME} ?(?:{_ZONE})?)?$"
_YEAR = r"(?:19|20)\d\d"
# Each form of a month, and what makes it the first of that month.
_MONTHS = {
    rf"^({_YEAR})[-/M年](0[1-9]|1[0-2]|[1-9]月)月?$": "${1}-${2}-01",
    rf"^(0?[1-9]|1[0-2])[-/]({_YEAR})$": "${2}-${1}-01",
    rf"(?i)^({_MONTH})[-/ ]({_YEAR})$": "01-${1}-${2}",
    rf"(?i)^({_MONTH})-(\d\d)$": "01-${1}-${2}",
}
# Likewise for a quarter, and for a day that is written as one number.
_OTHERS = {
    **{
        form: f"${{1}}-{3 * k - 2}-01"
        for k in range(1, 5)
        for form in (rf"(?i)^({_YEAR})[-/ ]?Q{k}$", rf"(?i)^Q{k}[-/ ]({_YEAR})$")
    },
    rf"^({_YEAR}|9999)(\d\d)(\d\d)(?:\.0)?$": "${1}-${2}-${3}",
    rf"^({_YEAR})(\d\d)(?:\.0)?$": "${1}-${2}-01",
}
_WEEK = rf"(?i)^({_YEAR})[- ]?W(\d\d?)$"
# A workbook puts a time of day on the day before its first.
_CLOCK = rf"(?i)^(?:1899-12-31 )?{_TIME}$"


def is_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_DATE).fill_null(False)


def is_month(cells: pl.Series) -> pl.Series:
    return _matches(cells, _MONTHS)


def is_period(cells: pl.Series) -> pl.Series:
    """Mark the months, quarters and weeks, unless they are plain numbers."""
    return _matches(cells, [*_MONTHS, *_OTHERS, _WEEK]) & ~_matches(cells, [r"^[\d.]+$"])


def _matches(cells: pl.Series, forms: Iterable[str]) -> pl.Series:
    return cells.str.contains("|".join(f"(?:{form})" for form in forms)).fill_null(False)


def pivot_of(cells: pl.Series) -> int:
    """Years that run through the usual pivot part at their widest gap, or before their first."""
    years = cells.str.extract(r"^(?:\d\d?[-/. ])?\w+[-/. ](\d\d)(?:$|[T ])").drop_nulls()
    if not len(ends := np.sort(years.unique().cast(pl.Int64).to_numpy())):
        first = cells.str.extract(r"\b19(\d\d)\b").cast(pl.Int64).drop_nulls().to_numpy()
        return max(0, int(first.min(initial=PIVOT + 5)) - 5)
    gaps = np.diff(ends, append=ends[0] + 100)
    start, gap = int(ends[gaps.argmax()]), int(gaps.max())
    middle = (start + 1 + gap // 2) % 100
    return PIVOT if (PIVOT - 1 - start) % 100 < gap or middle > PIVOT else middle


def may_start_with_year(cells: pl.Series) -> bool:
    """Say whether dates such as 24-01-15 seem to, since fewer years are likely than days."""
    fields = cells.str.extract_groups(r"^(\d\d)[-/.](?:0\d|1[0-2])[-/.]([0-2]\d|3[01])(?:$|[T ])")
    first, last = fields.struct.unnest()
    return not first.has_nulls() and first.n_unique() < last.n_unique() / 2


def read_times(cells: pl.Series) -> pl.Series:
    """Return times of day as fractions of a day, or null."""
    time = cells.str.extract_groups(_CLOCK).struct.unnest().get_columns()
    fractions = _fraction_of_day(*time)
    return nulled(fractions, time[0].is_null() | (fractions > 1))


def read_dates(
    cells: pl.Series, day_first: bool, pivot: int = PIVOT
) -> tuple[pl.Series, pl.Series]:
    """Return days since 1970 by the clock that they were written by, and its lead on UTC.

    Either is null where a cell has none. `day_first` settles forms such as 01/02/2024.
    """
    cells, places = distinct_in(cells)
    if _matches(cells, [*_MONTHS, *_OTHERS, _WEEK]).any():
        for form, first_day in (_MONTHS | _OTHERS).items():
            cells = cells.str.replace(form, first_day).str.replace("月-", "-")
        weeks = cells.str.replace(_WEEK, "${1} ${2} 1").str.to_date("%G %V %u", strict=False)
        cells = weeks.cast(pl.String).fill_null(cells)
    day, *time, utc, sign, hours, minutes = cells.str.extract_groups(_DATE).struct.unnest()
    lead = (_number(hours) + _number(minutes) / 60) / 24
    lead = nulled(lead.zip_with(sign.eq_missing("+"), -lead), utc.is_null() & sign.is_null())
    return (_days(day, day_first, pivot) + _fraction_of_day(*time)).gather(places), lead.gather(
        places
    )


def _days(day: pl.Series, day_first: bool, pivot: int) -> pl.Series:
    day = day.str.replace(r"(?i)(\d)(?:st|nd|rd|th|日)", "${1}")
    day = day.str.replace(r"(?i)([a-z]{3})[a-z]*", "${1}").str.replace_all(r"[-/., 年月]+", "-")
    # A year of two digits comes last.
    earlier = "|".join(f"{year:02}" for year in range(pivot, 100))
    day = day.str.replace(rf"^(\d\d?-\w+-)({earlier})$", "${1}19${2}")
    day = day.str.replace(r"^(\d\d?-\w+-)(\d\d)$", "${1}20${2}")
    is_year_first, readings = day.str.contains(r"^\d{4}"), []
    for form in (*_CLEAR_FORMS, "%d-%m-%Y" if day_first else "%m-%d-%Y"):
        fitting = nulled(day, is_year_first != form.startswith("%Y"))
        readings.append(fitting.str.to_date(form, strict=False).cast(pl.Float64))
    return pl.select(pl.coalesce(readings)).to_series()


def _fraction_of_day(*parts: pl.Series) -> pl.Series:
    """Take the groups of `_TIME`."""
    (hour, minute, second), half = map(_number, parts[:3]), parts[3].str.to_lowercase()
    hour = hour.zip_with(half.is_null(), hour % 12 + 12 * (half == "pm").cast(pl.Float64))
    return hour / 24 + minute / 1440 + second / 86400


def _number(digits: pl.Series) -> pl.Series:
    return digits.cast(pl.Float64, strict=False).fill_null(0.0)
