"""Probabilities, by one temperature on a classifier's held-out outputs."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._estimators.machine import checked_rows, model_of, outputs_of
from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.labels import Labels
from maxmargin._fitting.nu_plan import NuPlan
from maxmargin._fitting.reduction import Targets
from maxmargin._model.heads import Classes, Prior, log_softmax
from maxmargin._types import Array, Data, Floats

_N_FOLDS = 5
_SCALING_ROUNDS = 50
_NEVER = -1e4  # the bias of a class that has no weight
# This many outputs settle so few numbers. With many class pairs, that is a sample.
_MOST_OUTPUTS = 2**21


def calibrated(helper: Any, plan: ClassPlan, X: Data, labels: Labels, prior: str) -> ClassPlan:
    """Return the plan with its map to probabilities. `helper` is an estimator to fit on folds.

    Platt, Probabilistic outputs for support vector machines, 1999. Under the observed prior, each
    class gets a bias too, and the class weights come out by Bayes' rule.
    """
    targets = plan.targets(labels)
    head, rows, outputs = _held_out(helper, plan, X, targets)
    weights = (labels if prior == "observed" else targets).weights[rows]
    fit = _Fit(head, outputs, _softened(targets.values[rows], plan) * weights[:, None], plan)
    size = np.abs(outputs[np.isfinite(outputs)]).mean() or 1.0

    def candidate(exponent: float) -> Classes:
        sharpness = float(np.exp(exponent) / size)
        own = fit.prior(sharpness) if prior == "observed" else None
        return replace(head, sharpness=sharpness, prior=own)

    found = minimize_scalar(
        lambda exponent: fit.log_loss(candidate(exponent)),
        bounds=(-7, 7), method="bounded", options={"xatol": 1e-3},
    )  # fmt: skip
    best = candidate(found.x)
    return replace(plan, sharpness=best.sharpness, prior=best.prior)


@dataclass(frozen=True)
class _Fit:
    head: Classes
    outputs: Floats
    wanted: Floats  # each row's weight, shared among the classes that have any weight
    plan: ClassPlan

    def log_loss(self, head: Classes) -> float:
        return -float(np.vdot(self.wanted, head.log_probabilities(self.outputs)[:, self.plan.live]))

    def prior(self, sharpness: float) -> Prior:
        """Find the biases that give each class its frequency, by iterative scaling."""
        live, totals = self.plan.live, self.wanted.sum(axis=0)
        odds = np.exp(log_softmax(self.head.logits(self.outputs, sharpness)[:, live])) + 1e-100
        factors, weights = np.ones(len(live)), self.wanted.sum(axis=1)
        for _ in range(_SCALING_ROUNDS):
            factors = totals / (weights / (odds @ factors) @ odds)
        n_classes = len(self.plan.classes)
        biases, log_weights = np.full(n_classes, _NEVER), np.zeros(n_classes)
        log_weights[live] = np.log(self.plan.factors[live])
        biases[live] = np.log(factors) + log_weights[live]
        return Prior(biases, log_weights)


def _softened(codes: Array, plan: ClassPlan) -> Floats:
    """Return labels as probabilities. As in Platt's method, imagined rows leave a little doubt."""
    doubt = 1 / (np.bincount(codes)[codes, None] + 2)
    return (1 - doubt) * (codes[:, None] == plan.live) + doubt / len(plan.live)


def _held_out(
    helper: Any, plan: ClassPlan, X: Data, targets: Targets
) -> tuple[Classes, Array, Floats]:
    """Return a head, rows and their out-of-fold outputs. Rows are left out by weight 0."""
    # The seed must not come from a generator, or the model itself would get another.
    seed = int(helper.random_state) if isinstance(helper.random_state, Integral) else 0
    folds, rng = _folds(targets, seed), np.random.default_rng(seed)
    budget = TimeBudget(helper.max_time and FOR_VALIDATION * helper.max_time)
    outputs, rows = list[Floats](), list[Array]()
    most_rows = max(1, _MOST_OUTPUTS // (_N_FOLDS * plan.reduction.n_outputs))
    for fold in range(folds.max() + 1):
        if rows and budget.is_spent:
            break
        helper.max_time = budget.share(1 / (_N_FOLDS - fold))
        weights = targets.weights * (folds != fold)
        if isinstance(plan, NuPlan):  # A fold's classes may be a little less even than the whole's.
            totals: Array = np.bincount(targets.values, weights)
            helper.nu = min(plan.nu, plan.largest_nu(totals))
        head = model_of(helper.fit(X, targets.values, weights)).head
        rows.append(np.sort(rng.permutation(np.flatnonzero(folds == fold))[:most_rows]))
        outputs.append(outputs_of(helper, checked_rows(helper, X[rows[-1]])))
    assert isinstance(head, Classes)
    return head, np.concatenate(rows), np.concatenate(outputs)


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
