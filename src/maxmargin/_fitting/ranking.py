"""A ranker's targets, its plan and its training."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maxmargin._arrays import is_missing
from maxmargin._backends.cpu.dual import Box
from maxmargin._fitting.assembly import linear_scorer, plain_support
from maxmargin._fitting.inputs import check_column, check_sample_weight
from maxmargin._fitting.linear_data import LinearData
from maxmargin._fitting.numbers import as_numbers
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import EveryRow, Reduction, Subproblem, Targets
from maxmargin._fitting.run import Run
from maxmargin._fitting.training import FeatureTraining
from maxmargin._model.heads import Ranking
from maxmargin._model.scorers import LinearScorer
from maxmargin._problems.pairs import Pairs, RankingProblem
from maxmargin._solvers.newton.ranking import solve_ranking
from maxmargin._solvers.solution import Solution, Start
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class Grades:
    """Some rows' grades, queries and sample weights."""

    values: Floats
    queries: Array  # counted from 0
    weights: Floats

    @classmethod
    def of(cls, y: Data, sample_weight: Data, n_rows: int, qid: Data = None) -> "Grades":
        grades = as_numbers(check_column(y, n_rows), "Ranking")
        return cls(grades, query_codes(qid, n_rows), check_sample_weight(sample_weight, n_rows))

    def tally(self) -> int:
        """A ranker's plan needs only a pair to rank, and the number of queries."""
        self.required_pairs()
        return int(self.queries.max()) + 1

    def required_pairs(self) -> Pairs:
        if not (pairs := self.pairs()).weight():
            raise ValueError(
                "There is no pair to rank: each query has only one grade, or only one sample whose "
                "weight is above zero. Check y, and that a query's rows all have the same qid."
            )
        return pairs

    def pairs(self) -> Pairs:
        rows = np.arange(len(self.values), dtype=np.uint32)
        return Pairs(rows, self.queries, self.values, self.weights)


def query_codes(qid: Data, n_rows: int) -> Array:
    """Number the queries. Without any `qid`, all rows are one query."""
    if qid is None:
        return np.zeros(n_rows, np.intp)
    if (qid := np.asarray(qid)).shape != (n_rows,):
        raise ValueError(f"qid has shape {qid.shape}, but X has {n_rows} rows.")
    is_gap = np.array([is_missing(q) for q in qid]) if qid.dtype == object else qid != qid
    if is_gap.any():
        raise ValueError(
            f"qid is missing at row {is_gap.argmax()} (counted from 0). Drop that row."
        )
    return np.unique(qid.astype(str) if qid.dtype == object else qid, return_inverse=True)[1]


@dataclass(frozen=True, kw_only=True)
class RankingPlan(Plan):
    C: float
    margin: float
    box: Box
    n_queries: int
    reduction: Reduction = field(default_factory=lambda: Reduction([EveryRow()], np.zeros(1)))

    def targets(self, column: Grades) -> Targets:
        return Targets(np.column_stack([column.values, column.queries]), column.weights)

    def dual(self, subproblem: Subproblem, targets: Targets) -> Any:
        """Pairs are too many to list as a `Dual`, so a `RankingProblem` stands in."""
        rows, (grades, queries) = targets.rows, targets.values[targets.rows].T
        terms = queries.astype(np.intp), grades, targets.weights[rows]
        return RankingProblem(rows, *terms, self.C, self.margin, self.box)

    def head(self, solutions: Sequence[Solution], coef: Floats | None) -> Ranking:
        return Ranking(has_queries=self.n_queries > 1)


class RankingTraining(FeatureTraining):
    _data: LinearData

    def __init__(self, X: Data, targets: Targets, threads: Threads) -> None:
        self._targets, self._last = targets, list[Solution]()
        self._data = LinearData.of(X, targets.weights, threads, centre=True, compact=True)

    def solve(
        self, plan: Plan, earlier: Start | None, run: Run, threads: Threads
    ) -> list[Solution]:
        start = earlier and self._data.from_model(earlier, 1)
        return self._solve(plan, start and start.column(0), run, threads)

    def solve_next(self, plan: Plan, run: Run, threads: Threads) -> list[Solution]:
        self._last = self._solve(plan, next(iter(self._last), None), run, threads)
        return self._last

    def scorer(self, plan: Plan, solutions: Sequence[Solution]) -> LinearScorer:
        return linear_scorer(
            plan, self._data, solutions, plain_support(plan, self._targets, solutions)
        )

    def _solve(self, plan: Plan, start: Start | None, run: Run, threads: Threads) -> list[Solution]:
        problem: Any = plan.dual(EveryRow(), self._targets)
        terms = problem, self._data.matrix, self._data.extents, start, run.budget
        with Progress(run.verbose, 1, run.budget.tol) as progress:
            return [solve_ranking(*terms, threads, progress.watcher(0))]
