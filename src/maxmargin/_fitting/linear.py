"""Training with explicit weights, in memory."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from maxmargin._arrays import on_host
from maxmargin._fitting.assembly import kernel_support, linear_scorer, plain_support
from maxmargin._fitting.planned import Folds
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.training import FeatureTraining
from maxmargin._model.scorers import LinearScorer
from maxmargin._problems.penalties import L2, Penalty
from maxmargin._solvers.linear_data import LinearData, require_room_for_weights
from maxmargin._solvers.linear_space import LinearSpace
from maxmargin._solvers.solutions import Solutions
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device


@dataclass(frozen=True)
class LinearOptions:
    intercept_penalty: float  # as in `Objective`
    solver: str = "auto"
    keeps_vectors: bool = False  # as a kernel estimator does
    penalty: Penalty = L2
    device: "Device | None" = None


class LinearTraining(FeatureTraining):
    _data: LinearData

    def __init__(
        self, X: Data, plan: Plan, targets: Targets, options: LinearOptions, threads: Threads
    ) -> None:
        self._X, self._targets, self._options = X, targets, options
        centre = plan.is_shift_invariant(has_free_intercept=not options.intercept_penalty)
        if options.device:
            self._data = _on_device(X, options.device, targets.weights, centre, threads)
        else:
            self._data = LinearData.of(
                on_host(X), targets.weights, threads, centre=centre, compact=True
            )
        require_room_for_weights(plan.reduction.n_outputs, X.shape[1], 2 * len(self._data.centre))
        terms = options.intercept_penalty, options.penalty, options.solver
        self._space = LinearSpace(self._data, *terms)

    def scorer(self, plan: Plan, solutions: Solutions) -> LinearScorer:
        if self._options.keeps_vectors:
            support = kernel_support(plan, self._targets, solutions, self._X)
        else:
            support = plain_support(plan, self._targets, solutions)
        return linear_scorer(plan, self._data, solutions, support)

    def fold_scores(self, solutions: Solutions, folds: Folds, threads: Threads) -> Floats:
        (n_folds, size), w = folds.weights.shape, np.array(solutions.coefs)
        w = w if w.ndim == 3 else w.reshape(n_folds, -1, w.shape[1]).mT
        views = self._X.reshape(-1, size, self._X.shape[1])
        scores = (views if len(views) == 1 else views[folds.view_of_each]) @ w
        return scores + solutions.intercepts.reshape(n_folds, 1, -1)


def _on_device(
    X: Data, device: "Device", weights: Floats, centre: bool, threads: Threads
) -> LinearData:
    from maxmargin._backends.cuda.linear import DeviceMatrix
    from maxmargin._backends.cuda.resident import Resident, rows_on

    if (X := Resident.of(X, device)).is_sparse:
        data = LinearData.of(X.on_host(), weights, threads, centre=centre, compact=True)
        matrix: Any = DeviceMatrix(data.matrix, rows_on(device, data.matrix), data.centre)
        return replace(data, matrix=matrix)
    columns = X.moments(weights)
    shift = columns.mean * centre
    sizes = (columns.extents(shift), columns.squared_norm(shift))
    matrix = DeviceMatrix(X, X.less(shift), shift)
    return LinearData(shift, *sizes, X.shape[1], slice(None), matrix)
