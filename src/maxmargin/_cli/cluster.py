"""`maxmargin train --scheduler`."""

import time
from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline

from maxmargin._cli import cluster_input, inputs
from maxmargin._cli.dataset import name_of
from maxmargin._cli.describe import data_lines, model_facts, model_lines
from maxmargin._cli.options import Columns, Format, Reading, Recipe, TrainingJob
from maxmargin._cli.output import Line, refuse_flags, under
from maxmargin._cli.recipe import build_estimator
from maxmargin._cli.scoring import Scored
from maxmargin._dask.connection import connected
from maxmargin._estimators.linear_cluster import training_rows
from maxmargin._threads import thread_count


def train(
    job: TrainingJob, reading: Reading, columns: Columns, recipe: Recipe
) -> tuple[Any, dict[str, Any], list[Line]]:
    """Return the model, the facts for --json, and the lines for a person."""
    _refuse_what_needs_one_machine(job, reading, columns, recipe)
    model = svm = build_estimator(recipe)
    if job.test:
        job.test.stat()
    if job.scheduler == "local":
        svm.n_jobs = None  # Here --jobs counts the workers, which have one thread each.
    with connected(str(job.scheduler), thread_count(recipe.jobs)):
        started = time.perf_counter()
        prepared = cluster_input.prepare(job.data, reading, columns, recipe)
        with training_rows(prepared.sources, svm.n_jobs) as cluster:
            read = cluster.complete(time.perf_counter)
            svm._fit_cluster(cluster).set_params(verbose=False)
            seconds = time.perf_counter() - read
            counts, n_right = cluster.complete(partial(cluster.sum, "count_answers", svm))
    if prepared.preparation is not None:
        model = Pipeline([("prepare", prepared.preparation), ("svm", svm)])
    model._source = prepared.source

    facts = {"n_rows": counts.sum(), **model_facts(model), "train_seconds": seconds}
    facts["train_accuracy"] = n_right.sum() / counts.sum()
    accuracies = [f"{facts['train_accuracy']:.2%} on the training rows"]
    if job.test:
        blocks = inputs.stream_for_model(model, job.test, reading, None, labelled=True)
        scores = [(Scored.of(model, data).accuracy, len(data.y)) for data in blocks]
        facts["test_accuracy"] = sum(a * n for a, n in scores) / sum(n for _, n in scores)
        accuracies.append(f"{facts['test_accuracy']:.2%} on {job.test}")
    lines = [
        *data_lines(model, name_of(job.data), counts),
        *model_lines(model),
        *under("Accuracy", accuracies),
        ("Time", f"{read - started:.2f} s to read, {seconds:.2f} s to train"),
    ]
    return model, facts, lines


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
