"""svmlight files as the rows of a job."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from maxmargin._data import svmlight
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Reading
from maxmargin._model.source import Source
from maxmargin.errors import _DataError


@dataclass(frozen=True)
class Survey:
    """What training must know of all its rows before it can lay any of them out."""

    lowest: float  # of the indices
    highest: int
    spellings: dict[int, str]
    fraction: str = ""  # where the first label is that can't be a class, and what it is

    @classmethod
    def of(cls, rows: svmlight.SvmlightRows) -> "Survey":
        ends: tuple[float, int] = _NO_ENDS
        if len(rows.indices):
            ends = int(rows.indices.min()), int(rows.indices.max())
        is_class = (rows.labels == np.round(rows.labels)) & (np.abs(rows.labels) <= 2**53)
        if is_class.all():
            return cls(*ends, {int(label): text for label, text in rows.spellings.items()})
        row = np.argmin(is_class)
        return cls(
            *ends, {}, f"{rows.path}, line {rows.lines[row]}: the label {rows.labels[row]:g}"
        )

    def __add__(self, other: "Survey") -> "Survey":
        ends = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Survey(*ends, other.spellings | self.spellings, self.fraction or other.fraction)

    @property
    def n_features(self) -> int:
        return self.highest + (self.lowest == 0)

    def source(self, path: Path) -> Source:
        if self.highest < 0:
            raise _DataError(path, None, "no row has any feature. Write rows like `1 3:0.5 7:2`.")
        return Source(format="svmlight", zero_based=self.lowest == 0, spellings=self.spellings)


_NO_ENDS = math.inf, -1
NO_ROWS = Survey(*_NO_ENDS, {})


def for_training(paths: Sequence[Path], reading: Reading) -> tuple[Dataset, Survey]:
    files = [list(svmlight.stream_rows(path, limit_of(reading))) for path in paths]
    blocks = [block for file in files for block in file]
    rows = svmlight.join(paths[0], blocks)
    survey = sum(map(Survey.of, blocks), NO_ROWS)
    source = survey.source(paths[0])
    data = Dataset(
        paths,
        X=rows.matrix(source["zero_based"]),
        target=pl.Series(rows.labels),
        files=np.repeat(np.arange(len(files)), [sum(len(b.labels) for b in f) for f in files]),
        lines=rows.lines,
        source=source,
    )
    return data, survey


def for_model(
    path: Path, reading: Reading, source: Source, n_features: int, whole: bool
) -> Iterator[Dataset]:
    """Yield rows that are at least `n_features` wide, with the training file's index base."""
    limit, zero_based = max(limit_of(reading), n_features), source.get("zero_based")
    # A model from Python knows no base. Then only an index 0 says that it isn't the usual 1.
    if zero_based is None and not whole and path.is_file():
        zero_based = any((rows.indices == 0).any() for rows in svmlight.stream_rows(path, limit))
    whole = whole or zero_based is None
    for rows in [svmlight.read_rows(path, limit)] if whole else svmlight.batches(path, limit):
        if zero_based is None:
            zero_based = bool((rows.indices == 0).any())
        if not zero_based:
            reason = "the training file counted from 1. Renumber this file's features from 1."
            rows.refuse(rows.indices == 0, reason)
        yield as_dataset(rows, zero_based, n_features)


def as_dataset(rows: svmlight.SvmlightRows, zero_based: bool, n_features: int) -> Dataset:
    X, files = rows.matrix(zero_based, n_features), np.zeros(len(rows.labels), dtype=np.intp)
    return Dataset([Path(rows.path)], X, files, rows.lines, pl.Series(rows.labels))


def limit_of(reading: Reading) -> int:
    return reading.max_features or svmlight.MAX_FEATURES
