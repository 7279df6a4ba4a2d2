"""Predicting a number."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from maxmargin._caller import option
from maxmargin._data.values import as_numbers
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.base import Answers, Column, Task
from maxmargin._model import heads
from maxmargin._model.source import Source
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Regression(Task):
    quantile: float = 0.5
    has_floor: bool = False  # at 0
    transform: str | None = None  # and the next, as in the model's head
    offset: float = 0.0

    name = "regress"
    noun = "regression"

    @property
    def metrics(self) -> list[str]:
        usual = ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
        return usual if self.quantile == 0.5 else ["neg_mean_pinball_loss", "coverage", *usual]

    def truth(self, data: Dataset) -> Array | None:
        return numeric_target(data)

    def with_transform(self, name: str | None, data: Dataset) -> Self:
        """Before a logarithm, a target that has zeros gets a tenth of its others' median added."""
        y = data.y
        if y is None or name in (None, "none"):
            return replace(self, transform=None, offset=0.0)
        if y.min() < 0:
            raise ValueError(
                f"{data.place(int(y.argmin()))}: the target is negative, so it has no {name}. "
                f"Leave out {option('transform')}."
            )
        needs_offset = name == "log" and not y.all()
        offset = (float(np.median(y[y > 0])) / 10 if y.any() else 1.0) if needs_offset else 0.0
        return replace(self, transform=str(name), offset=offset)

    def learnt(self, truth: Any) -> Any:
        return self._scale.learnt(truth)

    def unlearnt(self, y: Array) -> Array:
        return self._scale.unlearnt(y)

    @property
    def _scale(self) -> heads.Regression:
        return heads.Regression(transform=self.transform, offset=self.offset)

    def finish(self, svm: Any) -> None:
        own = {"has_floor": self.has_floor, "transform": self.transform, "offset": self.offset}
        head = replace(svm.__model__.head, **own)
        svm.__model__ = replace(svm.__model__, head=head)

    def answers(self, head: Any, outputs: Floats, truth: Array | None = None) -> Answers:
        predicted = head.answers(outputs)
        return Answers(predicted, truth=truth, ends=head.ends(predicted) if head.interval else None)

    def trivial(self, truth: Array, weights: Floats | None, metric: str = "") -> Answers:
        constant = np.average(truth, weights=weights)
        if "absolute" in metric or "pinball" in metric or metric == "coverage":
            level = 0.5 if "absolute" in metric else self.quantile
            constant = np.quantile(truth, level, weights=weights, method="inverted_cdf")
        return Answers(np.full(len(truth), constant), truth=truth, weights=weights)

    def columns(self, answers: Answers) -> list[Column]:
        ends = () if answers.ends is None else zip(("lower", "upper"), answers.ends.T, strict=True)
        return [("prediction", answers.predicted), *ends]

    def priority(self, answers: Answers) -> Floats:
        return answers.predicted

    def facts(self, answers: Answers, data: Dataset | None, model: Predictor) -> dict[str, Any]:
        facts = super().facts(answers, data, model)
        if answers.ends is None or answers.truth is None:
            return facts
        return facts | {"share_in_interval": share_in_interval(answers)}


def share_in_interval(answers: Any) -> float:
    is_held = (answers.ends[:, 0] <= answers.truth) & (answers.truth <= answers.ends[:, 1])
    return float(np.average(is_held, weights=answers.weights))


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
