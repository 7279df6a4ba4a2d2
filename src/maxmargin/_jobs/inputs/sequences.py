"""CoNLL files, and tables with a `sequence` column, as the rows of a job."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data.columns import find_column
from maxmargin._data.conll import Sentences, read_sentences
from maxmargin._jobs.inputs.columns import filled
from maxmargin._jobs.inputs.dataset import Dataset, as_they_appear
from maxmargin._model.source import Source
from maxmargin._types import Array
from maxmargin.errors import _UsageError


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


def for_training(paths: Sequence[Path], encoding: str | None, target: str | None) -> Dataset:
    files = [read_sentences(path, encoding) for path in paths]
    n_columns = max(1, files[0].n_columns - 1)
    for file in files:
        _require_columns(file, n_columns, [n_columns + 1])
    inputs, tag = files[0].roles(target)
    return _as_dataset(files, Source(format="conll", n_columns=n_columns, inputs=inputs, tag=tag))


def for_model(
    path: Path, encoding: str | None, source: Source, target: str | None, labelled: bool
) -> Dataset:
    """The file has training's columns, or else only the model's inputs, and perhaps a tag."""
    file, n_columns = read_sentences(path, encoding), source["n_columns"]
    inputs, tag = source.get("inputs", list(range(n_columns))), source.get("tag", n_columns)
    if file.n_columns != n_columns + 1:
        n_tags = range(labelled, file.n_columns if target else 2)
        _require_columns(file, len(inputs), [len(inputs) + n for n in n_tags])
        inputs, tag = list(range(len(inputs))), file.n_columns - 1
    tag = file.position(target) if target else tag
    if labelled and tag in inputs:
        raise _UsageError(f"{option('target')}: the model reads column {tag + 1} as an input.")
    return _as_dataset([file], Source(format="conll", inputs=inputs, tag=tag))


def _require_columns(file: Sentences, n_columns: int, widths: Container[int]) -> None:
    if file.n_columns not in widths:
        raise ValueError(
            f"{file.path}, line {file.lines[0]}: this line has {file.n_columns} columns, "
            f"but needs {n_columns} and then the tag."
        )


def _as_dataset(files: Sequence[Sentences], source: Source) -> Dataset:
    sentences = [sentence for file in files for sentence in file.tokens]
    tokens = np.fromiter((token for sentence in sentences for token in sentence), object)
    return Dataset(
        [file.path for file in files],
        X=tokens,
        target=pl.Series([token[source["tag"]] for token in tokens], dtype=pl.String),
        files=np.repeat(np.arange(len(files)), [len(file.lines) for file in files]),
        lines=np.concatenate([file.lines for file in files]),
        groups=np.repeat(np.arange(len(sentences)), [len(sentence) for sentence in sentences]),
        source=source,
        notes=[text for file in files for text in file.notes],
    )
