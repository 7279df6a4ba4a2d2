"""Turns a table into features, given what has been learnt of each of its columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._data.codings import CODINGS, Column
from maxmargin._data.frames import as_frame
from maxmargin._data.header import name_key, positional_names
from maxmargin._data.surprises import Surprise, find_surprise
from maxmargin._types import Data

_DENSE_UP_TO = 64


def find_column(wanted: str, names: Sequence[str]) -> str | None:
    """Find a column by its name, or else by the one name that differs only in case and spaces."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name_key(name) == name_key(wanted)]
    return alike[0] if len(alike) == 1 else None


def used(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column["role"] in CODINGS]


def encode(columns: Sequence[Column], X: Data) -> tuple[Data, list[Surprise]]:
    """Return the features, and what is unlike training in each column."""
    frame = as_frame(X)
    if frame.columns == positional_names(len(columns)) and not hasattr(X, "items"):
        frame = frame.rename(dict(zip(frame.columns, (c["name"] for c in columns), strict=True)))
    if frame.is_empty():
        raise ValueError("The table has no rows.")
    blocks, surprises = [], []
    for column in used(columns):
        values = values_of(frame, column)
        blocks.append(CODINGS[column["role"]].encode(column, values))
        surprises.append(find_surprise(column, values, blocks[-1]))
    return _joined(columns, blocks), [surprise for surprise in surprises if surprise]


def no_features(columns: Sequence[Column]) -> Data:
    """Return what `encode` would give for no rows."""
    return _joined(columns, [np.empty((0, len(feature_names([c])))) for c in used(columns)])


def feature_names(columns: Sequence[Column]) -> list[str]:
    return [name for column in used(columns) for name in CODINGS[column["role"]].features(column)]


def summary(columns: Sequence[Column]) -> dict[str, str]:
    """Say in words what is done with each column."""
    return {
        column["name"]: CODINGS[column["role"]].describe(column)
        if column["role"] in CODINGS
        else f"left out: {column['why']}"
        for column in columns
    }


def values_of(frame: pl.DataFrame, column: Column) -> pl.Series:
    name = find_column(column["name"], frame.columns)
    if name is None:
        raise ValueError(
            f'The column "{column["name"]}" is missing, and the model needs it. Add it, '
            "with empty cells if need be."
        )
    return frame[name]


def _joined(columns: Sequence[Column], blocks: Sequence[Data]) -> Data:
    width = sum(block.shape[1] for block in blocks)
    has_text = any(column["role"] == "text" for column in columns)
    if width <= _DENSE_UP_TO or (width <= 2 * len(blocks) and not has_text):
        return np.hstack([as_dense(b) for b in blocks])
    return scipy.sparse.hstack(list(map(scipy.sparse.csr_array, blocks)), format="csr")
