"""The C at which an L1 model first uses a feature."""

import numpy as np
from sklearn.base import BaseEstimator

from maxmargin._arrays import as_dense, require_finite
from maxmargin._estimators.parameters import POSITIVE
from maxmargin._fitting.inputs import check_features
from maxmargin._fitting.label_sets import LabelSets, is_multilabel
from maxmargin._fitting.labels import Labels, live_classes
from maxmargin._public import public
from maxmargin._rounding import sum_error
from maxmargin._types import Array, Data

# Each loss's slope at a score of 0. The logistic loss is for code that uses scikit-learn's.
_DERIVATIVES = {"hinge": 1.0, "squared_hinge": 2.0, "log": 0.5}


@public()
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
    y : array of shape (n_rows,), or 0/1 matrix of shape (n_rows, n_labels)
        Their classes, or their labels.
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
    if loss not in _DERIVATIVES:
        raise ValueError(f"loss must be {' or '.join(map(repr, _DERIVATIVES))}, not {loss!r}.")
    if intercept_scaling is not None and not POSITIVE.accepts(intercept_scaling):
        raise ValueError(f"intercept_scaling must be None or above 0, not {intercept_scaling!r}.")
    require_finite(X := check_features(BaseEstimator(), X, reset=True))
    largest, noise = 0.0, 2 * sum_error(X.shape[0]) * abs(X).sum(axis=0)
    for is_own in _positives(y, X.shape[0]):
        coefs, share = np.where(is_own, 1.0, -1.0), is_own.mean()
        if fit_intercept and intercept_scaling is None:  # The classes' multipliers must balance.
            mass = min(share, 1 - share) if loss == "hinge" else 2 * share * (1 - share)
            coefs *= mass / np.where(is_own, share, 1 - share)
        elif fit_intercept and intercept_scaling:
            largest = max(largest, abs(coefs.sum()) * intercept_scaling)
        sizes = np.abs(coefs @ X)
        largest = max(largest, float(sizes.max(where=sizes > np.ravel(noise), initial=0)))
    if not largest:
        raise ValueError("No feature differs between the classes, so the model is empty at any C.")
    return float(1 / (_DERIVATIVES[loss] * largest))


def _positives(y: Data, n_rows: int) -> list[Array]:
    """Mark the rows of each class, or of each label that tells any rows apart."""
    if is_multilabel(y):
        columns = as_dense(LabelSets.of(y, None, n_rows).values).T != 0
        return [column for column in columns if column.any() and not column.all()]
    labels = Labels.of(y, None, n_rows)
    return [labels.values == code for code in live_classes(labels.classes, labels.tally().totals)]
