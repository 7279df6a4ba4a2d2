"""The commands' work on sequences."""

import sys
import time
from dataclasses import asdict
from typing import Any

import numpy as np
import typer
from sklearn.base import clone
from sklearn.model_selection import KFold

from maxmargin._data.conll import chunks
from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._estimators.structured import StructuredSVM
from maxmargin._jobs.inputs import sequences as sequence_input
from maxmargin._jobs.inputs.labels import true_codes
from maxmargin._jobs.inputs.sequences import Tagged
from maxmargin._jobs.options import Columns, Reading, Recipe, TrainingJob
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.recipe import build_preparation, checked, given_only
from maxmargin._jobs.scoring import class_metrics
from maxmargin._jobs.trained import Trained
from maxmargin._jobs.wording import note, refuse_flags
from maxmargin._model.source import set_source, source_of
from maxmargin._types import Array

_CS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_TUNING_FOLDS = 3
_APPLICABLE = ("C", "tune", "tol", "max_time", "seed", "jobs", "scale")


def train(job: TrainingJob, reading: Reading, columns: Columns, recipe: Recipe) -> Trained:
    others = {
        f"--{k.replace('_', '-')}": v or None
        for k, v in asdict(recipe).items()
        if k not in _APPLICABLE
    }
    refuse_flags(others | {"--report": job.report}, "does not apply to sequences")
    if recipe.tune and recipe.C is not None:
        raise typer.BadParameter("-C and --tune exclude each other. Give one of them.")
    options = {
        "C": recipe.C,
        "tol": recipe.tol,
        "max_time": recipe.max_time,
        "random_state": recipe.seed,
        "n_jobs": recipe.jobs,
    }
    template = checked(StructuredSVM(**given_only(options), verbose=sys.stderr.isatty()))
    started = time.perf_counter()
    tagged = sequence_input.for_training(job.data, reading, columns)
    if tagged.data.source["format"] == "table":
        tagged.data.source["encoder"] = build_preparation(recipe, columns, tagged.data.source)
    else:
        refuse_flags({"--scale": recipe.scale}, "applies only to numbers")
    set_source(template, tagged.data.source)
    test = job.test and sequence_input.for_model(
        Predictor.of_estimator(template), job.test, reading, None, labelled=True
    )

    read, n_folds = time.perf_counter(), job.cv or _TUNING_FOLDS * recipe.tune
    validate = _tune if recipe.tune else _cross_validate
    budget = TimeBudget(recipe.max_time)
    for_folds = TimeBudget(budget.share(FOR_VALIDATION))
    cv_accuracy = validate(template, tagged, n_folds, for_folds) if n_folds else np.nan
    fitted = _fit(template, tagged, budget.share())
    model = Predictor.of_estimator(fitted.set_params(verbose=False, max_time=recipe.max_time))
    seconds, on_training = time.perf_counter() - read, measure(model, tagged)

    name = f"{tagged.data.name}, {len(tagged.groups):,} sequences"
    trained = Trained(model, name, on_training["support"], read - started, seconds)
    trained.figures["n_sequences"] = len(tagged.groups)
    trained.add_accuracy("train", on_training["accuracy"], "on the training rows")
    if n_folds:
        trained.add_cv_accuracy(cv_accuracy, n_folds, recipe.tune)
    if test:
        tested, where = measure(model, test), f"on {test.data.name}"
        if "chunk_f1" in tested:
            trained.figures["test_chunk_f1"] = tested["chunk_f1"]
            where += f", chunk F1 {tested['chunk_f1']:.2%}"
        trained.add_accuracy("test", tested["accuracy"], where)
    return trained


def predicted_codes(model: Predictor, tagged: Tagged) -> Array:
    """Return, for each row of the dataset, its predicted position in `classes_`."""
    svm = model.estimator
    positions = {label: code for code, label in enumerate(svm.structure_.labels_)}
    codes = np.zeros(len(tagged.data.lines), dtype=np.intp)
    answers = svm.predict(tagged.features(source_of(svm)))
    codes[tagged.rows] = [positions[label] for labels in answers for label in labels]
    return codes


def measure(model: Predictor, tagged: Tagged) -> dict[str, Any]:
    classes = model.spelled_classes
    truth = true_codes(model, tagged.data)
    predicted = predicted_codes(model, tagged)
    metrics = class_metrics(classes, truth, predicted)
    if any(label.startswith(("B-", "I-")) for label in classes):
        tags = np.where(truth >= 0, classes[truth], tagged.data.y), classes[predicted]
        pairs = [[chunks(side[rows].tolist()) for side in tags] for rows in tagged.groups]
        n_chunks = sum(len(true) + len(found) for true, found in pairs)
        metrics["chunk_f1"] = 2 * sum(len(true & found) for true, found in pairs) / max(n_chunks, 1)
    return metrics


def _fit(template: Any, tagged: Tagged, max_time: float | None) -> Any:
    model, source = clone(template).set_params(max_time=max_time), dict(source_of(template))
    if "encoder" in source:
        with tagged.data.naming_places():
            source["encoder"] = clone(source["encoder"]).fit(tagged.data.X[np.sort(tagged.rows)])
    features = tagged.features(source)
    with tagged.data.naming_places():
        set_source(model.fit(features, tagged.labels), source)
    return model


def _cross_validate(template: Any, tagged: Tagged, n_folds: int, budget: TimeBudget) -> float:
    if len(tagged.groups) < n_folds:
        raise ValueError(f"{tagged.data.name}: too few sequences for {n_folds} folds. Lower --cv.")
    scores, folds = [], KFold(n_folds, shuffle=True, random_state=template.random_state or 0)
    for k, sides in enumerate(folds.split(tagged.groups)):
        training, held_out = map(tagged.subset, sides)
        model = _fit(template, training, budget.share(1 / (n_folds - k)))
        scores.append(model.score(held_out.features(source_of(model)), held_out.labels))
    return float(np.mean(scores))


def _tune(template: Any, tagged: Tagged, n_folds: int, budget: TimeBudget) -> float:
    """Raise C until the score falls, since larger values take ever longer. Set the best."""
    scores: list[float] = []
    for C in _CS:
        own = TimeBudget(budget.share(1 / 2))
        scores.append(_cross_validate(template.set_params(C=C), tagged, n_folds, own))
        if scores[-1] < max(scores) or budget.is_spent:
            break
    template.set_params(C=_CS[int(np.argmax(scores))])
    if template.C in (_CS[0], _CS[-1]):
        note(f"the best C, {template.C:g}, is at the edge of the grid. Try -C beyond it.")
    return max(scores)
