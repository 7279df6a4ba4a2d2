"""Cells in new rows that are unlike anything that their column held in training."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from maxmargin._data.codings.numbers import numbers_of, spelt
from maxmargin._data.codings.texts import text_of
from maxmargin._data.schema import Column
from maxmargin._types import Data

# A number is far off if it lies beyond training's range by more than this many times that range.
_FAR = 1.0


@dataclass(frozen=True)
class Surprise:
    column: Column
    count: int
    row: int  # the first
    cell: str | None  # or a gap

    def __add__(self, later: "Surprise") -> "Surprise":
        return replace(self, count=self.count + later.count)

    def message(self, place: str) -> str:
        column, count = self.column, f"{self.count:,} row" + "s" * (self.count > 1)
        start = f'Column "{column["name"]}" has'
        if self.cell is None:
            return (
                f"{start} no value in {count}, the first at {place}, but training had no such gap. "
                "The model goes by the other columns there."
            )
        example = f'in {count}, such as "{self.cell[:60]}" at {place}'
        if column["role"] == "category":
            known = ", ".join(f'"{level[:30]}"' for level in column["levels"][:4])
            more = ", ..." * (len(column["keys"]) > 4)
            effect = "counts as an anomaly" if column.get("novelty") else "tells the model nothing"
            return (
                f"{start} a value that training never saw {example}. Such a cell {effect}. "
                f"Spell it as in training ({known}{more}), or train again with such rows."
            )
        low, high = (spelt(column, end) for end in column["range"])
        start += f" a value far outside training's range of {low} to {high} {example}."
        if column.get("is_held"):
            return f"{start} It counts as the nearer end. If the column has a trend, train again."
        return (
            f"{start} Answers there can't be trusted. Check the column's unit, or train again "
            "with such rows."
        )


def find_gaps(column: Column, values: pl.Series, features: Data) -> Surprise | None:
    """Find those of a column that had none in training."""
    if column["role"] == "category" and (column.get("novelty") or features.nnz < len(values)):
        is_gap = text_of(column, values).is_null().to_numpy() & (column["keys"][0] != "")
    elif column.get("n_missing") == 0 and (values.has_nulls() or not values.dtype.is_integer()):
        if values.dtype == pl.Float64:
            is_gap = np.isnan(values.to_numpy())
        elif column["role"] == "number":
            is_gap = np.isnan(numbers_of(column, values))
        else:
            is_gap = text_of(column, values).is_null().to_numpy()
    else:
        return None
    return Surprise(column, int(is_gap.sum()), int(is_gap.argmax()), None) if is_gap.any() else None


def find_surprise(column: Column, values: pl.Series, features: Data) -> Surprise | None:
    """It mostly goes by the column's features, since that takes no second reading of the cells."""
    if column["role"] == "category":
        is_odd = np.diff(features.indptr) == 0
        if column.get("novelty"):
            is_odd = features.indices == len(column["keys"])
        if is_odd.any():
            is_odd &= text_of(column, values).is_not_null().to_numpy()
    elif "range" in column:  # Format version 1 didn't keep it.
        low, high = ((end - column["shift"]) / column["divisor"] for end in column["range"])
        reach = _FAR * (high - low) or np.inf
        scaled = features[:, 0]
        is_held = column.get("is_held") and not column["novelty"]
        is_clipped = is_held and np.isin([low, high], scaled).any()
        if column.get("excesses") or "knots" in column or is_clipped:
            scaled = (numbers_of(column, values) - column["shift"]) / column["divisor"]
        is_odd = (scaled < low - reach) | (scaled > high + reach)
    else:
        return None
    if not is_odd.any():
        return None
    row = int(is_odd.argmax())
    return Surprise(column, int(is_odd.sum()), row, str(values[row]))
