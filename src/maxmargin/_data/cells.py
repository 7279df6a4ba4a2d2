"""What the text in a cell means: nothing, a number, a date, or a category."""

from dataclasses import dataclass

import polars as pl

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "?", "\\n"]
# Among numbers these can only mean that there is none. Among words they may be real values.
_MISSING_NUMBER = ["-", "--", "\u2013", "\u2014", ".", "..", "none", "nil", "missing"]
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF|元)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"


def _number_pattern(point: str, comma: str) -> str:
    by_threes = rf"[1-9]\d{{0,2}}(?:[{comma} ']\d{{3}})+"
    indian = rf"[1-9]\d?(?:[{comma}]\d\d)+[{comma}]\d{{3}}"
    whole = rf"(?:\d+|{by_threes}|{indian})"
    return rf"^[-+]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+){_EXPONENT}$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}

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


def without_missing(cells: pl.Series) -> pl.Series:
    """Trim each cell, and make null those that say there is no value."""
    cells = cells.str.strip_chars()
    return _nulled(cells, cells.str.to_lowercase().is_in(MISSING))


def _nulled(cells: pl.Series, mask: pl.Series) -> pl.Series:
    return pl.select(pl.when(~mask).then(cells)).to_series().alias(cells.name)


@dataclass(frozen=True)
class Numerals:
    """A column of text, read as numbers under each decimal mark."""

    cells: pl.Series  # null where there is no value
    readings: dict[str, pl.Series]

    @classmethod
    def of(cls, cells: pl.Series) -> "Numerals":
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():  # The usual case, and by far the fastest.
            may_be_thousands = cells.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$").fill_null(False)
            whole = _nulled(plain, cells.str.contains(".", literal=True))
            by_comma = (plain * 1000).round().zip_with(may_be_thousands, whole)
            return cls(cells, {".": plain, ",": by_comma})
        cells = _nulled(cells, cells.str.to_lowercase().is_in(_MISSING_NUMBER))
        text, divisor = _bare_numerals(cells)
        readings = {}
        for mark, grouping in {".": "[, ']", ",": "[. ']"}.items():
            digits = text.str.replace_all(grouping, "").str.replace(",", ".")
            values = digits.cast(pl.Float64, strict=False) / divisor
            readings[mark] = _nulled(values, ~text.str.contains(_PATTERNS[mark]))
        return cls(cells, readings)

    @property
    def is_number(self) -> pl.Series:
        return self.readings["."].is_not_null() | self.readings[","].is_not_null()

    @property
    def is_word(self) -> pl.Series:
        return self.cells.is_not_null() & ~self.is_number

    def only_by(self, mark: str) -> pl.Series:
        """Mark the cells that are numbers under this decimal mark alone."""
        other = "." if mark == "," else ","
        return self.readings[mark].is_not_null() & self.readings[other].is_null()

    @property
    def is_ambiguous(self) -> pl.Series:
        return (self.readings["."] != self.readings[","]).fill_null(False)

    @property
    def mark(self) -> str | None:
        """The decimal mark that most cells require, if any do."""
        points, commas = self.only_by(".").sum(), self.only_by(",").sum()
        if points == commas == 0:
            return None
        return "." if points >= commas else ","

    @property
    def values(self) -> pl.Series:
        """The numbers under the mark that most cells require, or else under a point."""
        return self.readings[self.mark or "."]


def _bare_numerals(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Undo a spreadsheet's formatting. Also return what to divide by: 100 for a percentage."""
    text = cells.str.normalize("NFKC")
    text = text.str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
    text = text.str.replace(r"^\((.*)\)$", "-${1}")  # An accountant's minus.
    text = text.str.replace(r"^'", "").str.replace(r'^="(.*)"$', "${1}")  # Excel's marks for text.
    divisor = 1 + 99 * text.str.ends_with("%").cast(pl.Float64)
    text = text.str.replace(rf"^([-+]?){_CURRENCY} ?| ?(?:{_CURRENCY}|%)$", "${1}")
    return text.str.replace(r"^([\d.,]+)-$", "-${1}"), divisor


def is_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_DATE).fill_null(False)


def read_dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Return days since 1970, or null. `day_first` settles forms such as 01/02/2024."""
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
        fitting = _nulled(day, is_year_first != form.startswith("%Y"))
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


def category_keys(values: pl.Series) -> pl.Series:
    """Return one text for all spellings of a value. Models store it, so it must not change.

    Case, spaces, the shape of quotes, a word's final full stop, and 1 against 1.0 are ignored.
    """
    keys = values.cast(pl.String).str.normalize("NFKC").str.to_lowercase()
    keys = keys.str.strip_chars().str.replace_all(r"\s+", " ")
    keys = keys.str.replace_all("[\u2018\u2019]", "'").str.replace_all("[“”]", '"')
    keys = keys.str.replace(r"(\p{L})[.。]$", "${1}")
    keys = keys.str.replace(r"^\+?(-?)0*(\d+)(?:\.0*)?$", "${1}${2}")
    return keys.str.replace(r"^(-?\d+\.\d*[1-9])0+$", "${1}")
