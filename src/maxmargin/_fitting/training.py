"""What the linear and the kernel side of fitting both offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from maxmargin._fitting.plans import Plan
from maxmargin._fitting.run import Run
from maxmargin._model import DescentState
from maxmargin._model.scorers import Scorer
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads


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
