"""Dates, months and times of day, however they are spelt."""

import polars as pl

from maxmargin._data.cells import nulled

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
_ZONE = r"Z|UTC|GMT|([-+]\d\d):?(\d\d)?"
_DATE = rf"(?i)^(?:{_WEEKDAY})?({_DAY})(?: ?星期.)?(?:[T, ]+{_TIME} ?(?:{_ZONE})?)?$"
_YEAR = r"(?:19|20)\d\d"
# Each form of a month, and what makes it the first of that month.
_MONTHS = {
    rf"^({_YEAR})[-/M年](0[1-9]|1[0-2]|[1-9]月)月?$": "${1}-${2}-01",
    rf"^(0?[1-9]|1[0-2])[-/]({_YEAR})$": "${2}-${1}-01",
    rf"(?i)^({_MONTH})[-/ ]({_YEAR})$": "01-${1}-${2}",
}
# A workbook puts a time of day on the day before its first.
_CLOCK = rf"(?i)^(?:1899-12-31 )?{_TIME}$"


def is_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_DATE).fill_null(False)


def is_month(cells: pl.Series) -> pl.Series:
    return cells.str.contains("|".join(f"(?:{form})" for form in _MONTHS)).fill_null(False)


def read_times(cells: pl.Series) -> pl.Series:
    """Return times of day as fractions of a day, or null."""
    time = cells.str.extract_groups(_CLOCK).struct.unnest().get_columns()
    no_zone = time[0].clear(len(cells))
    fractions = _fraction_of_day(*time, no_zone, no_zone)
    return nulled(fractions, time[0].is_null() | (fractions > 1))


def read_dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Return days since 1970, or null. `day_first` settles forms such as 01/02/2024."""
    if is_month(cells).any():
        for form, first_day in _MONTHS.items():
            cells = cells.str.replace(form, first_day).str.replace("月-", "-")
    day, *time = cells.str.extract_groups(_DATE).struct.unnest().get_columns()
    return _days(day, day_first) + _fraction_of_day(*time)


def _days(day: pl.Series, day_first: bool) -> pl.Series:
    day = day.str.replace(r"(?i)(\d)(?:st|nd|rd|th|日)", "${1}")
    day = day.str.replace(r"(?i)([a-z]{3})[a-z]*", "${1}").str.replace_all(r"[-/., 年月]+", "-")
    # A year of two digits comes last, and is taken to lie between 1969 and 2068.
    day = day.str.replace(r"^(\d\d?-\w+-)(69|[7-9]\d)$", "${1}19${2}")
    day = day.str.replace(r"^(\d\d?-\w+-)(\d\d)$", "${1}20${2}")
    is_year_first, readings = day.str.contains(r"^\d{4}"), []
    for form in (*_CLEAR_FORMS, "%d-%m-%Y" if day_first else "%m-%d-%Y"):
        fitting = nulled(day, is_year_first != form.startswith("%Y"))
        readings.append(fitting.str.to_date(form, strict=False).cast(pl.Float64))
    return pl.select(pl.coalesce(readings)).to_series()


def _fraction_of_day(*parts: pl.Series) -> pl.Series:
    """Take the groups of `_TIME` and `_ZONE`, and return the time since midnight UTC."""
    half = parts[3].str.to_lowercase()
    hour, minute, second, _, zone, zone_minute = (
        part.cast(pl.Float64, strict=False).fill_null(0.0) for part in parts
    )
    hour = hour.zip_with(half.is_null(), hour % 12 + 12 * (half == "pm").cast(pl.Float64))
    offset = zone + zone.sign() * zone_minute / 60
    return (hour - offset) / 24 + minute / 1440 + second / 86400
