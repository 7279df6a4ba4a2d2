"""The columns of a table that are not features: the target, weights, groups and times."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from maxmargin._caller import note, option
from maxmargin._data.cells import ANSWERS, ONLY_EMPTY, category_keys
from maxmargin._data.codings.numbers import numbers_of
from maxmargin._data.columns import find_column
from maxmargin._data.dates import is_date
from maxmargin._data.roles import guess_role
from maxmargin._data.schema import Schema
from maxmargin._data.table import Table
from maxmargin._data.values import as_numbers, as_text
from maxmargin._jobs.inputs.dataset import Dataset, as_they_appear, not_features
from maxmargin._jobs.options import Columns, given, refuse
from maxmargin._jobs.wording import counted, listing
from maxmargin._model.source import Source
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import _UsageError

_YES, _NO = ("1", "true", "yes", "y", "t"), ("0", "-1", "false", "no", "n", "f")


def resolve(wanted: str, names: Sequence[str], asker: str) -> str:
    """Find the column that an option means: a name, a position counted from 1, or `last`."""
    if (name := find_column(wanted, names)) is not None:
        return name
    if wanted == "last" or (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
        return names[-1 if wanted == "last" else int(wanted) - 1]
    raise _UsageError(f'{option(asker)}: there is no column "{wanted}". {menu(names)}')


def menu(names: Sequence[str]) -> str:
    return f"The columns are: {listing((f'{k} {name}' for k, name in enumerate(names, 1)), 60)}."


def describe_source(table: Table, columns: Columns, needs_target: bool) -> Source:
    """Return what a model remembers of a table: its spelling, and what its columns are for."""
    names = table.frame.columns
    if columns.target is None and needs_target:
        raise _UsageError(
            f"say which column to predict with {option('target')}, or look for unusual rows with "
            f"{option('task', 'anomaly')}. {menu(names)}"
        )
    special = given(columns, "weight", "sequence", "group", "time")
    targets = list(dict.fromkeys(resolve(own, names, "target") for own in columns.target or ()))
    found = {role: resolve(wanted, names, role) for role, wanted in special.items()}
    is_repeated = len({*targets, *found.values()}) < len(targets) + len(found)
    found = ({"target": ", ".join(targets)} if targets else {}) | found
    if is_repeated:
        raise _UsageError(f"{' and '.join(map(option, found))} must be different columns.")
    several = Source(targets=targets) if len(targets) > 1 else Source()
    return remembered(table.schema) | cast(Source, found) | several


def remembered(schema: Schema) -> Source:
    """Return what `schema_of` needs, besides the encoder's columns."""
    spelling = given(schema.dialect, "header", "sep", "decimal", "encoding")
    lists = {"columns": schema.names, "missing": schema.dialect.missing}
    listed = {key: list(dict.fromkeys(own)) for key, own in lists.items() if own}
    units = {key: own for key, own in given(schema, "signs", "units").items() if own}
    return cast(Source, {"format": "table"} | listed | spelling | units)


def with_target(data: Dataset, name: str) -> Dataset:
    """Return the rows that have a target, with that column set apart."""
    has_target = as_text(data.X[name], data.missing).is_not_null().to_numpy()
    is_text = data.X[name].dtype == pl.String
    data = replace(data, X=data.X.drop(name), target=data.X[name])
    if has_target.all():
        return data
    n_missing, first = int((~has_target).sum()), data.place(int(has_target.argmin()))
    left_out = f'{counted(n_missing, "row")} with no "{name}" left out, the first at {first}.'
    words = as_text(data.written[name].filter(~has_target), ONLY_EMPTY).drop_nulls()
    if is_text and len(words) and not data.missing:
        if data.source and (doubt := _may_be_code(words, data)):
            raise ValueError(
                f'{data.name}: "{doubt}" in "{name}" may be a class, or mean that there is none. '
                f"Pass {option('missing', '')} if it is a class, "
                f"and {option('missing', doubt)} if not."
            )
        left_out += f' If "{words[0]}" is a value, pass {option("missing", "")}.'
    return replace(
        data.take(np.flatnonzero(has_target)), notes=[left_out, *data.notes], n_left_out=n_missing
    )


