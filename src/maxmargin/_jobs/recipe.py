"""Builds the estimator, and what goes in front of it, that the options describe."""

import inspect
import math
from contextlib import suppress
from typing import Any

from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from maxmargin._caller import option, warn
from maxmargin._data.encoder import TableEncoder
from maxmargin._estimators.classification import SVC, LinearSVC, NuSVC
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.ranking import RankSVM
from maxmargin._estimators.regression import SVR, LinearSVR, NuSVR
from maxmargin._estimators.sgd import SGDSVC
from maxmargin._estimators.structured import StructuredSVM
from maxmargin._fitting.class_plans import JOINT_LOSSES
from maxmargin._fitting.numbers import Numbers
from maxmargin._jobs.inputs.columns import resolve
from maxmargin._jobs.inputs.dataset import Dataset, not_features
from maxmargin._jobs.options import Columns, Recipe, given, refuse
from maxmargin._jobs.tasks.anomaly import ANOMALY_SHARE, Anomaly
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._jobs.units import cost_unit, unscaled_l1_ratio
from maxmargin._kernels.formula import KERNELS
from maxmargin._model.source import Source
from maxmargin.errors import _ParameterError, _UsageError

# Any other option has its parameter's name.
_PARAMETERS = {"jobs": "n_jobs", "epochs": "max_iter", "seed": "random_state", "hard_margin": "C"}
_OF_THE_JOB = "scale", "ranks", "transform", "floor", "interval", "sample"
_OPTIONS = {"n_jobs": "jobs", "max_iter": "epochs", "random_state": "seed"}


def build_estimator(task: type[Task], recipe: Recipe, target_scale: float = 1.0) -> Any:
    """Return the unfitted SVM, or raise a usage error.

    Scaling a target by 1 / s is the same problem as multiplying C and epsilon by s. That way the
    model, its proof and its exports are all in the target's own units.
    """
    kind, options = _kind(task, recipe), given(recipe)
    _refuse_idle(task, kind, recipe)
    taken, parameters = inspect.signature(kind).parameters, {}
    for name, value in options.items():
        if (parameter := _PARAMETERS.get(name, name)) in taken:
            parameters[parameter] = _value(name, value)
        elif name not in _OF_THE_JOB and value not in ("linear", "auto", "sgd", "cpu", "l2"):
            where = f"beside {option('nu')}" if "nu" in options and task is not Anomaly else ""
            where = "with sgd" if kind is SGDSVC else where
            refuse({name: value}, f"does not apply to {task.noun} {where}".strip())
    defaults = {
        "nu": ANOMALY_SHARE if task is Anomaly else None,
        "kernel": "linear" if kind in (NuSVC, NuSVR) else None,
        "epsilon": 0.0 if "quantile" in options else None,  # A tube would blur the quantile.
    }
    defaults = {name: value for name, value in defaults.items() if value is not None}
    estimator = _checked(kind(**defaults | parameters))
    if task is Regression:
        estimator.C *= cost_unit(recipe, target_scale)
        if recipe.penalty == "elasticnet":
            estimator.l1_ratio = unscaled_l1_ratio(recipe, target_scale)
        if recipe.epsilon is None and hasattr(estimator, "epsilon"):
            estimator.epsilon *= target_scale
    return estimator


def build_preparation(
    task: type[Task] | None, recipe: Recipe, columns: Columns, source: Source, is_auto: bool = False
) -> Any:
    """Return the transformer that goes in front of the estimator, if any does."""
    if source["format"] == "conll":
        refuse(given(recipe, "scale"), "applies only to numbers")
    if source["format"] != "table":
        refuse({"ranks": recipe.ranks or None}, "applies only to tables")
        # Among anomalies, a feature's largest value is likely to be one of them.
        scaler = StandardScaler(with_mean=False) if task is Anomaly else MaxAbsScaler()
        return scaler if recipe.scale else None
    roles: dict[str, Any] = {}
    for role in ("numeric", "categorical", "text", "drop"):
        names = [resolve(name, source["columns"], role) for name in getattr(columns, role) or ()]
        taken = set(names) & set(not_features(source))
        if role == "numeric" and task is Regression:
            taken.discard(source["target"])
        if role != "categorical" and taken:
            raise _UsageError(f'{option(role)}: "{taken.pop()}" is not a feature.')
        roles[role] = [name for name in names if name not in not_features(source)] or None
    spelling: dict[str, Any] = {name: source.get(name) for name in ("missing", "decimal")}
    spelling |= given(columns, "day_first", "ignore_case")
    if counts_from_zero := KERNELS[recipe.kernel or "linear"].counts_from_zero:
        kernel = option("kernel", str(recipe.kernel))
        refuse({"scale": recipe.scale or None}, f"would move the zeros that {kernel} counts from")
    rivals = {
        "an anomaly model": task is Anomaly,
        option("kernel", str(recipe.kernel)): counts_from_zero,
        option("scale", False): recipe.scale is False,
    }
    for rival in filter(rivals.get, rivals):
        refuse({"ranks": recipe.ranks or None}, f"does not go with {rival}")
    return TableEncoder(
        **roles,
        **spelling,
        scale=recipe.scale is not False and not counts_from_zero,
        extrapolate=follows_trends(task, recipe) and not is_auto,
        ranks=bool(recipe.ranks),
        novelty=task is Anomaly,
    )


