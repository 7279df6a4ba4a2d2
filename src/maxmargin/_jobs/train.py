"""The job `train`, for every task and every kind of input."""

import time
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin import _clock
from maxmargin._caller import option, recorded
from maxmargin._data.encoder import columns_of
from maxmargin._estimators.pipelines import final_step
from maxmargin._formats import save
from maxmargin._jobs import cautions
from maxmargin._jobs.answering import check_signs, preparing
from maxmargin._jobs.assessment import Assessment, Kind, with_weights_named
from maxmargin._jobs.copies import with_copies_grouped
from maxmargin._jobs.destinations import check_destination
from maxmargin._jobs.findings import Findings, Training
from maxmargin._jobs.folds import hold_out, make_folds
from maxmargin._jobs.inputs import files
from maxmargin._jobs.inputs.columns import with_groups
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import TrainingJob
from maxmargin._jobs.planning import check_early, plan_for
from maxmargin._jobs.posing import asked_kind, pose
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.recipe import build_preparation, source_for
from maxmargin._jobs.selection import Selected, Selection
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.trainer import Trainer, reader_for
from maxmargin._types import Array, Data
from maxmargin.errors import _UsageError


def train(job: TrainingJob) -> tuple[Any, Findings]:
    """Return the model and what is known of it, and write the files that are asked for."""
    job = replace(job, data=files.expand(job.data), test=files.as_input(job.test))
    last, (out, report) = job.data[-1], (job.results.out, job.results.report)
    if len(job.data) > 1 and isinstance(last, Path) and last.suffix == ".model":  # As in svm-train.
        raise _UsageError(f"to name the model's file, write {option('out', str(last))}.")
    check_destination(out, "out", [*job.data, job.test])
    check_destination(report, "report", [*job.data, job.test, out])
    with recorded() as warnings:
        check_early(job, kind := asked_kind(job))
        model, findings = (_train if job.scheduler is None else _on_cluster)(job, kind)
    findings = replace(findings, warnings=warnings)
    if out:
        save(model, out)
    if report:
        from maxmargin._jobs.report import write_report

        write_report(findings, report, job.respell)
    return model, findings


def _on_cluster(job: TrainingJob, kind: type[Task] | None) -> tuple[Any, Findings]:
    if not find_spec("distributed"):
        raise ImportError(f'{option("scheduler")} needs Dask. Install maxmargin\'s extra "[dask]".')
    from maxmargin._jobs.cluster import train

    return train(job, kind)


def _train(job: TrainingJob, kind: type[Task] | None) -> tuple[Any, Findings]:
    started, by_clock = time.perf_counter(), _clock.now()
    task, data = pose(job, kind)
    plan, seed, test = plan_for(job, task, data), job.recipe.seed or 0, None
    preparation = build_preparation(
        type(task), plan.recipe, job.columns, data.source, job.goal.auto
    )
    is_cut = plan.n_folds or job.goal.holdout or (job.goal.auto and data.y is not None)
    if is_cut and data.groups is None and data.times is None and not isinstance(task, Ranking):
        data = with_copies_grouped(data, preparation)
    if job.goal.holdout is not None:
        data, test = map(data.take, hold_out(task, data, job.goal.holdout, seed))
    source = source_for(task, plan.recipe, data)
    trainer = Trainer(task, source, preparation)
    prepared = trainer.prepare(data)
    # Faults in the columns, the test file or the folds should show before the wait, not after.
    cautions.check_columns(task, columns_of(prepared.preparation), data)
    if is_cut and data.times is None and job.test is None:
        cautions.check_order(columns_of(prepared.preparation), data)
    width = prepared.features.shape[-1]
    reader = reader_for(prepared.preparation, trainer.estimator(plan.stand_in), width, source)
    check_signs(reader, prepared.features, prepared.data)
    if job.test is not None:
        labelled = True if task.needs_target else None
        test = task.labelled(files.for_model(reader, job.test, job.reading, None, labelled))
        test = with_groups(test, source)
    with preparing(reader) as prepare:
        test_features = None if test is None else prepare(test)
    folds = make_folds(task, data, plan.n_folds, seed) if plan.n_folds else []

    read = time.perf_counter()
    tested = None if test is None else (test, test_features)
    selected = Selection(job, plan, trainer, data, prepared, folds, tested, by_clock).run()
    seconds = read - started, time.perf_counter() - read
    sample = (selected.choice or plan).recipe.sample
    training = Training(*seconds, _class_counts(task, data), selected, sample)

    if isinstance(task, Multilabel):
        final_step(selected.model).classes_ = task.names
    model = Predictor.of_estimator(selected.model)
    if selected.prepared and selected.prepared is not prepared:
        prepared, test_features = selected.prepared, test and model.prepare(test.X)[0]
    features = prepared.features if len(prepared.data) == len(data) else model.prepare(data.X)[0]
    tested = None if test is None else (test, test_features)
    assessments = _assessed(job, task, plan.metric, selected, model, (data, features), tested)
    # Folds may have other models than the one that is kept, and so hide that it is constant.
    kept, scored = (np.ptp(assessments[k].answers.predicted) for k in (0, -1))
    judged = assessments[0 if scored and not kept else -1]
    cautions.check_answers(judged, model, training.class_counts, job.goal.auto)
    findings = Findings(model, task, data.name, len(data), assessments, data, features, training)
    return selected.model, findings


def _assessed(
    job: TrainingJob, task: Task, metric: str, selected: Selected, model: Predictor,
    trained: tuple[Dataset, Data], tested: tuple[Dataset, Data] | None,
) -> list[Assessment]:  # fmt: skip
    """Score the training rows, the folds and the test rows: the most trustworthy comes last."""

    def assess(kind: Kind, where: str, data: Dataset, features: Data) -> Assessment:
        answers = replace(task.answer(model, features, data), weights=data.weights)
        return Assessment(kind, where, task, metric, [answers], data)

    weighed = partial(with_weights_named, source=model.source)
    found = [assess("train", weighed("on the training rows"), *trained)]
    if folds := selected.held_out:
        where = weighed(selected.where)
        found.append(
            Assessment("cv", where, task, metric, folds, trained[0], selected.is_flattered)
        )
    if tested is not None:
        test = tested[0]
        held_out = weighed(f"on {len(test):,} held-out rows")
        found.append(assess("test", held_out if job.test is None else f"on {test.name}", *tested))
    return [*found[:-1], replace(found[-1], rivals=selected.yardstick)]


def _class_counts(task: Task, data: Dataset) -> Array | None:
    if isinstance(task, Multilabel) and data.y is not None:
        return data.y.sum(axis=0)
    if not isinstance(task, Classification) or data.y is None:
        return None
    return np.bincount(data.y, minlength=len(task.classes))
