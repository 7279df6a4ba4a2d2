"""TableEncoder."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from maxmargin._caller import warn
from maxmargin._dask import is_dask
from maxmargin._data.cells import as_names
from maxmargin._data.codings import AS_ASKED, CODINGS, Column
from maxmargin._data.columns import (
    encode,
    feature_names,
    find_values,
    no_features,
    summary,
    used,
    values_of,
)
from maxmargin._data.cycles import cycles_of
from maxmargin._data.dates import is_month
from maxmargin._data.dialect import Dialect
from maxmargin._data.frames import as_frame
from maxmargin._data.numerals import Numerals, unit_of, without_unit
from maxmargin._data.roles import Guess, guess_role, sample_of
from maxmargin._data.sample import Sample
from maxmargin._data.values import as_days, as_lists, as_text, day_order, is_numeric
from maxmargin._public import public
from maxmargin._types import Array, Data

_PARAMETERS = {"number": "numeric", "category": "categorical", "text": "text", "dropped": "drop"}


@public()
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a table into features: a Polars, pandas, Arrow or Dask table, a dict or an array.

    Numbers, dates and vectors are imputed and scaled, and a date also gives its hour, weekday and
    month. Categories become one-hot, and free text becomes tf-idf. Names and ids are left out.
    The result is sparse if it is wide and mostly zeros.
    `transform` finds columns by name, and ignores any others. It warns of categories that `fit`
    never saw, and of numbers far outside the range that it saw.

    Parameters
    ----------
    numeric, categorical, text, drop : list of str, default=None
        Names of columns, to override what would be guessed.
    scale : bool, default=True
        Give numbers mean 0 and variance 1.
    missing : list, default=None
        More texts or numbers that mean no value. "" among them drops the usual ones, such as
        NA.
    decimal : {".", ","}, default=None
        The decimal mark of numbers in text that leave it open, as "1,250" does.

    Attributes
    ----------
    summary_ : dict
        For each column's name, what is done with it, in words.
    """

    __columns__: list[Column]  # the fitted state

    def __init__(
        self,
        *,
        numeric: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        text: Sequence[str] | None = None,
        drop: Sequence[str] | None = None,
        scale: bool = True,
        missing: str | Sequence[str] | None = None,
        decimal: str | None = None,
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.text = text
        self.drop = drop
        self.scale = scale
        self.missing = missing
        self.decimal = decimal

    def fit(self, X: Data, y: Data = None) -> Self:
        """Guess each column's role, and learn its coding.

        Parameters
        ----------
        X : data frame, dict or 2-D array
            The table.
        y : any, default=None
            Not used.
        """
        if is_dask(X):
            return self._fit_dask(X)
        frame = as_frame(X)
        plan = plan_columns(self, frame)
        learn(self, plan, tally(plan, frame))
        return self

    def transform(self, X: Data) -> Data:
        """Return the features, as a float64 array or CSR matrix, or as a Dask array of those."""
        check_is_fitted(self)
        if is_dask(X):
            from maxmargin._dask.collections import map_rows

            return map_rows(self.transform, X, no_features(self.__columns__))
        features, surprises = encode(self.__columns__, X)
        for surprise in surprises:
            warn(surprise.message(f"row {surprise.row} (counted from 0)"))
        return features

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return a name for each feature, such as `island = Dream`."""
        check_is_fitted(self)
        return np.array(feature_names(self.__columns__), dtype=object)

    @property
    def summary_(self) -> dict[str, str]:
        return summary(self.__columns__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _fit_dask(self, X: Data) -> Self:
        from maxmargin._dask.collections import gather, sources

        parts = sources(X)
        n_parts = len(parts)
        sample = Sample.merged(gather(lambda part: Sample.of(as_frame(part.X), n_parts), parts))
        plan = plan_columns(self, sample.frame, sample.ids)
        tallies = gather(lambda part: tally(plan, as_frame(part.X)), parts)
        learn(self, plan, merge(plan, tallies))
        return self


def columns_of(encoder: object) -> list[Column]:
    """Return what an encoder has learnt of each column: nothing, if it is no fitted encoder."""
    return getattr(encoder, "__columns__", [])


def used_columns(encoder: object) -> list[Column]:
    return used(columns_of(encoder))


def fixed_roles(encoder: TableEncoder) -> dict[str, list[str]]:
    """Return parameters that fix the roles of a fit."""
    return {
        parameter: [column["name"] for column in encoder.__columns__ if column["role"] == role]
        for role, parameter in _PARAMETERS.items()
    }


def plan_columns(
    encoder: TableEncoder, frame: pl.DataFrame, hints: Mapping[str, Guess] | None = None
) -> list[Column]:
    """Give each column its role."""
    if frame.is_empty():
        raise ValueError("The table has no rows, or no columns besides the target.")
    dialect = Dialect(decimal=encoder.decimal, missing=as_names(encoder.missing))
    plan, chosen = [], {**(hints or {}), **_chosen_roles(encoder, frame)}
    for values in frame:
        role, why = chosen.get(values.name) or guess_role(values, dialect.missing)
        column = {
            "name": values.name,
            "role": role,
            "why": why,
            "scale": bool(encoder.scale),
            "edition": 3,
        }
        column |= {"missing": list(dialect.missing)} if dialect.missing else {}
        plan.append(column | _spelling(role, values, dialect))
    if not any(column["role"] in CODINGS for column in plan):
        reasons = "; ".join(f'"{column["name"]}": {column["why"]}' for column in plan[:5])
        raise ValueError(
            f"No column is left to learn from ({reasons}). Mark one as text, "
            "categorical or numeric."
        )
    return plan


def _chosen_roles(encoder: TableEncoder, frame: pl.DataFrame) -> dict[str, Guess]:
    chosen: dict[str, Guess] = {}
    for role, parameter in _PARAMETERS.items():
        for wanted in as_names(getattr(encoder, parameter)):
            if (values := find_values(frame, wanted)) is None:
                raise ValueError(f'There is no column "{wanted}", only {", ".join(frame.columns)}.')
            if chosen.setdefault(values.name, Guess(role, AS_ASKED)).role != role:
                raise ValueError(f'Column "{values.name}" is given two roles. Choose one.')
    return chosen


def _spelling(role: str, values: pl.Series, dialect: Dialect) -> Column:
    """Return what it takes to read new cells as these are read."""
    if role == "date":
        order = day_order(values)
        cycles = cycles_of(as_days(values, order, dialect.missing))
        are_months = is_month(as_text(sample_of(values), dialect.missing).drop_nulls()).all()
        return {"day_first": order, "cycles": cycles, "are_months": are_months}
    if role == "time":
        return {"cycles": ["hour"]}
    if role == "vector":
        return {"width": as_lists(values, dialect.missing).list.len().drop_nulls()[0]}
    if role in ("category", "text"):
        return {"is_written": values.dtype == pl.String}
    if role == "dropped" or is_numeric(values):
        return {}
    cells = as_text(sample_of(values), dialect.missing)
    unit = unit_of(cells)
    mark = Numerals.of(without_unit(cells, unit) if unit else cells).mark or dialect.decimal
    return {name: value for name, value in {"unit": unit, "decimal": mark}.items() if value}


def learn(encoder: TableEncoder, plan: list[Column], tallies: dict[str, Any]) -> TableEncoder:
    """Fit the encoder, given `tally` of the whole table."""
    encoder.__columns__ = [
        CODINGS[column["role"]].learn(column, tallies[column["name"]])
        if column["role"] in CODINGS
        else column
        for column in plan
    ]
    encoder.n_features_in_ = len(plan)
    encoder.feature_names_in_ = np.array([column["name"] for column in plan], dtype=object)
    return encoder


def tally(plan: list[Column], frame: pl.DataFrame) -> dict[str, Any]:
    """Sum up one part of a table, for `learn`."""
    return {
        column["name"]: CODINGS[column["role"]].tally(column, values_of(frame, column))
        for column in used(plan)
    }


def merge(plan: list[Column], parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Join what `tally` gave for several parts."""
    roles = {column["name"]: column["role"] for column in plan}
    return {name: CODINGS[roles[name]].merge([part[name] for part in parts]) for name in parts[0]}
