"""The C at which an L1 model first uses a feature."""

import numpy as np
from sklearn.base import BaseEstimator

from maxmargin._arrays import require_finite
from maxmargin._fitting.inputs import check_features
from maxmargin._fitting.labels import Labels, live_classes
from maxmargin._types import Data

# Each loss's slope at a score of 0. The logistic loss is for code that uses scikit-learn's.
_SLOPES = {"hinge": 1.0, "squared_hinge": 2.0, "log": 0.5}


def l1_min_c(
    X: Data, y: Data, *, loss: str = "squared_hinge", fit_intercept: bool = True,
    intercept_scaling: float | None = None,
) -> float:  # fmt: skip
    """Return the C up to which a one-vs-rest `LinearSVC(penalty="l1")` has no weight but 0.

    Any larger C uses a feature. But the hinge, with a free intercept and uneven classes,
    may stay empty for longer.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_rows, n_features)
        The training rows.
    y : array of shape (n_rows,)
        Their classes.
    loss : {"squared_hinge", "hinge", "log"}, default="squared_hinge"
        The model's loss, at its default margin and smoothing.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    intercept_scaling : float, optional
        As in `LinearSVC`. If it is given, the intercept counts as a weight, as in scikit-learn.

    Returns
    -------
    float
        Where a search over C should start.
    """
    if loss not in _SLOPES:
        raise ValueError(f"loss must be {' or '.join(map(repr, _SLOPES))}, not {loss!r}.")
    require_finite(X := check_features(BaseEstimator(), X, reset=True))
    labels = Labels.of(y, None, X.shape[0])
    largest = 0.0
    for code in live_classes(labels.classes, labels.tally().totals):
        is_own = labels.values == code
        coefs, share = np.where(is_own, 1.0, -1.0), is_own.mean()
        if fit_intercept and intercept_scaling is None:  # The classes' multipliers must balance.
            mass = min(share, 1 - share) if loss == "hinge" else 2 * share * (1 - share)
            coefs *= mass / np.where(is_own, share, 1 - share)
        elif fit_intercept and intercept_scaling:
            largest = max(largest, abs(coefs.sum()) * intercept_scaling)
        largest = max(largest, float(np.abs(coefs @ X).max()))
    if not largest:
        raise ValueError("No feature differs between the classes, so the model is empty at any C.")
    return float(1 / (_SLOPES[loss] * largest))


l1_min_c.__module__ = "maxmargin"
