"""The features of many fits on the same rows, which differ in their columns, scaling or gamma.

Each distinct version is a *view*. Put one below another, they are the X of one list of problems.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from maxmargin._arrays import LARGEST_VALUE, as_dense, distinct_rows, require_finite
from maxmargin._estimators.parameters import has_gamma
from maxmargin._rounding import EPSILON
from maxmargin._types import Array, Data, Floats

# With this many features for each row, a rotation down to as many as the rows pays.
_WIDE = 4


class Viewer:
    def __init__(self, X: Data, svm: Any, scaler: Any) -> None:
        """Views have gamma in them, so their kernel's is 1."""
        self._X, self._scaler, self._gamma = X, scaler, svm.gamma if has_gamma(svm) else 1.0
        kernel = getattr(svm, "kernel", "linear")
        self._may_rotate = has_gamma(svm) or (
            kernel == "linear" and getattr(svm, "penalty", "l2") == "l2"
        )
        has_free_intercept = getattr(svm, "fit_intercept", True) and not getattr(
            svm, "intercept_scaling", None
        )
        self._may_centre = kernel == "rbf" or (kernel == "linear" and has_free_intercept)
        self._rotated = lru_cache(32)(self._rotated_afresh)

    def n_features(self, n_columns: int) -> int:
        n_rows = self._X.shape[0]
        return n_rows if self._may_rotate and n_columns > _WIDE * n_rows else n_columns

    def views(self, columns: Array | None, counts: Floats, weights: Floats) -> tuple[Floats, Array]:
        """Return the views, and each fit's. The arguments have a row for each fit.

        `counts` say how often each row is in a training set. Only the SVM sees the `weights`.
        """
        subsets = np.zeros(len(counts), int) if columns is None else distinct_rows(columns)[1]
        by_fold = subsets * len(counts) + distinct_rows(counts)[1]
        _, firsts, bases = np.unique(by_fold if self._scaler else subsets, True, True)
        n_columns = self._X.shape[1] if columns is None else columns.shape[1]
        own_columns = None if columns is None else columns[firsts]
        if self.n_features(n_columns) == n_columns:
            features, means, variances = self._prepared(own_columns, counts[firsts])
        else:
            keys = [None] * len(firsts) if own_columns is None else map(tuple, own_columns.tolist())
            folds = map(tuple, (counts[firsts] * bool(self._scaler)).tolist())
            parts = zip(*map(self._rotated, keys, folds), strict=True)
            features, means, variances = map(np.concatenate, parts)
        if self._gamma != "scale":
            gamma = 1 / n_columns if self._gamma == "auto" else self._gamma
            return features if gamma == 1 else features * np.sqrt(gamma), bases
        _, firsts, views = np.unique(by_fold, True, True)
        own, shares = bases[firsts], weights[firsts] / weights[firsts].sum(axis=1, keepdims=True)
        offsets = means[own] - np.vecdot(shares, means[own])[:, None]
        spreads = n_columns * np.vecdot(shares, variances[own] + offsets**2)
        features = features[own]
        features /= np.sqrt(np.where(spreads > 0, spreads, 1.0))[:, None, None]
        return features, views

    def _prepared(self, columns: Array | None, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each fit's features, and the mean and the variance along each of their rows."""
        X = as_dense(self._X if columns is None else self._X[:, columns.ravel()])
        X = X.reshape(len(X), 1 if columns is None else len(columns), -1).swapaxes(0, 1)
        X = np.array(X, np.float64, order="C")
        if not np.abs(X).max() <= LARGEST_VALUE:
            require_finite(self._X)
        if self._scaler:
            X = _standardised(X, counts, self._scaler)
        means = variances = np.empty((len(X), 0))
        if self._gamma == "scale":
            means, variances = X.mean(axis=2), X.var(axis=2)
        return X - X.mean(axis=1, keepdims=True) if self._may_centre else X, means, variances

    def _rotated_afresh(self, columns: Any, counts: Any) -> tuple[Floats, Floats, Floats]:
        """A rotation keeps all inner products and distances."""
        (X,), means, variances = self._prepared(columns and np.array([columns]), np.array([counts]))
        X = X[:, np.argsort(-np.abs(X).max(axis=0))]  # As in `row_space`, to keep small columns.
        return np.transpose(np.linalg.qr(X.T, mode="r"))[None], means, variances


def _standardised(X: Floats, counts: Floats, scaler: Any) -> Floats:
    """As a `StandardScaler` that is fitted on each fit's training rows."""
    n_rows = counts.sum(axis=1)[:, None, None]
    mean = counts[:, None] @ X / n_rows
    centred = X - mean
    variance = counts[:, None] @ np.square(centred) / n_rows
    is_constant = variance <= n_rows * EPSILON * variance + (n_rows * mean * EPSILON) ** 2
    scales = np.where(is_constant | (not scaler.with_std), 1.0, np.sqrt(variance))
    return (centred if scaler.with_mean else X) / scales