def _may_be_code(gaps: pl.Series, data: Dataset) -> str | None:
    """NA may be North America beside other short codes, unless it stands among numbers too."""
    assert data.target is not None
    if (found := gaps.filter(gaps.is_in(["NA", "Na"]))).is_empty():
        return None
    others = as_text(data.target).drop_nulls().unique()
    others = others.filter(~category_keys(others).is_in(ANSWERS))
    if not others.str.contains("^[A-Z]{2,5}$" if found[0] == "NA" else "^[A-Z][a-z]$").any():
        return None
    numeric = (data.written[c.name] for c in data.X if c.dtype.is_numeric() and c.has_nulls())
    return None if any(found[0] in cells.cast(pl.String) for cells in numeric) else found[0]


def with_label_columns(data: Dataset, names: Sequence[str]) -> Dataset:
    """Set apart columns of 0 and 1, as each row's list of the names that have a 1."""
    found, marks = [resolve(name, data.X.columns, "target") for name in names], []
    for name, own in zip(names, found, strict=True):
        keys = category_keys(cells := as_text(data.X[own], data.missing).fill_null(""))
        marks.append(keys.replace_strict(dict.fromkeys(_YES, name), default=None))
        if (is_odd := ~keys.is_in([*_YES, *_NO])).any():
            row = is_odd.arg_true()[0]
            raise ValueError(
                f'{data.place(row)}: "{own}" holds "{cells[row]}". Several targets are labels, so '
                "each cell must be 0 or 1, or yes or no. For other targets, train a model for each."
            )
    lists = pl.select(pl.concat_list(marks).list.drop_nulls()).to_series()
    return replace(data, X=data.X.drop(found), target=lists)


def with_label_lists(data: Dataset, name: str) -> Dataset:
    """Set the target apart as it was written, since 1,3 is no decimal here. A gap is no label."""
    cells = data.written[name]
    if cells.dtype == pl.List:
        cells = cells.cast(pl.List(pl.String)).list.join(",")
    return replace(data, X=data.X.drop(name), target=as_text(cells, data.missing).fill_null(""))


def parted(data: Dataset, day_first: bool | None = None) -> Dataset:
    """Take the weights, groups and times out of the features."""
    source = data.source
    return replace(
        data,
        X=data.X.drop(not_features(source), strict=False),
        weights=_weights(data, source["weight"]) if "weight" in source else None,
        groups=_groups(data, source["group"]) if "group" in source else None,
        times=_times(data, source["time"], day_first) if "time" in source else None,
    )


def with_groups(data: Dataset, source: Source, asked: str | None = None) -> Dataset:
    """Give rows that are only scored their groups, which a score's interval keeps whole."""
    if data.groups is not None:  # They are queries or sequences.
        return data
    if data.written is None:
        refuse({"group": asked}, "applies only to tables")
    elif asked:
        return replace(data, groups=_groups(data, resolve(asked, data.written.columns, "group")))
    elif "group" in source:
        name = find_column(source["group"], data.written.columns)
        if name and not as_text(data.written[name], data.missing).has_nulls():
            return replace(data, groups=_groups(data, name))
        note(
            f'not every row of {data.name} has a "{source["group"]}", so the scores\' intervals '
            "take its rows as independent, and may be too narrow."
        )
    return data


def filled(data: Dataset, name: str, what: str) -> Data:
    """Return a column as written, which must have no gap."""
    cells = as_text(data.written[name], data.missing)
    if cells.has_nulls():
        place = data.place(cells.is_null().arg_true()[0])
        raise ValueError(f'{place}: "{name}" is empty. Give every row its {what}.')
    return cells


def _weights(data: Dataset, name: str) -> Floats:
    with data.naming_places():
        weights = as_numbers(data.X[name])
    if not (weights >= 0).all():
        place = data.place(int(np.argmin(weights >= 0)))
        raise ValueError(
            f'{place}: the weight in column "{name}" is missing or negative. Write 0 or more.'
        )
    return weights


def _groups(data: Dataset, name: str) -> Array:
    """Two spellings may be one group. To part it would leak, and to join two does no harm."""
    return as_they_appear(category_keys(filled(data, name, "group")).rank("dense").to_numpy())


def _times(data: Dataset, name: str, day_first: bool | None) -> Floats:
    cells, values = filled(data, name, "time"), data.X[name]
    with data.naming_places():
        column = {"role": "date"} if is_date(cells).any() else guess_role(values)
        if column["role"] in ("date", "time", "duration"):
            return numbers_of(column | {"day_first": day_first}, values)
        # Other periods, such as 2024-H1, sort as text.
        is_period = cells.str.contains(r"^\d{4}[-/ ]?[-/ A-Za-z]\d\d?$").all()
        if is_period and cells.str.len_chars().n_unique() == 1:
            return cells.rank("dense").to_numpy().astype(float)
        return as_numbers(values)
