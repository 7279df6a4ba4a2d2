"""Amounts of time, as clocks, Python, pandas, ISO 8601 and people write them."""

import polars as pl

from maxmargin._data.cells import nulled

_NUMBER = r"(\d+(?:[.,]\d+)?)"
# Two numbers are minutes and seconds. A workbook puts a time on the day before its first.
_CLOCK = r"^(?:1899-12-31 )?(?:(-?\d+) days?,? \+?)?(-)?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)$"
_UNITS = {
    "w(?:ks?|eeks?)?": 604_800, "d(?:ays?)?": 86_400, "h(?:rs?|ours?)?": 3600,
    "m(?:ins?|inutes?)?": 60, "s(?:ecs?|econds?)?": 1, "ms": 0.001,
}  # fmt: skip
_IN_UNITS = "(?i)^(-)?P?" + "".join(rf"T?(?:{_NUMBER} ?{unit}[.,]? ?)?" for unit in _UNITS) + "$"
_MONTHS = r"(?i)^-?P[^T]*M"  # which have no one length


def read_durations(cells: pl.Series) -> pl.Series:
    """Return seconds, or null."""
    cells = cells.str.replace(r"^1900-01-(\d\d) ", "${1} days ")
    days, minus, *clock = cells.str.extract_groups(_CLOCK).struct.unnest()
    on_clock = 86_400 * _number(days).fill_null(0) + _seconds(minus, clock, [3600, 60, 1])
    minus, *amounts = cells.str.extract_groups(_IN_UNITS).struct.unnest()
    in_units = nulled(_seconds(minus, amounts, list(_UNITS.values())), cells.str.contains(_MONTHS))
    return on_clock.fill_null(in_units)


def _seconds(minus: pl.Series, amounts: list[pl.Series], units: list[float]) -> pl.Series:
    parts = [_number(amount) * unit for amount, unit in zip(amounts, units, strict=True)]
    total = pl.select(pl.sum_horizontal(parts) + 0 * pl.coalesce(parts)).to_series()
    return total.zip_with(minus.is_null(), -total)


def _number(texts: pl.Series) -> pl.Series:
    return texts.str.replace(",", ".").cast(pl.Float64, strict=False)
