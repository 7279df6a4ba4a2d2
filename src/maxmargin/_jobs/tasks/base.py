"""What a job must know of the thing that it predicts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.predictor import Predictor
from maxmargin._model.source import Source
from maxmargin._types import Array, Data, Floats

Column = tuple[str, Array]  # of a file of predictions


@dataclass(frozen=True)
class Answers:
    """What a model says of some rows. Classes are positions among the task's."""

    predicted: Array
    scores: Floats | None = None  # for two classes, one that rises with the second
    probabilities: Floats | None = None
    truth: Array | None = None  # -1 for an unknown class
    margins: Floats | None = None  # each row's lead, as a share of the model's margin
    weights: Floats | None = None
    rows: Array | None = None  # of the dataset
    queries: Array | None = None  # in a ranking
    ends: Floats | None = None  # of each number's interval

    def __len__(self) -> int:
        return len(self.predicted)

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        whole: list[Any] = [None if own[0] is None else np.concatenate(own) for own in columns]
        return cls(*whole)

    def take(self, rows: Array | slice) -> "Answers":
        columns = (getattr(self, field.name) for field in fields(self))
        taken: list[Any] = [own if own is None else own[rows] for own in columns]
        return Answers(*taken)


@dataclass(frozen=True)
class Task(ABC):
    name: ClassVar[str]  # as the option `task` has it
    noun: ClassVar[str]
    needs_target: ClassVar[bool] = True
    trivial_model: ClassVar[str] = "gives every row the same answer"

    @abstractmethod
    def truth(self, data: Dataset) -> Array | None:
        """Return the target in the form of `Answers.truth`."""

    @abstractmethod
    def answers(self, head: Any, outputs: Floats, truth: Array | None = None) -> Answers:
        """Turn a model's outputs into answers. Given the truth, add what follows from it."""

    @abstractmethod
    def trivial(self, truth: Array, weights: Floats | None, metric: str = "") -> Answers:
        """Return the answers of the best model by this metric that looks at no feature."""

    @abstractmethod
    def columns(self, answers: Answers) -> list[Column]:
        """Return what `predict` writes."""

    @abstractmethod
    def priority(self, answers: Answers) -> Floats:
        """Return what is highest for the rows that a person would look at first."""

    @property
    @abstractmethod
    def metrics(self) -> list[str]:
        """The ones to report, by their scorers' names. Validation goes by the first by default."""

    @property
    def remembered(self) -> Source:
        """What a model must store for `task_of` to give this task again."""
        return Source()

    def settled_by(self, truth: Array | None) -> Self:
        """Return the task with whatever a model left open taken from the truth."""
        return self

    def posed(self, data: Dataset) -> tuple[Self, Dataset]:
        """Return the task as these rows settle it, and the rows with their truth."""
        data = self.labelled(data)
        return self.settled_by(data.y), data

    def labelled(self, data: Dataset) -> Dataset:
        return replace(data, y=self.truth(data))

    @property
    def coded(self) -> Self:
        """The task of a search's fits, whose classes are their codes."""
        return self

    def strata(self, data: Dataset) -> Array | None:
        """Return what each fold should have its share of."""
        return None

    def learnable(self, data: Dataset, rows: Array) -> Array:
        """Return those of the rows that a model may be fitted on."""
        return rows

    def by_row(self, data: Dataset) -> dict[str, Data]:
        """Return what else a search must be told of each row."""
        return {}

    def learnt(self, truth: Any) -> Any:
        """Return the y that an SVM is fitted on."""
        return truth

    def unlearnt(self, y: Array) -> Array:
        """Return the truth again."""
        return y

    def fit(self, svm: Any, features: Data, data: Dataset) -> None:
        self.finish(svm.fit(features, self.learnt(data.y), data.weights))

    def finish(self, svm: Any) -> None:  # noqa: B027
        """Set how a fitted model's scores become answers, if that is not as the fit left it."""

    def answer(self, model: Predictor, features: Data, data: Dataset) -> Answers:
        with data.naming_places():
            return self.answers(model.model.head, model.outputs(features), data.y)

    def facts(self, answers: Answers, data: Dataset | None, model: Predictor) -> dict[str, Any]:
        """Return the figures that have no scorer."""
        return {"n_rows": len(answers)}
