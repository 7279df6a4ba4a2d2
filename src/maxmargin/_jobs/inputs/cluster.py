"""Files as the sources of a cluster. Workers read them, a block at a time, once for each pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin._dask.collections import gather, lazily
from maxmargin._data import svmlight
from maxmargin._data.codings import Column
from maxmargin._data.encoder import columns_of, learn, merge, plan_columns, tally
from maxmargin._data.layout import Table
from maxmargin._data.sample import Sample
from maxmargin._data.table import Dialect
from maxmargin._data.table_stream import stream_table
from maxmargin._jobs.inputs import files as inputs
from maxmargin._jobs.inputs import svmlight as svmlight_input
from maxmargin._jobs.inputs import tables as table_input
from maxmargin._jobs.inputs.dataset import Dataset, name_of
from maxmargin._jobs.inputs.labels import Labels
from maxmargin._jobs.options import Columns, Format, Reading, Recipe
from maxmargin._jobs.recipe import build_preparation
from maxmargin._jobs.wording import Notes


@dataclass(frozen=True)
class Prepared:
    sources: list[Any]  # of encoded and labelled rows
    preparation: Any  # fitted, or None
    source: dict[str, Any]
    n_features: int


def prepare(paths: Sequence[Path], reading: Reading, columns: Columns, recipe: Recipe) -> Prepared:
    """Learn from all the files how to turn each into features."""
    paths = [path.absolute() for path in paths]  # Workers have folders of their own.
    for path in paths:
        path.stat()
    if inputs.format_of(paths[0], reading) is Format.table:
        return _prepare_tables(paths, table_input.dialect_of(reading), columns, recipe)
    inputs.refuse_table_flags(reading, columns)
    return _prepare_svmlight(paths, svmlight_input.limit_of(reading), columns, recipe)


def _prepare_tables(
    paths: Sequence[Path], dialect: Dialect, columns: Columns, recipe: Recipe
) -> Prepared:
    n_files, source = len(paths), _describe(paths, dialect, columns)
    encoder, others = build_preparation(recipe, columns, source), table_input.not_features(source)
    blocks = partial(_table_blocks, dialect, source, n_files)

    samples = gather(
        lambda data: Sample.of(data.X.drop(others), n_files),
        lazily(blocks, paths),
        merge=partial(Sample.merged, n_parts=n_files),
    )
    if not any(sample.n_rows for sample in samples):
        raise ValueError(f'{name_of(paths)}: the target column "{source["target"]}" is empty.')
    sample = Sample.merged(samples)
    plan = plan_columns(encoder, sample.frame, sample.ids)
    join = partial(_Sums.merged, plan)
    sums = join(gather(partial(_Sums.of, plan), lazily(blocks, paths), merge=join))
    Notes(sums.notes)
    labels = table_input.learn_labels(sums.label_counts, source, columns)
    encoded = partial(_encoded_blocks, blocks, labels, learn(encoder, plan, sums.tallies))
    return Prepared(lazily(encoded, paths), encoder, source, len(encoder.get_feature_names_out()))


@dataclass(frozen=True)
class _Sums:
    tallies: dict[str, Any]
    label_counts: list[Any]
    notes: Sequence[str]

    @classmethod
    def of(cls, plan: list[Column], data: Dataset) -> "_Sums":
        frame = table_input.with_written_text(data, plan).X
        return cls(tally(plan, frame), [table_input.label_counts(data)], data.notes)

    @classmethod
    def merged(cls, plan: list[Column], parts: list["_Sums"]) -> "_Sums":
        return cls(
            merge(plan, [part.tallies for part in parts]),
            [counts for part in parts for counts in part.label_counts],
            [note for part in parts for note in part.notes],
        )


def _describe(paths: Sequence[Path], dialect: Dialect, columns: Columns) -> dict[str, Any]:
    """Describe the first file that has rows. A worker reads it, since a block is large."""

    def first_table(path: Path) -> Iterator[Table]:
        with table_input.unless_empty(len(paths)):
            yield next(stream_table(path, dialect))

    for source in lazily(first_table, paths):
        for names, has_header in gather(lambda t: (t.frame.columns, t.has_header), [source]):
            return table_input.describe_source(names, has_header, columns)
    raise ValueError(f"{name_of(paths)}: none of the files has any rows.")


def _table_blocks(
    dialect: Dialect, source: dict[str, Any], n_files: int, path: Path
) -> Iterator[Dataset]:
    if not source["header"]:
        dialect = replace(dialect, header=False)
    with table_input.unless_empty(n_files):
        for table in stream_table(path, dialect, source["columns"]):
            yield table_input.training_rows([table], source)


def _encoded_blocks(
    blocks: Callable[[Path], Iterator[Dataset]], labels: Labels, encoder: Any, path: Path
) -> Iterator[Dataset]:
    for data in blocks(path):
        if len(data.lines):
            data = table_input.labelled_rows(data, labels)
            data = table_input.with_written_text(data, columns_of(encoder))
            with data.naming_places():
                features = encoder.transform(data.X)
            yield replace(data, X=features, written=None)


def _prepare_svmlight(
    paths: Sequence[Path], limit: int, columns: Columns, recipe: Recipe
) -> Prepared:
    batches = partial(_svmlight_batches, limit, len(paths))
    survey = sum(gather(svmlight_input.Survey.of, lazily(batches, paths)), svmlight_input.NO_ROWS)
    source, n_features = survey.source(paths[0]), survey.n_features

    def blocks(path: Path, scaler: Any = None) -> Iterator[Dataset]:
        for rows in batches(path):
            data = svmlight_input.as_dataset(rows, source["zero_based"], n_features)
            X = data.X if scaler is None else scaler.transform(data.X)
            yield replace(data, X=X, y=data.y.astype(np.int64))

    if (scaler := build_preparation(recipe, columns, source)) is not None:
        for peaks in gather(lambda data: abs(data.X).max(axis=0), lazily(blocks, paths)):
            scaler.partial_fit(peaks.tocsr())
    return Prepared(lazily(partial(blocks, scaler=scaler), paths), scaler, source, n_features)


def _svmlight_batches(limit: int, n_files: int, path: Path) -> Iterator[svmlight.SvmlightRows]:
    with table_input.unless_empty(n_files):
        yield from svmlight.batches(path, limit)
