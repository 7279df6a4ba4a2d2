"""What the text in a cell stands for: no value, or a category."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import starmap
from numbers import Real
from typing import Any

import polars as pl

from maxmargin._types import Array

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "?", "\\n"]
DASHES = ["-", "--", "\u2013", "\u2014"]
# Among numbers these can only mean that there is none. Among words they may be real values.
_MISSING_NUMBER = [*DASHES, ".", "..", "none", "nil", "missing"]
ONLY_EMPTY = ("",)
ANSWERS = ("yes", "no", "y", "n", "true", "false", "t", "f", "m", "on", "off", "ok")


def missing_words(named: Collection[str], among_numbers: bool = False) -> list[str]:
    """Return what means no value: the `named` texts, and the usual ones unless "" is named."""
    usual = [""] if "" in named else MISSING + _MISSING_NUMBER * among_numbers
    return usual + [text.strip().lower() for text in named]


def missing_numbers(named: Collection[str]) -> list[float]:
    """-999 means no value also where it is spelt -999.0."""
    if not named:
        return []
    return pl.Series(missing_words(named)).cast(pl.Float64, strict=False).drop_nulls().to_list()


def without_missing(cells: pl.Series, named: Collection[str] = ()) -> pl.Series:
    """Trim each cell, and make null those that say there is no value."""
    cells = cells.str.strip_chars()
    is_missing = cells.str.to_lowercase().is_in(missing_words(named))
    if numbers := missing_numbers(named):
        is_missing |= cells.cast(pl.Float64, strict=False).is_in(numbers).fill_null(False)
    return nulled(cells, is_missing)


def without_missing_values(frame: pl.DataFrame, named: Collection[str]) -> pl.DataFrame:
    """Make null the `named` values, in columns of any type."""
    numbers = missing_numbers(named)

    def without(column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            return without_missing(column, [*named, *ONLY_EMPTY])
        if column.dtype.is_numeric() and numbers:
            return nulled(column, column.cast(pl.Float64).is_in(numbers))
        return column

    return pl.DataFrame(list(map(without, frame))) if named else frame


def as_names(given: Any) -> list[str]:
    """Accept None, one name or several."""
    if given is None:
        return []
    return [str(name) for name in ([given] if isinstance(given, str | Real) else given)]


def nulled(cells: pl.Series, mask: pl.Series) -> pl.Series:
    return cells.zip_with(~mask.fill_null(True), cells.clear(len(cells)))


def distinct_in(cells: pl.Series) -> tuple[pl.Series, Array]:
    """Return the different texts, and each cell's position among them, to read each only once."""
    texts = (cells := cells.fill_null("")).unique()
    return nulled(texts, texts == ""), cells.cast(pl.Enum(texts)).to_physical().to_numpy()


def category_keys(values: pl.Series, apart: Collection[str] = ()) -> pl.Series:
    """Return one text for all spellings of a value. Models store it, so it must not change.

    Case, spaces, the shape of quotes, a word's final full stop, and 1 against 1.0 are ignored.
    The values whose keys are `apart` keep their case.
    """
    texts = values.cast(pl.String).str.normalize("NFKC")
    keys = _tidied(texts.str.to_lowercase())
    return (
        keys.zip_with(~keys.is_in(list(apart)).fill_null(False), _tidied(texts)) if apart else keys
    )


def _tidied(texts: pl.Series) -> pl.Series:
    keys = texts.str.strip_chars().str.replace_all(r"\s+", " ")
    keys = keys.str.replace_all("[\u2018\u2019]", "'").str.replace_all("[“”]", '"')
    keys = keys.str.replace(r"(\p{L})[.。]$", "${1}")
    keys = keys.str.replace(r"^\+?(-?)0*(\d+)(?:\.0*)?$", "${1}${2}")
    return keys.str.replace(r"^(-?\d+\.\d*[1-9])0+$", "${1}")


def told_apart(texts: pl.Series, ignore_case: bool | None = None) -> dict[str, list[str]]:
    """Return the keys whose spellings differ in case, with those, unless that is mere carelessness.

    It is, if all of them are words in lower case, in capitals or with initial capitals.
    """
    if ignore_case:
        return {}
    keys = category_keys(texts := texts.drop_nulls())
    texts, spellings = texts.filter(is_shared := keys.is_duplicated()), defaultdict(set)
    for key, text in zip(keys.filter(is_shared), _tidied(texts.str.normalize("NFKC")), strict=True):
        spellings[key].add(text)
    found = {key: sorted(own) for key, own in sorted(spellings.items()) if len(own) > 1}
    is_careless = ignore_case is None and all(starmap(_is_careless, found.items()))
    return {} if is_careless else found


def _is_careless(key: str, spellings: list[str]) -> bool:
    """Case may be all that tells a code or a genotype, such as Aa or hId, from another."""
    words = [word for text in spellings for word in re.findall(r"[^\W\d_]+", text)]
    are_usual = all(word.isupper() or word[1:] == word[1:].lower() for word in words)
    return key in ANSWERS or (are_usual and len(set(filter(str.isalpha, key))) >= 3)
