"""Reads the training rows, and tells from them and the options what the task is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import note, option
from maxmargin._jobs import options
from maxmargin._jobs.cautions import sentinel_in
from maxmargin._jobs.inputs import files, sequences, svmlight, tables
from maxmargin._jobs.inputs.columns import resolve
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.inputs.labels import (
    Labels,
    Values,
    require_clear_case,
    require_numbering,
    tally_labels,
)
from maxmargin._jobs.options import Format, TrainingJob, given, refuse
from maxmargin._jobs.tasks.anomaly import ANOMALY_SHARE, Anomaly
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel, are_label_lists
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression, has_floor
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._model.source import Source
from maxmargin.errors import _UsageError

# More numbered classes than this may well be a count or a grade, as may ones so uneven.
_FEW_NUMBERED_CLASSES, _TAIL = 10, 20
_KINDS: dict[str, type[Task]] = {
    kind.name: kind for kind in (Classification, Regression, Anomaly, Multilabel, Ranking)
}
_WITHOUT_CLASSES = (Regression, Anomaly, Multilabel, Ranking)


def asked_kind(job: TrainingJob) -> type[Task] | None:
    """Return the kind of task that the options name or imply, if they do."""
    if job.columns.sequence or files.format_of(job.data[0], job.reading) is Format.conll:
        if job.goal.task is not options.Task.classify:
            refuse(given(job.goal, "task"), "does not apply to sequences")
        return Tagging
    if len(job.columns.target or ()) > 1:
        if job.goal.task not in (None, options.Task.multilabel):
            raise _UsageError(f"several of {option('target')} make a multilabel task. Give one.")
        return Multilabel
    if job.goal.task is not None:
        return _KINDS[job.goal.task]
    if _for_numbers(job):
        return Regression
    return None if job.goal.normal is None else Anomaly


def _for_numbers(job: TrainingJob) -> dict[str, Any]:
    """Return the options that only a regression takes."""
    loss = ["loss"] * ("epsilon" in (job.recipe.loss or ""))
    return given(job.recipe, "epsilon", "quantile", "floor", "transform", "interval", *loss)


def pose(job: TrainingJob, kind: type[Task] | None) -> tuple[Task, Dataset]:
    """Return the task, and the rows with their target as it codes it."""
    data, classes = _read(job, kind)
    if kind is Anomaly:
        return _with_anomalies(job, data)
    if kind is Multilabel:
        task = Multilabel.of(data, job.columns.ignore_case)
        return task.posed(data)
    if kind is Ranking:
        return Ranking(data.source.get("group")).posed(data)
    if classes is None:
        return _with_numbers(job, data)
    distinct = classes.unique().sort()
    labels = np.array(distinct.to_list(), object if distinct.dtype == pl.String else None)
    data = replace(data, y=classes.rank("dense").to_numpy().astype(np.intp) - 1)
    spellings = data.source.get("spellings", {})
    own = (Tagging if kind is Tagging else Classification).of(labels, spellings, job.goal.positive)
    return own.settled_by(data.y), data


def table_labels(
    job: TrainingJob,
    kind: type[Task] | None,
    source: Source,
    tallies: Callable[[], Sequence[pl.DataFrame]],
) -> Labels | None:
    """Return a table's classes, and let `source` remember them. None means that it has none."""
    if kind in _WITHOUT_CLASSES:
        return None
    found = Values.of(source["target"], tallies(), job.columns.ignore_case)
    names = source["columns"]
    forced = [resolve(name, names, "categorical") for name in job.columns.categorical or ()]
    if source["target"] not in forced:
        if kind is None and found.are_continuous():
            _note_regression(f'the target "{found.name}" has {len(found.keys):,} different numbers')
            return None
        found.require_classes()
        has_tail = len(found.keys) > 3 and _TAIL * found.counts.min() < found.counts.max()
        may_measure = has_tail or len(found.keys) > _FEW_NUMBERED_CLASSES
        if not kind and may_measure and np.isfinite(found.numbers).all():
            require_numbering(f'the target "{found.name}"', found.numbers)
            note(
                f'the {len(found.keys)} numbers in "{found.name}" are taken as classes. If they '
                f"measure something, give {option('task', 'regress')}."
            )
    if kind is None and are_label_lists(found.keys):
        note(
            f'each of the {len(found.keys):,} lists in "{found.name}" is taken as one class. To '
            f"predict their labels one by one, give {option('task', 'multilabel')}."
        )
    require_clear_case(found.name, found.apart, job.columns.ignore_case)
    labels = Labels.of(found)
    source["spellings"] = labels.spellings
    return labels


