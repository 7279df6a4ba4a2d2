"""Training data as the linear solvers see it, and the way back to the user's columns."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin import _limits as limits
from maxmargin._arrays import is_mostly_empty, without_empty_columns
from maxmargin._matrix import Matrix
from maxmargin._problems.dual import Dual, JointDual
from maxmargin._problems.linear import Examples
from maxmargin._solvers.solution import Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

# Values this large are a likely cause when float64 fails, and those from here look like dates.
_LARGE, _TIMESTAMPS_FROM = 1e5, 1e9


def require_room_for_weights(n_outputs: int, n_features: int, n_in_work: int) -> None:
    """Training holds `n_in_work` more numbers for each output."""
    what = f"{n_outputs:,} outputs of {n_features:,} features"
    mend = "Drop the unused columns or merge rare classes"
    limits.WEIGHTS.require(n_outputs * n_features, f"{what} would make {{}} weights", mend)
    limits.require_memory(n_outputs * (n_features + n_in_work), f"The weights for {what}", mend)


@dataclass(frozen=True)
class LinearLayout:
    """How the solvers' features differ from the user's."""

    centre: Floats
    extents: Floats  # a bound on the size of each centred feature
    squared_norm: float  # the mean over rows
    n_features: int
    columns: Array | slice  # the user's columns that the solvers see

    def examples(self, matrix: Matrix, dual: Dual | JointDual) -> Examples:
        return Examples(matrix, dual, self.squared_norm, self.extents)

    def to_model(self, solutions: Solutions) -> tuple[Floats, Floats]:
        """Return the user's weights and intercepts, with a row for each fitted output."""
        w = np.array(solutions.coefs)
        w = w[0].T if w.ndim == 3 else w
        coef = np.zeros((len(w), self.n_features))
        coef[:, self.columns] = w
        return coef, solutions.intercepts.ravel()

    def from_model(self, earlier: Start, n_outputs: int) -> Start | None:
        """Restate a start that has a column for each output. A kernel model gives none."""
        if earlier.coef is None:
            return None
        if earlier.coef.shape != (self.n_features, n_outputs):
            raise ValueError(
                "warm_start needs the same features, classes and multi_class as the last fit. "
                "Set warm_start=False to start afresh."
            )
        intercept = np.nan_to_num(earlier.intercept, neginf=0.0)
        return replace(earlier, coef=earlier.coef[self.columns], intercept=intercept)

    def likely_cause(self) -> str:
        sizes = np.maximum(np.abs(self.centre), self.extents)
        if sizes[largest := int(sizes.argmax())] < _LARGE:
            return ""
        column = largest if isinstance(self.columns, slice) else self.columns[largest]
        like = ", as timestamps do" if sizes[largest] >= _TIMESTAMPS_FROM else ""
        return (
            f"The likely cause is column {column} (counted from 0), "
            f"whose values reach about {sizes[largest]:.1g}{like}. "
        )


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
        kept, used = (
            without_empty_columns(X) if compact and is_mostly_empty(X) else (X, slice(None))
        )
        matrix = Matrix.of(kept)
        columns = matrix.moments(weights, threads, X)
        if centre:
            matrix = matrix.centred(columns)
        shift = matrix.centre
        if not matrix.is_dense and shift.any():  # Sparse columns' intervals always include 0.
            columns, shift = matrix.moments(weights, threads), np.zeros(len(shift))
        sizes = columns.extents(shift), columns.squared_norm(shift)
        return cls(matrix.centre, *sizes, X.shape[1], used, matrix)
