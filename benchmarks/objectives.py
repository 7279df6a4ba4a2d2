"""Both objectives of a regression, nu or one-class model, from its public attributes alone.

It serves scikit-learn's classes and ours alike, and shares no code with either.
"""

import numpy as np
from scipy.spatial.distance import cdist


def _flat(values) -> np.ndarray:
    return np.ravel(values.toarray() if hasattr(values, "toarray") else values)


def kernel_matrix(model, A, B) -> np.ndarray:
    gamma = getattr(model, "gamma_", model.gamma)
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    return (gamma * A @ B.T + model.coef0) ** model.degree


def relative_gap(primal: float, dual: float) -> float:
    return max(primal - dual, 0.0) / (max(abs(primal), abs(dual)) or 1.0)


def tube_loss(model, residuals: np.ndarray) -> np.ndarray:
    quantile, power = getattr(model, "quantile", 0.5), 1 + ("squared" in getattr(model, "loss", ""))
    sides = 2 * np.where(residuals > 0, quantile, 1 - quantile)
    return sides * np.maximum(np.abs(residuals) - model.epsilon, 0) ** power


def bounds(model, X, y, weights=None) -> tuple[float, float]:
    """Return the primal and the dual objective. Assert that the dual point is feasible."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    kind, coefs = type(model).__name__, np.zeros(X.shape[0])
    coefs[model.support_] = _flat(model.dual_coef_)
    # NuSVC's scores were divided by rho, which its multipliers' sum gives back.
    scale = model.nu * weights.sum() / np.abs(coefs).sum() if kind == "NuSVC" else 1.0
    coefs, intercept = scale * coefs, scale * float(np.ravel(model.intercept_)[0])
    if getattr(model, "kernel", "linear") == "linear":
        w, dual_w = scale * _flat(model.coef_), coefs @ X
        scores, squares = X @ w + intercept, (w @ w, dual_w @ dual_w)
    else:
        vectors, parts = X[model.support_], np.array_split(X, len(X) // 1000 + 1)
        products = [kernel_matrix(model, part, vectors) @ coefs[model.support_] for part in parts]
        scores = np.concatenate(products) + intercept
        squares = (coefs @ np.concatenate(products),) * 2
    if kind == "OneClassSVM":
        _require_box(coefs, weights, total=model.nu * weights.sum())
        loss, gain = weights @ np.maximum(-scores, 0) + model.nu * weights.sum() * intercept, 0.0
    elif kind == "NuSVC":
        signs = np.where(y == model.classes_[1], 1, -1)
        _require_box(signs * coefs, weights)
        _require_balance(coefs)
        loss = weights @ np.maximum(scale - signs * scores, 0) - model.nu * weights.sum() * scale
        gain = 0.0
    elif kind == "NuSVR":
        loss, gain = _nu_tube(model, coefs, y, scores, model.C * weights)
    else:
        loss, gain = _tube(model, coefs, y, scores, model.C * weights)
    return squares[0] / 2 + loss, gain - squares[1] / 2


def _tube(model, coefs, y, scores, costs) -> tuple[float, float]:
    loss, gain = costs @ tube_loss(model, y - scores), -model.epsilon * np.abs(coefs).sum()
    quantile = getattr(model, "quantile", 0.5)
    limits = 2 * np.where(coefs > 0, quantile, 1 - quantile) * costs
    if "squared" in getattr(model, "loss", ""):
        gain -= (coefs[coefs != 0] ** 2 / (4 * limits[coefs != 0])).sum()
    else:
        _require_box(np.abs(coefs), limits)
    if not getattr(model, "fit_intercept", True):
        assert not model.intercept_.any()
    elif constant := getattr(model, "intercept_scaling", None):
        loss += (model.intercept_[0] / constant) ** 2 / 2
        gain -= (constant * coefs.sum()) ** 2 / 2
    else:
        _require_balance(coefs)
        y = y - y.mean()
    return loss, gain + coefs @ y


def _nu_tube(model, coefs, y, scores, costs) -> tuple[float, float]:
    errors = np.abs(y - scores)
    # scikit-learn doesn't tell its epsilon, so it gets the best one.
    best = np.quantile(errors, 1 - model.nu, weights=costs, method="inverted_cdf")
    epsilon = getattr(model, "epsilon_", best)
    _require_box(np.abs(coefs), costs)
    _require_balance(coefs)
    assert epsilon >= 0
    assert np.abs(coefs).sum() <= model.nu * costs.sum() * (1 + 1e-9)
    return costs @ (model.nu * epsilon + np.maximum(errors - epsilon, 0)), coefs @ (y - y.mean())


def _require_box(alphas: np.ndarray, limits: np.ndarray, total: float | None = None) -> None:
    assert ((alphas >= 0) & (alphas <= limits * (1 + 1e-9))).all()
    assert total is None or abs(alphas.sum() - total) <= 1e-9 * total


def _require_balance(coefs: np.ndarray) -> None:
    assert abs(coefs.sum()) <= 1e-9 * np.abs(coefs).sum() + 1e-12
