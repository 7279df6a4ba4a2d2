"""Tables, in files or in memory, as the rows of a job."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data.cells import without_missing_values
from maxmargin._data.columns import find_column, find_values, used, values_of
from maxmargin._data.dialect import Dialect
from maxmargin._data.frames import as_frame, has_names
from maxmargin._data.header import name_key, positional_names
from maxmargin._data.schema import Column, Schema
from maxmargin._data.table import Table, read_blocks
from maxmargin._data.units import medians_of, require_units_of
from maxmargin._data.unpacking import parts_of
from maxmargin._data.values import as_numbers
from maxmargin._jobs.inputs.columns import (
    describe_source,
    menu,
    parted,
    resolve,
    with_label_columns,
    with_label_lists,
    with_target,
)
from maxmargin._jobs.inputs.dataset import IN_MEMORY, Dataset, name_of
from maxmargin._jobs.options import Columns, Reading, given, refuse
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import counted, listing
from maxmargin._model.source import Source
from maxmargin._types import Floats
from maxmargin.errors import _NoRowsError, _UsageError


def dialect_of(reading: Reading, source: Source | None = None) -> Dialect:
    """What meant no value in the training file does so in later files too."""
    refuse(given(reading, "max_features", "zero_based"), "applies only to svmlight files")
    source = source or Source()
    return Dialect(
        reading.sep or ("\t" if reading.format == "tsv" else None),
        reading.decimal,
        reading.encoding,
        reading.header,
        reading.sheet,
        [*source.get("missing", []), *(reading.missing or [])],
        reading.skip_rows,
    )


def _as_dataset(tables: Sequence[Table], names: Sequence[str]) -> Dataset:
    """Put tables end to end, matching their columns by name."""
    for table in tables:
        if odd := set(names) ^ set(table.frame.columns):
            raise ValueError(
                f"{table.path} and the first file differ in the column {listing(sorted(odd))}. "
                "Give every file the same columns."
            )
    written = [table.frame if table.written is None else table.written for table in tables]
    return Dataset(
        [table.path for table in tables],
        X=pl.concat([table.frame.select(names) for table in tables], how="vertical_relaxed"),
        files=np.repeat(np.arange(len(tables)), [len(table.lines) for table in tables]),
        lines=np.concatenate([table.lines for table in tables]),
        written=pl.concat([cells.select(names) for cells in written], how="vertical_relaxed"),
        missing=tables[0].schema.dialect.missing,
        skipped=[line for table in tables for line in table.skipped],
        notes=[text for table in tables for text in table.notes],
    )


def _in_memory(rows: Any, reading: Reading, missing: Sequence[str]) -> Table:
    refuse(given(replace(reading, missing=None)), "applies only to files")
    frame = without_missing_values(as_frame(rows), missing)
    if frame.is_empty():
        raise ValueError("The table has no rows.")
    schema = Schema(Dialect(header=has_names(rows), missing=missing), frame.columns)
    return Table(IN_MEMORY, frame, np.arange(len(frame)), schema)


def for_training(
    inputs: Sequence[Any], reading: Reading, columns: Columns, needs_target: bool, multilabel: bool
) -> Dataset:
    dialect = dialect_of(reading)
    if isinstance(inputs[0], Path):
        tables = list(_read_parts(inputs, dialect, Schema(), whole=True))
    else:
        tables = [_in_memory(rows, reading, dialect.missing) for rows in inputs]
    for table in tables[1:]:
        marked = {**tables[0].schema.signs, **tables[0].schema.units, **table.schema.signs}
        require_units_of(tables[0].schema, medians_of(tables[0], marked), table)
    source = describe_source(tables[0], columns, needs_target)
    data = training_rows(tables, source, multilabel)
    if not len(data):
        raise ValueError(f'{data.name}: the target column "{source["target"]}" is empty.')
    return parted(data, columns.day_first)


def _read_parts(
    paths: Sequence[Path], dialect: Dialect, known: Schema, whole: bool
) -> Iterator[Table]:
    is_empty = True
    for path in paths:
        with unless_empty(len(paths)):
            yield from read_blocks(path, dialect, known, whole)
            is_empty = False
    if is_empty:
        raise ValueError(f"{name_of(paths)}: none of the files has any rows.")


def unless_empty(n_files: int) -> AbstractContextManager[None]:
    """One file of several may be empty, as the parts of a large table often are."""
    return suppress(_NoRowsError) if n_files > 1 else nullcontext()


def training_rows(tables: Sequence[Table], source: Source, multilabel: bool = False) -> Dataset:
    """Return the rows that have a target, if one is named."""
    data = replace(_as_dataset(tables, source["columns"]), source=source)
    if "targets" in source:
        return with_label_columns(data, source["targets"])
    return (
        (with_label_lists if multilabel else with_target)(data, source["target"])
        if "target" in source
        else data
    )


def for_model(
    model: Predictor, rows: Any, reading: Reading, target: str | None, labelled: bool | None,
    whole: bool,
) -> Iterator[Dataset]:  # fmt: skip
    """Yield the rows for a model: all at once if `whole`, or else a block at a time."""
    source, name = model.source, rows if isinstance(rows, Path) else IN_MEMORY
    if source.get("format", "table") != "table":
        raise ValueError(
            f"{name} is a table, but the model was trained on {source['format']} data."
        )
    known = source.get("columns", model.input_names)
    dialect = dialect_of(reading, source)
    tables: Iterable[Table]
    if isinstance(rows, Path):
        tables = _read_parts(parts_of(rows), dialect, model.schema, whole)
    else:
        tables = [_in_memory(rows, reading, dialect.missing)]
    is_empty = True
    for batch in [list(tables)] if whole else ([table] for table in tables):
        if len(data := _for_model(model, batch, known, target, labelled)):
            is_empty = False
            yield data
    if is_empty:
        raise ValueError(f"{name}: the target column is empty.")


def _for_model(
    model: Predictor, tables: list[Table], known: list[str], target: str | None,
    labelled: bool | None,
) -> Dataset:  # fmt: skip
    source, features, dialect = model.source, model.input_names, tables[0].schema.dialect
    if known and (not dialect.header or not source.get("header", True)):
        tables = [_named_by_position(t, known, source, features) for t in tables]
    if not (schema := model.schema).is_former:
        medians = {c["name"]: c["fill"] for c in schema.features if c["role"] == "number"}
        medians |= {source["target"]: np.nan} if labelled and "target" in source else {}
        for table in tables:
            require_units_of(schema, medians, table)
    data = _as_dataset(tables, names := tables[0].frame.columns)
    if target:
        target = resolve(target, names, "target")
    elif labelled and "targets" in source:
        data = with_label_columns(data, source["targets"])
    elif labelled:
        target = _usual_target(data, source, features)
    elif labelled is None and "target" in source:
        target = find_column(source["target"], names)
    if target:
        read = features if model.columns is None else [c["name"] for c in used(model.columns)]
        if find_column(target, read) is not None:
            raise _UsageError(f'{option("target")}: the model uses "{target}" as a feature.')
        data = (with_label_lists if model.is_multilabel else with_target)(data, target)
    if model.columns is not None:
        data = _with_decimal_mark(data, model.columns, dialect.decimal)
        return with_written_text(data, model.columns)
    with data.naming_places():
        return replace(data, X=_as_matrix(data.X, features, model.n_inputs))


def with_written_text(data: Dataset, plan: Sequence[Column]) -> Dataset:
    """A column of text stays text, even in rows where it happens to hold only numerals."""
    written = (find_values(data.written, c["name"]) for c in plan if c.get("is_written"))
    cells = pl.DataFrame([column for column in written if column is not None])
    return replace(data, X=data.X.with_columns(without_missing_values(cells, data.missing)))


def _with_decimal_mark(data: Dataset, plan: Sequence[Column], decimal: str | None) -> Dataset:
    """The reader left numbers with units as text, so its decimal mark must reach them here."""
    columns = (column | {"decimal": decimal} for column in plan if decimal and "unit" in column)
    with data.naming_places():
        for column in columns:
            cells = values_of(data.X, column)
            numbers = pl.Series(cells.name, as_numbers(cells, column))
            data = replace(data, X=data.X.with_columns(numbers))
    return data


def _usual_target(data: Dataset, source: Source, features: list[str]) -> str:
    names = data.X.columns
    keys = set(map(name_key, features))
    spare = [name for name in names if name_key(name) not in keys]
    found = spare[0] if len(spare) == 1 else None
    if "target" in source:
        found = find_column(source["target"], names)
    if found is None:
        raise ValueError(
            f"{data.name}: the target's column is not found. Name it with {option('target')}. "
            f"{menu(names)}"
        )
    return found


def _named_by_position(
    table: Table, known: list[str], source: Source, features: list[str]
) -> Table:
    """Give the columns of a file without a header the names that training had for them."""
    frame = table.frame
    while frame.width > len(known) and frame[:, -1].is_null().all():
        frame = frame[:, :-1]
    targets = source.get("targets", [source.get("target", "")])
    layouts = [known, [name for name in known if name not in targets], features]
    if "target" not in source:
        layouts.append([*features, positional_names(len(features) + 1)[-1]])
    for names in layouts:
        if len(names) == frame.width:
            renaming = dict(zip(frame.columns, names, strict=True))
            written = (
                None if table.written is None else table.written[:, : frame.width].rename(renaming)
            )
            return replace(table, frame=frame.rename(renaming), written=written)
    raise ValueError(
        f"{table.path} has {counted(frame.width, 'column')} and no header that the model knows, "
        "but "
        f"training had {len(known)}: {listing(known)}. Give it the same columns."
    )


def _as_matrix(frame: pl.DataFrame, features: list[str], n_features: int) -> Floats:
    """Return the numbers for a model that has no encoder."""
    if not features and frame.width != n_features:
        raise ValueError(
            f"the model takes {n_features} unnamed features, but there are {frame.width} columns."
        )
    return np.column_stack(
        [as_numbers(values_of(frame, {"name": name})) for name in features or frame.columns]
    )
