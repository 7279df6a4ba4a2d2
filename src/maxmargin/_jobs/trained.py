"""What came of a training job, for a program and for a person."""

from dataclasses import dataclass, field
from typing import Any

from maxmargin._jobs.describe import data_lines, model_facts, model_lines
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import Line, under
from maxmargin._types import Array


@dataclass
class Trained:
    model: Predictor
    data_name: str
    class_counts: Array
    read_seconds: float
    train_seconds: float
    figures: dict[str, Any] = field(default_factory=dict)
    accuracies: list[str] = field(default_factory=list)

    def add_accuracy(self, kind: str, accuracy: float, where: str) -> None:
        self.figures[f"{kind}_accuracy"] = accuracy
        self.accuracies.append(f"{accuracy:.2%} {where}")

    def add_cv_accuracy(self, accuracy: float, n_folds: int, has_tuned: bool) -> None:
        caveat = ", which also chose the parameters" if has_tuned else ""
        self.add_accuracy("cv", accuracy, f"by {n_folds}-fold cross-validation{caveat}")

    def facts(self) -> dict[str, Any]:
        own = {"train_seconds": self.train_seconds, **self.figures}
        return {"n_rows": self.class_counts.sum(), **model_facts(self.model), **own}

    def lines(self) -> list[Line]:
        return [
            *data_lines(self.model, self.data_name, self.class_counts),
            *model_lines(self.model),
            *under("Accuracy", self.accuracies),
            ("Time", f"{self.read_seconds:.2f} s to read, {self.train_seconds:.2f} s to train"),
        ]
