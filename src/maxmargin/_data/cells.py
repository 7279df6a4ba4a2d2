"""What the text in a cell means: nothing, a number, a date, or a category."""

from dataclasses import dataclass

import polars as pl

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "?", "\\n"]
# Among numbers these can only mean that there is none. Among words they may be real values.
_MISSING_NUMBER = ["-", "--", "\u2013", "\u2014", ".", "..", "none", "nil", "missing"]
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF|元)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"


def _number_pattern(point: str, comma: str) -> str:
    whole = (
        rf"(?:\d+|[1-9]\d{{0,2}}(?:[{comma} ']\d{{3}})+|[1-9]\d?(?:[{comma}]\d\d)+[{comma}]\d{{3}})"
    )
    return rf"^[-+]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+){_EXPONENT}$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}

_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
)
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"), ("%m/%d/%Y", "%m-%d-%Y")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^(\d{{1,4}}[-/.年]\d\d?[-/.月]\d{{1,4}}日?"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"(?:[T, ]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:Z|UTC|([-+]\d\d):?(\d\d))?)?$"
)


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
            is_grouped = cells.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
            by_comma = _nulled(plain, cells.str.contains(".", literal=True)).zip_with(
                ~is_grouped.fill_null(False), (plain * 1000).round()
            )
            return cls(cells, {".": plain, ",": by_comma})
        cells = _nulled(cells, cells.str.to_lowercase().is_in(_MISSING_NUMBER))
        text = cells.str.normalize("NFKC").str.replace_many(
            ["\u2212", "\u2013", "\u2019"], ["-", "-", "'"]
        )
        text = (
            text.str.replace(r"^\((.*)\)$", "-${1}")
            .str.replace(r"^'", "")
            .str.replace(r'^="(.*)"$', "${1}")
        )
        divisor = 1 + 99 * text.str.ends_with("%").cast(pl.Float64)
        text = text.str.replace(rf"^([-+]?){_CURRENCY} ?| ?(?:{_CURRENCY}|%)$", "${1}").str.replace(
            r"^([\d.,]+)-$", "-${1}"
        )
        readings = {}
        for mark, pattern in _PATTERNS.items():
            digits = text.str.replace_all(r"[, ']" if mark == "." else r"[. ']", "").str.replace(
                ",", "."
            )
            readings[mark] = _nulled(
                digits.cast(pl.Float64, strict=False) / divisor, ~text.str.contains(pattern)
            )
        return cls(cells, readings)

    @property
    def is_number(self) -> pl.Series:
        return self.readings["."].is_not_null() | self.readings[","].is_not_null()

    @property
    def is_word(self) -> pl.Series:
        return self.cells.is_not_null() & ~self.is_number

    def only_by(self, mark: str) -> pl.Series:
        """Mark the cells that are numbers under this decimal mark alone."""
        return (
            self.readings[mark].is_not_null() & self.readings["." if mark == "," else ","].is_null()
        )

    @property
    def is_ambiguous(self) -> pl.Series:
        return (self.readings["."] != self.readings[","]).fill_null(False)

    @property
    def mark(self) -> str | None:
        """The decimal mark that most cells require, if any do."""
        points, commas = self.only_by(".").sum(), self.only_by(",").sum()
        return None if points == commas == 0 else "." if points >= commas else ","


def is_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_DATE).fill_null(False)


def read_dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Return days since 1970, or null. `day_first` settles forms such as 01/02/2024."""
    day, hour, minute, second, half, zone, zone_minute = (
        cells.str.extract_groups(_DATE).struct.unnest().get_columns()
    )
    # A year of two digits comes last, and is taken to lie between 1969 and 2068.
    day = day.str.replace(r"^(\d\d?[-/. ]\w+[-/. ])(69|[7-9]\d)$", "${1}19${2}")
    day = day.str.replace(r"^(\d\d?[-/. ]\w+[-/. ])(\d\d)$", "${1}20${2}")
    is_year_first, dates = day.str.contains(r"^\d{4}"), []
    for form in (*_DAYS, *(_DAY_FIRST if day_first else _MONTH_FIRST)):
        fitting = _nulled(day, is_year_first != form.startswith("%Y"))
        dates.append(fitting.str.to_date(form, strict=False).cast(pl.Float64))

    def number(part: pl.Series) -> pl.Series:
        return part.cast(pl.Float64).fill_null(0.0)

    is_afternoon = (half.str.to_lowercase() == "pm").fill_null(False).cast(pl.Float64)
    hours = number(hour).zip_with(half.is_null(), number(hour) % 12 + 12 * is_afternoon)
    offset = number(zone) + number(zone).sign() * number(zone_minute) / 60
    time = (hours - offset) / 24 + number(minute) / 1440 + number(second) / 86400
    return pl.select(pl.coalesce(dates)).to_series() + time


def category_keys(values: pl.Series) -> pl.Series:
    """Return one text for all spellings of a value: ignoring case, spaces, and 1 against 1.0."""
    text = values.cast(pl.String)
    keys = (
        text.str.normalize("NFKC").str.strip_chars().str.replace_all(r"\s+", " ").str.to_lowercase()
    )
    return keys.str.replace(r"^\+?(-?)0*(\d+)(?:\.0*)?$", "${1}${2}").str.replace(
        r"^(-?\d+\.\d*[1-9])0+$", "${1}"
    )
