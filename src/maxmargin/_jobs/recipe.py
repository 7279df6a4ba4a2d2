"""Builds the estimator that the flags describe."""

import math
import re
import sys
from contextlib import suppress
from typing import Any

import typer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from maxmargin._caller import warn
from maxmargin._data.encoder import TableEncoder
from maxmargin._estimators.classification import SVC, LinearSVC
from maxmargin._estimators.sgd import SGDSVC
from maxmargin._jobs.inputs.tables import not_features, resolve
from maxmargin._jobs.options import Columns, Recipe
from maxmargin._jobs.wording import refuse_flags
from maxmargin._kernels.formula import KERNEL_PARAMETERS
from maxmargin._model.source import set_source

_FLAGS = {"C": "-C", "n_jobs": "--jobs", "max_iter": "--epochs", "random_state": "--seed"}


def build_estimator(recipe: Recipe) -> Any:
    """Return the unfitted classifier, or raise a usage error."""
    if (recipe.C is not None) + recipe.hard_margin + recipe.tune > 1:
        raise typer.BadParameter(
            "-C, --hard-margin and --tune exclude each other. Give one of them."
        )
    if recipe.solver == "sgd":
        refuse_flags({"--probability": recipe.probability or None}, "does not work with sgd")
    parameters = {
        "C": math.inf if recipe.hard_margin else recipe.C,
        "loss": recipe.loss,
        "margin": recipe.margin,
        "smoothing": recipe.smoothing,
        "multi_class": recipe.multi_class,
        "class_weight": recipe.class_weight,
        "probability": recipe.probability or None,
        "tol": recipe.tol,
        "max_time": recipe.max_time,
        "random_state": recipe.seed,
        "n_jobs": recipe.jobs,
    }
    given: dict[str, Any] = given_only(parameters) | {"verbose": sys.stderr.isatty()}
    descent = {
        "--learning-rate": recipe.learning_rate,
        "--batch-size": recipe.batch_size,
        "--epochs": recipe.epochs,
    }
    if recipe.solver != "sgd":
        refuse_flags(descent, "applies only to --solver sgd")
    if recipe.kernel not in (None, "linear"):
        estimator: Any = SVC(**given, **_kernel_parameters(recipe))
    else:
        shape = {"--gamma": recipe.gamma, "--degree": recipe.degree, "--coef0": recipe.coef0}
        refuse_flags(shape, "needs --kernel rbf, poly or sigmoid")
        if recipe.solver == "sgd":
            estimator = SGDSVC(**given, **_descent_parameters(recipe))
        else:
            estimator = LinearSVC(**given, **given_only({"solver": recipe.solver}))
    return checked(estimator)


def checked(estimator: Any) -> Any:
    try:
        estimator.__validate__()
    except ValueError as error:
        message = re.sub(r"^(\w+) of \w+ must be (None or )?", _as_flag, str(error))
        raise typer.BadParameter(message.replace("math.inf", "inf")) from None
    return estimator


def _as_flag(match: re.Match[str]) -> str:
    return _FLAGS.get(match[1], "--" + match[1].replace("_", "-")) + " must be "


def _kernel_parameters(recipe: Recipe) -> dict[str, Any]:
    if recipe.solver not in (None, "auto"):
        refuse_flags({"--solver": recipe.solver}, "applies only to the linear kernel")
    for name in ("degree", "coef0"):
        if getattr(recipe, name) is not None and name not in KERNEL_PARAMETERS[str(recipe.kernel)]:
            warn(f"--{name} has no effect on --kernel {recipe.kernel}. Leave it out.")
    gamma: str | float | None = recipe.gamma
    with suppress(ValueError):  # A word is for the estimator to judge.
        gamma = float(recipe.gamma or "")
    return given_only(
        {"kernel": recipe.kernel, "gamma": gamma, "degree": recipe.degree, "coef0": recipe.coef0}
    )


def _descent_parameters(recipe: Recipe) -> dict[str, Any]:
    parameters = given_only({"learning_rate": recipe.learning_rate, "max_iter": recipe.epochs})
    if recipe.batch_size is None:
        return parameters
    if recipe.batch_size != "all" and not recipe.batch_size.isdecimal():
        raise typer.BadParameter("give a number of rows, or 'all'.", param_hint="--batch-size")
    return parameters | {
        "batch_size": None if recipe.batch_size == "all" else int(recipe.batch_size)
    }


def given_only(parameters: dict[str, Any]) -> dict[str, Any]:
    """Leave out the flags that were not given, so that the estimator's defaults apply."""
    return {
        name: str(value) if isinstance(value, str) else value
        for name, value in parameters.items()
        if value is not None
    }


def assemble(preparation: Any, svm: Any, n_features: int, source: dict[str, Any]) -> Any:
    """Return the whole model. It can read files already, though its SVM is still to be fitted."""
    model = svm if preparation is None else Pipeline([("prepare", preparation), ("svm", svm)])
    svm.n_features_in_ = n_features
    set_source(model, source)
    return model


def build_preparation(recipe: Recipe, columns: Columns, source: dict[str, Any]) -> Any:
    """Return the transformer that goes in front of the estimator, if any does."""
    if source["format"] != "table":
        return MaxAbsScaler() if recipe.scale else None
    roles: dict[str, Any] = {}
    for role in ("numeric", "categorical", "text", "drop"):
        names = [
            resolve(wanted, source["columns"], f"--{role}")
            for wanted in getattr(columns, role) or ()
        ]
        if role != "categorical" and (taken := set(names) & set(not_features(source))):
            raise typer.BadParameter(f'"{taken.pop()}" is not a feature.', param_hint=f"--{role}")
        roles[role] = [name for name in names if name not in not_features(source)] or None
    return TableEncoder(**roles, scale=recipe.scale is not False)
