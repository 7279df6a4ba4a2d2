"""Both objectives of a classifier, for each subproblem, from its public attributes alone.

It serves scikit-learn's classes and ours alike, and shares no code with either.
"""

from itertools import combinations

import numpy as np
import scipy.sparse
from sklearn.metrics.pairwise import pairwise_kernels


def excess_over(lower_bounds: np.ndarray, objectives: np.ndarray) -> float:
    """Return how far the subproblems' objectives are above the optimum, as a share of it."""
    return max(float(np.sum(objectives) / np.sum(lower_bounds)) - 1, 0.0)


def scale_gamma(X) -> float:
    variance = X.multiply(X).mean() - X.mean() ** 2 if scipy.sparse.issparse(X) else X.var()
    return 1 / (X.shape[1] * variance)


def _product(rows, vectors, coefs: np.ndarray, kernel: str, gamma: float) -> np.ndarray:
    parts = (rows[start : start + 1000] for start in range(0, rows.shape[0], 1000))
    options = {"metric": kernel, "filter_params": True, "gamma": gamma}
    return np.concatenate([pairwise_kernels(part, vectors, **options) @ coefs for part in parts])


def pair_bounds(model, X, y, product=_product) -> tuple[np.ndarray, np.ndarray]:
    """Return the primal and the dual objective of each class pair of an `SVC`."""
    classes, codes = np.unique(y, return_inverse=True)
    support, dual_coef = np.asarray(model.support_), _dense(model.dual_coef_)
    gamma = scale_gamma(X) if model.gamma == "scale" else model.gamma
    found = []
    for (i, j), b in zip(combinations(range(len(classes)), 2), model.intercept_, strict=True):
        coefs = dual_coef[j - 1] * (codes[support] == i) + dual_coef[i] * (codes[support] == j)
        vectors, coefs = support[coefs != 0], coefs[coefs != 0]
        rows, scores = np.flatnonzero((codes == i) | (codes == j)), np.zeros(len(y))
        scores[rows] = product(X[rows], X[vectors], coefs, model.kernel, gamma)
        signs = np.where(codes[rows] == (j if len(classes) == 2 else i), 1, -1)
        square = coefs @ scores[vectors]
        loss = model.C * np.maximum(0, 1 - signs * (scores[rows] + b)).sum()
        found.append((square / 2 + loss, np.abs(coefs).sum() - square / 2))
    return tuple(np.transpose(found))


def rest_objectives(model, X, y) -> np.ndarray:
    """Return the objective of each class of a `LinearSVC` against the rest."""
    scores = X @ model.coef_.T + model.intercept_
    losses = np.maximum(0, 1 - _signs(y) * scores) ** (2 if model.loss == "squared_hinge" else 1)
    squares = (model.coef_**2).sum(axis=1)
    if model.intercept_scaling is not None:
        squares += (model.intercept_ / model.intercept_scaling) ** 2
    return squares / 2 + model.C * losses.sum(axis=0)


def rest_lower_bounds(model, X, y) -> np.ndarray:
    """Return the dual objective of each class. Only our `LinearSVC` has `dual_coef_`."""
    coefs = _coefs_by_row(model, len(y))
    alphas, squares = _signs(y) * coefs, ((X.T @ coefs) ** 2).sum(axis=0)
    assert alphas.min() >= 0
    if model.intercept_scaling is None:
        assert (np.abs(coefs.sum(axis=0)) <= 1e-9 * alphas.sum(axis=0)).all()
    else:
        squares += (model.intercept_scaling * coefs.sum(axis=0)) ** 2
    if model.loss == "squared_hinge":
        squares += (alphas**2).sum(axis=0) / (2 * model.C)
    else:
        assert alphas.max() <= model.C * (1 + 1e-9)
    return alphas.sum(axis=0) - squares / 2


def l1_objective(w: np.ndarray, b: float, X, signs, C: float) -> float:
    """Return the objective of the squared hinge under an L1 penalty, with a free intercept."""
    return np.abs(w).sum() + C * (np.maximum(0, 1 - signs * (X @ w + b)) ** 2).sum()


def l1_lower_bound(model, X, signs) -> float:
    coefs = _coefs_by_row(model, len(signs))[:, 0]
    alphas = signs * coefs
    assert alphas.min() >= 0
    assert abs(coefs.sum()) <= 1e-9 * alphas.sum()
    assert np.abs(X.T @ coefs).max() <= 1 + 1e-9
    return alphas.sum() - alphas @ alphas / (4 * model.C)


def joint_objective(coef: np.ndarray, X, y, C: float) -> float:
    """Return Crammer and Singer's objective, with no intercept."""
    scores, is_own = X @ coef.T, _signs(y) > 0
    shortfalls = ~is_own + scores - scores[is_own][:, None]
    return (coef**2).sum() / 2 + C * shortfalls.max(axis=1).sum()


def joint_lower_bound(model, X, y) -> float:
    coefs, is_own = _coefs_by_row(model, len(y)), _signs(y) > 0
    assert (coefs <= is_own * model.C * (1 + 1e-9)).all()
    assert np.abs(coefs.sum(axis=1)).max() <= 1e-9 * model.C
    return coefs[is_own].sum() - ((X.T @ coefs) ** 2).sum() / 2


def _coefs_by_row(model, n_rows: int) -> np.ndarray:
    coefs = np.zeros((n_rows, len(model.coef_)))
    coefs[model.support_] = _dense(model.dual_coef_).T
    return coefs


def _signs(y) -> np.ndarray:
    if y.ndim == 2:  # a column for each label
        return 2 * y - 1
    classes = np.unique(y)
    return np.where(y[:, None] == (classes[1:] if len(classes) == 2 else classes), 1, -1)


def _dense(values) -> np.ndarray:
    return np.asarray(values.toarray() if scipy.sparse.issparse(values) else values, np.float64)
