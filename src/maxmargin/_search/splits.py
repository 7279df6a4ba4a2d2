"""A splitter's folds, for one order of y after another. It takes longer than their fits do."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection as sk

from maxmargin._types import Array, Data

_BLIND_TO_Y = (
    sk.KFold, sk.RepeatedKFold, sk.ShuffleSplit, sk.LeaveOneOut, sk.LeavePOut, sk.TimeSeriesSplit,
    sk.GroupKFold, sk.GroupShuffleSplit, sk.LeaveOneGroupOut, sk.LeavePGroupsOut,
    sk.PredefinedSplit, type(sk.check_cv([])),
)  # fmt: skip
# These deal out each class's rows in their order, by the classes' sizes in order of appearance.
_STRATIFIED = sk.StratifiedKFold, sk.RepeatedStratifiedKFold
_MOST_KEPT = 2**24


class Splits:
    def __init__(self, cv: Any, X: Data, groups: Data) -> None:
        self._cv, self._X, self._groups = cv, X, groups
        is_random = getattr(cv, "shuffle", hasattr(cv, "random_state"))
        repeats = not is_random or isinstance(cv.random_state, Integral)
        self._kind = type(cv) if repeats else None
        self._known: dict[bytes, Array] = {}

    def of(self, y: Array, codes: Array) -> Array:
        """Return how often each row is in each fold's training set, and in its test set."""
        if self._kind not in (*_BLIND_TO_Y, *_STRATIFIED):
            return self._asked(y)
        key, order = b"", np.arange(len(y))
        if self._kind in _STRATIFIED:
            firsts = np.empty(len(codes), np.intp)
            firsts[codes[::-1]] = np.arange(len(codes))[::-1]
            starts = firsts[codes]
            order, sizes = starts.argsort(kind="stable"), np.bincount(starts)
            key = sizes[sizes > 0].tobytes()
        if (known := self._known.get(key)) is None:
            counts = self._asked(y)
            if len(self._known) * counts.size < _MOST_KEPT:
                self._known[key] = counts[..., order]
            return counts
        return known.take(order.argsort(), axis=2)

    def _asked(self, y: Array) -> Array:
        rows = np.arange(len(y))
        counts = [
            [np.bincount(rows[side], minlength=len(y)).astype(np.uint16) for side in split]
            for split in self._cv.split(self._X, y, self._groups)
        ]
        if not counts or not np.any(counts, axis=2).all():
            raise ValueError("cv gave no folds, or one with no rows to train or to test on.")
        return np.array(counts)
