"""Optima from Clarabel, a general interior-point solver, and objectives from their definitions."""

import clarabel
import numpy as np
import scipy.sparse as sp

DEFAULT_SMOOTHING = {"hinge": 0.0, "squared_hinge": 0.5, "smooth_hinge": 1.0}


def minimise(squares, linear, constraints, lower_bounds):
    """Minimise `sum(squares * z^2) / 2 + linear . z` where `constraints @ z >= lower_bounds`."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    cones = [clarabel.NonnegativeConeT(len(lower_bounds))]
    problem = sp.diags(squares).tocsc(), linear, -sp.csc_matrix(constraints), -lower_bounds, cones
    solution = clarabel.DefaultSolver(*problem, settings).solve()
    if "Infeasible" in str(solution.status):
        return np.inf
    assert "Solved" in str(solution.status)
    return solution.obj_val


def binary_optimum(X, signs, costs, loss="hinge", margin=1.0, smoothing=None, intercept="free"):
    """`intercept` is "free", None, or the value of a constant feature. Costs may be infinite."""
    X, signs, costs = X[costs > 0], signs[costs > 0], costs[costs > 0]
    n, d = X.shape
    constant = 1.0 if intercept == "free" else intercept or 0.0
    signed = signs[:, None] * np.column_stack([X, np.full(n, constant)])
    penalties = np.append(np.ones(d), float(intercept != "free"))
    if np.isinf(costs).any():
        return minimise(penalties, np.zeros(d + 1), signed, np.full(n, margin))
    # A shortfall is split into a part that costs linearly and a part that costs quadratically.
    smoothing = smoothing or DEFAULT_SMOOTHING[loss]
    parts = []
    if loss != "squared_hinge":
        parts.append((np.zeros(n), costs))
    if loss != "hinge":
        parts.append((costs / smoothing, np.zeros(n)))
    n_slacks = n * len(parts)
    constraints = np.block(
        [[signed, np.tile(np.eye(n), len(parts))], [np.zeros((n_slacks, d + 1)), np.eye(n_slacks)]]
    )
    return minimise(
        np.concatenate([penalties, *(part[0] for part in parts)]),
        np.concatenate([np.zeros(d + 1), *(part[1] for part in parts)]),
        constraints,
        np.append(np.full(n, margin), np.zeros(n_slacks)),
    )


def binary_loss(shortfalls, loss="hinge", smoothing=None):
    u, g = np.maximum(shortfalls, 0), smoothing or DEFAULT_SMOOTHING[loss]
    if loss == "hinge":
        return u
    return np.where((u <= g) | (loss == "squared_hinge"), u * u / (2 * g), u - g / 2)


def hinge_objective(model, X, y, C=1.0):
    signs = np.where(y == model.classes_[1], 1, -1)
    w, b = model.coef_[0], model.intercept_[0]
    return w @ w / 2 + C * binary_loss(1 - signs * (X @ w + b)).sum()


def assert_gap_bounds_the_distance(model, optimum):
    slack = 1e-7 * optimum + 1e-9  # Clarabel's own error
    assert model.objective_ >= optimum - slack
    assert model.objective_ * (1 - model.duality_gap_) <= optimum + slack


def joint_optimum(X, y, costs, loss, margin=1.0, intercept="free"):
    """The Crammer-Singer or Weston-Watkins optimum, for y in 0..k-1."""
    X, y, costs, k = X[costs > 0], y[costs > 0], costs[costs > 0], y.max() + 1
    constant = 1.0 if intercept == "free" else intercept or 0.0
    features, units = np.column_stack([X, np.full(len(y), constant)]), np.eye(k)
    pairs = [(i, t) for i in range(len(y)) for t in range(k) if t != y[i]]
    margins = np.array([np.kron(units[y[i]] - units[t], features[i]) for i, t in pairs])
    penalties = np.tile(np.append(np.ones(X.shape[1]), float(intercept != "free")), k)
    if np.isinf(costs).any():
        return minimise(penalties, 0 * penalties, margins, np.full(len(pairs), margin))
    owners = [i for i, _ in pairs]
    if loss == "crammer_singer":
        return slack_optimum(penalties, margins, margin, np.eye(len(y))[owners], costs)
    return slack_optimum(penalties, margins, margin, np.eye(len(pairs)), costs[owners])


def slack_optimum(penalties, margins, wanted, slacks, costs):
    """The optimum where `margins @ w + slacks @ xi >= wanted`, and `xi >= 0` costs `costs`."""
    n = len(costs)
    constraints = np.block([[margins, slacks], [np.zeros((n, len(penalties))), np.eye(n)]])
    bounds = np.append(np.broadcast_to(wanted, len(margins)), np.zeros(n))
    squares, linear = np.append(penalties, np.zeros(n)), np.append(0 * penalties, costs)
    return minimise(squares, linear, constraints, bounds)


def regression_optimum(X, y, costs, epsilon, quantile, loss, intercept="free"):
    """Each row has a slack above the tube, and one below it."""
    X, y, costs = X[costs > 0], y[costs > 0], costs[costs > 0]
    constant = 1.0 if intercept == "free" else intercept or 0.0
    features = np.column_stack([X, np.full(len(y), constant)])
    penalties = np.append(np.ones(X.shape[1]), float(intercept != "free"))
    margins, wanted = np.vstack([features, -features]), np.append(y, -y) - epsilon
    costs, slacks = np.append(2 * quantile * costs, 2 * (1 - quantile) * costs), np.eye(2 * len(y))
    if loss == "epsilon_insensitive":
        return slack_optimum(penalties, margins, wanted, slacks, costs)
    squares = np.append(penalties, 2 * costs)
    return minimise(squares, 0 * squares, np.hstack([margins, slacks]), wanted)


def nu_regression_optimum(X, y, costs, nu):
    """The unknowns are w, b, epsilon, and a slack for each row."""
    (n, d), ones = X.shape, np.ones(len(y))
    sides = [np.column_stack([sign * X, sign * ones, ones, np.eye(n)]) for sign in (1, -1)]
    constraints = np.vstack([*sides, np.eye(d + 2 + n)[d + 1 :]])
    squares, linear = np.append(np.ones(d), np.zeros(n + 2)), np.zeros(d + 2 + n)
    linear[d + 1], linear[d + 2 :] = nu * costs.sum(), costs
    return minimise(squares, linear, constraints, np.concatenate([y, -y, np.zeros(n + 1)]))


def nu_optimum(X, signs, weights, nu, has_intercept):
    """NuSVC's, or with no intercept the one-class one. The unknowns are w, b, rho and slacks."""
    n, d = X.shape
    margins = np.column_stack([signs[:, None] * X, signs * has_intercept, -np.ones(n), np.eye(n)])
    squares, linear = np.append(np.ones(d), np.zeros(n + 2)), np.zeros(d + 2 + n)
    linear[d + 1], linear[d + 2 :] = -nu * weights.sum(), weights
    constraints = np.vstack([margins, np.eye(d + 2 + n)[d + 2 :]])
    return minimise(squares, linear, constraints, np.zeros(2 * n))


def sparse_optimum(X, signs, margins, costs, l1, smoothing, limit, intercept="free"):
    """Under `l1 * |w|_1 + (1 - l1) / 2 * |w|^2`. The unknowns are w+, w-, b and slacks."""
    if intercept not in ("free", None):
        X = np.column_stack([X, np.full(len(X), intercept)])
    (n, d), b = X.shape, signs * (intercept == "free")
    slacks = [np.eye(n) * (limit == 1), np.eye(n) * (smoothing > 0)]
    rows = np.column_stack([signs[:, None] * X, -signs[:, None] * X, b, *slacks])
    bounded = np.delete(np.eye(2 * d + 1 + 2 * n), 2 * d, axis=0)
    squares = np.concatenate([np.full(2 * d, 1 - l1), np.zeros(1 + n), costs / (smoothing or 1)])
    linear = np.concatenate([np.full(2 * d, l1), [0], costs, np.zeros(n)])
    return minimise(
        squares, linear, np.vstack([rows, bounded]), np.append(margins, np.zeros(len(bounded)))
    )
