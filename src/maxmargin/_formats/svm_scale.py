"""Reads the ranges that LIBSVM's `svm-scale -s` writes, and puts them in front of a model.

The file has an optional section "y": the target's new range, and its old one. Then comes "x": the
features' new range, and a line `index lowest highest` for each one that varied.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from maxmargin._data.svmlight import MAX_FEATURES
from maxmargin._formats.foreign import Text
from maxmargin._model.heads import Regression
from maxmargin._model.scorers import LinearScorer
from maxmargin._model.source import set_source, source_of
from maxmargin._types import Data, Floats, PathLike
from maxmargin.errors import _DataError


class RangeScaler(TransformerMixin, BaseEstimator):
    """`x * factors + offsets`. As in svm-scale, rows have any width, and unknown features go."""

    def __init__(self, factors: Floats, offsets: Floats) -> None:
        self.factors = factors
        self.offsets = offsets

    def fit(self, X: Data = None, y: Data = None) -> Self:
        self.n_features_in_ = len(self.factors)
        return self

    def transform(self, X: Data) -> Data:
        rows = scipy.sparse.csr_array(check_array(X, accept_sparse="csr", dtype=float), copy=True)
        rows.resize(rows.shape[0], len(self.factors))
        rows.data *= self.factors[rows.indices]
        return rows.toarray() + self.offsets if self.offsets.any() else rows


def with_ranges(svm: Any, path: PathLike) -> Pipeline:
    """Return an imported model that takes rows, and gives numbers, as they were before scaling."""
    lines, source, unit, origin = _Lines(path), source_of(svm), 1.0, 0.0
    if lines.opens("y"):
        if not isinstance(svm.__model__.head, Regression):
            problem = "it scales the target, but the model is no regression. Use its own file."
            raise _DataError(path, None, problem)
        (low, high), (least, most) = lines.range(), lines.range()
        unit = (most - least) / (high - low)
        origin = least - unit * low
    if not lines.opens("x"):
        raise _DataError(path, None, "this is no range file. Write one with svm-scale -s.")
    (low, high), (indices, least, most) = lines.range(), lines.features()
    columns = indices.astype(np.intp) - (not source["zero_based"])
    width = max(svm.n_features_in_, int(columns.max(initial=0)) + 1)
    factors, offsets = np.zeros((2, width))
    factors[columns] = (high - low) / (most - least)
    offsets[columns] = low - factors[columns] * least
    scorer = _restated(svm.__model__.scorer, width, unit, origin)
    svm.__model__, svm.n_features_in_ = replace(svm.__model__, scorer=scorer), width
    pipeline = Pipeline([("scale", RangeScaler(factors, offsets).fit()), ("svm", svm)])
    set_source(pipeline, source)
    return pipeline


class _Lines:
    def __init__(self, path: PathLike) -> None:
        self._text = Text(path, Path(path).read_bytes())
        self._left = self._text.numbered()[::-1]

    def opens(self, section: str) -> bool:
        if is_next := bool(self._left) and self._left[-1][1].strip() == section:
            self._left.pop()
        return is_next

    def range(self, n_indices: int = 0) -> list[float]:
        number, line = self._left.pop() if self._left else (None, "")
        values = self._text.parse(line.split(), number, float)
        is_sound = len(values) == n_indices + 2 and values[-2] < values[-1]
        if not is_sound or not all(1 <= index <= MAX_FEATURES for index in values[:n_indices]):
            wanted = "an index, " * n_indices + "a lowest value and a higher one"
            raise self._text.damage(number, f"expected {wanted}")
        return values

    def features(self) -> Floats:
        return np.reshape([self.range(1) for _ in range(len(self._left))], (-1, 3)).T


def _restated(scorer: Any, width: int, unit: float, origin: float) -> Any:
    """Return a scorer of `unit * score + origin`, with the features that its file left out."""

    def padded(rows: Data) -> Data:
        if scipy.sparse.issparse(rows):
            return type(rows)((rows.data, rows.indices, rows.indptr), (rows.shape[0], width))
        return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))

    if (support := scorer.support) is not None:
        support = replace(
            support, dual_coef=unit * support.dual_coef, vectors=padded(support.vectors)
        )
    scorer = replace(scorer, intercept=unit * scorer.intercept + origin, support=support)
    if isinstance(scorer, LinearScorer):
        return replace(scorer, coef=unit * padded(scorer.coef))
    return scorer
