"""The rows that a person should look at first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maxmargin._data.columns import find_column
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.list_metrics import Lists
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._terminal import amount
from maxmargin._types import Array

_N_ROWS, _CELLS_SHOWN, _CELL_LENGTH = 15, 6, 80


@dataclass(frozen=True)
class WorstRows:
    title: str
    advice: str
    header: list[str]
    rows: list[list[str]]


class _Listed(NamedTuple):
    title: str
    advice: str
    rows: Array  # of the answers
    columns: dict[str, list[str]]


def worst_rows(findings: Findings, weightiest: Sequence[str]) -> WorstRows:
    """Each row is shown with its cells in the `weightiest` columns."""
    task, answers, data = findings.task, findings.best.answers, findings.best.data
    assert data is not None
    if answers.weights is not None and not isinstance(task, Ranking):
        rows = np.arange(len(answers)) if answers.rows is None else answers.rows
        answers = replace(answers, rows=rows).take(np.flatnonzero(answers.weights))
    if isinstance(task, Anomaly):
        listed = _most_unusual(task, answers)
    elif isinstance(task, Multilabel):
        listed = _wrong_labels(task, answers)
    elif isinstance(task, Ranking):
        listed = _buried(answers)
    else:
        listed = _mistakes(task, answers) if isinstance(task, Classification) else _errors(answers)
    places = (listed.rows if answers.rows is None else answers.rows[listed.rows]).tolist()
    lines = [data.place(row) if len(data.paths) > 1 else str(data.lines[row]) for row in places]
    is_file = isinstance(data.paths[0], Path)
    columns = [("line" if is_file else "row", lines), *listed.columns.items()]
    known = [] if data.written is None else data.written.columns
    shown = [*(weightiest or known)[:_CELLS_SHOWN]]
    if isinstance(task, Ranking) and task.query_column:
        shown = list(dict.fromkeys([task.query_column, *shown]))
    for name in filter(None, (find_column(n, known) for n in shown)):
        columns.append((name, [_cell(data.written[row, name]) for row in places]))
    header, cells = zip(*columns, strict=True)
    title = f"{listed.title} in {Path(data.name).name}" if is_file else listed.title
    return WorstRows(title, listed.advice, list(header), list(map(list, zip(*cells, strict=True))))


def _most_unusual(task: Anomaly, answers: Answers) -> _Listed:
    scores = -task.priority(answers)
    rows = np.argsort(scores, kind="stable")[:_N_ROWS]
    columns = {"score": [f"{score:.3g}" for score in scores[rows]]}
    if answers.truth is not None:
        columns["label"] = task.names[answers.truth[rows]].tolist()
    advice = "The lower a row's score, the less it is like the others."
    return _Listed("The most unusual rows", advice, rows, columns)


def _errors(answers: Answers) -> _Listed:
    assert answers.truth is not None
    rows = np.argsort(-np.abs(answers.predicted - answers.truth), kind="stable")[:_N_ROWS]
    sides = {"true": answers.truth, "predicted": answers.predicted}
    columns = {name: list(map(amount, values[rows])) for name, values in sides.items()}
    advice = "If any value is wrong, it is likely to be among these."
    return _Listed("The largest errors", advice, rows, columns)


def _mistakes(task: Classification, answers: Answers) -> _Listed:
    assert answers.truth is not None
    rows = np.flatnonzero((answers.predicted != answers.truth) & (answers.truth >= 0))
    title = "first"
    if answers.margins is not None:
        rows, title = rows[np.argsort(answers.margins[rows], kind="stable")], "surest"
    rows, sides = rows[:_N_ROWS], {"label": answers.truth, "predicted": answers.predicted}
    columns = {name: task.names[codes[rows]].tolist() for name, codes in sides.items()}
    advice = "If any label is wrong, it is likely to be among the mistakes."
    return _Listed(f"The {title} mistakes", advice, rows, columns)


def _wrong_labels(task: Multilabel, answers: Answers) -> _Listed:
    assert answers.truth is not None
    assert answers.scores is not None
    sizes = (np.abs(answers.scores) * (answers.predicted != answers.truth)).sum(axis=1)
    rows = np.argsort(-sizes, kind="stable")[: min(_N_ROWS, np.count_nonzero(sizes))]
    sides = {"labels": answers.truth, "predicted": answers.predicted}
    columns = {name: list(map(_cell, task.spelt(own[rows]))) for name, own in sides.items()}
    advice = "If any label is wrong or missing, it is likely to be among these."
    return _Listed("The surest mistakes", advice, rows, columns)


def _buried(answers: Answers) -> _Listed:
    lists = Lists.of(answers)
    deserved = np.empty_like(lists.places)
    deserved[np.lexsort((-lists.grades, lists.owners))] = lists.places
    lost = lists.grades.clip(0) * (1 / np.log2(1 + deserved) - 1 / np.log2(1 + lists.places))
    worst = np.argsort(-lost, kind="stable")[: min(_N_ROWS, np.count_nonzero(lost > 0))]
    sides = {"grade": lists.grades, "place": lists.places, "deserved": deserved}
    columns = {name: list(map(amount, values[worst])) for name, values in sides.items()}
    advice = "These have good grades, but the model puts them late in their queries."
    return _Listed("The best rows that come late", advice, lists.items[worst], columns)


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return text[:_CELL_LENGTH] + "…" * (len(text) > _CELL_LENGTH)
