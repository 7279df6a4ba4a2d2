"""Builds the kernel matrix that an SVC's parameters describe, for training and for prediction."""

from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._estimators.inputs import check_features
from maxmargin._kernels.builtin import Builtin, Formula, lay_out
from maxmargin._kernels.given import Called, Precomputed
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._matrix import Matrix, checked_moments, require_finite
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats


def check_points(svc: Any, X: Data, *, reset: bool) -> Data:
    """As `check_features`, but a kernel function may take any objects, such as strings."""
    if callable(svc.kernel) and not scipy.sparse.issparse(X):
        objects = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        if objects.ndim == 1 and objects.dtype.kind in "OSU":
            return objects
    X = check_features(svc, X, reset=reset)
    if svc.kernel == "precomputed" and reset and X.shape[0] != X.shape[1]:
        raise ValueError(
            f"A precomputed kernel must be square in training, but X has shape {X.shape}. "
            "Pass the kernel between all the training rows."
        )
    if reset and (callable(svc.kernel) or svc.kernel == "precomputed"):
        require_finite(X)
    return X


def training_kernel(
    svc: Any, X: Data, weights: Floats, threads: Threads
) -> tuple[KernelMatrix, float]:
    """Return the kernel among the training rows, and the value of gamma."""
    if callable(svc.kernel):
        return Called(svc.kernel, X, X), 0.0
    if svc.kernel == "precomputed":
        return Precomputed(X), 0.0
    mean, variance = checked_moments(Matrix.of(X, dense_from=np.inf), X, weights, threads)
    formula = _formula(svc, resolve_gamma(svc.gamma, mean, variance))
    matrix = lay_out(formula, X, mean, variance)
    return Builtin(formula, matrix, matrix, weights > 0), formula.gamma


def resolve_gamma(gamma: Any, mean: Floats, variance: Floats) -> float:
    """Under "scale", gamma is `1 / (n_features * X.var())`, where rows count by their weight."""
    if gamma == "scale":
        spread = float(variance.sum() + np.square(mean - mean.sum() / len(mean)).sum())
        return 1 / spread if spread > 0 else 1.0
    return 1 / len(mean) if gamma == "auto" else float(gamma)


class Predictor:
    """Makes the kernel between new rows and a fitted model's support vectors."""

    def __init__(self, svc: Any, n_features: int | None, threads: Threads) -> None:
        """Rows may have more features than training had; the support vectors are 0 there."""
        self._svc, vectors = svc, svc.support_vectors_
        if callable(svc.kernel) or svc.kernel == "precomputed":
            return
        if n_features != vectors.shape[1]:
            vectors = scipy.sparse.csr_array(vectors, copy=True)
            vectors.resize(vectors.shape[0], n_features)
        self._formula = _formula(svc, svc._gamma)
        moments = Matrix.of(vectors, dense_from=np.inf).moments(np.ones(vectors.shape[0]), threads)
        self._right = lay_out(self._formula, vectors, *moments)

    def kernel(self, X: Data) -> KernelMatrix:
        svc = self._svc
        if callable(svc.kernel):
            return Called(svc.kernel, X, svc.support_vectors_)
        if svc.kernel == "precomputed":
            return Precomputed(X, svc.support_)
        return Builtin(self._formula, self._right.alike(X), self._right)


def _formula(svc: Any, gamma: float) -> Formula:
    return Formula(svc.kernel, gamma, int(svc.degree), float(svc.coef0))
