"""Proves that a hard margin can't be met, by naming a few rows that conflict."""

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse

from maxmargin._arrays import without_empty_columns
from maxmargin._proof.bounds import Bounds
from maxmargin._proof.nonnegative import nonnegative_least_squares
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NotSeparableError

# A margin this narrow, relative to the spread of each feature, can't be told from none.
_NARROWEST = 1e-12
_MAX_CELLS = 10_000_000


class ConflictWatch:
    """Looks for a conflict each time the dual, which is unbounded if there is one, has grown."""

    def __init__(
        self, first_suspicion: float, find: Callable[[int], Array | None], deadline: float,
        threads: Threads, error: type[NotSeparableError] = NotSeparableError,
    ) -> None:  # fmt: skip
        self._suspicion, self._find, self._error = first_suspicion, find, error
        self._deadline, self._threads = deadline, threads
        self._attempts = 0

    def check(self, bounds: Bounds, *, last_chance: bool = False) -> None:
        if bounds.primal < math.inf or (bounds.dual < self._suspicion and not last_chance):
            return
        self._suspicion = 10 * bounds.dual
        self._attempts += 1
        rows = self._threads.until(self._deadline, lambda: self._find(4**self._attempts))
        if rows is not None:
            raise self._error(np.unique(rows))


def conflicting(
    features: Data, contrasts: Floats, has_intercept: bool, threads: Threads,
    narrowest: float = _NARROWEST, margins: Floats | None = None,
) -> Array | None:  # fmt: skip
    """Find constraints `contrast . (W x + b) >= margin` that can't all hold, and say which.

    They can't if a weighted sum of them reads `0 >= 1` (Farkas's lemma). Without `margins`, each is
    1. Non-negative least squares finds
    such a sum, of at most one more constraint than there are weights. The constraints should
    come most suspect first, since the last ones are left out if there are too many to hold.
    """
    if scipy.sparse.issparse(features):
        features = without_empty_columns(features)[0]
    affordable = _MAX_CELLS // ((features.shape[1] + 1) * contrasts.shape[1])
    features, contrasts = features[: max(2, affordable)], contrasts[: max(2, affordable)]
    if not len(contrasts):
        return None
    if scipy.sparse.issparse(features):
        features = features.toarray()
    size = np.abs(features).max(initial=0.0)
    if has_intercept:
        features = np.column_stack([features - features[0], np.ones(len(features))])
    spread = np.abs(features).max(axis=0, initial=0.0)
    if narrowest > _NARROWEST:  # Rough features: scaling up the small ones would scale up noise.
        spread[: len(spread) - has_intercept] = size
    features = features[:, spread > 0] / spread[spread > 0]
    constraints = np.einsum("ij,ik->jki", features, contrasts).reshape(-1, len(features))
    margins = np.ones(len(features)) if margins is None else margins[: len(features)]
    system = np.vstack([constraints, margins])
    target = np.append(np.zeros(len(constraints)), 1.0)
    average = nonnegative_least_squares(system, target, threads)
    if np.abs(system @ average - target).max() > narrowest:
        return None
    return np.flatnonzero(average > narrowest / len(average))
