"""The cells of a text file or a sheet, before anything is known of what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError


@dataclass(frozen=True)
class Grid:
    """All cells share one series, so that a thousand columns take no more calls than one."""

    texts: pl.Series  # trimmed; the first is null
    places: Array  # each cell's position in `texts`, which is 0 if it is empty or absent
    n_cells: Array  # that each row has, empty or not
    lines: Array

    @classmethod
    def of(cls, path: PathLike, texts: pl.Series, n_cells: Array, lines: Array) -> Self:
        """`texts` holds a null, and then the rows end to end."""
        width = int(n_cells.max(initial=1))
        if width * len(lines) > 100 * len(texts) + 10**6:
            problem = f"this row has {width:,} cells, far more than the others. Correct it."
            raise _DataError(path, lines[n_cells.argmax()], problem)
        own = np.arange(1, len(texts), dtype=np.uint32)
        own *= (texts.slice(1) != "").to_numpy()
        if (n_cells == width).all():
            places = own.reshape(-1, width)
        else:
            places = np.zeros((len(lines), width), np.uint32)
            places[np.arange(width) < n_cells[:, None]] = own
        return cls(texts, places, n_cells, lines)

    @classmethod
    def of_rows(cls, path: PathLike, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> Self:
        cells = pl.Series([None, *(cell for row in rows for cell in row)], dtype=pl.String)
        cells = cells.str.strip_chars()
        return cls.of(path, cells, np.array([len(row) for row in rows], int), np.array(lines, int))

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return self.places.shape[1]

    @cached_property
    def is_filled(self) -> Array:
        return self.places > 0

    def rows(self, chosen: Any) -> Self:
        if getattr(chosen, "dtype", None) == np.dtype(bool) and chosen.all():
            return self
        return type(self)(self.texts, self.places[chosen], self.n_cells[chosen], self.lines[chosen])

    def columns(self, chosen: Any) -> Self:
        return replace(self, places=self.places[:, chosen])

    def row(self, k: int) -> list[str]:
        return [cell or "" for cell in self.texts.gather(self.places[k])]

    def stacked(self) -> pl.Series:
        """Return the columns end to end, with null for an empty cell."""
        return self.texts.gather(self.places.ravel(order="F"))

    def below(self, top: Self) -> Self:
        """Return the rows of `top`, and then these."""
        places = np.zeros((len(top) + len(self), max(top.width, self.width)), np.uint32)
        own = np.arange(top.places.size).reshape(top.places.shape, order="F") + len(self.texts)
        places[: len(top), : top.width] = own * top.is_filled
        places[len(top) :, : self.width] = self.places
        texts = pl.concat([self.texts, top.stacked()], rechunk=True)
        n_cells, lines = np.append(top.n_cells, self.n_cells), np.append(top.lines, self.lines)
        return type(self)(texts, places, n_cells, lines)
