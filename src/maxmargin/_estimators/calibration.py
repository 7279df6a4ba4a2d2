"""Probabilities, by one temperature on a classifier's held-out outputs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from maxmargin._estimators.budget import FOR_VALIDATION
from maxmargin._fitting.assembly import as_proven
from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.labels import Labels
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.training import Training
from maxmargin._fitting.verdict import warn_unless_converged
from maxmargin._model.heads import Classes, Prior, log_softmax
from maxmargin._solvers.stage import Run
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

_N_FOLDS = 5
_SCALING_ROUNDS = 50
_NEVER = -1e4  # the bias of a class that has no weight
# This many outputs settle so few numbers. With many class pairs, that is a sample.
_MOST_OUTPUTS = 2**21


class HeldOut(NamedTuple):
    """Rows, and their outputs from the models that were fitted without them."""

    head: Classes
    rows: Array
    outputs: Floats

    @classmethod
    def of(
        cls,
        training: Training,
        plan: ClassPlan,
        X: Data,
        targets: Targets,
        run: Run,
        threads: Threads,
    ) -> "HeldOut":
        """Among few rows, a class would lose just where it is held out, and the outputs would seem
        to say nothing. So all classes give up rows together, and their others make up the weight.
        """
        folds, count, rng = (
            _folds(targets, run.seed),
            len(plan.reduction.subproblems),
            np.random.default_rng(run.seed),
        )
        budget = replace(
            run.budget, max_time=run.budget.max_time and FOR_VALIDATION * run.budget.max_time
        )
        weightings = [_without(targets, left_out, plan.totals) for left_out, _ in folds]
        solved = training.solve_folds(plan, weightings, replace(run, budget=budget), threads)
        warn_unless_converged(solved, budget.tol, plan.easier, training.likely_cause)
        outputs, rows = list[Floats](), list[Array]()
        most_rows = max(1, _MOST_OUTPUTS // (_N_FOLDS * plan.reduction.n_outputs))
        for k, (_, scored) in enumerate(folds):
            own = plan.rescaled(solved[k * count : (k + 1) * count])
            if rows and not all(map(len, own.supports)):  # There was no time for this fold.
                continue
            scorer = as_proven(training.scorer(plan, own), own, budget.tol)[0]
            rows.append(
                scored if len(scored) <= most_rows else np.sort(rng.permutation(scored)[:most_rows])
            )
            outputs.append(scorer.outputs(X[rows[-1]], threads.count))
        return cls(plan.head(own, None), np.concatenate(rows), np.concatenate(outputs))


def _without(targets: Targets, left_out: Array, totals: Floats) -> Targets:
    weights = targets.weights.copy()
    weights[left_out] = 0
    kept = np.bincount(targets.values, weights, len(totals))
    return Targets(targets.values, weights * (totals / np.where(kept > 0, kept, 1))[targets.values])


def calibrated(held_out: HeldOut, plan: ClassPlan, labels: Labels, prior: str) -> ClassPlan:
    """Return the plan with its map to probabilities.

    Platt, Probabilistic outputs for support vector machines, 1999. Under the observed prior, each
    class gets a bias too, and the class weights come out by Bayes' rule.
    """
    targets, (head, rows, outputs) = plan.targets(labels), held_out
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


def _folds(targets: Targets, seed: int) -> list[tuple[Array, Array]]:
    """Return each fold's rows to leave out, and to score. A class's only row is just scored."""
    rng, codes = np.random.default_rng(seed), np.where(targets.weights > 0, targets.values, -1)
    classes = [rng.permutation(np.flatnonzero(codes == c)) for c in np.unique(codes[codes >= 0])]
    n_folds, has_company = min(_N_FOLDS, max(map(len, classes))), np.bincount(codes + 1)[1:] > 1
    parts = (np.concatenate([own[k::n_folds] for own in classes]) for k in range(n_folds))
    return [(rows[has_company[codes[rows]]], rows) for rows in parts]
