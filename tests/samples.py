"""Small problems that many tests share."""

import numpy as np
from hypothesis import strategies as st

CORNERS = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
XOR = np.array([0, 1, 1, 0])

seeds = st.integers(0, 2**31 - 1)


def measured(n_rows, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, X[:, 0] + 0.5 * rng.normal(size=n_rows)


def noisy(n_rows, n_features):
    X, y = measured(n_rows, n_features)
    return X, y > 0


def weighted_problem(seed, n_classes=2):
    """Return X, y and weights, with zeros in X and in the weights, and every class present."""
    rng = np.random.default_rng(seed)
    n_rows, n_features = rng.integers(3 * n_classes, 40), rng.integers(1, 8)
    X = rng.normal(size=(n_rows, n_features)) * 10 ** rng.uniform(-1, 1, n_features)
    X *= rng.random(X.shape) < rng.uniform(0.3, 1.2)
    scores = X @ rng.normal(size=(n_features, n_classes)) + rng.normal(size=(n_rows, n_classes))
    y, weights = scores.argmax(axis=1), rng.uniform(0.1, 3, n_rows) * (rng.random(n_rows) < 0.9)
    y[:n_classes], weights[:n_classes] = np.arange(n_classes), 1.0
    return X, y, weights
