"""Tables as input to the commands."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import typer

from maxmargin._data.codings import Column
from maxmargin._data.columns import find_column
from maxmargin._data.layout import Table, positional_names
from maxmargin._data.roles import as_numbers, as_text
from maxmargin._data.table import Dialect, open_table
from maxmargin._data.table_stream import stream_table
from maxmargin._jobs.inputs.dataset import Dataset, name_of
from maxmargin._jobs.inputs.labels import Labels, tally_labels
from maxmargin._jobs.options import Columns, Reading
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import counted, listing, refuse_flags
from maxmargin._types import Floats
from maxmargin.errors import _NoRowsError


def resolve(wanted: str, names: Sequence[str], flag: str) -> str:
    """Find the column that a flag means: a name, a position counted from 1, or `last`."""
    if (name := find_column(wanted, names)) is not None:
        return name
    if wanted == "last" or (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
        return names[-1 if wanted == "last" else int(wanted) - 1]
    raise typer.BadParameter(f'there is no column "{wanted}". {_menu(names)}', param_hint=flag)


def _menu(names: Sequence[str]) -> str:
    return (
        "The columns are: " + listing((f"{k} {name}" for k, name in enumerate(names, 1)), 60) + "."
    )


def dialect_of(reading: Reading, header: bool | None = None) -> Dialect:
    refuse_flags({"--max-features": reading.max_features}, "applies only to svmlight files")
    sep = reading.sep or ("\t" if reading.format == "tsv" else None)
    header = header if reading.header is None else reading.header
    return Dialect(sep, reading.decimal, reading.encoding, header, reading.sheet)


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
        [Path(table.path) for table in tables],
        X=pl.concat([table.frame.select(names) for table in tables], how="vertical_relaxed"),
        y=np.empty(0),
        files=np.repeat(np.arange(len(tables)), [len(table.lines) for table in tables]),
        lines=np.concatenate([table.lines for table in tables]),
        written=pl.concat([cells.select(names) for cells in written], how="vertical_relaxed"),
        notes=[text for table in tables for text in table.notes],
    )


def describe_source(names: list[str], has_header: bool, columns: Columns) -> dict[str, Any]:
    """Return what a model remembers of a table: its columns, and which are not features."""
    if columns.target is None:
        raise typer.BadParameter(
            f"say which column to predict. {_menu(names)}", param_hint="--target"
        )
    source = {"format": "table", "columns": names, "header": has_header}
    special = {"target": columns.target, "weight": columns.weight, "sequence": columns.sequence}
    found = {
        role: resolve(wanted, names, f"--{role}") for role, wanted in special.items() if wanted
    }
    if len(set(found.values())) < len(found):
        raise typer.BadParameter(
            f"{' and '.join(f'--{role}' for role in found)} must be different columns."
        )
    return source | found


def for_training(paths: Sequence[Path], reading: Reading, columns: Columns) -> Dataset:
    tables = []
    for path in paths:
        with unless_empty(len(paths)):
            tables.append(open_table(path, dialect_of(reading)))
    if not tables:
        raise ValueError(f"{name_of(paths)}: none of the files has any rows.")
    data = training_rows(
        tables, describe_source(tables[0].frame.columns, tables[0].has_header, columns)
    )
    if not len(data.lines):
        raise ValueError(f'{data.name}: the target column "{data.source["target"]}" is empty.')
    with data.naming_places():
        labels = learn_labels([label_counts(data)], data.source, columns)
    return labelled_rows(data, labels)


def unless_empty(n_files: int) -> AbstractContextManager[None]:
    """One file of several may be empty, as the parts of a large table often are."""
    return suppress(_NoRowsError) if n_files > 1 else nullcontext()


def training_rows(tables: Sequence[Table], source: dict[str, Any]) -> Dataset:
    """Return the rows that have a target, with all their columns."""
    data = replace(_as_dataset(tables, source["columns"]), source=source)
    return _with_target(data, source["target"])


def label_counts(data: Dataset) -> pl.DataFrame:
    return tally_labels(data.X[data.source["target"]], data.written[data.source["target"]])


def learn_labels(
    counts: Sequence[pl.DataFrame], source: dict[str, Any], columns: Columns
) -> Labels:
    """Find the classes, and let `source` remember how they are spelt."""
    forced = [
        resolve(name, source["columns"], "--categorical") for name in columns.categorical or ()
    ]
    labels = Labels.of(source["target"], counts, source["target"] in forced)
    source["spellings"] = labels.spellings
    return labels


def labelled_rows(data: Dataset, labels: Labels) -> Dataset:
    """Part the columns into features, labels and weights."""
    source = data.source
    weights = _weights(data, source["weight"]) if "weight" in source else None
    y = labels.encode(data.X[source["target"]])
    return replace(data, X=data.X.drop(not_features(source)), y=y, weights=weights)


def not_features(source: dict[str, Any]) -> list[str]:
    return [source[role] for role in ("target", "weight", "sequence") if role in source]


def for_model(
    model: Predictor, path: Path, reading: Reading, target: str | None, labelled: bool, whole: bool
) -> Iterator[Dataset]:
    """Yield the rows for a model: all at once if `whole`, or else a block at a time."""
    source = model.source
    if source.get("format", "table") != "table":
        raise ValueError(
            f"{path} is a table, but the model was trained on {source['format']} data."
        )
    known = source.get("columns", model.input_names)
    dialect = dialect_of(reading, None if source.get("header", True) else False)
    tables = [open_table(path, dialect, known)] if whole else stream_table(path, dialect, known)
    is_empty = True
    for table in tables:
        data = _for_model(model, table, known, target, labelled)
        if len(data.lines):
            is_empty = False
            yield data
    if is_empty:
        raise ValueError(f"{path}: the target column is empty.")


def _for_model(
    model: Predictor, table: Table, known: list[str], target: str | None, labelled: bool
) -> Dataset:
    source, features = model.source, model.input_names
    if known and (not table.has_header or not source.get("header", True)):
        table = _named_by_position(table, known, source.get("target"), features)
    data, names = _as_dataset([table], table.frame.columns), table.frame.columns
    if labelled:
        target = (
            resolve(target, names, "--target") if target else _usual_target(data, source, features)
        )
        if find_column(target, features) is not None:
            raise typer.BadParameter(
                f'the model uses "{target}" as a feature.', param_hint="--target"
            )
        data = _with_target(data, target)
        data = replace(data, X=data.X.drop(target), y=as_text(data.X[target]).to_numpy())
    if model.columns is not None:
        return with_written_text(data, model.columns)
    with data.naming_places():
        return replace(data, X=_as_matrix(data.X, features, model.n_inputs))


def with_written_text(data: Dataset, plan: Sequence[Column]) -> Dataset:
    """A column of text stays text, even in rows where it happens to hold only numerals."""
    names = (find_column(c["name"], data.X.columns) for c in plan if c.get("is_written"))
    return replace(data, X=data.X.with_columns(data.written[name] for name in names if name))


def _usual_target(data: Dataset, source: dict[str, Any], features: list[str]) -> str:
    names = data.X.columns
    spare = [name for name in names if find_column(name, features) is None]
    found = spare[0] if len(spare) == 1 else None
    if "target" in source:
        found = find_column(source["target"], names)
    if found is None:
        raise ValueError(
            f"{data.name}: the labels' column is not found. Name it with --target. {_menu(names)}"
        )
    return found


def _named_by_position(
    table: Table, known: list[str], target: str | None, features: list[str]
) -> Table:
    """Give the columns of a file without a header the names that training had for them."""
    frame = table.frame
    while frame.width > len(known) and frame[:, -1].is_null().all():
        frame = frame[:, :-1]
    layouts = [known, [name for name in known if name != target], features]
    if target is None:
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


def _with_target(data: Dataset, target: str) -> Dataset:
    has_target = as_text(data.X[target]).is_not_null().to_numpy()
    if has_target.all():
        return data
    n_missing, first = int((~has_target).sum()), data.place(int(has_target.argmin()))
    left_out = f'{counted(n_missing, "row")} with no "{target}" left out, the first at {first}.'
    return replace(
        data,
        X=data.X.filter(has_target),
        written=data.written.filter(has_target),
        files=data.files[has_target],
        lines=data.lines[has_target],
        notes=[left_out, *data.notes],
    )


def _weights(data: Dataset, name: str) -> Floats:
    with data.naming_places():
        weights = as_numbers(data.X[name]).to_numpy()
    if not (weights >= 0).all():
        place = data.place(int(np.argmin(weights >= 0)))
        raise ValueError(
            f'{place}: the weight in column "{name}" is missing or negative. Write 0 or more.'
        )
    return weights


def _as_matrix(frame: pl.DataFrame, features: list[str], n_features: int) -> Floats:
    """Return the numbers for a model that has no encoder."""
    if not features and frame.width != n_features:
        raise ValueError(
            f"the model takes {n_features} unnamed features, but there are {frame.width} columns."
        )
    columns = []
    for wanted in features or frame.columns:
        if (name := find_column(wanted, frame.columns)) is None:
            raise ValueError(f'the column "{wanted}" is missing, and the model needs it.')
        columns.append(as_numbers(frame[name]).to_numpy())
    return np.column_stack(columns)
