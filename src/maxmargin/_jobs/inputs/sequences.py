"""CoNLL files, and tables with a `sequence` column, as the rows of a job."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from maxmargin._data.columns import find_column
from maxmargin._data.conll import read_sentences
from maxmargin._jobs.inputs.columns import filled
from maxmargin._jobs.inputs.dataset import Dataset, as_they_appear
from maxmargin._model.source import Source
from maxmargin._types import Array


def members(data: Dataset) -> list[Array]:
    """Return each sequence's rows."""
    assert data.groups is not None
    order = np.argsort(data.groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(data.groups[order])) + 1)


def grouped(data: Dataset, wanted: str) -> Dataset:
    """Rows of one file with the same id form a sequence, in the file's order."""
    if (name := find_column(wanted, data.written.columns)) is None:
        raise ValueError(
            f'{data.name}: the column "{wanted}", which tells the sequences apart, is missing.'
        )
    ids = filled(data, name, "sequence").rank("dense").to_numpy()
    return replace(data, groups=as_they_appear(data.files * len(ids) + ids))


def from_conll(
    paths: Sequence[Path], encoding: str | None, n_inputs: int | None, labelled: bool
) -> Dataset:
    files = [read_sentences(path, encoding) for path in paths]
    n_inputs = n_inputs or max(1, files[0].n_columns - 1)
    for path, file in zip(paths, files, strict=True):
        if file.n_columns not in (n_inputs + 1, n_inputs + labelled):
            raise ValueError(
                f"{path}, line {file.lines[0]}: this line has {file.n_columns} columns, "
                f"but needs {n_inputs} and then the tag."
            )
    sentences = [sentence for file in files for sentence in file.tokens]
    tokens = np.fromiter((token for sentence in sentences for token in sentence), object)
    return Dataset(
        paths,
        X=tokens,
        target=pl.Series([token[-1] for token in tokens], dtype=pl.String),
        files=np.repeat(np.arange(len(files)), [len(file.lines) for file in files]),
        lines=np.concatenate([file.lines for file in files]),
        groups=np.repeat(np.arange(len(sentences)), [len(sentence) for sentence in sentences]),
        source=Source(format="conll", n_columns=n_inputs),
    )
