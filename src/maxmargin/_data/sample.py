"""A few rows of a table that comes in parts, from which to guess its columns' roles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from maxmargin._data.roles import guess_role
from maxmargin._data.schema import Column

_SAMPLE_ROWS = 20_000
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Sample:
    frame: pl.DataFrame
    n_rows: int  # before thinning
    ids: dict[str, Column]  # running numbers, which no longer look it once they are thinned

    @classmethod
    def of(cls, frame: pl.DataFrame, n_parts: int) -> "Sample":
        whole = (column for column in frame if column.dtype.is_integer() and column.count())
        guesses = {column.name: guess_role(column) for column in whole}
        ids = {name: guess for name, guess in guesses.items() if guess["role"] == "dropped"}
        return cls(_thinned(frame, n_parts), len(frame), ids)

    @classmethod
    def merged(cls, samples: Sequence["Sample"], n_parts: int = 1) -> "Sample":
        """Join the samples that make up one of `n_parts` parts."""
        if not samples:
            return cls(pl.DataFrame(), 0, {})
        frame = pl.concat([sample.frame for sample in samples], how="vertical_relaxed")
        n_rows = sum(sample.n_rows for sample in samples)
        voters = [sample.ids for sample in samples if sample.n_rows >= _FEWEST_ROWS] or [{}]

        def is_id(name: str) -> bool:
            # Numbers that start again in each part are too close together to be all different.
            is_wide = np.ptp(frame[name].drop_nulls().to_numpy()) >= 0.9 * n_rows
            return is_wide and all(name in ids for ids in voters)

        ids = {
            n: guess for n, guess in voters[0].items() if frame[n].dtype.is_numeric() and is_id(n)
        }
        return cls(_thinned(frame, n_parts), n_rows, ids)


def _thinned(frame: pl.DataFrame, n_parts: int) -> pl.DataFrame:
    return frame.gather_every(max(1, len(frame) // max(_FEWEST_ROWS, _SAMPLE_ROWS // n_parts)))
