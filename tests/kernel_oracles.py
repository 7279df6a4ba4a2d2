"""The kernels' matrices, by scikit-learn where it has them, and else straight from the formula."""

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

OWN_FIELDS = ["laplacian", "chi2", "intersection", "tanimoto"]


def kernel_matrix(name, X, Z, gamma=1.0, degree=3, coef0=0.0):
    X, Z = np.array(X, float), np.array(Z, float)
    if np.ndim(gamma):
        scales = np.power(gamma, 0.5 if name == "rbf" else 1)
        X, Z, gamma = X * scales, Z * scales, 1.0
    if name == "intersection":
        return np.array([np.minimum(x, Z).sum(axis=1) for x in X])
    if name == "tanimoto":
        unions = np.add.outer((X * X).sum(axis=1), (Z * Z).sum(axis=1)) - X @ Z.T
        return np.divide(X @ Z.T, unions, out=np.ones(unions.shape), where=unions > 0)
    if name == "poly":
        return (gamma * X @ Z.T + coef0) ** degree
    shape = {"gamma": gamma, "coef0": coef0} if name == "sigmoid" else {"gamma": gamma}
    return pairwise_kernels(X, Z, metric=name, **shape)


def rows_for(name, n, d, seed=0, density=0.5):
    """Return rows that the kernel takes, of which the first two are zeros, and noisy numbers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    X[:2] = 0
    y = (
        np.tanh(X) @ rng.normal(size=d)
        if name in ("laplacian", "rbf")
        else abs(X) @ rng.normal(size=d)
    )
    y = (y - y.mean()) / y.std() + rng.normal(size=n) / 4
    return abs(X) if name in ("chi2", "intersection") else X, y
