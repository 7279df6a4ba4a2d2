"""The steps in front of an SVM, in the few forms that an export knows."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from maxmargin._data.encoder import TableEncoder, columns_of
from maxmargin._data.schema import Column
from maxmargin._formats.svm_scale import RangeScaler
from maxmargin._formats.transformers import gap_of, indicated
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Scaling:
    """`(x - shift) / divisor`, and then clipped to any `limits`."""

    shift: Floats
    divisor: Floats
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Filling:
    gap: float  # the value that stands for one
    values: Floats  # NaN drops a feature
    indicated: Array  # the features whose gaps become features too


@dataclass(frozen=True)
class Encoding:
    columns: list[Column]


@dataclass(frozen=True)
class Other:
    step: Any


Step: TypeAlias = Scaling | Filling | Encoding | Other


def as_step(step: Any) -> Step:
    """A subclass may do anything, so it is not known."""
    if (kind := type(step)) is TableEncoder:
        return Encoding(columns_of(step))
    if kind is SimpleImputer and isinstance(gap_of(step), int | float):
        try:
            return Filling(gap_of(step), step.statistics_.astype(float), indicated(step))
        except ValueError:  # It fills in text.
            return Other(step)
    if kind is RangeScaler:
        with np.errstate(divide="ignore"):  # A feature that it drops has an infinite divisor.
            return Scaling(
                -step.offsets / np.where(step.factors, step.factors, 1), 1 / step.factors
            )
    if kind not in (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler):
        return Other(step)
    ones = np.ones(step.n_features_in_)
    limits = getattr(step, "feature_range", (-1, 1)) if getattr(step, "clip", False) else None
    if kind is MinMaxScaler:
        return Scaling(-ones * step.min_ / step.scale_, ones / step.scale_, limits)
    shift = step.mean_ if getattr(step, "with_mean", False) else 0.0
    shift = step.center_ if getattr(step, "with_centering", False) else shift
    return Scaling(ones * shift, ones if step.scale_ is None else ones * step.scale_, limits)
