"""`maxmargin train --scheduler`."""

import time
from collections.abc import Iterable
from functools import partial

import numpy as np

from maxmargin._dask.connection import connected
from maxmargin._estimators.machine import model_of
from maxmargin._fitting.cluster import training_rows
from maxmargin._fitting.labels import Labels
from maxmargin._fitting.part import Part
from maxmargin._jobs.inputs import cluster as cluster_input
from maxmargin._jobs.inputs import files as inputs
from maxmargin._jobs.inputs.dataset import Dataset, name_of
from maxmargin._jobs.options import Columns, Format, Reading, Recipe, TrainingJob
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.recipe import assemble, build_estimator
from maxmargin._jobs.scoring import Scored, prepare
from maxmargin._jobs.trained import Trained
from maxmargin._jobs.wording import refuse_flags
from maxmargin._model.source import set_source
from maxmargin._threads import thread_count


def train(job: TrainingJob, reading: Reading, columns: Columns, recipe: Recipe) -> Trained:
    _refuse_what_needs_one_machine(job, reading, columns, recipe)
    svm = build_estimator(recipe)
    if job.scheduler == "local":
        svm.n_jobs = None  # Here --jobs counts the workers, which have one thread each.
    with connected(str(job.scheduler), thread_count(recipe.jobs)):
        started = time.perf_counter()
        prepared = cluster_input.prepare(job.data, reading, columns, recipe)
        model = assemble(prepared.preparation, svm, prepared.n_features, prepared.source)
        unfitted = Predictor.of_estimator(model)
        for data in _test_blocks(unfitted, job, reading):  # Faults should show before the wait.
            prepare(unfitted, data)
        with training_rows(prepared.sources, Labels.of, svm.n_jobs) as cluster:
            cluster.load()
            read = time.perf_counter()
            svm.__fit_cluster__(cluster).set_params(verbose=False)
            seconds = time.perf_counter() - read
            set_source(model, prepared.source)
            count = partial(cluster.sum, Part.count_answers, model_of(svm))
            counts, n_right = cluster.complete(count)

    fitted = Predictor.of_estimator(model)
    trained = Trained(fitted, name_of(job.data), counts, read - started, seconds)
    trained.add_accuracy("train", n_right.sum() / counts.sum(), "on the training rows")
    if job.test:
        scores = [
            (Scored.of(fitted, d).accuracy, len(d.y)) for d in _test_blocks(fitted, job, reading)
        ]
        accuracies, sizes = zip(*scores, strict=True)
        trained.add_accuracy("test", float(np.average(accuracies, weights=sizes)), f"on {job.test}")
    return trained


def _test_blocks(model: Predictor, job: TrainingJob, reading: Reading) -> Iterable[Dataset]:
    return inputs.stream_for_model(model, job.test, reading, None, True) if job.test else ()


def _refuse_what_needs_one_machine(
    job: TrainingJob, reading: Reading, columns: Columns, recipe: Recipe
) -> None:
    flags = {
        "--cv": job.cv,
        "--report": job.report,
        "--sequence": columns.sequence,
        "--tune": recipe.tune,
        "--probability": recipe.probability,
        "--hard-margin": recipe.hard_margin or float("inf") == recipe.C,
        f"--kernel {recipe.kernel}": recipe.kernel not in (None, "linear"),
        f"--solver {recipe.solver}": recipe.solver in ("coordinate", "sgd"),
        "--format conll": inputs.format_of(job.data[0], reading) is Format.conll,
    }
    refuse_flags({flag: on or None for flag, on in flags.items()}, "can't run with --scheduler")
