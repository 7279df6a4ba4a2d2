"""CoNLL files, and tables with --sequence, as input to the commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin._data.columns import find_column
from maxmargin._data.conll import Windows, read_conll
from maxmargin._data.roles import as_text
from maxmargin._jobs.inputs import files as inputs
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Columns, Format, Reading
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import refuse_flags
from maxmargin._types import Array, Data


@dataclass(frozen=True)
class Tagged:
    """A dataset whose rows are grouped into sequences. From a CoNLL file, its X is the tokens."""

    data: Dataset
    groups: Sequence[Array]  # each sequence's rows

    def subset(self, chosen: Array) -> "Tagged":
        return replace(self, groups=[self.groups[k] for k in chosen])

    @property
    def rows(self) -> Array:
        return np.concatenate(self.groups)

    @property
    def labels(self) -> list[list[Any]]:
        return [self.data.y[rows].tolist() for rows in self.groups]

    def features(self, source: dict[str, Any]) -> Data:
        if source["format"] == "conll":
            return Windows(
                [[self.data.X[row] for row in rows] for rows in self.groups], source["n_columns"]
            )
        with self.data.naming_places():
            X = source["encoder"].transform(self.data.X)
        return [X[rows] for rows in self.groups]


def for_training(paths: Sequence[Path], reading: Reading, columns: Columns) -> Tagged:
    refuse_flags({"--weight": columns.weight}, "does not apply to sequences")
    if inputs.format_of(paths[0], reading) is Format.conll:
        return _from_conll(paths, reading, columns, None, labelled=True)
    data = inputs.for_training(paths, reading, columns)
    return _grouped(data, data.source["sequence"])


def for_model(
    model: Predictor, path: Path, reading: Reading, target: str | None, labelled: bool
) -> Tagged:
    source = model.source
    if not source:
        raise ValueError(
            "This structured model was trained in Python, on features that a command can't make. "
            "Use it from Python."
        )
    if source["format"] == "conll":
        return _from_conll([path], reading, Columns(target=target), source["n_columns"], labelled)
    return _grouped(inputs.for_model(model, path, reading, target, labelled), source["sequence"])


def _grouped(data: Dataset, wanted: str) -> Tagged:
    """Rows of one file with the same id form a sequence, in the file's order."""
    if (name := find_column(wanted, data.written.columns)) is None:
        raise ValueError(
            f'{data.name}: the column "{wanted}", which tells the sequences apart, is missing.'
        )
    ids = as_text(data.written[name])
    if ids.has_nulls():
        raise ValueError(
            f'{data.place(ids.is_null().arg_true()[0])}: "{name}" is empty. '
            "Give every row its sequence."
        )
    keys = data.files * len(ids) + ids.rank("dense").to_numpy()
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return Tagged(data, sorted(groups, key=lambda rows: rows[0]))


def _from_conll(
    paths: Sequence[Path], reading: Reading, columns: Columns, n_inputs: int | None, labelled: bool
) -> Tagged:
    inputs.refuse_table_flags(replace(reading, encoding=None), columns)
    files = [read_conll(path, reading.encoding) for path in paths]
    n_inputs = n_inputs or max(1, files[0].n_columns - 1)
    for path, file in zip(paths, files, strict=True):
        if file.n_columns not in (n_inputs + 1, n_inputs + labelled):
            raise ValueError(
                f"{path}, line {file.lines[0]}: this line has {file.n_columns} columns, "
                f"but needs {n_inputs} and then the tag."
            )
    sentences = [sentence for file in files for sentence in file.tokens]
    tokens = [token for sentence in sentences for token in sentence]
    data = Dataset(
        paths,
        X=tokens,
        y=np.array([token[-1] for token in tokens], dtype=object),
        files=np.repeat(np.arange(len(files)), [len(file.lines) for file in files]),
        lines=np.concatenate([file.lines for file in files]),
        source={"format": "conll", "n_columns": n_inputs},
    )
    return Tagged(
        data, [np.arange(*ends) for ends in pairwise(np.cumsum([0, *map(len, sentences)]))]
    )