def svmlight_has_classes(kind: type[Task] | None, survey: svmlight.Survey, source: Source) -> bool:
    if kind is Classification and survey.fraction:
        raise ValueError(
            f"{survey.fraction} is not a whole number of up to 15 digits. A classifier needs a few "
            f"classes, such as -1 and +1. For numbers, give {option('task', 'regress')}."
        )
    if kind is None and survey.fraction:
        _note_regression(f"{survey.fraction} is no class")
    if kind in _WITHOUT_CLASSES or survey.fraction:
        del source["spellings"]
    elif kind is None and survey.spellings:
        require_numbering("the label", np.array(list(survey.spellings), float))
    return "spellings" in source


def _note_regression(reason: str) -> None:
    note(f"{reason}, so this is a regression. Give {option('task')} to choose.")


def _read(job: TrainingJob, kind: type[Task] | None) -> tuple[Dataset, pl.Series | None]:
    """Return the rows, and each one's class if they have classes."""
    form, reading = files.format_of(job.data[0], job.reading), job.reading
    if form is Format.conll:
        files.refuse_table_options(reading, job.columns, "encoding", "target")
        data = sequences.for_training(job.data, reading.encoding, job.columns.one_target)
        files.Notes(data.notes)
        return data, data.target
    if form is Format.svmlight:
        files.refuse_table_options(reading, job.columns)
        data, survey = svmlight.for_training(job.data, reading, kind is Multilabel)
        if data.qids is not None and kind is None:
            note(f"the rows' qid is not used. To order by query, give {option('task', 'rank')}.")
        assert data.target is not None
        has_classes = svmlight_has_classes(kind, survey, data.source)
        return data, data.target.cast(pl.Int64) if has_classes else None
    data = tables.for_training(
        job.data, reading, job.columns, (kind or Task).needs_target, kind is Multilabel
    )
    files.Notes(data.notes)
    if kind is Tagging:
        data = sequences.grouped(data, data.source["sequence"])
    source, target = data.source, data.target
    with data.naming_places():
        labels = table_labels(job, kind, source, lambda: [tally_labels(data)])
    return data, None if labels is None or target is None else labels.encode(target)


def _with_numbers(job: TrainingJob, data: Dataset) -> tuple[Task, Dataset]:
    cells = data.target
    if cells is not None and cells.dtype == pl.String and not cells.str.contains(r"\d").any():
        own = _for_numbers(job) or given(job.goal, "task")
        refuse(own, f'is for numbers, and the target holds words such as "{cells[0][:40]}"')
    task, data = Regression(job.recipe.quantile or 0.5).posed(data)
    assert data.y is not None
    if name := data.source.get("target"):
        asked = [
            resolve(own, data.source["columns"], "numeric") for own in job.columns.numeric or ()
        ]
        if name not in asked and (doubt := sentinel_in(name, data.y, data)):
            raise ValueError(f"{doubt} If it is real, pass {option('numeric', name)}.")
    spread = (data.y.min(), data.y.mean(), data.y.std())
    task = task.with_transform(job.recipe.transform, data)
    return replace(task, has_floor=has_floor(job.recipe.floor, data.source, *spread)), data


def _with_anomalies(job: TrainingJob, data: Dataset) -> tuple[Task, Dataset]:
    goal = job.goal
    share = job.recipe.nu or ANOMALY_SHARE
    is_selective = goal.auto or goal.normal is not None
    task = Anomaly(normal=goal.normal, learns_from_normal=is_selective, share=share)
    task, data = task.posed(data)
    if goal.normal is not None:
        task.require_normal_rows(data)
    return task, data
