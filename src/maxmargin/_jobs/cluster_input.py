"""Files as the sources of a cluster. Workers parse each once, and later passes read its spool."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from maxmargin._backends.dask.collections import gather, lazily
from maxmargin._backends.dask.spools import Spools, Stage
from maxmargin._data import svmlight
from maxmargin._data.encoder import columns_of, learn, merge, plan_columns, tally
from maxmargin._data.sample import Sample
from maxmargin._data.schema import Column, Schema
from maxmargin._data.table import Table, read_blocks
from maxmargin._jobs.inputs import files, tables
from maxmargin._jobs.inputs import svmlight as svmlight_input
from maxmargin._jobs.inputs.columns import describe_source, parted
from maxmargin._jobs.inputs.dataset import Dataset, name_of, not_features
from maxmargin._jobs.inputs.labels import Labels, tally_labels
from maxmargin._jobs.options import Columns, Format, Reading, TrainingJob
from maxmargin._jobs.posing import svmlight_has_classes, table_labels
from maxmargin._jobs.predictor import schema_of
from maxmargin._jobs.recipe import build_preparation
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._model.source import Source


@dataclass(frozen=True)
class Sources:
    spools: Spools
    stage: Stage  # makes encoded and labelled rows of what was read
    preparation: Any  # fitted, or None
    source: Source
    n_features: int
    has_classes: bool


def prepare(job: TrainingJob, kind: type[Task] | None, stack: ExitStack) -> Sources:
    """Learn from all the files how to turn each into features. `stack` ends the spools."""
    paths = [path.absolute() for path in job.data]  # Workers have folders of their own.
    for path in paths:
        path.stat()
    if files.format_of(paths[0], job.reading) is Format.table:
        return _prepare_tables(paths, job, kind, stack)
    files.refuse_table_options(job.reading, job.columns)
    return _prepare_svmlight(paths, job, kind, stack)


def _prepare_tables(
    paths: Sequence[Path], job: TrainingJob, kind: type[Task] | None, stack: ExitStack
) -> Sources:
    source, n_files = _describe(paths, job.reading, job.columns), len(paths)
    encoder, others = build_preparation(kind, job.recipe, job.columns, source), not_features(source)
    spools = Spools(partial(_tables, job.reading, source, n_files), paths)
    stack.enter_context(spools.cluster)
    rows = partial(_training_rows, source)

    samples = spools.gather(
        rows,
        lambda data: Sample.of(data.X.drop(others, strict=False), n_files),
        merge=partial(Sample.merged, n_parts=n_files),
    )
    if not any(sample.n_rows for sample in samples):
        raise ValueError(f'{name_of(paths)}: the target column "{source["target"]}" is empty.')
    sample = Sample.merged(samples)
    plan = plan_columns(encoder, sample.frame, sample.ids)
    join, sum_up = partial(_Sums.merged, plan), partial(_Sums.of, plan, kind is not Regression)
    sums = join(spools.gather(rows, sum_up, merge=join))
    files.Notes(sums.notes)
    labels = table_labels(job, kind, source, lambda: sums.label_counts)
    encoded = partial(_encoded_blocks, source, labels, learn(encoder, plan, sums.tallies))
    width = len(encoder.get_feature_names_out())
    return Sources(spools, encoded, encoder, source, width, labels is not None)


@dataclass(frozen=True)
class _Sums:
    tallies: dict[str, Any]
    label_counts: list[pl.DataFrame]
    notes: Sequence[str]

    @classmethod
    def of(cls, plan: list[Column], counts_labels: bool, data: Dataset) -> "_Sums":
        frame = tables.with_written_text(data, plan).X
        return cls(tally(plan, frame), [tally_labels(data)] if counts_labels else [], data.notes)

    @classmethod
    def merged(cls, plan: list[Column], parts: list["_Sums"]) -> "_Sums":
        return cls(
            merge(plan, [part.tallies for part in parts]),
            [counts for part in parts for counts in part.label_counts],
            [note for part in parts for note in part.notes],
        )


def _describe(paths: Sequence[Path], reading: Reading, columns: Columns) -> Source:
    """Describe the first file that has rows. A worker reads it, since a block is large."""
    dialect = tables.dialect_of(reading)

    def first_table(path: Path) -> Iterator[Table]:
        with tables.unless_empty(len(paths)):
            yield next(read_blocks(path, dialect, Schema()))

    for source in lazily(first_table, paths):
        for table in gather(lambda t: replace(t, frame=t.frame.clear(), written=None), [source]):
            return describe_source(table, columns, needs_target=True)
    raise ValueError(f"{name_of(paths)}: none of the files has any rows.")


def _tables(reading: Reading, source: Source, n_files: int, path: Path) -> Iterator[Table]:
    with tables.unless_empty(n_files):
        yield from read_blocks(path, tables.dialect_of(reading, source), schema_of(source))


def _training_rows(source: Source, blocks: Iterable[Table]) -> Iterator[Dataset]:
    return (tables.training_rows([table], source) for table in blocks)


def _encoded_blocks(
    source: Source, labels: Labels | None, encoder: Any, blocks: Iterable[Table]
) -> Iterator[Dataset]:
    for data in filter(len, _training_rows(source, blocks)):
        assert data.target is not None
        y = Regression().truth(data) if labels is None else labels.encode(data.target).to_numpy()
        data = tables.with_written_text(parted(data), columns_of(encoder))
        with data.naming_places():
            features = encoder.transform(data.X)
        yield replace(data, X=features, y=y, target=None, written=None)


def _prepare_svmlight(
    paths: Sequence[Path], job: TrainingJob, kind: type[Task] | None, stack: ExitStack
) -> Sources:
    batches = partial(_svmlight_batches, svmlight_input.limit_of(job.reading), len(paths))
    stack.enter_context((spools := Spools(batches, paths)).cluster)
    survey = sum(spools.gather(iter, svmlight_input.Survey.of), svmlight_input.NO_ROWS)
    source = survey.source(paths[0], job.reading.zero_based)
    n_features = survey.highest + source["zero_based"]
    has_classes = svmlight_has_classes(kind, survey, source)

    def blocks(read: Iterable[svmlight.SvmlightRows], scaler: Any = None) -> Iterator[Dataset]:
        for rows in read:
            data = svmlight_input.as_dataset(rows, source["zero_based"], n_features)
            X = data.X if scaler is None else scaler.transform(data.X)
            yield replace(data, X=X, y=rows.labels.astype(np.int64 if has_classes else np.float64))

    if (scaler := build_preparation(kind, job.recipe, job.columns, source)) is not None:
        for peaks in spools.gather(blocks, lambda data: abs(data.X).max(axis=0)):
            scaler.partial_fit(peaks.tocsr())
    return Sources(spools, partial(blocks, scaler=scaler), scaler, source, n_features, has_classes)


def _svmlight_batches(limit: int, n_files: int, path: Path) -> Iterator[svmlight.SvmlightRows]:
    with tables.unless_empty(n_files):
        yield from svmlight.batches(path, limit)
