"""Thins rows, so that each class keeps its share, and rows that weigh nothing go first."""

from dataclasses import replace

import numpy as np

from maxmargin._jobs.folds import even_order
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Recipe
from maxmargin._jobs.tasks.base import Task
from maxmargin._types import Array, Floats


def thinning_order(task: Task, data: Dataset, rng: np.random.Generator) -> Floats:
    """Return a key for each row. The lowest are kept."""
    keys = even_order(task.strata(data), len(data), rng)
    return keys if data.weights is None else keys + (data.weights == 0)


def sample_of(task: Task, data: Dataset, recipe: Recipe, rows: Array | None = None) -> Array:
    """Return the recipe's sample of some rows, or of all. Each class has at least one."""
    rows = np.arange(len(data)) if rows is None else rows
    if not recipe.sample or recipe.sample >= len(rows):
        return rows
    own = replace(data, X=None, written=None).take(rows)
    order = thinning_order(task, own, np.random.default_rng(recipe.seed or 0)).argsort()
    strata = task.strata(own)
    firsts = order[:0] if strata is None else order[np.unique(strata[order], True)[1]]
    return rows[np.union1d(order[: recipe.sample], firsts)]
