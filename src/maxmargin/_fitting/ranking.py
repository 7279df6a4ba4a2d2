"""A ranker's targets and its plan."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maxmargin._arrays import is_missing
from maxmargin._backends.cpu.dual import Box
from maxmargin._fitting.inputs import check_column, check_sample_weight
from maxmargin._fitting.numbers import as_numbers
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import EveryRow, Reduction, Subproblem, Targets
from maxmargin._model.heads import Ranking
from maxmargin._problems.pairs import Pairs, RankingProblem
from maxmargin._solvers.solutions import Solutions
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

    def is_shift_invariant(self, has_free_intercept: bool) -> bool:
        return True

    def targets(self, column: Grades) -> Targets:
        return Targets(np.column_stack([column.values, column.queries]), column.weights)

    def dual(self, subproblem: Subproblem, targets: Targets) -> Any:
        """Pairs are too many to list as a `Dual`, so a `RankingProblem` stands in."""
        rows, (grades, queries) = targets.rows, targets.values[targets.rows].T
        terms = queries.astype(np.intp), grades, targets.weights[rows]
        return RankingProblem(rows, *terms, self.C, self.margin, self.box)

    def head(self, solutions: Solutions, coef: Floats | None) -> Ranking:
        return Ranking(has_queries=self.n_queries > 1)
