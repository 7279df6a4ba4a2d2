"""Training on a Dask cluster. Only the reading and the fit differ from training in memory."""

import math
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin._backends.dask.connection import connected
from maxmargin._caller import option
from maxmargin._estimators.machine import model_of
from maxmargin._fitting.cluster.kernel_part import KernelPart
from maxmargin._fitting.cluster.part import Part
from maxmargin._fitting.labels import Labels
from maxmargin._fitting.numbers import Numbers
from maxmargin._jobs import cautions, cluster_input
from maxmargin._jobs.answering import preparing
from maxmargin._jobs.assessment import Assessment, Tallied, with_weights_named
from maxmargin._jobs.findings import Findings, Training
from maxmargin._jobs.inputs import files
from maxmargin._jobs.inputs.dataset import Dataset, name_of
from maxmargin._jobs.options import TrainingJob, given, refuse
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.recipe import build_estimator, scales_target
from maxmargin._jobs.tasks import task_of
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression, has_floor
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._jobs.trainer import assemble, reader_for
from maxmargin._threads import thread_count
from maxmargin.errors import _UsageError


def train(job: TrainingJob, kind: type[Task] | None) -> tuple[Any, Findings]:
    _refuse_what_needs_one_machine(job, kind)
    with connected(str(job.scheduler), thread_count(job.recipe.jobs)), ExitStack() as stack:
        started = time.perf_counter()
        sources = cluster_input.prepare(job, kind, stack)
        kind, source = Classification if sources.has_classes else Regression, sources.source
        # On a cluster of its own, `jobs` counts the workers, which have one thread each.
        recipe = replace(job.recipe, jobs=None) if job.scheduler == "local" else job.recipe
        reader = reader_for(
            sources.preparation, build_estimator(kind, recipe), sources.n_features, source
        )
        with preparing(reader) as prepare:  # Faults should show before the wait.
            for data in _test_blocks(reader, job):
                prepare(data)
        check_y = Labels.of if sources.has_classes else Numbers.of
        sources.spools.convert(sources.stage, partial(KernelPart, check_y), recipe.jobs)
        cluster = sources.spools.cluster
        read = time.perf_counter()
        if kind is Regression:
            tally = cluster.complete(partial(cluster.sum, Part.census)).tally
            if scales_target(recipe, source):
                source["target_scale"] = tally.deviation or 1.0
        svm = build_estimator(kind, recipe, source.get("target_scale", 1.0))
        svm.set_params(verbose=job.verbose).__fit_cluster__(cluster).set_params(verbose=False)
        if kind is Regression:
            spread = tally.lowest, float(tally.moments.mean), tally.deviation
            Regression(has_floor=has_floor(recipe.floor, source, *spread)).finish(svm)
        seconds = read - started, time.perf_counter() - read
        count = Part.sum_errors if kind is Regression else Part.count_answers
        counts, sums, *weighed = cluster.complete(partial(cluster.sum, count, model_of(svm)))
        counts = counts.astype(int)

    if sources.has_classes:
        classes = Classification.of(svm.classes_, source.get("spellings", {}))
        source |= classes.settled_by(counts.argmax(keepdims=True)).remembered
    model = assemble(sources.preparation, svm, source)
    task = task_of(fitted := Predictor.of_estimator(model))
    if isinstance(task, Classification):
        totals, right = weighed
        metric, scores = "accuracy", (right.sum() / totals.sum(), totals.max() / totals.sum())
        cautions.check_misses(task, counts, sums.astype(int), "training rows", fitted)
    else:
        metric, scores = "r2", (1 - sums / (tally.moments.weight * tally.deviation**2 or 1), 0.0)
    where = with_weights_named("on the training rows", source)
    assessments: list[Assessment] = [Tallied("train", where, task, metric, [], scores=scores)]
    if job.test is not None:
        assessments.append(_tested(job, task, fitted, metric))
    training = Training(*seconds, counts if sources.has_classes else None)
    n_rows, task = int(np.sum(counts)), assessments[-1].task
    return model, Findings(fitted, task, name_of(job.data), n_rows, assessments, training=training)


def _tested(job: TrainingJob, task: Task, model: Predictor, metric: str) -> Assessment:
    blocks = (task.labelled(data) for data in _test_blocks(model, job))
    answers = Answers.joined([task.answer(model, model.prepare(d.X)[0], d) for d in blocks])
    task = task.settled_by(answers.truth)
    return Assessment("test", f"on {job.test}", task, metric, [answers])


def _test_blocks(model: Predictor, job: TrainingJob) -> Iterable[Dataset]:
    return (
        () if job.test is None else files.stream_for_model(model, job.test, job.reading, None, True)
    )


def _refuse_what_needs_one_machine(job: TrainingJob, kind: type[Task] | None) -> None:
    recipe, reason = job.recipe, f"can't run with {option('scheduler')}"
    options = given(job.goal) | given(job.results, "report")
    options |= given(job.columns, "sequence", "group", "time")
    options |= given(recipe, "probability", "class_prior", "hard_margin", "nu")
    options |= given(recipe, "transform", "interval", "sample", "max_support")
    refuse({name: value for name, value in options.items() if name != "task"}, reason)
    is_refused = {
        "An infinite C": math.inf == recipe.C,
        option("kernel", str(recipe.kernel)): recipe.kernel == "precomputed",
        option("solver", str(recipe.solver)): recipe.solver in ("coordinate", "sgd"),
        option("device", str(recipe.device)): recipe.device not in (None, "cpu", "auto"),
        option("task", kind and kind.name): kind in (Anomaly, Multilabel, Ranking),
        option("penalty", str(recipe.penalty)): recipe.penalty not in (None, "l2"),
        "A gamma for each column": isinstance(recipe.gamma, tuple),
        "A CoNLL file": kind is Tagging,
        "A table in memory": not all(isinstance(rows, Path) for rows in job.data),
    }
    for what in (what for what, is_given in is_refused.items() if is_given):
        raise _UsageError(f"{what} {reason}.")
