"""Predicting a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._data.values import as_numbers
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.tasks.base import Answers, Column, Task
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Regression(Task):
    quantile: float = 0.5

    name = "regress"
    noun = "regression"

    @property
    def metrics(self) -> list[str]:
        usual = ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
        return usual if self.quantile == 0.5 else ["neg_mean_pinball_loss", "coverage", *usual]

    def truth(self, data: Dataset) -> Array | None:
        return numeric_target(data)

    def answers(self, head: Any, outputs: Floats, truth: Array | None = None) -> Answers:
        return Answers(head.answers(outputs), truth=truth)

    def trivial(self, truth: Array, weights: Floats | None) -> Answers:
        constant = np.average(truth, weights=weights)
        if self.quantile != 0.5:
            constant = np.quantile(truth, self.quantile, weights=weights, method="inverted_cdf")
        return Answers(np.full(len(truth), constant), truth=truth, weights=weights)

    def columns(self, answers: Answers) -> list[Column]:
        return [("prediction", answers.predicted)]

    def priority(self, answers: Answers) -> Floats:
        return answers.predicted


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
