"""Multilabel targets: each row has any number of labels, and each label has a model of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._backends.cpu.dual import Box
from maxmargin._fitting.inputs import check_sample_weight
from maxmargin._fitting.labels import class_factors
from maxmargin._fitting.plans import Plan, margin_widths
from maxmargin._fitting.reduction import OneLabel, Reduction, Subproblem, Targets
from maxmargin._model.heads import Multilabel
from maxmargin._problems import formulations
from maxmargin._problems.dual import Dual
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.solutions import Solutions
from maxmargin._types import Array, Data, Floats


def is_multilabel(y: Data) -> bool:
    if isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | set | np.ndarray):
        return any(len(row) != 1 for row in y)
    shape: tuple[int, ...] = getattr(y, "shape", ())
    return len(shape) == 2 and (shape[1] > 1 or scipy.sparse.issparse(y))


@dataclass(frozen=True)
class LabelTally:
    totals: Floats  # for each label, the weight of the rows without it, and of those with it
    is_sparse: bool


@dataclass(frozen=True)
class LabelSets:
    """Some rows' labels and sample weights."""

    values: Any  # CSC, with an entry for each label of each row
    weights: Floats
    is_sparse: bool  # as they were given

    @classmethod
    def of(cls, y: Data, sample_weight: Data, n_rows: int) -> "LabelSets":
        mend = "Make a 0/1 column for each label, as scikit-learn's MultiLabelBinarizer does."
        try:
            matrix = y if scipy.sparse.issparse(y) else np.asarray(y, np.float64)
        except (TypeError, ValueError):
            raise ValueError(
                f"y has several values a row, but is no matrix of numbers. {mend}"
            ) from None
        values = scipy.sparse.csc_array(matrix, copy=True)
        values.sum_duplicates()
        values.eliminate_zeros()
        if values.shape[0] != n_rows:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {n_rows} and {values.shape[0]}."
            )
        if (values.data != 1).any():
            cells, k = values.tocoo(), np.argmax(values.data != 1)
            where = f"row {cells.row[k]}, column {cells.col[k]} (counted from 0)"
            raise ValueError(f"y is multilabel, but holds {cells.data[k]:g} at {where}. {mend}")
        return cls(values, check_sample_weight(sample_weight, n_rows), scipy.sparse.issparse(y))

    def tally(self) -> LabelTally:
        is_live = self.weights > 0
        has_all = is_live.astype(float) @ self.values == is_live.sum()
        positives = self.weights @ self.values
        negatives = np.where(has_all, 0.0, np.maximum(self.weights.sum() - positives, 1e-300))
        return LabelTally(np.column_stack([negatives, positives]), self.is_sparse)


@dataclass(frozen=True, kw_only=True)
class MultilabelPlan(Plan):
    """A label that is on no row, or on all, has nothing to solve: its answer is constant."""

    tally: LabelTally
    factors: Floats  # for each label, the class weights of 0 and 1
    C: float
    margin: float
    box: Box

    @classmethod
    def of(
        cls, tally: LabelTally, class_weight: Any, margin: float, **own: Any
    ) -> "MultilabelPlan":
        if isinstance(class_weight, Mapping) and not set(class_weight) <= {0, 1}:
            raise ValueError("With multilabel y, class_weight's keys are 0 and 1, for every label.")
        factors = np.array([class_factors(class_weight, np.arange(2), own) for own in tally.totals])
        has_weight = factors * tally.totals > 0
        if not has_weight.all(axis=1).any():
            raise ValueError(
                "Training needs a label that some rows have and others lack, but there is none "
                "among the rows with a weight above zero."
            )
        subproblems = [OneLabel(k) for k in np.flatnonzero(has_weight.all(axis=1)).tolist()]
        reduction = Reduction(subproblems, np.where(has_weight[:, 1], margin, -margin))
        return cls(reduction=reduction, tally=tally, factors=factors, margin=margin, **own)

    def targets(self, column: LabelSets) -> Targets:
        return Targets(column.values, column.weights)

    def dual(self, subproblem: Subproblem, targets: Targets) -> Dual:
        assert isinstance(subproblem, OneLabel)
        (rows, signs), factors = subproblem.select(targets), self.factors[subproblem.output]
        costs = targets.costs(self.C, rows)
        if (factors != 1).any() and np.inf > self.C:
            costs = costs * np.where(signs > 0, factors[1], factors[0])
        return formulations.classification(rows, signs, costs, self.margin, self.box)

    def head(self, solutions: Solutions, coef: Floats | None) -> Multilabel:
        norms = self.reduction.spread(solutions.figures["norm"][:, None])[:, 0]
        widths = margin_widths(self.margin, norms)
        return Multilabel(np.arange(len(norms)), widths, self.tally.is_sparse)

    def constant(self, subproblem: Subproblem, has_free_intercept: bool) -> tuple[float, Bounds]:
        """A label that there was no time for is never given."""
        intercept, k = -self.margin * has_free_intercept, subproblem.output
        costs = self.C * self.factors[k] * self.tally.totals[k]
        sides = formulations.classification(
            np.zeros(2, np.uint32), np.array([-1, 1]), costs, self.margin, self.box
        )
        loss = (
            sides.losses(sides.shortfalls(np.full(2, intercept))).sum()
            if np.inf > self.C
            else np.inf
        )
        return intercept, Bounds(float(loss), 0.0)

    @property
    def idle_labels(self) -> Array:
        return np.setdiff1d(np.arange(len(self.factors)), self.reduction.outputs)
