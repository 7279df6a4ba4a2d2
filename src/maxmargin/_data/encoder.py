"""TableEncoder."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from maxmargin._backends.dask import is_dask
from maxmargin._caller import warn
from maxmargin._data.cells import as_names
from maxmargin._data.codings import CODINGS
from maxmargin._data.columns import (
    encode,
    feature_names,
    find_values,
    no_features,
    summary,
    used,
    values_of,
)
from maxmargin._data.dialect import Dialect
from maxmargin._data.frames import as_frame
from maxmargin._data.roles import infer
from maxmargin._data.sample import Sample
from maxmargin._data.schema import AS_ASKED, Column
from maxmargin._public import public
from maxmargin._types import Array, Data

_PARAMETERS = {"number": "numeric", "category": "categorical", "text": "text", "dropped": "drop"}
_NOVEL = 3


@public()
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a table into features: a Polars, pandas, Arrow or Dask table, a dict or an array.

    Numbers, dates, durations and vectors are imputed and scaled, and a date also gives its hour,
    weekday and month. Gaps and far-off values get features of their own. Categories become one-hot,
    and free text becomes tf-idf. Names and ids are left out.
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
    day_first : bool, default=None
        Whether 01/02/2024 is in February. It is needed only if no date in a column shows that.
    ignore_case : bool, default=None
        Whether "Aa" and "aa" are one category. By default, only ordinary words are merged.
    extrapolate : bool, default=False
        Let dates, years and counters run on beyond what `fit` saw, for a linear model's trend.
        Otherwise they count as the nearest that it saw, as a kernel needs.
    novelty : bool, default=False
        Encode for anomaly detection: an unseen category lies far from all others, a later date
        does not, and far-off numbers are drawn in, so that one can't hide another.
    ranks : bool, default=False
        Give numbers, dates, times and durations as their ranks among `fit`'s, so that neither
        their units nor their skew counts. Any value beyond those ranks as the nearest.

    Attributes
    ----------
    summary_ : dict
        For each column's name, what is done with it, in words.
    """

    __columns__: list[Column]  # the fitted state
    __plan__: list[Column] | None = None  # for a fold, what was inferred from all the rows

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
        day_first: bool | None = None,
        ignore_case: bool | None = None,
        extrapolate: bool = False,
        novelty: bool = False,
        ranks: bool = False,
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.text = text
        self.drop = drop
        self.scale = scale
        self.missing = missing
        self.decimal = decimal
        self.day_first = day_first
        self.ignore_case = ignore_case
        self.extrapolate = extrapolate
        self.novelty = novelty
        self.ranks = ranks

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
        plan = self.__plan__ or plan_columns(self, frame)
        learn(self, plan, tally(plan, frame))
        return self

    def transform(self, X: Data) -> Data:
        """Return the features, as a float64 array or CSR matrix, or as a Dask array of those."""
        check_is_fitted(self)
        if is_dask(X):
            from maxmargin._backends.dask.collections import map_rows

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

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if self.__plan__:
            twin.__plan__ = self.__plan__
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _fit_dask(self, X: Data) -> Self:
        from maxmargin._backends.dask.collections import gather, sources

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


def with_plan_of(fitted: TableEncoder) -> TableEncoder:
    """Return an encoder for some of the same rows, which must not infer anything else from them."""
    encoder = clone(fitted)
    encoder.__plan__ = fitted.__columns__
    return encoder


def plan_columns(
    encoder: TableEncoder, frame: pl.DataFrame, hints: Mapping[str, Column] | None = None
) -> list[Column]:
    """Describe each column, as the parameters say or else as its cells suggest."""
    if frame.is_empty():
        raise ValueError("The table has no rows, or no columns besides the target.")
    dialect = Dialect(decimal=encoder.decimal, missing=as_names(encoder.missing))
    shared: Column = {"edition": 3, "scale": bool(encoder.scale)}
    shared |= {"missing": list(dialect.missing)} if dialect.missing else {}
    plan, chosen = [], {**(hints or {}), **_chosen_roles(encoder, frame)}
    for values in frame:
        given = {"name": values.name} | shared | chosen.get(values.name, {})
        plan.append(infer(values, given, encoder.day_first, dialect.decimal))
    if not any(column["role"] in CODINGS for column in plan):
        reasons = "; ".join(f'"{column["name"]}": {column["why"]}' for column in plan[:5])
        raise ValueError(
            f"No column is left to learn from ({reasons}). Mark one as text, "
            "categorical or numeric."
        )
    # Rows lie about the root of their number of columns apart, and something new must be further.
    novelty = _NOVEL * math.sqrt(len(used(plan))) * bool(encoder.novelty)
    for column in used(plan):
        column["novelty"] = novelty
        if column["role"] == "category":
            column["ignore_case"] = encoder.ignore_case
    return plan


def _chosen_roles(encoder: TableEncoder, frame: pl.DataFrame) -> dict[str, Column]:
    chosen: dict[str, Column] = {}
    for role, parameter in _PARAMETERS.items():
        for wanted in as_names(getattr(encoder, parameter)):
            if (values := find_values(frame, wanted)) is None:
                raise ValueError(f'There is no column "{wanted}", only {", ".join(frame.columns)}.')
            if chosen.setdefault(values.name, {"role": role, "why": AS_ASKED})["role"] != role:
                raise ValueError(f'Column "{values.name}" is given two roles. Choose one.')
    return chosen


def learn(encoder: TableEncoder, plan: list[Column], tallies: dict[str, Any]) -> TableEncoder:
    """Fit the encoder, given `tally` of the whole table."""
    if encoder.ranks and (encoder.extrapolate or encoder.novelty or not encoder.scale):
        raise ValueError("ranks does not go with extrapolate, novelty or scale=False.")
    by_rank = {"by_rank": True} if encoder.ranks else {}
    if encoder.extrapolate:
        plan = [{key: own for key, own in column.items() if key != "is_held"} for column in plan]
    encoder.__columns__ = [
        CODINGS[column["role"]].learn(column | by_rank, tallies[column["name"]])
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
