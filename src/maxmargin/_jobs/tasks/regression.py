"""Predicting a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._data.values import as_numbers
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Recipe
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


def cost_unit(recipe: Recipe, target_scale: float) -> float:
    """Return the estimator's C for a C of 1 on the scaled target.

    The penalty's L1 part grows with the target's scale, and the rest with its square.
    """
    return (1.0 if "squared" in (recipe.loss or "") else target_scale) / _penalty_unit(
        recipe, target_scale
    )


def unscaled_l1_ratio(recipe: Recipe, target_scale: float) -> float:
    """Return the estimator's `l1_ratio` for the recipe's on the scaled target."""
    return min(1.0, _l1_share(recipe) * target_scale / _penalty_unit(recipe, target_scale))


def _penalty_unit(recipe: Recipe, target_scale: float) -> float:
    return _l1_share(recipe) * target_scale + (1 - _l1_share(recipe))


def _l1_share(recipe: Recipe) -> float:
    if recipe.penalty == "elasticnet":
        return 0.5 if recipe.l1_ratio is None else recipe.l1_ratio
    return float(recipe.penalty == "l1")
