"""Probabilities, by one temperature on the scores, which can never change the top class."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._estimators.machine import checked_rows, model_of, outputs_of
from maxmargin._fitting.nu_plan import NuPlan
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._model.heads import Classes, tempered
from maxmargin._types import Array, Data, Floats

_N_FOLDS = 5
_OUTPUTS_AT_A_TIME = 2**22


def best_sharpness(helper: Any, plan: Plan, X: Data, targets: Targets) -> float:
    """Fit the temperature on a classifier's out-of-fold scores. Rows are left out by weight 0."""
    # The seed must not come from a generator, or the model itself would get another.
    folds = _folds(targets, helper.random_state if isinstance(helper.random_state, int) else 0)
    budget = TimeBudget(helper.max_time and FOR_VALIDATION * helper.max_time)
    scores, rows = list[Floats](), list[Array]()
    for fold in range(folds.max() + 1):
        if rows and budget.is_spent:
            break
        helper.max_time = budget.share(1 / (_N_FOLDS - fold))
        weights = targets.weights * (folds != fold)
        if isinstance(plan, NuPlan):  # A fold's classes may be a little less even than the whole's.
            totals: Array = np.bincount(targets.values, weights)
            helper.nu = min(plan.nu, plan.largest_nu(totals))
        head = model_of(helper.fit(X, targets.values, weights)).head
        assert isinstance(head, Classes)
        own = np.flatnonzero(folds == fold)
        # With many class pairs, scoring may take longer than fitting. Any share of rows will do.
        n_shares = -(-len(own) * plan.reduction.n_outputs // _OUTPUTS_AT_A_TIME)
        for share in (own[k::n_shares] for k in range(min(n_shares, len(own)))):
            rows.append(share)
            scores.append(head.deciding_scores(outputs_of(helper, checked_rows(helper, X[share]))))
            if budget.is_spent:
                break
    held_out = np.concatenate(rows)
    return _minimise_log_loss(
        np.concatenate(scores), targets.values[held_out], targets.weights[held_out]
    )


def _folds(targets: Targets, seed: int) -> Array:
    """Deal each class's rows out to the folds. A class's only row is never held out."""
    rng = np.random.default_rng(seed)
    folds = np.full(len(targets.values), -1)
    n_dealt = 0
    n_classes = 0
    for code in np.unique(targets.values):
        rows = np.flatnonzero((targets.values == code) & (targets.weights > 0))
        if len(rows) > 1:
            folds[rng.permutation(rows)] = (n_dealt + np.arange(len(rows))) % _N_FOLDS
            n_dealt, n_classes = n_dealt + len(rows), n_classes + 1
    if n_classes < 2:
        raise ValueError(
            "There are too few rows for probabilities, which need two classes of at least two "
            "rows each. Add rows, or leave probabilities out."
        )
    return folds


def _minimise_log_loss(scores: Floats, codes: Array, weights: Floats) -> float:
    """Return the best sharpness. As in Platt's method, labels are softened by one imagined row."""
    doubt, rows = 1 / (len(codes) + 1), np.arange(len(codes))
    size = np.abs(scores[np.isfinite(scores)]).mean() or 1.0

    def log_loss(exponent: float) -> float:
        logs = tempered(scores, np.exp(exponent) / size)
        uniform = logs.mean(axis=1, where=np.isfinite(logs))
        return -float(weights @ ((1 - doubt) * logs[rows, codes] + doubt * uniform))

    return float(np.exp(minimize_scalar(log_loss, bounds=(-7, 7), method="bounded").x) / size)
