"""`maxmargin train`."""

import sys
import time
import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import typer
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline

from maxmargin._data.encoder import TableEncoder, fixed_roles
from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._estimators.pipelines import final_step, take_rows
from maxmargin._estimators.search import PathSearchCV
from maxmargin._formats import save
from maxmargin._jobs.inputs import files as inputs
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Columns, Format, Reading, Recipe, TrainingJob
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.recipe import assemble, build_estimator, build_preparation
from maxmargin._jobs.scoring import Scored, prepare
from maxmargin._jobs.tasks import tagging
from maxmargin._jobs.trained import Trained
from maxmargin._jobs.wording import (
    check_destination,
    note,
    print_json,
    print_lines,
)
from maxmargin._model.source import set_source

_TUNING_FOLDS = 5


def run(job: TrainingJob, reading: Reading, columns: Columns, recipe: Recipe) -> None:
    job = replace(job, data=inputs.expand(job.data))
    if len(job.data) > 1 and job.data[-1].suffix == ".model":  # As svm-train takes it.
        raise typer.BadParameter(f"to name the model's file, write --out {job.data[-1]}.")
    check_destination(job.out, "--out", [*job.data, job.test])
    check_destination(job.report, "--report", [*job.data, job.test, job.out])
    train = _train
    if job.scheduler is not None:
        train = _cluster_training()
    elif columns.sequence or inputs.format_of(job.data[0], reading) is Format.conll:
        train = tagging.train
    _finish(job, train(job, reading, columns, recipe))


def _cluster_training() -> Any:
    if not find_spec("distributed"):
        raise ImportError('--scheduler needs Dask. Install maxmargin with its extra "[dask]".')
    from maxmargin._jobs.cluster import train

    return train


def _train(job: TrainingJob, reading: Reading, columns: Columns, recipe: Recipe) -> Trained:
    svm = build_estimator(recipe)
    started = time.perf_counter()
    data = inputs.for_training(job.data, reading, columns)
    preparation = build_preparation(recipe, columns, data.source)
    with data.naming_places():
        features = data.X if preparation is None else preparation.fit_transform(data.X)
    model = assemble(preparation, svm, features.shape[1], data.source)
    # Faults in the test file or the folds should show before the wait, not after.
    unfitted = Predictor.of_estimator(model)
    test = job.test and inputs.for_model(unfitted, job.test, reading, None, labelled=True)
    test_features = test and prepare(unfitted, test)
    n_folds = job.cv or (_TUNING_FOLDS if recipe.tune else 0)
    folds = _folds(data, n_folds, recipe.seed) if n_folds else []
    read = time.perf_counter()

    with data.naming_places():
        budget = TimeBudget(recipe.max_time)
        search = _tune(model, data, folds, recipe, budget) if recipe.tune else None
        svm.set_params(max_time=budget.share(1 if search else 1 / (1 + n_folds)))
        svm.fit(features, data.y, data.weights).set_params(verbose=False, max_time=recipe.max_time)
        seconds = time.perf_counter() - read
        set_source(model, data.source)
        cv_accuracy = search.best_score_ if search else _cross_validate(model, data, folds, budget)

    fitted = Predictor.of_estimator(model)
    scored = on_training = Scored.of(fitted, data, features)
    counts = np.bincount(on_training.truth, minlength=len(model.classes_))
    trained = Trained(fitted, data.name, counts, read - started, seconds)
    trained.add_accuracy("train", on_training.accuracy, "on the training rows")
    if folds:
        trained.add_cv_accuracy(cv_accuracy, n_folds, recipe.tune)
    if test:
        scored = Scored.of(fitted, test, test_features)
        trained.add_accuracy("test", scored.accuracy, f"on {test.name}")
    if job.report:
        from maxmargin._jobs.report.gather import write_report

        write_report(job.report, scored, on_training, trained.accuracies, search)
    return trained


def _finish(job: TrainingJob, trained: Trained) -> None:
    """Save the model, and tell what came of the job."""
    if job.out:
        save(trained.model.estimator, job.out)
    if job.as_json:
        print_json(facts := trained.facts())
        for name, role in facts.get("columns", {}).items():
            if "count as one" in role or (role.startswith("left out") and "as asked" not in role):
                note(f'column "{name}": {role}.')
        return
    saved = ("Saved", str(job.out or "no model: add --out MODEL to keep it"))
    print_lines([*trained.lines(), saved, *[("Report", str(job.report))] * bool(job.report)])


def _folds(data: Dataset, k: int, seed: int | None) -> list[Any]:
    counts = np.sort(np.unique(data.y, return_counts=True)[1])
    if len(counts) < 2 or counts[-2] < 2 or counts[-1] < k:
        raise ValueError(
            f"{data.name}: too few rows for {k} folds. That takes a class of {k} rows and another "
            "of 2. Choose fewer folds with --cv, or do without them."
        )
    with warnings.catch_warnings(action="ignore"):  # A rare class is simply absent from some folds.
        return list(StratifiedKFold(k, shuffle=True, random_state=seed or 0).split(data.y, data.y))


def _for_folds(model: Any) -> Any:
    """Return an unfitted copy, without the work that only the final model needs."""
    copy = clone(model)
    svm = final_step(copy).set_params(verbose=False)
    if hasattr(svm, "probability"):
        svm.probability = False
    if isinstance(model, Pipeline) and isinstance(model[0], TableEncoder):
        copy[0].set_params(
            **fixed_roles(model[0])
        )  # A fold must not guess other roles than the whole.
    return copy


def _tune(
    model: Any, data: Dataset, folds: list[Any], recipe: Recipe, budget: TimeBudget
) -> PathSearchCV:
    """Search the default grid, and give `model` the best parameters."""
    search = PathSearchCV(
        _for_folds(model),
        cv=folds,
        refit=False,
        max_time=budget.share(FOR_VALIDATION),
        n_jobs=recipe.jobs,
        verbose=sys.stderr.isatty(),
    )
    model.set_params(**search.fit(data.X, data.y, data.weights).best_params_)
    return search


def _cross_validate(model: Any, data: Dataset, folds: list[Any], budget: TimeBudget) -> float:
    accuracies = []
    weight = "svm__sample_weight" if isinstance(model, Pipeline) else "sample_weight"
    for k, (train, held_out) in enumerate(folds):
        fitted = _for_folds(model)
        final_step(fitted).max_time = budget.share(1 / (len(folds) - k))
        fitted.fit(data.X[train], data.y[train], **{weight: take_rows(data.weights, train)})
        accuracies.append(
            fitted.score(
                data.X[held_out], data.y[held_out], sample_weight=take_rows(data.weights, held_out)
            )
        )
    return float(np.mean(accuracies)) if folds else np.nan
