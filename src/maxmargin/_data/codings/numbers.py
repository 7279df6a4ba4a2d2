"""The codings of numbers, dates, times, durations and vectors."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from maxmargin._data.cycles import on_circle
from maxmargin._data.schema import MISSING_LEVEL, Column
from maxmargin._data.spreads import Spread, pooled
from maxmargin._data.values import (
    as_days,
    as_numbers,
    as_seconds,
    as_times,
    as_vectors,
)
from maxmargin._terminal import amount
from maxmargin._types import Floats

_Moments: TypeAlias = tuple[int, int, Floats, Floats]  # rows, vectors, means and variances
_KINDS = {
    "number": "number", "date": "date, as a number of days", "time": "time of day",
    "duration": "duration, in seconds",
}  # fmt: skip


def _scaling(column: Column, mean: Any, variance: Any) -> tuple[Any, Any]:
    """Return what is taken off, and what the rest is divided by."""
    spread = np.sqrt(variance)
    is_scaled = column["scale"] & (spread > 1e-14 * np.abs(mean))
    return np.where(column["scale"], mean, 0.0), np.where(is_scaled, spread, 1.0)


class Numbers:
    """Gaps get the median. Then the mean is taken off, and the result divided by the spread.

    Far-off values are held at the ends of the others, and how far beyond they lie is a feature of
    its own. So is being a gap. A date is a number of days, and a point on each of its cycles.
    Ranks take the place of the scaled number, and have no far-off values.
    """

    def tally(self, column: Column, values: pl.Series) -> Spread:
        return Spread.of(numbers_of(column, values))

    def merge(self, tallies: Sequence[Spread]) -> Spread:
        return Spread.merged(tallies)

    def learn(self, column: Column, tally: Spread) -> Column:
        median, n_missing = tally.median, tally.n_missing
        ends = tally.points[[0, -1]].tolist() if tally.n_values else [median, median]
        low, high = bulk = (column["scale"] and tally.bulk) or ends
        own = tally if [low, high] == ends else tally.clipped(*bulk)
        median = min(max(median, low), high)
        mean, variance = pooled([own.n_values, n_missing], [own.mean, median], [own.variance, 0])
        shift, divisor = map(float, _scaling(column, mean, variance))
        learnt = {"fill": median, "shift": shift, "divisor": divisor, "mean": float(mean)}
        learnt |= {"n_missing": n_missing, "range": ends, "marks_gaps": n_missing > 0}
        if column.get("by_rank"):
            knots, ranks = tally.rank_curve()
            learnt |= {"knots": knots, "ranks": ranks, "limits": [-np.inf, np.inf], "excesses": []}
            return column | learnt
        limits, excesses = [low, high], []
        for end, side in enumerate((-1, 1)):
            if limits[end] != ends[end]:
                beyond = np.maximum(0, side * (tally.points - limits[end]))
                size = float(np.sqrt(tally.masses @ beyond**2 / tally.n_values))
                excesses.append([limits[end], side * (divisor if column["novelty"] else size)])
            elif not column.get("is_held") or (column["novelty"] and side < 0):
                limits[end] = side * np.inf
        if column.get("is_held") and column["novelty"]:  # To be later is nothing new.
            limits[1], learnt["shift"], learnt["mean"] = low, low, low
        return column | learnt | {"limits": limits, "excesses": excesses}

    def encode(self, column: Column, values: pl.Series) -> Floats:
        numbers = numbers_of(column, values)
        is_gap = np.isnan(numbers)
        filled = np.where(is_gap, column["fill"], numbers)
        low, high = column.get("limits", (-np.inf, np.inf))
        held = filled if (low, high) == (-np.inf, np.inf) else filled.clip(low, high)
        features = [_scaled(column, held)]
        for cycle in column.get("cycles", ()):
            # A gap lies at a circle's centre, as near to one hour as to any other.
            features.append(np.nan_to_num(on_circle(numbers, cycle)))
        for end, size in column.get("excesses", ()):
            excess = np.maximum(0, (filled - end) / size)
            # One anomaly must not hide the lesser ones.
            features.append(np.log1p(excess) if column["novelty"] else excess)
        if column.get("marks_gaps"):
            features.append(is_gap)
        return np.column_stack(features) if len(features) > 1 else features[0][:, None]

    def features(self, column: Column) -> list[str]:
        waves = (f"{cycle} ({w})" for cycle in column.get("cycles", ()) for w in ("sin", "cos"))
        excesses = (
            "far above" if size > 0 else "far below" for _, size in column.get("excesses", ())
        )
        name = column["name"]
        return [name, *(f"{name}: {what}" for what in (*waves, *excesses)), *_gap_feature(column)]

    def typical(self, column: Column) -> Floats:
        mean = column.get("mean", column["shift"] if column["scale"] else column["fill"])
        scaled = _scaled(column, column["fill"] if "knots" in column else mean)
        return np.append(scaled, np.zeros(len(self.features(column)) - 1))

    def describe(self, column: Column) -> str:
        parts = [_KINDS[column["role"]] + (f" in {column['unit']}" if "unit" in column else "")]
        parts += ["as ranks"] if "knots" in column else ["scaled"] * column["scale"]
        if column["role"] == "date" and column.get("cycles"):
            parts.append(f"with its {' and '.join(column['cycles'])}")
        parts += ["not extrapolated"] * column.get("is_held", False)
        for end, size in column.get("excesses", ()):
            parts.append(
                f"far-off values {'above' if size > 0 else 'below'} {spelt(column, end)} set apart"
            )
        if n_missing := column["n_missing"]:
            marked = "marked and " * column.get("marks_gaps", False)
            parts.append(f"{n_missing:,} missing {marked}set to the median")
        return ", ".join(parts)


def _scaled(column: Column, numbers: Any) -> Any:
    if "knots" in column:
        return np.interp(numbers, column["knots"], column["ranks"])
    return (numbers - column["shift"]) / column["divisor"]


def _gap_feature(column: Column) -> list[str]:
    return [f"{column['name']} = {MISSING_LEVEL}"] * column.get("marks_gaps", False)


def numbers_of(column: Column, values: pl.Series) -> Floats:
    """Return numbers as floats, dates and times of day as days, and durations as seconds."""
    if column["role"] == "date":
        return as_days(values, column)
    if column["role"] == "time":
        return as_times(values, column.get("missing", ()))
    if column["role"] == "duration":
        return as_seconds(values, column)
    return as_numbers(values, column)


def spelt(column: Column, value: float) -> str:
    """Return one of a column's numbers or dates, for a person."""
    if column["role"] == "date" and -7e5 < value < 2.9e6:  # The years that Python knows.
        return str(date(1970, 1, 1) + timedelta(days=value))
    if column["role"] == "time":
        return "{:02}:{:02}".format(*divmod(round(1440 * value), 60))
    return amount(value) + " s" * (column["role"] == "duration")


