"""What the linear and the kernel side of fitting both offer."""

from abc import ABC, abstractmethod

from maxmargin._fitting.planned import Folds, Planned
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._model import DescentState
from maxmargin._model.scorers import Scorer
from maxmargin._solvers import driver
from maxmargin._solvers.duals import Duals
from maxmargin._solvers.linear_data import LinearLayout
from maxmargin._solvers.solution import Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Caches, Run, Space
from maxmargin._threads import Threads
from maxmargin._types import Floats


class Training(ABC):
    """Rows, ready for the driver. They don't depend on C or nu, so they serve a whole path."""

    _space: Space
    _targets: Targets
    _path: tuple[Solutions, Caches] | None = None
    _left_by_folds: Caches | None = None

    def solve(self, plan: Plan, earlier: Start | None, run: Run, threads: Threads) -> Solutions:
        """Solve each subproblem. `earlier` is in the user's terms, with a column an output."""
        starts = None
        if earlier := earlier and self._restated(earlier, plan.reduction.n_outputs):
            starts = Solutions.of(
                [earlier.column(own.output) for own in plan.reduction.subproblems]
            )
        caches, self._left_by_folds = self._left_by_folds, None
        return driver.solve(self._space, self._duals(plan), starts, run, threads, caches)

    def solve_next(self, plan: Plan, run: Run, threads: Threads) -> Solutions:
        """As `solve`, for the next plan of a path, from all that the last one left behind."""
        last, caches = self._path or (None, Caches(is_on_path=True))
        starts = last and last.restarted()
        self._path = (
            driver.solve(self._space, self._duals(plan), starts, run, threads, caches),
            caches,
        )
        return self._path[0]

    def solve_folds(self, plan: Plan, folds: Folds, run: Run, threads: Threads) -> Solutions:
        """Solve all the subproblems of each fold in turn, as one list."""
        self._left_by_folds = self._left_by_folds or Caches()
        duals = Planned(plan, self._targets, folds)
        return driver.solve(self._space, duals, None, run, threads, self._left_by_folds)

    def fold_scores(self, solutions: Solutions, folds: Folds, threads: Threads) -> Floats:
        """Score all the rows of each fold's view, with a column for each fitted output."""
        raise NotImplementedError

    @abstractmethod
    def scorer(self, plan: Plan, solutions: Solutions) -> Scorer:
        """Join solutions that the plan has rescaled."""

    def descent_state(self) -> DescentState | None:
        return None

    @abstractmethod
    def kernel_size(self) -> float:
        """Return a typical `K(x, x)`."""

    @abstractmethod
    def likely_cause(self) -> str:
        """Return a sentence on what in the data is hard for float64, or nothing."""

    @abstractmethod
    def _restated(self, earlier: Start, n_outputs: int) -> Start | None:
        """Return a warm start in the solvers' terms, if it is of any use."""

    def _duals(self, plan: Plan) -> Duals:
        return Planned(plan, self._targets)


class FeatureTraining(Training):
    """Its model has a weight for each feature."""

    _data: LinearLayout

    def kernel_size(self) -> float:
        return self._data.squared_norm

    def likely_cause(self) -> str:
        return self._data.likely_cause()

    def _restated(self, earlier: Start, n_outputs: int) -> Start | None:
        return self._data.from_model(earlier, n_outputs)
