"""Training data as the linear solvers see it, and the way back to the user's columns."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from maxmargin._matrix import Matrix, checked_moments, require_finite
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class LinearLayout:
    """How the solvers' features differ from the user's."""

    centre: Floats
    squared_norm: float  # the mean over rows
    n_features: int
    columns: Array | slice  # the user's columns that the solvers see

    def to_model(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return `coef_` and `intercept_`, given the solver's weights with a row per output."""
        coef = np.zeros((len(weights), self.n_features))
        coef[:, self.columns] = weights[:, :-1]
        return coef, weights[:, -1] - weights[:, :-1] @ self.centre

    def from_model(self, coef: Floats, intercept: Floats) -> Floats:
        """Return the solver's weights, with a column per output."""
        kept = coef[:, self.columns].T
        finite_intercept = np.where(np.isfinite(intercept), intercept, 0.0)
        return np.vstack([kept, finite_intercept + self.centre @ kept])


@dataclass(frozen=True)
class LinearData(LinearLayout):
    matrix: Matrix

    @classmethod
    def of(
        cls,
        X: Data,
        weights: Floats,
        threads: Threads,
        *,
        centre: bool = False,
        compact: bool = False,
    ) -> "LinearData":
        """Check and wrap X. `centre` needs a free intercept. `compact` may drop columns."""
        kept, n_features = X, X.shape[1]
        columns: Array | slice = slice(None)
        if compact and scipy.sparse.issparse(X) and 0 < X.nnz < n_features:
            # Most columns are empty, as with hashed features, and would cost more than the rest.
            columns, renumbered = np.unique(X.indices[: X.nnz], return_inverse=True)
            parts = X.data[: X.nnz], renumbered, X.indptr
            kept = scipy.sparse.csr_array(parts, shape=(X.shape[0], len(columns)))
        matrix = Matrix.of(kept)
        mean, variance = checked_moments(matrix, X, weights, threads)
        if centre:
            matrix = matrix.centred(mean, variance)
        squared_norm = float((variance + (mean - matrix.centre) ** 2).sum())
        return cls(matrix.centre, squared_norm, n_features, columns, matrix)


def linear_scores(X: Data, coef: Floats, intercept: Floats) -> Floats:
    """Return `X @ coef.T + intercept` in float64, without a float64 copy of X."""
    with np.errstate(all="ignore"):
        if scipy.sparse.issparse(coef):  # A very wide imported model.
            scores = (scipy.sparse.csr_array(X) @ coef.T).toarray()
        elif scipy.sparse.issparse(X) or X.dtype == np.float64:
            scores = X @ coef.T
        else:
            scores = np.empty((X.shape[0], len(coef)))
            step = max(1, 2**17 // X.shape[1])
            for start in range(0, X.shape[0], step):
                np.matmul(X[start : start + step], coef.T, out=scores[start : start + step])
    if not np.isfinite(scores).all():
        require_finite(X)
    return scores + intercept
