"""Predicting a number."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin._data.values import as_numbers
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.tasks.base import Answers, Column, Task
from maxmargin._model.source import Source
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Regression(Task):
    quantile: float = 0.5
    has_floor: bool = False  # at 0

    name = "regress"
    noun = "regression"

    @property
    def metrics(self) -> list[str]:
        usual = ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
        return usual if self.quantile == 0.5 else ["neg_mean_pinball_loss", "coverage", *usual]

    def truth(self, data: Dataset) -> Array | None:
        return numeric_target(data)

    def finish(self, svm: Any) -> None:
        head = replace(svm.__model__.head, has_floor=self.has_floor)
        svm.__model__ = replace(svm.__model__, head=head)

    def answers(self, head: Any, outputs: Floats, truth: Array | None = None) -> Answers:
        return Answers(head.answers(outputs), truth=truth)

    def trivial(self, truth: Array, weights: Floats | None, metric: str = "") -> Answers:
        constant = np.average(truth, weights=weights)
        if "absolute" in metric or "pinball" in metric or metric == "coverage":
            level = 0.5 if "absolute" in metric else self.quantile
            constant = np.quantile(truth, level, weights=weights, method="inverted_cdf")
        return Answers(np.full(len(truth), constant), truth=truth, weights=weights)

    def columns(self, answers: Answers) -> list[Column]:
        return [("prediction", answers.predicted)]

    def priority(self, answers: Answers) -> Floats:
        return answers.predicted


def has_floor(
    asked: bool | None, source: Source, lowest: float, mean: float, deviation: float
) -> bool:
    """A table's target that is never negative, and comes near 0, is taken for an amount."""
    if asked is not None:
        return asked
    return bool(source["format"] == "table" and lowest >= 0 and mean < 3 * deviation)


def numeric_target(data: Dataset) -> Floats | None:
    if data.target is None:
        return None
    with data.naming_places():
        numbers = as_numbers(data.target)
    if (is_gap := np.isnan(numbers)).any():  # Such as a dash, which only among numbers is one.
        row = int(is_gap.argmax())
        raise ValueError(
            f'{data.place(row)}: the target is "{data.target[row]}", which is no number. '
            "Write one, or empty the cell to leave the row out."
        )
    return numbers