class Vectors:
    """Each of a vector's numbers is a feature. A missing vector gets the mean, and a mark."""

    def tally(self, column: Column, values: pl.Series) -> _Moments:
        vectors = as_vectors(values, column)
        vectors = vectors[~np.isnan(vectors[:, 0])]
        filled = vectors if len(vectors) else np.zeros((1, column["width"]))
        return len(values), len(vectors), filled.mean(axis=0), filled.var(axis=0)

    def merge(self, tallies: Sequence[_Moments]) -> _Moments:
        n_rows, counts, means, variances = zip(*tallies, strict=True)
        return sum(n_rows), sum(counts), *pooled(counts, means, variances)

    def learn(self, column: Column, tally: _Moments) -> Column:
        n_rows, count, mean, variance = tally
        shift, divisor = _scaling(column, mean, variance)
        return column | {
            "fill": mean,
            "shift": shift,
            "divisor": divisor,
            "marks_gaps": count < n_rows,
        }

    def encode(self, column: Column, values: pl.Series) -> Floats:
        is_gap = np.isnan(vectors := as_vectors(values, column))
        scaled = (np.where(is_gap, column["fill"], vectors) - column["shift"]) / column["divisor"]
        return np.hstack([scaled, is_gap[:, :1]]) if column.get("marks_gaps") else scaled

    def features(self, column: Column) -> list[str]:
        return [f"{column['name']}[{k}]" for k in range(column["width"])] + _gap_feature(column)

    def typical(self, column: Column) -> Floats:
        scaled = (column["fill"] - column["shift"]) / column["divisor"]
        return np.append(scaled, [0.0] * column.get("marks_gaps", False))

    def describe(self, column: Column) -> str:
        kind = "bits" if column.get("are_bits") else "numbers"
        return f"vector of {column['width']:,} {kind}" + ", scaled" * column["scale"]
