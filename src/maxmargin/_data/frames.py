"""Accepts a table in any of Python's containers."""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from maxmargin._arrays import is_missing, unless_arrow
from maxmargin._data.forks import require_polars_threads
from maxmargin._data.header import positional_names
from maxmargin._types import Array, Data


def has_names(X: Data) -> bool:
    return hasattr(X, "items") or hasattr(X, "__arrow_c_stream__")


def as_frame(X: Data) -> pl.DataFrame:
    """Accept a Polars, pandas or Arrow table, a dict of columns, or a 2-D array."""
    require_polars_threads()
    if isinstance(X := unless_arrow(X), pl.DataFrame):
        return X
    if scipy.sparse.issparse(X):
        raise TypeError(
            "TableEncoder takes a table, not sparse data. Give that to the SVM as it is."
        )
    if hasattr(X, "items") and getattr(X, "ndim", 2) == 2:
        names = [str(name) for name, _ in X.items()]
        if len(set(names)) < len(names):
            raise ValueError("Two columns have the same name. Rename one.")
        return pl.DataFrame([_as_series(str(name), values) for name, values in X.items()])
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise ValueError(
            f"A table needs rows and columns, but X has shape {array.shape}. Reshape your data."
        )
    return pl.DataFrame(list(map(_as_series, positional_names(array.shape[1]), array.T)))


def _as_series(name: str, values: Any) -> pl.Series:
    if zone := getattr(getattr(getattr(values, "dtype", None), "tz", None), "key", None):
        instants = pl.Series(name, np.asarray(values, "M8[us]")).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(zone)
    array = np.asarray(values, dtype=object if isinstance(values, list) else None)
    if array.dtype.kind in "Mm":  # Polars takes only some units of time.
        series = pl.Series(name, array.astype(f"{array.dtype.kind}8[us]"))
    elif array.dtype.kind in "biuf":
        series = pl.Series(name, array)
    elif (vectors := _vectors(name, array)) is not None:
        series = vectors
    else:
        texts = [None if is_missing(value) else str(value) for value in array.tolist()]
        series = pl.Series(name, texts, pl.String).replace("NaT", None)
    is_categorical = str(getattr(values, "dtype", "")) == "category"
    return series.cast(pl.String).cast(pl.Categorical) if is_categorical else series


def _vectors(name: str, cells: Array) -> pl.Series | None:
    """Return a column of lists, if each cell is a gap or as many numbers as the others."""
    rows = cells.tolist()
    given = [k for k, cell in enumerate(rows) if isinstance(cell, list | np.ndarray)]
    if len({np.size(rows[k]) for k in given}) != 1 or any(isinstance(cell, str) for cell in rows):
        return None
    if (numbers := np.array([rows[k] for k in given])).ndim != 2 or numbers.dtype.kind not in "iuf":
        return None
    places = pl.Series([None] * len(rows), dtype=pl.Int64).scatter(given, np.arange(len(given)))
    return pl.Series(name, numbers).arr.to_list().gather(places)
