"""Builds the estimator that the flags describe."""

import math
import sys
from typing import Any

import typer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from maxmargin._cli.options import Recipe
from maxmargin._estimators.linear import LinearSVC


def build_estimator(recipe: Recipe) -> Any:
    """Return the unfitted classifier, or raise a usage error."""
    if recipe.hard_margin and recipe.C is not None:
        raise typer.BadParameter("-C and --hard-margin exclude each other. Give one of them.")
    parameters = {
        "C": math.inf if recipe.hard_margin else recipe.C,
        "loss": recipe.loss,
        "margin": recipe.margin,
        "smoothing": recipe.smoothing,
        "multi_class": recipe.multi_class,
        "class_weight": recipe.class_weight,
        "solver": recipe.solver,
        "tol": recipe.tol,
        "max_time": recipe.max_time,
        "random_state": recipe.seed,
        "n_jobs": recipe.jobs,
    }
    given = {
        name: str(value) if isinstance(value, str) else value
        for name, value in parameters.items()
        if value is not None
    }
    estimator = LinearSVC(**given, verbose=sys.stderr.isatty())  # type: ignore[arg-type]
    try:
        estimator._check_parameters()
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return estimator


def with_preparation(estimator: Any, recipe: Recipe) -> Any:
    """Put whatever prepares the features in front of the estimator."""
    if recipe.scale:
        return Pipeline([("scale", MaxAbsScaler()), ("svm", estimator)])
    return estimator
