"""svmlight files as the rows of a job."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from maxmargin._backends.cpu.svmlight import NO_QUERY
from maxmargin._caller import option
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
    def highest(self) -> int:
        return max((high for _, high in self.ends.values()), default=0)

    @property
    def has_index_0(self) -> bool:
        return any(low == 0 for low, _ in self.ends.values())

    def source(self, path: Path, zero_based: bool | None) -> Source:
        if not self.ends:
            raise _DataError(path, None, "no row has any feature. Write rows like `1 3:0.5 7:2`.")
        from_zero = {high: name for name, (low, high) in self.ends.items() if low == 0}
        if from_zero and zero_based is False:
            problem = f"it has the index 0. Leave out {option('zero_based', False)}."
            raise _DataError(from_zero[max(from_zero)], None, problem)
        for name, (low, high) in self.ends.items():
            if from_zero and zero_based is None and low > 0 and high == max(from_zero) + 1:
                raise _other_base(name, low, high, from_zero[high - 1], "renumber its features")
        zero_based = bool(from_zero or zero_based)
        return Source(format="svmlight", zero_based=zero_based, spellings=self.spellings)

    def is_zero_based(self, path: Path, n_features: int) -> bool:
        """For a model that Python trained, which knows no base."""
        if self.has_index_0 or self.highest in (0, n_features):
            return self.has_index_0
        problem = (
            f"it has neither the index 0 nor {n_features}, so it may count from 0 or from 1, "
            "and the model doesn't say. "
            f"Give {option('zero_based', False)} or {option('zero_based', True)}."
        )
        raise _DataError(path, None, problem)


NO_ROWS = Survey({}, {})


def _other_base(path: object, low: int, high: int, other: str, mend: str) -> _DataError:
    problem = (
        f"it has the indices {low} to {high}, but {other} has 0 to {high - 1}. "
        f"If it counts from 1, {mend}. If not, give {option('zero_based', True)}."
    )
    return _DataError(path, None, problem)


def for_training(
    paths: Sequence[Path], reading: Reading, multilabel: bool
) -> tuple[Dataset, Survey]:
    files = [
        list(svmlight.stream_rows(path, limit_of(reading), False, multilabel)) for path in paths
    ]
    blocks = [block for file in files for block in file]
    rows = svmlight.join(paths[0], blocks)
    survey = sum(map(Survey.of, blocks), NO_ROWS)
    source = survey.source(paths[0], reading.zero_based)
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
    limit, parts = max(limit_of(reading), n_features), parts_of(path)
    zero_based = source.get("zero_based") if reading.zero_based is None else reading.zero_based

    def batches() -> Iterable[svmlight.SvmlightRows]:
        return (rows for part in parts for rows in svmlight.batches(part, limit, multilabel))

    blocks = [svmlight.join(path, list(batches()))] if whole else batches()
    if zero_based is None:
        can_reread = not whole and (parts[0].is_file() or is_standard_input(path))
        blocks = blocks if can_reread else list(blocks)
        survey = sum(map(Survey.of, batches() if can_reread else blocks), NO_ROWS)
        zero_based = survey.is_zero_based(path, n_features)
    survey = NO_ROWS
    for rows in blocks:
        survey += Survey.of(rows)
        if not zero_based:
            mend = f"Give {option('zero_based', True)} for each file that counts from 0."
            rows.refuse(rows.indices == 0, f"training's were taken to count from 1. {mend}")
        yield as_dataset(rows, zero_based, n_features)
    for name, (low, high) in survey.ends.items():
        if zero_based and reading.zero_based is None and low > 0 and high == n_features:
            mend = f"give {option('zero_based', False)}"
            raise _other_base(name, low, high, "the training file", mend)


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
