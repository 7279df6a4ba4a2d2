"""The different texts in a column.

Polars compiles a pattern anew for each call, which takes far longer than a short column does to
match. Thousands of columns, such as genotypes, hold the same few texts, so results are kept.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import polars as pl

from maxmargin._data.cells import category_keys, without_missing
from maxmargin._types import Array

Result = TypeVar("Result")
FEW = 20
_SHORT = 300  # Below this, a call to Polars costs more than the work.


def spellings_of(cells: pl.Series) -> tuple[list[str], Array]:
    """Return the different texts in order, and each cell's position. A gap is the empty text."""
    if len(cells) < _SHORT:
        found, places = np.unique(np.array([c or "" for c in cells], object), return_inverse=True)
        return found.tolist(), places
    texts = sorted((cells := cells.fill_null("")).unique().to_list())
    return texts, cells.cast(pl.Enum(texts)).to_physical().to_numpy()


def worked_out(function: Callable[..., Result], texts: Sequence[str], *more: Hashable) -> Result:
    """Apply a function to different texts, or recall what it gave. Don't change the result."""
    return (_kept if len(texts) <= FEW else _applied)(function, tuple(texts), *more)


def levels(
    texts: pl.Series, missing: Collection[str], apart: Collection[str]
) -> list[tuple[str, str]]:
    """Return each text's key and its trimmed self. Both are empty for a missing value."""
    trimmed = without_missing(texts, missing).fill_null("")
    return list(zip(category_keys(trimmed, apart), trimmed, strict=True))


def _applied(function: Any, texts: tuple[str, ...], *more: Hashable) -> Any:
    return function(pl.Series(texts, dtype=pl.String), *more)


_kept = lru_cache(maxsize=1024)(_applied)
