"""Checks that a table's numbers are in the units of another's."""

from collections.abc import Mapping

import numpy as np

from maxmargin._data.numerals import LARGEST_SHARE
from maxmargin._data.schema import Schema
from maxmargin._data.table import Table
from maxmargin.errors import _DataError


def require_units_of(known: Schema, medians: Mapping[str, float], table: Table) -> None:
    """`medians` are those of the known table's columns that matter. NaN stands for unknown."""
    own = table.schema
    for name in {*known.signs, *own.signs, *known.units}.intersection(table.frame.columns, medians):
        was, now = (schema.signs.get(name, "") for schema in (known, own))
        if "%" in (was, now) and not (was and now) and table.frame[name].dtype.is_numeric():
            bare = medians[name] if now else table.frame[name].median()
            if np.abs(np.array(bare, float)) > LARGEST_SHARE:
                was, now = was or "plain numbers", now or "plain numbers"
        if not (was and now):
            was, now = (schema.units.get(name, "") for schema in (known, own))
        if was and now and was.lower() != now.lower():
            problem = f'column "{name}" is in {now}, but training\'s was in {was}. Write it alike.'
            raise _DataError(table.path, None, problem)


def medians_of(table: Table, names: Mapping[str, str]) -> dict[str, float]:
    columns = (table.frame[name] for name in names if name in table.schema.names)
    return {c.name: float(np.array(c.median(), float)) for c in columns if c.dtype.is_numeric()}
