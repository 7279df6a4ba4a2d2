"""Looks inside pipelines and searches, and cuts their input into folds."""

from typing import Any

import scipy.sparse
from sklearn.pipeline import Pipeline

from maxmargin._types import Array, Data


def final_step(model: Any) -> Any:
    """Return the SVM itself, from inside any search and pipeline."""
    model = getattr(model, "best_estimator_", model)
    return model[-1] if isinstance(model, Pipeline) else model


def preparation_of(model: Any) -> Pipeline | None:
    """Return the steps that come before the SVM, if there are any."""
    model = getattr(model, "best_estimator_", model)
    return model[:-1] if isinstance(model, Pipeline) and len(model) > 1 else None


def take_rows(data: Data, rows: Array) -> Data:
    if data is None:
        return None
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if scipy.sparse.issparse(data):
        return data.tocsr()[rows]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]
