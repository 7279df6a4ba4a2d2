"""Probabilities, by one temperature on a classifier's held-out outputs."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from maxmargin._arrays import runs, sums_by_code
from maxmargin._estimators.budget import FOR_VALIDATION
from maxmargin._fitting.assembly import as_proven
from maxmargin._fitting.class_plans import ClassPlan
from maxmargin._fitting.labels import Labels
from maxmargin._fitting.planned import Folds
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.training import Training
from maxmargin._fitting.verdict import warn_unless_converged
from maxmargin._model.heads import Classes, Prior, log_softmax
from maxmargin._solvers.stage import Run
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

_N_FOLDS = 5
# Fewer folds do if they hold out this many rows: in all, beside the commonest class, and of each.
_ENOUGH = 4000, 150, 20
_SCALING_ROUNDS = 50
_EVEN = 0.8  # the lightest class, beside the heaviest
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
        rng, count = np.random.default_rng(run.seed), len(plan.reduction.subproblems)
        homes = _homes(targets, rng)
        budget = replace(
            run.budget, max_time=run.budget.max_time and FOR_VALIDATION * run.budget.max_time
        )
        fitted = _without(targets, homes, plan.totals)
        solved = training.solve_folds(plan, fitted, replace(run, budget=budget), threads)
        solved = plan.rescaled(solved)
        warn_unless_converged(solved, budget.tol, plan.easier, training.likely_cause)
        outputs, rows = list[Floats](), list[Array]()
        most_rows = max(1, _MOST_OUTPUTS // (len(fitted.weights) * plan.reduction.n_outputs))
        for k in range(len(fitted.weights)):
            own, scored = solved[k * count : (k + 1) * count], (homes == k).nonzero()[0]
            if rows and not all(map(len, own.supports)):  # There was no time for this fold.
                continue
            scorer = as_proven(training.scorer(plan, own), own, budget.tol)[0]
            rows.append(
                scored if len(scored) <= most_rows else np.sort(rng.permutation(scored)[:most_rows])
            )
            outputs.append(scorer.outputs(X[rows[-1]], threads.count))
        return cls(plan.head(own, None), np.concatenate(rows), np.concatenate(outputs))


def folds_for(counts: Array) -> int:
    """Return how many of the five folds are fitted, for classes of these sizes."""
    sizes = counts.sum(), counts.sum() - counts.max(), counts[counts > 0].min()
    share = max(enough / size for enough, size in zip(_ENOUGH, sizes, strict=True))
    return min(_N_FOLDS, math.ceil(_N_FOLDS * share))


def _without(targets: Targets, homes: Array, totals: Floats) -> Folds:
    """A class's only row is never left out."""
    codes, n_folds = targets.values, min(homes[homes.argmax()] + 1, folds_for(targets.counts))
    is_alone = np.bincount(codes[targets.rows], None, len(totals))[codes] == 1
    weights = targets.weights * ((homes != np.arange(n_folds)[:, None]) | is_alone)
    by_fold = codes[None].repeat(n_folds, 0)
    kept = sums_by_code(by_fold, weights.ravel(), len(totals))[:, codes]
    return Folds(by_fold, weights * totals[codes] / (kept + (kept == 0)))


def calibrated(held_out: HeldOut, plan: ClassPlan, labels: Labels, prior: str) -> ClassPlan:
    """Return the plan with its map to probabilities.

    Platt, Probabilistic outputs for support vector machines, 1999. If the classes are uneven,
    each gets a bias too. Under the observed prior, the class weights then come out by Bayes' rule.
    """
    targets, (head, rows, outputs) = plan.targets(labels), held_out
    weights = (labels if prior == "observed" else targets).weights[rows]
    wanted = _softened(targets.values[rows], plan) * weights[:, None]
    fit = _Fit(head, outputs, wanted, plan, prior == "observed")
    finite = outputs[np.isfinite(outputs)]
    size = float(np.abs(finite).sum()) / len(finite) or 1.0
    found = minimize_scalar(
        lambda exponent: fit.log_loss(math.exp(exponent) / size),
        bounds=(-7, 7), method="bounded", options={"xatol": 0.02},
    )  # fmt: skip
    sharpness = math.exp(found.x) / size
    return replace(plan, sharpness=sharpness, prior=fit.prior(sharpness))


@dataclass(frozen=True)
class _Fit:
    head: Classes
    outputs: Floats
    wanted: Floats  # each row's weight, shared among the classes that have any weight
    plan: ClassPlan
    is_observed: bool

    def log_loss(self, sharpness: float) -> float:
        logs = self.head.log_probabilities_at(self.outputs, sharpness, self.prior(sharpness))
        return -float(np.vdot(self.wanted, logs.take(self.plan.live, axis=1)))

    def prior(self, sharpness: float) -> Prior | None:
        """Find the biases that give each class its frequency, by iterative scaling."""
        sizes = self.plan.totals[self.plan.live]
        if not self.is_observed and sizes.min() >= _EVEN * sizes.max():
            return None
        live, totals = self.plan.live, self.wanted.sum(axis=0)
        odds = np.exp(log_softmax(self.head.logits(self.outputs, sharpness)[:, live])) + 1e-100
        factors, weights = np.ones(len(live)), self.wanted.sum(axis=1)
        for _ in range(_SCALING_ROUNDS):
            earlier, factors = factors, totals / (weights / (odds @ factors) @ odds)
            if np.abs(factors / earlier - 1).max() < 1e-4:
                break
        n_classes = len(self.plan.classes)
        biases, log_weights = np.full(n_classes, _NEVER), np.zeros(n_classes)
        log_weights[live] = np.log(self.plan.factors[live]) * self.is_observed
        biases[live] = np.log(factors) + log_weights[live]
        return Prior(biases, log_weights)


def _softened(codes: Array, plan: ClassPlan) -> Floats:
    """Return labels as probabilities. As in Platt's method, imagined rows leave a little doubt."""
    doubt = 1 / (np.bincount(codes)[codes, None] + 2)
    return (1 - doubt) * (codes[:, None] == plan.live) + doubt / len(plan.live)


def _homes(targets: Targets, rng: np.random.Generator) -> Array:
    """Return the fold that scores each row, which is -1 if it has no weight."""
    rows, counts, homes = rng.permutation(targets.rows), targets.counts, 0 * targets.values - 1
    homes[rows[targets.values[rows].argsort(kind="stable")]] = runs(0 * counts, counts) % _N_FOLDS
    return homes
