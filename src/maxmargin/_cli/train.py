"""`maxmargin train`."""

import time
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from maxmargin._cli import scoring, svmlight_input
from maxmargin._cli.dataset import Dataset, final_step, spelled_classes
from maxmargin._cli.describe import model_facts, model_lines
from maxmargin._cli.options import Reading, Recipe, TrainingJob
from maxmargin._cli.output import Line, check_destination, counted, listing, print_json, print_lines
from maxmargin._cli.recipe import build_estimator, with_preparation
from maxmargin._formats import save
from maxmargin.errors import NotSeparableError


def run(job: TrainingJob, reading: Reading, recipe: Recipe) -> None:
    estimator = build_estimator(recipe)
    check_destination(job.out, "--out", [*job.data, job.test])
    started = time.perf_counter()
    data = svmlight_input.for_training(job.data, reading)
    # Faults in the test file or the folds should show before the wait, not after.
    test = job.test and svmlight_input.for_model(job.test, reading, data.source, data.X.shape[1])
    folds = _folds(data, job.cv, recipe.seed) if job.cv else []
    read = time.perf_counter()
    model = _fit(with_preparation(estimator, recipe), data)
    trained = time.perf_counter()
    final_step(model).verbose = False
    model._source = data.source

    facts = {"n_rows": len(data.y), **model_facts(model), "train_seconds": trained - read}
    facts["train_accuracy"] = scoring.accuracy(model, data)
    accuracies = [f"{facts['train_accuracy']:.2%} on the training rows"]
    if folds:
        facts["cv_accuracy"] = _cross_validate(model, data, folds)
        accuracies.append(f"{facts['cv_accuracy']:.2%} by {job.cv}-fold cross-validation")
    if test:
        facts["test_accuracy"] = scoring.accuracy(model, test)
        accuracies.append(f"{facts['test_accuracy']:.2%} on {test.name}")
    if job.out:
        save(model, job.out)
    if job.as_json:
        print_json(facts)
        return
    print_lines([
        *_data_lines(model, data),
        *model_lines(model),
        *(("" if k else "Accuracy", text) for k, text in enumerate(accuracies)),
        ("Time", f"{read - started:.2f} s to read, {trained - read:.2f} s to train"),
        ("Saved", str(job.out or "nothing: add --out MODEL to keep the model")),
    ])  # fmt: skip


def _fit(model: Any, data: Dataset) -> Any:
    try:
        return model.fit(data.X, data.y)
    except NotSeparableError as error:
        raise ValueError(
            "the hard margin can't be met: no model of this form separates these rows.\n"
            + "".join(f"  {data.place(row)}\n" for row in error.rows[:12])
            + (f"  and {len(error.rows) - 12} more\n" if len(error.rows) > 12 else "")
            + "Check their labels, or use -C instead of --hard-margin."
        ) from None
    except ValueError as error:
        raise ValueError(f"{data.name}: {error}") from None


def _folds(data: Dataset, k: int, seed: int | None) -> list[Any]:
    counts = np.sort(np.unique(data.y, return_counts=True)[1])
    if len(counts) < 2 or counts[-2] < 2 or counts[-1] < k:
        raise ValueError(
            f"{data.name}: too few rows for {k} folds. That takes a class of {k} rows and another "
            "of 2. Lower --cv, or leave it out."
        )
    return list(StratifiedKFold(k, shuffle=True, random_state=seed or 0).split(data.y, data.y))


def _cross_validate(model: Any, data: Dataset, folds: list[Any]) -> float:
    is_right = np.zeros(len(data.y), dtype=bool)
    for train, held_out in folds:
        fitted = clone(model).fit(data.X[train], data.y[train])
        is_right[held_out] = fitted.predict(data.X[held_out]) == data.y[held_out]
    return float(np.average(is_right, weights=data.weights))


def _data_lines(model: Any, data: Dataset) -> list[Line]:
    counts = np.unique(data.y, return_counts=True)[1]
    classes = (f"{label} ({n:,})" for label, n in zip(spelled_classes(model), counts, strict=True))
    size = f"{counted(len(data.y), 'row')}, {counted(final_step(model).n_features_in_, 'feature')}"
    return [("Data", f"{data.name}: {size}"), ("Classes", listing(classes))]
