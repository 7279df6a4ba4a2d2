"""svmlight files as the rows of a job."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from maxmargin._caller import warn
from maxmargin._compiled.svmlight import NO_QUERY
from maxmargin._data import svmlight
from maxmargin._data.unpacking import is_standard_input, parts_of
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Reading
from maxmargin._jobs.wording import spell
from maxmargin._model.source import Source
from maxmargin._types import Array
from maxmargin.errors import _DataError


@dataclass(frozen=True)
class Survey:
    """What training must know of all its rows before it can lay any of them out."""

    ends: dict[str, tuple[int, int]]  # each file's lowest and highest index
    spellings: dict[int, str]
    fraction: str = ""  # where the first label is that can't be a class, and what it is

    @classmethod
    def of(cls, rows: svmlight.SvmlightRows) -> "Survey":
        indices = rows.indices
        ends = {str(rows.path): (int(indices.min()), int(indices.max()))} if len(indices) else {}
        is_class = (rows.labels == np.round(rows.labels)) & (np.abs(rows.labels) <= 2**53)
        if is_class.all():
            return cls(ends, {int(label): text for label, text in rows.spellings.items()})
        row = np.argmin(is_class)
        return cls(ends, {}, f"{rows.path}, line {rows.lines[row]}: the label {rows.labels[row]:g}")

    def __add__(self, other: "Survey") -> "Survey":
        ends = self.ends | other.ends
        for path in self.ends.keys() & other.ends.keys():
            both = self.ends[path] + other.ends[path]
            ends[path] = min(both), max(both)
        return Survey(ends, other.spellings | self.spellings, self.fraction or other.fraction)

    @property
    def n_features(self) -> int:
        lows, highs = zip(*self.ends.values(), strict=True)
        return max(highs) + (min(lows) == 0)

    def source(self, path: Path) -> Source:
        if not self.ends:
            raise _DataError(path, None, "no row has any feature. Write rows like `1 3:0.5 7:2`.")
        from_zero = {high: name for name, (low, high) in self.ends.items() if low == 0}
        for name, (low, high) in self.ends.items():
            if from_zero and low > 0 and high == max(from_zero) + 1:
                _warn_of_base(name, low, high, from_zero[high - 1])
                break
        return Source(format="svmlight", zero_based=bool(from_zero), spellings=self.spellings)


NO_ROWS = Survey({}, {})


def _warn_of_base(path: object, low: int, high: int, other: str) -> None:
    warn(
        f"{path} has the indices {low} to {high}, but {other} has 0 to {high - 1}. Both are read "
        "as counting from 0. If the first counts from 1, every feature is off by one: renumber it."
    )


def for_training(
    paths: Sequence[Path], reading: Reading, multilabel: bool
) -> tuple[Dataset, Survey]:
    files = [
        list(svmlight.stream_rows(path, limit_of(reading), False, multilabel)) for path in paths
    ]
    blocks = [block for file in files for block in file]
    rows = svmlight.join(paths[0], blocks)
    survey = sum(map(Survey.of, blocks), NO_ROWS)
    source = survey.source(paths[0])
    data = Dataset(
        paths,
        X=rows.matrix(source["zero_based"]),
        target=_target(rows),
        qids=_qids(rows),
        files=np.repeat(np.arange(len(files)), [sum(len(b.labels) for b in f) for f in files]),
        lines=rows.lines,
        source=source,
    )
    return data, survey


def for_model(
    path: Path, reading: Reading, source: Source, n_features: int, whole: bool, multilabel: bool
) -> Iterator[Dataset]:
    """Yield rows that are at least `n_features` wide, with the training file's index base."""
    limit, zero_based = max(limit_of(reading), n_features), source.get("zero_based")
    # A model from Python knows no base. Then only an index 0 says that it isn't the usual 1.
    parts = parts_of(path)
    if zero_based is None and not whole and (parts[0].is_file() or is_standard_input(path)):
        blocks = (
            rows for part in parts for rows in svmlight.stream_rows(part, limit, False, multilabel)
        )
        zero_based = any((rows.indices == 0).any() for rows in blocks)
    batches: Iterable[svmlight.SvmlightRows]
    if whole or zero_based is None:
        batches = [
            svmlight.join(
                path, [svmlight.read_rows(part, limit, False, multilabel) for part in parts]
            )
        ]
    else:
        batches = (rows for part in parts for rows in svmlight.batches(part, limit, multilabel))
    survey = NO_ROWS
    for rows in batches:
        survey += Survey.of(rows)
        if zero_based is None:
            zero_based = bool((rows.indices == 0).any())
        if not zero_based:
            reason = "the training file counted from 1. Renumber this file's features from 1."
            rows.refuse(rows.indices == 0, reason)
        yield as_dataset(rows, zero_based, n_features)
    for name, (low, high) in survey.ends.items():
        if zero_based and low > 0 and high == n_features:
            _warn_of_base(name, low, high, "the training file")


def as_dataset(rows: svmlight.SvmlightRows, zero_based: bool, n_features: int) -> Dataset:
    X, files = rows.matrix(zero_based, n_features), np.zeros(len(rows.labels), dtype=np.intp)
    return Dataset([Path(rows.path)], X, files, rows.lines, _target(rows), qids=_qids(rows))


def _target(rows: svmlight.SvmlightRows) -> pl.Series:
    """Lists of labels are given as a table would have them."""
    if rows.label_sets is None:
        return pl.Series(rows.labels)
    return pl.Series([",".join(map(spell, labels)) for labels in rows.label_sets], dtype=pl.String)


def _qids(rows: svmlight.SvmlightRows) -> Array | None:
    return rows.queries if (rows.queries != NO_QUERY).any() else None


def limit_of(reading: Reading) -> int:
    return reading.max_features or svmlight.MAX_FEATURES
