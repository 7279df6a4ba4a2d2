"""What came of a job, from which its text, its JSON and its report are all made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from maxmargin._jobs.assessment import Assessment
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.base import Task
from maxmargin._types import Array, Data

if TYPE_CHECKING:
    from maxmargin._jobs.selection import Selected

_MOST_NOTES = 50


@dataclass(frozen=True)
class Training:
    """What only `train` knows."""

    read_seconds: float
    train_seconds: float
    class_counts: Array | None
    selected: "Selected | None" = None  # unless it was on a cluster
    sample: int | None = None  # the most rows that it learnt from


@dataclass(frozen=True)
class Findings:
    model: Predictor
    task: Task
    data_name: str
    n_rows: int
    assessments: Sequence[Assessment]  # the most trustworthy comes last
    data: Dataset | None = None  # unless it is on a cluster
    features: Data = None
    training: Training | None = None
    warnings: Sequence[str] = ()

    @property
    def best(self) -> Assessment:
        return self.assessments[-1]

    @property
    def selected(self) -> "Selected | None":
        return None if self.training is None else self.training.selected

    @property
    def chosen(self) -> dict[str, Any]:
        return {} if self.selected is None else self.selected.chosen

    @property
    def notes(self) -> list[str]:
        """What was left out of the rows, or read in a way that a person should know of."""
        own = (each.data.notes for each in self.assessments if each.data is not None)
        return list(dict.fromkeys(text for notes in own for text in notes))[:_MOST_NOTES]

    @property
    def n_sequences(self) -> int | None:
        groups = None if self.data is None or self.model.structure is None else self.data.groups
        return None if groups is None else len(np.unique(groups))

    @cached_property
    def details(self) -> dict[str, Any]:
        """The figures of the best assessment that have no scorer."""
        best = self.best
        return self.task.facts(best.answers, best.data, self.model) if best.folds else {}
