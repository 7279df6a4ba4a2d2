"""Looks inside pipelines and searches, and cuts their input into folds."""

import copy
from contextlib import suppress
from itertools import pairwise
from typing import Any

import scipy.sparse
from sklearn.pipeline import Pipeline

from maxmargin._types import Array, Data


def final_step(model: Any) -> Any:
    """Return the SVM itself, from inside any search and pipelines."""
    model = getattr(model, "best_estimator_", model)
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def with_final_step(model: Any, step: Any) -> Any:
    """Return the model with another last step. The steps before it are shared."""
    if not isinstance(model, Pipeline):
        return step
    (name, last), changed = model.steps[-1], copy.copy(model)
    changed.steps = [*model.steps[:-1], (name, with_final_step(last, step))]
    return changed


def final_prefix(model: Any) -> str:
    """Return what goes before the name of a parameter of the last step."""
    return f"{model.steps[-1][0]}__{final_prefix(model[-1])}" if isinstance(model, Pipeline) else ""


def preparation_of(model: Any) -> Pipeline | None:
    """Return the steps that new rows pass through before the SVM, if there are any."""
    model, steps = getattr(model, "best_estimator_", model), []
    while isinstance(model, Pipeline):
        # imbalanced-learn's samplers act only in training.
        steps += [step for _, step in model.steps[:-1] if not hasattr(step, "fit_resample")]
        model = getattr(model[-1], "best_estimator_", model[-1])
    return Pipeline([(str(k), step) for k, step in enumerate(steps)]) if steps else None


def with_arrays_inside(pipeline: Pipeline) -> Pipeline:
    """A step that was fitted on an array must get one, whatever `transform_output` is by then."""
    steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
    for step, later in pairwise(steps):
        takes_array = hasattr(later, "n_features_in_") and not hasattr(later, "feature_names_in_")
        if takes_array and hasattr(step, "set_output"):
            with suppress(ValueError):  # A branch that makes no frames can't be told not to.
                step.set_output(transform="default")
    return pipeline


def take_rows(data: Data, rows: Array) -> Data:
    if data is None:
        return None
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if scipy.sparse.issparse(data):
        return data.tocsr()[rows]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]
