"""Numbers as people write them: with either decimal mark, grouped, as money or with a unit."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from unicodedata import category

import numpy as np
import polars as pl

from maxmargin._data.cells import DASHES, distinct_in, missing_numbers, missing_words, nulled
from maxmargin._types import Array, Floats

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF|元)"
_SIGN = f"({_CURRENCY}|[%\uff05])"
_SAME_SIGNS = {
    "USD": "$",
    "US$": "$",
    "EUR": "€",
    "GBP": "£",
    "元": "¥",
    "\uffe5": "¥",
    "\uff05": "%",
}
LARGEST_SHARE = 2  # Larger numbers beside percentages are percentages that lack their sign.
_EXPONENT = r"(?:[eE][-+]?\d+)?"


def _number_pattern(point: str, comma: str) -> str:
    by_threes = rf"[1-9]\d{{0,2}}(?:[{comma} ']\d{{3}})+"
    indian = rf"[1-9]\d?(?:[{comma}]\d\d)+[{comma}]\d{{3}}"
    whole = rf"(?:\d+|{by_threes}|{indian})"
    return rf"^[-+]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+){_EXPONENT}$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_MAY_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
# Where these currencies lead a sum, a comma in it marks thousands.
_POINTED_MONEY = r"^[-+(]?(?:US)?[£$¥₹]"
_BITS = r"^[01]{8,}$"
_UNIT = r"^[-+\u2212]?[\d.,' ]*\d\s?((?:[\p{L}°][\p{L}²³/]{0,11}[23]?)\.?)$"


@dataclass(frozen=True)
class Numerals:
    """Cells of text, read as numbers under each decimal mark. NaN stands for no reading."""

    by_point: Floats
    by_comma: Floats
    is_word: Array  # neither a number nor missing
    favours_point: Array  # though it could be read either way
    has_sign: Array  # of a currency, or %
    is_dash: Array  # which is no value, except in a column of money
    sentinels: Sequence[float] = ()  # numbers that mean no value

    @classmethod
    def of(cls, cells: pl.Series, missing: Collection[str] = ()) -> "Numerals":
        """`cells` are trimmed."""
        by_point = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
        is_word = np.isnan(by_point) & cells.is_not_null().to_numpy()
        pointed = np.flatnonzero(_holds(cells.str.contains(".", literal=True)) & ~is_word)
        by_comma = by_point.copy() if len(pointed) or is_word.any() else by_point
        may_be_thousands = _holds(cells.gather(pointed).str.contains(_MAY_BE_THOUSANDS))
        with np.errstate(over="ignore"):
            by_comma[pointed] = np.where(may_be_thousands, np.rint(1e3 * by_point[pointed]), np.nan)
        favours_point, has_sign, is_dash = np.zeros((3, len(cells)), bool)
        if len(others := np.flatnonzero(is_word)):  # Plain numerals are by far the fastest.
            texts, places = distinct_in(cells.gather(others))
            is_missing = texts.str.to_lowercase().is_in(missing_words(missing, among_numbers=True))
            readings = _formatted(nulled(texts, is_missing))
            by_point[others], by_comma[others] = (own[places] for own in readings)
            is_word[others] = ~is_missing.fill_null(True).to_numpy()[places]
            is_word &= np.isnan(by_point) & np.isnan(by_comma)
            favours_point[others] = _holds(texts.str.contains(_POINTED_MONEY))[places]
            has_sign[others] = _holds(texts.str.contains(_SIGN))[places]
            is_dash[others] = _holds(texts.is_in([d for d in DASHES if d not in missing]))[places]
        if sentinels := missing_numbers(missing):
            is_sentinel = np.isin(by_point, sentinels) | np.isin(by_comma, sentinels)
            is_sentinel &= ~_differ(by_point, by_comma)  # Such a cell waits for its mark.
            by_point[is_sentinel] = by_comma[is_sentinel] = np.nan
        return cls(by_point, by_comma, is_word, favours_point, has_sign, is_dash, sentinels)

    def split(self, n_columns: int) -> Iterator["Numerals"]:
        """Take apart columns that were read end to end."""
        parts = self.by_point, self.by_comma, self.is_word
        marks = self.favours_point, self.has_sign, self.is_dash
        columns = (part.reshape(n_columns, -1) for part in (*parts, *marks))
        return map(partial(Numerals, sentinels=self.sentinels), *columns)

    def by(self, mark: str, is_money: bool = False) -> Floats:
        values = self.by_comma if mark == "," else self.by_point
        if self.sentinels:
            values = np.where(np.isin(values, self.sentinels), np.nan, values)
        return np.where(self.is_dash, 0.0, values) if is_money else values

    def misfits(self, mark: str) -> Array:
        """Mark the cells that are numbers only under the other mark."""
        return np.isnan(self.by_comma if mark == "," else self.by_point) & self.is_number

    @property
    def is_number(self) -> Array:
        return ~(np.isnan(self.by_point) & np.isnan(self.by_comma))

    @property
    def is_ambiguous(self) -> Array:
        return _differ(self.by_point, self.by_comma)

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that most cells require, if any do."""
        no_point, no_comma = np.isnan(self.by_point), np.isnan(self.by_comma)
        points, commas = (no_comma & ~no_point).sum(), (no_point & ~no_comma).sum()
        if points == commas == 0:
            return "." if (self.favours_point & self.is_ambiguous).any() else None
        return "." if points >= commas else ","

    @property
    def values(self) -> Floats:
        """The numbers under the mark that most cells require, or else under a point."""
        return self.by(self.mark or ".")


