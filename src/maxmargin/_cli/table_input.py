"""Tables as input to the commands."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import typer

from maxmargin._cli.dataset import Dataset, source_of
from maxmargin._cli.labels import class_labels
from maxmargin._cli.options import Columns, Reading
from maxmargin._cli.output import counted, listing, note, refuse_flags
from maxmargin._data.encoder import TableEncoder, find_column
from maxmargin._data.layout import Table, positional_names
from maxmargin._data.roles import as_numbers, as_text
from maxmargin._data.table import Dialect, open_table
from maxmargin._estimators.search import preparation_of
from maxmargin._types import Floats


def encoder_of(model: Any) -> TableEncoder | None:
    steps = preparation_of(model)
    first = source_of(model).get("encoder") if steps is None else steps[0]
    return first if isinstance(first, TableEncoder) else None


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


def read(
    path: Path, reading: Reading, expected: Sequence[str] = (), header: bool | None = None
) -> Table:
    refuse_flags({"--max-features": reading.max_features}, "applies only to svmlight files")
    sep = reading.sep or ("\t" if reading.format == "tsv" else None)
    header = header if reading.header is None else reading.header
    table = open_table(
        path, Dialect(sep, reading.decimal, reading.encoding, header, reading.sheet), expected
    )
    for text in table.notes[:5]:
        note(text)
    return table


def as_dataset(paths: Sequence[Path], tables: Sequence[Table]) -> Dataset:
    """Put tables end to end, matching their columns by name."""
    names = tables[0].frame.columns
    for table in tables[1:]:
        if odd := set(names) ^ set(table.frame.columns):
            raise ValueError(
                f"{table.path} and {paths[0]} differ in the column {listing(sorted(odd))}."
            )
    frame = pl.concat([table.frame.select(names) for table in tables], how="vertical_relaxed")
    cells = [(t.frame if t.written is None else t.written).select(names) for t in tables]
    files = np.repeat(np.arange(len(tables)), [len(table.lines) for table in tables])
    lines = np.concatenate([table.lines for table in tables])
    return Dataset(
        paths, frame, np.empty(0), files, lines, written=pl.concat(cells, how="vertical_relaxed")
    )


def describe_source(table: Table, columns: Columns) -> dict[str, Any]:
    """Return what a model remembers of a table: its columns, and which are not features."""
    names = table.frame.columns
    if columns.target is None:
        raise typer.BadParameter(
            f"say which column to predict. {_menu(names)}", param_hint="--target"
        )
    source = {"format": "table", "columns": names, "header": table.has_header}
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
    tables = [read(path, reading) for path in paths]
    source = describe_source(tables[0], columns)
    target, data = source["target"], replace(as_dataset(paths, tables), source=source)
    data = _with_target(data, target)
    is_forced = target in [
        resolve(name, source["columns"], "--categorical") for name in columns.categorical or ()
    ]
    with data.naming_places():
        y, source["spellings"] = class_labels(data.X[target], data.written[target], is_forced)
    weights = weights_of(data, source["weight"]) if "weight" in source else None
    return replace(data, X=data.X.drop(not_features(source)), y=y, weights=weights)


def not_features(source: dict[str, Any]) -> list[str]:
    return [source[role] for role in ("target", "weight", "sequence") if role in source]


def for_model(
    model: Any, path: Path, reading: Reading, target: str | None, labelled: bool
) -> Dataset:
    source = source_of(model)
    if source.get("format", "table") != "table":
        raise ValueError(
            f"{path} is a table, but the model was trained on {source['format']} data."
        )
    features = list(getattr(model, "feature_names_in_", []))
    known = source.get("columns", features)
    table = read(path, reading, known, None if source.get("header", True) else False)
    if known and (not table.has_header or not source.get("header", True)):
        table = _named_by_position(table, known, source.get("target"), features)
    data, names = as_dataset([path], [table]), table.frame.columns
    if labelled:
        target = (
            resolve(target, names, "--target") if target else _usual_target(data, source, features)
        )
        data = _with_target(data, target)
        data = replace(data, X=data.X.drop(target), y=as_text(data.X[target]).to_numpy())
    if encoder_of(model) is not None or "sequence" in source:
        return data
    with data.naming_places():
        return replace(data, X=_as_matrix(data.X, features, model.n_features_in_))


def _usual_target(data: Dataset, source: dict[str, Any], features: list[str]) -> str:
    names = data.X.columns
    spare = [name for name in names if find_column(name, features) is None]
    found = (
        find_column(source["target"], names)
        if "target" in source
        else spare[0]
        if len(spare) == 1
        else None
    )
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
    if not has_target.any():
        raise ValueError(f'{data.name}: the target column "{target}" is empty.')
    n_missing, first = int((~has_target).sum()), data.place(int(has_target.argmin()))
    note(f'{counted(n_missing, "row")} with no "{target}" left out, the first at {first}.')
    return replace(
        data, X=data.X.filter(has_target), written=data.written.filter(has_target),
        files=data.files[has_target], lines=data.lines[has_target],
    )  # fmt: skip


def weights_of(data: Dataset, name: str) -> Floats:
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
