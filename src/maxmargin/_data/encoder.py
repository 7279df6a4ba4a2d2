"""TableEncoder."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from maxmargin._caller import warn
from maxmargin._dask import is_dask
from maxmargin._data.codings import CODINGS, Column
from maxmargin._data.columns import (
    encode,
    feature_names,
    find_column,
    no_features,
    summary,
    used,
    values_of,
)
from maxmargin._data.frames import as_frame
from maxmargin._data.roles import Guess, guess_role
from maxmargin._data.sample import Sample
from maxmargin._data.values import day_order
from maxmargin._types import Array, Data

_PARAMETERS = {"number": "numeric", "category": "categorical", "text": "text", "dropped": "drop"}


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a table into features: a Polars, pandas or Dask frame, a dict or a 2-D array.

    Numbers and dates are imputed and scaled, categories become one-hot, and free text becomes
    tf-idf. Names and ids are left out. The result is sparse if it is wide and mostly zeros.
    `transform` finds columns by name, and ignores any others. It warns of categories that `fit`
    never saw, and of numbers far outside the range that it saw.

    Parameters
    ----------
    numeric, categorical, text, drop : Names of columns, to override what would be guessed.
    scale : Give numbers mean 0 and variance 1.

    Attributes
    ----------
    summary_ : For each column's name, what is done with it, in words.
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
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.text = text
        self.drop = drop
        self.scale = scale

    def fit(self, X: Data, y: Data = None) -> Self:
        """Guess each column's role, and learn its coding."""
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
    chosen: dict[str, Guess] = {}
    for role, parameter in _PARAMETERS.items():
        names = getattr(encoder, parameter)
        for wanted in [] if names is None else [names] if isinstance(names, str) else names:
            if (name := find_column(str(wanted), frame.columns)) is None:
                raise ValueError(f'There is no column "{wanted}", only {", ".join(frame.columns)}.')
            if chosen.setdefault(name, Guess(role, "as asked")).role != role:
                raise ValueError(f'Column "{name}" is given two roles. Choose one.')
    plan, chosen = [], {**(hints or {}), **chosen}
    for values in frame:
        role, why = chosen.get(values.name) or guess_role(values)
        column: Column = {
            "name": values.name,
            "role": role,
            "why": why,
            "scale": bool(encoder.scale),
        }
        if role == "date":
            column["day_first"] = day_order(values)
        elif role in ("category", "text"):
            column["is_written"] = values.dtype == pl.String
        plan.append(column)
    if not any(column["role"] in CODINGS for column in plan):
        reasons = "; ".join(f'"{column["name"]}": {column["why"]}' for column in plan[:5])
        raise ValueError(
            f"No column is left to learn from ({reasons}). Mark one as text, "
            "categorical or numeric."
        )
    return plan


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
