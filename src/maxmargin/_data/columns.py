"""Turns a table into features, given what has been learnt of each of its columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._data.codings import CODINGS
from maxmargin._data.frames import as_frame, has_names
from maxmargin._data.header import name_key, positional_names
from maxmargin._data.schema import Column
from maxmargin._data.surprises import Surprise, find_gaps, find_surprise
from maxmargin._types import Array, Data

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
    if frame.columns == positional_names(len(columns)) and not has_names(X):
        frame = frame.rename(dict(zip(frame.columns, (c["name"] for c in columns), strict=True)))
    if frame.is_empty():
        raise ValueError("The table has no rows.")
    blocks, surprises = [], list[Surprise | None]()
    for column in used(columns):
        values = values_of(frame, column)
        blocks.append(CODINGS[column["role"]].encode(column, values))
        surprises += (find(column, values, blocks[-1]) for find in (find_surprise, find_gaps))
    return _joined(columns, blocks), [surprise for surprise in surprises if surprise]


def no_features(columns: Sequence[Column]) -> Data:
    """Return what `encode` would give for no rows."""
    blocks = []
    for column in used(columns):
        block = np.empty((0, len(feature_names([column]))))
        is_sparse = column["role"] in ("category", "text")
        blocks.append(scipy.sparse.csr_array(block) if is_sparse else block)
    return _joined(columns, blocks)


def feature_names(columns: Sequence[Column]) -> list[str]:
    return [name for column in used(columns) for name in CODINGS[column["role"]].features(column)]


def owners_of(columns: Sequence[Column], n_features: int) -> Array:
    """Return each feature's position among the columns that are used. With none, it is its own."""
    widths = [len(feature_names([column])) for column in used(columns)]
    return np.arange(len(widths)).repeat(widths) if widths else np.arange(n_features)


def summary(columns: Sequence[Column]) -> dict[str, str]:
    """Say in words what is done with each column."""
    return {
        column["name"]: CODINGS[column["role"]].describe(column)
        if column["role"] in CODINGS
        else f"left out: {column['why']}"
        for column in columns
    }


def find_values(frame: pl.DataFrame, wanted: str) -> pl.Series | None:
    values = frame.get_column(wanted, default=None)  # Listing the names is slow in a wide table.
    if values is None and (name := find_column(wanted, frame.columns)) is not None:
        return frame[name]
    return values


def values_of(frame: pl.DataFrame, column: Column) -> pl.Series:
    if (values := find_values(frame, column["name"])) is None:
        raise ValueError(
            f'The column "{column["name"]}" is missing, and the model needs it. Add it, '
            "with empty cells if need be."
        )
    return values


def _joined(columns: Sequence[Column], blocks: Sequence[Data]) -> Data:
    width = sum(block.shape[1] for block in blocks)
    n_filled = sum(1 if scipy.sparse.issparse(block) else block.shape[1] for block in blocks)
    has_text = any(column["role"] == "text" for column in columns)
    if width <= _DENSE_UP_TO or (width <= 2 * n_filled and not has_text):
        return np.hstack([as_dense(b) for b in blocks])
    return scipy.sparse.hstack(list(map(scipy.sparse.csr_array, blocks)), format="csr")
