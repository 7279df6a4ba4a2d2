"""Dask arrays and DataFrames, as blocks of whole rows."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from maxmargin._backends.dask import is_dask
from maxmargin._backends.dask.cluster import run_tasks
from maxmargin._types import Data

# The tasks of a shuffle that takes rows in whichever order they arrive.
_UNORDERED = re.compile("diskshuffle|p2pshuffle|shuffle_p2p|hashjoinp2p")


@dataclass(frozen=True)
class Block:
    """Some rows, with their labels and weights."""

    name: str
    X: Data
    y: Data = None
    weights: Data = None

    @contextmanager
    def naming_places(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"In {self.name}: {error}") from None


def sources(X: Data, y: Data = None, weights: Data = None) -> list[Any]:
    """Return a delayed list of one block for each partition."""
    X = _whole_rows(X)
    partitions = _partitions(X)
    labels = _beside(X, partitions, y, "y")
    factors = _beside(X, partitions, weights, "sample_weight")
    return [
        delayed(_source)(k, *columns)
        for k, columns in enumerate(zip(partitions, labels, factors, strict=True))
    ]


def lazily(read: Callable[[Any], Iterable[Any]], items: Iterable[Any]) -> list[Any]:
    """Return a source for each item, whose blocks `read` yields only as a worker takes them."""
    return [delayed(_Lazy(read, item), traverse=False) for item in items]


class _Lazy:
    def __init__(self, read: Callable[[Any], Iterable[Any]], item: Any) -> None:
        self._read, self._item = read, item

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read(self._item))


def gather(function: Callable[[Any], Any], sources: Sequence[Any]) -> list[Any]:
    """Return `function` of every block, in order."""
    shared = delayed(partial(each, function), traverse=False)
    answers = run_tasks(operator.call, ((shared, source) for source in sources))
    return [answer for group in answers for answer in group]


def map_rows(function: Callable[[Data], Data], X: Data, like: Data) -> Any:
    """Return a lazy array of `function` of each partition. `like` is its result for no rows."""
    X = _whole_rows(X)
    partitions = _partitions(X)
    lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(partitions)
    shared = delayed(function, traverse=False)  # One copy of a model serves every task.
    blocks = [
        dask.array.from_delayed(
            delayed(_apply)(shared, k, rows, like), (length, *like.shape[1:]), meta=like
        )
        for k, (rows, length) in enumerate(zip(partitions, lengths, strict=True))
    ]
    return dask.array.concatenate(blocks)


def _source(index: int, X: Data, y: Data, weights: Data) -> list[Block]:
    return [Block(f"partition {index}", X, y, weights)] if X.shape[0] else []


def each(function: Callable[[Any], Any], blocks: Iterable[Any]) -> list[Any]:
    answers = []
    for block in blocks:
        with getattr(block, "naming_places", nullcontext)():
            answers.append(function(block))
    return answers


def _apply(function: Callable[[Data], Data], index: int, X: Data, like: Data) -> Data:
    with Block(f"partition {index}", X).naming_places():
        return function(X) if X.shape[0] else like


def _whole_rows(X: Data) -> Data:
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, but has {X.ndim}.")
    return X.rechunk({1: -1}) if hasattr(X, "chunks") and X.numblocks[1] > 1 else X


def _partitions(data: Data) -> list[Any]:
    """Optimised apart, two parts of one frame would each be read, joined and shuffled anew."""
    partitions = data.to_delayed(optimize_graph=False)
    return np.ravel(partitions).tolist() if hasattr(data, "chunks") else partitions


def _beside(X: Data, partitions: list[Any], values: Data, name: str) -> list[Any]:
    """Cut a column as X is cut."""
    if values is None or np.isscalar(values):
        return [values] * len(partitions)
    if hasattr(X, "chunks") and _has_known_length(X) and _has_known_length(values):
        if len(values) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(values)}.")
        values = values if is_dask(values) else np.asarray(values)
        values = dask.array.asarray(values, chunks=-1).rechunk({0: X.chunks[0]})
    if not is_dask(values) or len(own := _partitions(values)) != len(partitions):
        raise ValueError(
            f"{name} must be a Dask array or Series with the same {len(partitions)} partitions as "
            "X. Take both from one DataFrame, or call to_dask_array(lengths=True) on each."
        )
    if _shuffles(own[0]) != _shuffles(partitions[0]):
        raise _apart(name)
    return own


def computed(values: Data, name: str) -> Data:
    """Return a column that goes with rows in memory."""
    if _shuffles(_partitions(values)[0]):
        raise _apart(name)
    return values.compute()


def _apart(name: str) -> ValueError:
    return ValueError(
        f"X and {name} don't come out of the same shuffle, sort or join, so Dask may give their "
        "rows in different orders. Call the DataFrame's persist() first, and take both from that."
    )


def _shuffles(partition: Any) -> set[str]:
    """Name those that are still to run. One that was persisted has no barrier left."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in partition.dask}
    is_pending = any("barrier" in name for name in names)
    return set(filter(_UNORDERED.search, names)) if is_pending else set()


def _has_known_length(data: Data) -> bool:
    return not is_dask(data) or (hasattr(data, "chunks") and not np.isnan(data.shape[0]))
