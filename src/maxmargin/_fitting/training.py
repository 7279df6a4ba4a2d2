"""What the linear and the kernel side of fitting both offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from maxmargin._fitting.linear_data import LinearLayout
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.run import Run
from maxmargin._model import DescentState
from maxmargin._model.scorers import Scorer
from maxmargin._solvers.driver import Outcome, Stop
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Floats

_NO_ROWS, _NO_COEFS = np.empty(0, np.uint32), np.empty(0)


class Training(ABC):
    """Rows, ready for a solver. They don't depend on C or nu, so they serve a whole path."""

    @abstractmethod
    def solve(
        self, plan: Plan, earlier: Start | None, run: Run, threads: Threads
    ) -> list[Solution]:
        """Solve each subproblem. `earlier` is in the user's terms, with a column an output."""

    def solve_next(self, plan: Plan, run: Run, threads: Threads) -> list[Solution]:
        """As `solve`, for the next plan of a path, from all that the last one left behind."""
        return self.solve(plan, None, run, threads)

    @abstractmethod
    def scorer(self, plan: Plan, solutions: Sequence[Solution]) -> Scorer:
        """Join solutions that the plan has rescaled."""

    def descent_state(self) -> DescentState | None:
        return None

    @abstractmethod
    def kernel_size(self) -> float:
        """Return a typical `K(x, x)`."""

    @abstractmethod
    def likely_cause(self) -> str:
        """Return a sentence on what in the data is hard for float64, or nothing."""


class FeatureTraining(Training):
    """Its model has a weight for each feature."""

    _data: LinearLayout

    def kernel_size(self) -> float:
        return self._data.squared_norm

    def likely_cause(self) -> str:
        return self._data.likely_cause()


def unstarted(plan: Plan, k: int, has_free_intercept: bool, coef: Floats | None = None) -> Solution:
    """Stand in for a subproblem that `max_time` has left no time for. No row is read."""
    intercept, bounds = plan.constant(plan.reduction.subproblems[k], has_free_intercept)
    return Solution(
        support=_NO_ROWS, dual_coef=_NO_COEFS, coef=coef, intercept=intercept, norm=0.0,
        outcome=Outcome(bounds, Stop.MAX_TIME, 0, []),
    )  # fmt: skip
