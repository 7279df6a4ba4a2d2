"""Cross-validation, and the search of the option `tune`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._caller import note, option
from maxmargin._estimators.budget import TimeBudget
from maxmargin._estimators.classifier import classes_of
from maxmargin._estimators.parameters import is_calibrated
from maxmargin._estimators.pipelines import final_step
from maxmargin._jobs.conformal import find_interval
from maxmargin._jobs.folds import Split
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.metrics import Scorer, mean_score
from maxmargin._jobs.options import Goal, Recipe
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.sampling import sample_of
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.threshold import find_threshold, with_threshold
from maxmargin._jobs.trainer import Prepared, Trainer, assemble
from maxmargin._jobs.units import cost_unit
from maxmargin._model.source import Source
from maxmargin._search.search import PathSearchCV

N_FOLDS = 5
_TAGGING_CS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def without_probabilities(recipe: Recipe) -> Recipe:
    return replace(recipe, probability=False, class_prior=None)


def fit_and_validate(
    trainer: Trainer, recipe: Recipe, goal: Goal, data: Dataset, prepared: Prepared,
    folds: Sequence[Split], budget: TimeBudget, is_final: bool = True, verbose: bool = False,
) -> tuple[Any, list[Answers]]:  # fmt: skip
    """Return the model, with any threshold or interval that is wanted, and each fold's answers."""
    model = trainer.fit(recipe, prepared, budget.share(1 / (1 + len(folds))), verbose)
    answers = cross_validate(trainer.with_roles_of(prepared), recipe, data, folds, budget, model)
    return model, settle(trainer.task, model, recipe, goal, answers, is_final)


def settle(
    task: Task,
    model: Any,
    recipe: Recipe,
    goal: Goal,
    answers: list[Answers],
    is_final: bool = True,
) -> list[Answers]:
    """Give the model what comes from its folds' answers. Return those as it would give them."""
    svm = final_step(model)
    if recipe.interval:
        head = replace(svm.__model__.head, interval=find_interval(task, answers, recipe.interval))
        svm.__model__ = replace(svm.__model__, head=head)
    if not goal.has_threshold:
        return answers
    assert isinstance(task, Classification)
    svm.threshold_ = threshold = find_threshold(task, Answers.joined(answers), goal, is_final)
    return [with_threshold(part, threshold) for part in answers]


def cross_validate(
    trainer: Trainer, recipe: Recipe, data: Dataset, folds: Sequence[Split], budget: TimeBudget,
    whole: Any = None,
) -> list[Answers]:  # fmt: skip
    """Return each fold's answers. Probabilities are borrowed from the `whole` model."""
    found, recipe = [], without_probabilities(recipe)
    for k, (training, held_out) in enumerate(folds):
        model = trainer.fit(
            recipe, trainer.prepare(data, training), budget.share(1 / (len(folds) - k))
        )
        lend_calibration(whole, model)
        found.append(trainer.answer(Predictor.of_estimator(model), data, held_out))
    return found


def lend_calibration(whole: Any, model: Any) -> None:
    """The map to probabilities is a few numbers, which would take five more fits for each fold."""
    if not is_calibrated(final_step(whole)):
        return
    lender, svm = classes_of(final_step(whole)), final_step(model)
    head, prior = classes_of(svm), lender.prior
    if prior is not None:
        codes = np.searchsorted(lender.classes, head.classes)
        prior = replace(prior, biases=prior.biases[codes], log_weights=prior.log_weights[codes])
    head = replace(head, sharpness=lender.sharpness, prior=prior)
    svm.__model__ = replace(svm.__model__, head=head)


def tune(
    trainer: Trainer, recipe: Recipe, data: Dataset, folds: Sequence[Split], metric: str,
    max_time: float | None, verbose: bool,
) -> tuple[dict[str, Any], PathSearchCV]:  # fmt: skip
    """Search PathSearchCV's default grid. Return the best values, as options."""
    task, n_rows = trainer.task, min(len(data), recipe.sample or len(data))
    cv = [(sample_of(task, data, recipe, task.learnable(data, own)), rest) for own, rest in folds]
    nu = task.nu_for(n_rows) if isinstance(task, Anomaly) else recipe.nu
    search = PathSearchCV(
        assemble(trainer.preparation, trainer.estimator(recipe), Source()),
        nus=None if nu is None else [nu],
        cv=cv,
        scoring=Scorer(trainer.task, metric),
        refit=False,
        max_time=max_time,
        n_jobs=recipe.jobs,
        verbose=verbose,
    )
    with data.naming_places():
        search.fit(data.X, task.learnt(data.y), data.weights, **trainer.task.by_row(data))
    best = {name.split("__")[-1]: value for name, value in search.best_params_.items()}
    best.pop("nu", None)  # It was not searched.
    if "C" in best:
        best["C"] /= cost_unit(recipe, trainer.source.get("target_scale", 1.0))
    return best, search


def tune_tagging(
    trainer: Trainer, recipe: Recipe, data: Dataset, folds: Sequence[Split], metric: str,
    budget: TimeBudget,
) -> tuple[float, list[Answers]]:  # fmt: skip
    """Raise C until the score falls, since larger values take ever longer. Return the best."""
    tried: list[tuple[float, list[Answers]]] = []
    for C in _TAGGING_CS:
        own = TimeBudget(budget.share(1 / 2))
        answers = cross_validate(trainer, replace(recipe, C=C), data, folds, own)
        tried.append((mean_score(trainer.task, metric, answers), answers))
        best = int(np.argmax([score for score, _ in tried]))
        if tried[-1][0] < tried[best][0] or budget.is_spent:
            break
    if (C := _TAGGING_CS[best]) in (_TAGGING_CS[0], _TAGGING_CS[-1]):
        note(f"the best C, {C:g}, is at the edge of the grid. Try {option('C')} beyond it.")
    return C, tried[best][1]
