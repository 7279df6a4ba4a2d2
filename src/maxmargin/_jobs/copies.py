"""Finds the rows that are copies of each other. A model that has seen one knows them all."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import note
from maxmargin._data.columns import used
from maxmargin._data.encoder import TableEncoder, plan_columns
from maxmargin._jobs.inputs.dataset import Dataset, as_they_appear
from maxmargin._jobs.wording import counted
from maxmargin._types import Array

_BEYOND_CHANCE = 10  # times as many equal pairs of rows as independent columns would give
_FEWEST_KINDS = 0.1  # of rows, as a share of all. New rows would be of those kinds too.


def with_copies_grouped(data: Dataset, preparation: Any) -> Dataset:
    """Make a group of each row's copies, unless rows would be equal as often by chance."""
    if isinstance(preparation, TableEncoder):
        with data.naming_places():  # A copy may have an id of its own.
            frame = data.X.select(c["name"] for c in used(plan_columns(preparation, data.X)))
        keys = frame.hash_rows().to_numpy()
    else:
        keys = data.X @ np.random.default_rng(0).uniform(1, 2, data.X.shape[1])
    counts = np.bincount(groups := as_they_appear(keys))
    if not _FEWEST_KINDS * len(data) <= len(counts) < len(data):
        return data
    chance = _chance_in_table(frame) if isinstance(preparation, TableEncoder) else _chance(data.X)
    if counts @ (counts - 1) < _BEYOND_CHANCE * chance * len(data) ** 2:
        return data
    first = int(np.argmax(np.diff(np.maximum.accumulate(groups)) == 0)) + 1
    note(
        text := f"copies of a row stay in one fold, or they would flatter the scores. There are "
        f"{counted(len(data) - len(counts), 'such row')}, the first at {data.place(first)}."
    )
    return replace(data, groups=groups, notes=[*data.notes, text])


def _chance_in_table(frame: pl.DataFrame) -> float:
    """Return the chance that two rows are equal, if the columns are independent."""
    shares: list[Array] = [c.hash().unique_counts().to_numpy() / len(frame) for c in frame[:, :200]]
    return float(np.prod([own @ own for own in shares]))


def _chance(X: Any) -> float:
    """The same for a sparse matrix."""
    cells = pl.DataFrame({"column": X.indices, "value": X.data}).group_by("column", "value").len()
    columns, shares = cells["column"].to_numpy(), cells["len"].to_numpy() / X.shape[0]
    columns = np.unique(columns, return_inverse=True)[1]
    return float(np.prod(np.bincount(columns, shares**2) + (1 - np.bincount(columns, shares)) ** 2))