def _differ(first: Floats, second: Floats) -> Array:
    """NaN differs from nothing."""
    return (first < second) | (first > second)


def _holds(condition: pl.Series) -> Array:
    return condition.fill_null(False).to_numpy()


def _formatted(cells: pl.Series) -> Iterator[Floats]:
    """Yield the readings by a point and by a comma."""
    text, divisor = _bare_numerals(cells)
    for mark, grouping in {".": "[, ']", ",": "[. ']"}.items():
        digits = text.str.replace_all(grouping, "").str.replace(",", ".")
        values = digits.cast(pl.Float64, strict=False) / divisor
        yield nulled(values, ~text.str.contains(_PATTERNS[mark])).to_numpy()


def _bare_numerals(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Undo a spreadsheet's formatting. Also return what to divide by: 100 for a percentage."""
    text = cells.str.normalize("NFKC")
    text = text.str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
    text = text.str.replace(r"^\((.*)\)$", "-${1}")  # An accountant's minus.
    text = text.str.replace(r"^'", "").str.replace(r'^="(.*)"$', "${1}")  # Excel's marks for text.
    divisor = 1 + 99 * text.str.ends_with("%").cast(pl.Float64)
    text = text.str.replace(rf"^([-+]?){_CURRENCY} ?| ?(?:{_CURRENCY}|%)$", "${1}")
    text = text.str.strip_chars().str.replace("^[-\u2014]$", "0")  # Excel's "$-".
    return text.str.replace(r"^([\d.,]+)-$", "-${1}"), divisor


def sign_of(cells: pl.Series, read: Numerals) -> tuple[str, Array]:
    """Return a column's currency sign or %, or else "", and mark the cells that have another."""
    if not read.has_sign.any():
        return "", read.has_sign
    signs = cells.str.extract(_SIGN).replace(_SAME_SIGNS)
    usual = signs.drop_nulls().mode().sort()[0]
    is_bare = ~read.has_sign & (np.abs(read.values) > LARGEST_SHARE)
    return usual, _holds(signs != usual) | (is_bare & (usual == "%"))


def is_currency(unit: str) -> bool:
    return unit == "CHF" or any(category(character) == "Sc" for character in unit)


def are_codes(cells: pl.Series, read: Numerals) -> bool:
    """Say whether whole numbers are padded with zeros, as postcodes are."""
    if read.mark or not (read.by_point > 0).any():
        return False
    positive = np.flatnonzero(read.by_point > 0)
    least = cells[int(positive[read.by_point[positive].argmin()])]
    return len(least) > 3 and least[0] == "0" and least.isdecimal()


def are_bits(cells: pl.Series) -> bool:
    """Say whether the cells are strings of 0 and 1, of one length, as fingerprints are."""
    if cells.is_empty() or not re.match(_BITS, cells[0] or "00000000"):
        return False
    return cells.str.len_bytes().drop_nulls().n_unique() == 1 and cells.str.contains(_BITS).all()


def may_be_lists(cells: pl.Series, read: Numerals) -> bool:
    """Say whether a cell such as "1,3", beside "1" and "3", may be two answers to one question."""
    if read.mark != "," or np.nanmax(read.by_comma, initial=0) >= 100:
        return False
    answers = [text.split(",") for text in cells.filter(read.is_number).unique()]
    pairs = [parts for parts in answers if len(parts) > 1]
    are_in_order = all(
        a.isdecimal() and b.isdecimal() and b[0] != "0" and int(a) < int(b) for a, b, *_ in pairs
    )
    seconds = {parts[1] for parts in pairs}
    return are_in_order and len(seconds) > 1 and any([text] in answers for text in seconds)


def unit_of(cells: pl.Series) -> str | None:
    """Return the one unit that most cells have, such as "kg". "1 day" and "2 days" agree."""
    units = cells.filter(Numerals.of(cells).is_word).str.extract(_UNIT).drop_nulls()
    if len(units) <= cells.count() / 2:
        return None
    units = units.str.strip_chars_end(".").str.replace(r"(\p{L}{2})s$", "${1}").unique().sort()
    return units[-1] if len({u.lower() if len(u) > 1 else u for u in units}) == 1 else None


def without_unit(cells: pl.Series, unit: str) -> pl.Series:
    case = "(?i)" * (len(unit) > 1)  # 5m is not 5M.
    return cells.str.replace(rf"{case}(\d)\s?{re.escape(unit)}s?\.?$", "${1}")