def follows_trends(task: type[Task] | None, recipe: Recipe) -> bool:
    """A line carries a trend on. To a kernel, a later row would be far from all that it knows."""
    return task is not Anomaly and recipe.kernel in (None, "linear") and not recipe.ranks


def source_for(task: Task, recipe: Recipe, data: Dataset) -> Source:
    """Return all that the model will remember of its job."""
    source = data.source | task.remembered
    if isinstance(task, Regression) and scales_target(recipe, source):
        learnt = Numbers.of(task.learnt(data.y), data.weights, len(data))
        source["target_scale"] = learnt.tally().deviation or 1.0
    return source


def scales_target(recipe: Recipe, source: Source) -> bool:
    return source["format"] == "table" if recipe.scale is None else recipe.scale


def _kind(task: type[Task], recipe: Recipe) -> Any:
    is_linear = recipe.kernel in (None, "linear")
    if task is Tagging:
        return StructuredSVM
    if task is Anomaly:
        return OneClassSVM
    if task is Ranking:
        return RankSVM
    if task is Multilabel:
        return LinearSVC if is_linear else SVC
    if task is Regression:
        return NuSVR if recipe.nu is not None else LinearSVR if is_linear else SVR
    if recipe.nu is not None:
        return NuSVC
    return (SGDSVC if recipe.solver == "sgd" else LinearSVC) if is_linear else SVC


def _refuse_idle(task: type[Task], kind: Any, recipe: Recipe) -> None:
    """Refuse the options that this kind of estimator would take, but that would do nothing."""
    if recipe.C is not None and recipe.hard_margin:
        raise _UsageError(f"{option('C')} and {option('hard_margin')} exclude each other.")
    if recipe.multi_class in JOINT_LOSSES and recipe.loss != "hinge":
        joint = option("multi_class", str(recipe.multi_class))
        refuse(given(recipe, "loss"), f"does not go with {joint}, which is a hinge loss itself")
    if task is Multilabel:
        idle = given(recipe, "probability", "class_prior", "multi_class", "nu")
        refuse(
            idle | ({"solver": "sgd"} if recipe.solver == "sgd" else {}),
            f"does not apply to {task.noun}",
        )
    if kind not in (LinearSVC, LinearSVR) and recipe.penalty not in (None, "l2"):
        refuse(given(recipe, "penalty"), "applies only to the usual linear models")
    if recipe.penalty != "elasticnet":
        refuse(given(recipe, "l1_ratio"), f"needs {option('penalty', 'elasticnet')}")
    if task is not Regression:
        refuse(given(recipe, "floor", "transform", "interval"), f"does not apply to {task.noun}")
    if task in (Tagging, Ranking):
        refuse(given(recipe, "sample"), f"does not apply to {task.noun}")
    if task in (Regression, Tagging, Ranking):
        refuse(given(recipe, "hard_margin"), f"does not apply to {task.noun}")
    if kind is not SGDSVC:
        descent = given(recipe, "learning_rate", "batch_size", "epochs")
        refuse(descent, f"applies only to {option('solver', 'sgd')}")
    if kind not in (LinearSVC, LinearSVR, SGDSVC) and recipe.solver not in (None, "auto"):
        refuse(given(recipe, "solver"), "applies only to the usual linear models")
    kernel = recipe.kernel or ("rbf" if task is Anomaly else "linear")
    if kernel == "linear":
        idle = given(recipe, "gamma", "degree", "coef0", "max_support")
        refuse(idle, f"needs another {option('kernel')}")
    for name in given(recipe, "gamma", "degree", "coef0"):
        if name not in KERNELS[kernel].parameters:
            warn(f"{option(name)} has no effect on {option('kernel', str(kernel))}. Leave it out.")


def _value(name: str, value: Any) -> Any:
    if name == "hard_margin":
        return math.inf
    if name == "batch_size" and isinstance(value, str):
        if value != "all" and not value.isdecimal():
            raise _UsageError(f"{option(name)} must be a number of rows, or 'all'.")
        return None if value == "all" else int(value)
    if name == "gamma" and not isinstance(value, tuple):
        with suppress(ValueError):  # A word is for the estimator to judge.
            return float(value)
    return str(value) if isinstance(value, str) else value


def _checked(estimator: Any) -> Any:
    try:
        estimator.__validate__()
    except _ParameterError as error:
        _, name, wanted, value = error.args
        wanted = wanted.removeprefix("None or ").replace("math.inf", "inf")
        named = option(_OPTIONS.get(name, name))
        raise _UsageError(f"{named} must be {wanted}, not {value!r}.") from None
    except ValueError as error:
        raise _UsageError(str(error)) from None
    return estimator
