"""Training data as the linear solvers see it, and the way back to the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from maxmargin._matrix import Matrix, checked_moments
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class LinearLayout:
    """How the solvers' features differ from the user's."""

    centre: Floats
    squared_norm: float  # the mean over rows
    n_features: int
    columns: Array | slice  # the user's columns that the solvers see

    def to_model(self, solutions: Sequence[Solution]) -> tuple[Floats, Floats]:
        """Return the user's weights and intercepts, with a row for each fitted output."""
        w = np.vstack([np.transpose(solution.coef) for solution in solutions])  # type: ignore[arg-type]
        coef = np.zeros((len(w), self.n_features))
        coef[:, self.columns] = w
        return coef, np.hstack([solution.intercept for solution in solutions]) - w @ self.centre

    def from_model(self, earlier: Start, n_outputs: int) -> Start | None:
        """Restate a start that has a column for each output. A kernel model gives none."""
        if earlier.coef is None:
            return None
        if earlier.coef.shape != (self.n_features, n_outputs):
            raise ValueError(
                "warm_start needs the same features, classes and multi_class as the last fit. "
                "Set warm_start=False to start afresh."
            )
        w, intercept = earlier.coef[self.columns], np.nan_to_num(earlier.intercept, neginf=0.0)
        return replace(earlier, coef=w, intercept=intercept + self.centre @ w)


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
