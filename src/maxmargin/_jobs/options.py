"""What a job is asked to do, as plain values. None means that an option was not given."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from difflib import get_close_matches
from enum import EnumType, StrEnum
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar, get_args

from maxmargin._caller import option
from maxmargin.errors import _UsageError

Options = TypeVar("Options")


class Task(StrEnum):
    classify = "classify"
    regress = "regress"
    anomaly = "anomaly"
    multilabel = "multilabel"
    rank = "rank"


class Format(StrEnum):
    svmlight = "svmlight"
    table = "table"
    csv = "csv"
    tsv = "tsv"
    xlsx = "xlsx"
    parquet = "parquet"
    jsonl = "jsonl"
    arff = "arff"
    conll = "conll"


class Runtime(StrEnum):
    libsvm = "libsvm"
    liblinear = "liblinear"
    onnx = "onnx"
    c = "c"


class Precision(StrEnum):
    float64 = "float64"
    float32 = "float32"


class Loss(StrEnum):
    hinge = "hinge"
    squared_hinge = "squared_hinge"
    smooth_hinge = "smooth_hinge"
    epsilon_insensitive = "epsilon_insensitive"
    squared_epsilon_insensitive = "squared_epsilon_insensitive"


class Penalty(StrEnum):
    l2 = "l2"
    l1 = "l1"
    elasticnet = "elasticnet"


class MultiClass(StrEnum):
    ovr = "ovr"
    ovo = "ovo"
    crammer_singer = "crammer_singer"
    weston_watkins = "weston_watkins"


class Kernel(StrEnum):
    linear = "linear"
    rbf = "rbf"
    poly = "poly"
    sigmoid = "sigmoid"
    laplacian = "laplacian"
    chi2 = "chi2"
    intersection = "intersection"
    tanimoto = "tanimoto"


class Transform(StrEnum):
    none = "none"
    sqrt = "sqrt"
    log = "log"


class Solver(StrEnum):
    auto = "auto"
    newton = "newton"
    coordinate = "coordinate"
    sgd = "sgd"


class ClassWeight(StrEnum):
    balanced = "balanced"


class ClassPrior(StrEnum):
    weighted = "weighted"
    observed = "observed"


@dataclass(frozen=True)
class Reading:
    """How to read data files."""

    format: Format | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    missing: list[str] | None = None
    skip_rows: int | None = None
    max_features: int | None = None
    zero_based: bool | None = None


@dataclass(frozen=True)
class Columns:
    """What a table's columns are for. Each is a name, a position counted from 1, or `last`."""

    target: list[str] | None = None  # Several are the labels of a multilabel task.
    weight: str | None = None
    sequence: str | None = None
    group: str | None = None
    time: str | None = None
    numeric: list[str] | None = None
    categorical: list[str] | None = None
    text: list[str] | None = None
    drop: list[str] | None = None
    day_first: bool | None = None
    ignore_case: bool | None = None

    @property
    def one_target(self) -> str | None:
        if len(self.target or ()) > 1:
            raise _UsageError(f"a tagger has one {option('target')}. Give only one.")
        return self.target[0] if self.target else None


@dataclass(frozen=True)
class Goal:
    """What is sought, and how that is judged."""

    task: Task | None = None
    positive: str | None = None
    normal: str | None = None
    metric: str | None = None
    cv: int | None = None
    holdout: float | None = None
    tune: bool = False
    auto: bool = False
    min_recall: float | None = None
    min_precision: float | None = None

    @property
    def has_threshold(self) -> bool:
        return self.min_recall is not None or self.min_precision is not None


@dataclass(frozen=True)
class Recipe:
    """The model to train."""

    scale: bool | None = None
    ranks: bool | None = None
    transform: Transform | None = None
    floor: bool | None = None
    interval: float | None = None
    sample: int | None = None
    kernel: Kernel | None = None
    loss: Loss | None = None
    penalty: Penalty | None = None
    l1_ratio: float | None = None
    class_weight: ClassWeight | None = None
    C: float | None = None
    gamma: float | str | tuple[float, ...] | None = None
    nu: float | None = None
    hard_margin: bool = False
    margin: float | None = None
    smoothing: float | None = None
    epsilon: float | None = None
    quantile: float | None = None
    multi_class: MultiClass | None = None
    max_support: int | None = None
    degree: int | None = None
    coef0: float | None = None
    probability: bool = False
    class_prior: ClassPrior | None = None
    solver: Solver | None = None
    tol: float | None = None
    max_time: float | None = None
    seed: int | None = None
    jobs: int | None = None
    device: str | None = None
    learning_rate: float | None = None
    batch_size: int | str | None = None
    epochs: int | None = None


@dataclass(frozen=True)
class Results:
    out: Path | None = None
    report: Path | None = None


@dataclass(frozen=True)
class TrainingJob:
    data: list[Any]  # paths, or one frame
    test: Any
    reading: Reading
    columns: Columns
    goal: Goal
    recipe: Recipe
    results: Results
    scheduler: str | None
    verbose: bool
    respell: Callable[[str], str] = str  # the options that a report names

    @classmethod
    def of(cls, data: list[Any], options: Mapping[str, Any], verbose: bool) -> "TrainingJob":
        require_known(options, [*names_of(*_PARTS), "test", "scheduler"])
        parts: list[Any] = [gather(kind, options) for kind in _PARTS]
        reading, columns, goal, recipe, results = parts
        test, scheduler = options.get("test"), options.get("scheduler")
        return cls(data, test, reading, columns, goal, recipe, results, scheduler, verbose)


_PARTS = (Reading, Columns, Goal, Recipe, Results)
_SHARE = "above 0 and at most 1", lambda value: 0 < value <= 1
_BOUNDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "cv": ("at least 2", lambda value: value >= 2),
    "holdout": ("between 0 and 1, such as 0.2", lambda value: 0 < value < 1),
    "interval": ("between 0 and 1, such as 0.9", lambda value: 0 < value < 1),
    "sample": ("at least 2", lambda value: value >= 2),
    "min_recall": _SHARE,
    "min_precision": _SHARE,
    "seed": (f"from 0 to {2**32 - 1}", lambda value: 0 <= value < 2**32),
    "max_features": (f"from 1 to {2**31 - 2}", lambda value: 1 <= value <= 2**31 - 2),
}


def names_of(*kinds: Any) -> list[str]:
    return [field.name for kind in kinds for field in fields(kind)]


NAMES = frozenset([*names_of(*_PARTS), "test", "scheduler", "keep", "top", "explain"])


def require_known(options: Mapping[str, Any], names: list[str]) -> None:
    for name in sorted(set(options) - set(names)):
        alike = get_close_matches(name, names, n=1)
        mend = f"Did you mean {alike[0]}?" if alike else f"The options are {', '.join(names)}."
        raise TypeError(f"There is no option {name!r}. {mend}")


def gather(kind: type[Options], options: Mapping[str, Any]) -> Options:
    """Pick out one kind's options, and check their types."""
    own = {field.name: field.type for field in fields(kind)}  # type: ignore[arg-type]
    given = {name: options[name] for name in own if options.get(name) is not None}
    checked = {name: _typed(name, value, own[name]) for name, value in given.items()}
    for name, (wanted, accepts) in _BOUNDS.items():
        if name in checked and not accepts(checked[name]):
            raise _UsageError(f"{option(name)} must be {wanted}, not {checked[name]!r}.")
    return kind(**checked)


def _typed(name: str, value: Any, annotation: Any) -> Any:
    kinds = get_args(annotation) or (annotation,)
    is_flag, wanted = isinstance(value, bool), "text"
    if isinstance(choices := kinds[0], EnumType):
        names = [str(choice) for choice in choices]  # type: ignore[var-annotated]
        if isinstance(value, str) and value in names:
            return choices(value)
        wanted = " or ".join(map(repr, names))
    elif list[str] in kinds:
        return [str(item) for item in ([value] if isinstance(value, str | Real) else value)] or None
    elif tuple[float, ...] in kinds and (numbers := _numbers(value)):
        return numbers
    elif Path in kinds and isinstance(value, str | os.PathLike):
        return Path(value)
    elif bool in kinds and is_flag:
        return value
    elif int in kinds and isinstance(value, Integral) and not is_flag:
        return int(value)
    elif float in kinds and isinstance(value, Real) and not is_flag:
        return float(value)
    elif str in kinds and isinstance(value, str | Real):
        return str(value)
    else:
        texts = {bool: "True or False", int: "a whole number", float: "a number", Path: "a path"}
        wanted = texts.get(kinds[0], wanted)
    raise _UsageError(f"{option(name)} must be {wanted}, not {value!r}.")


def _numbers(value: Any) -> tuple[float, ...] | None:
    """Read a list of numbers, or a text that parts them by commas."""
    with suppress(TypeError, ValueError):
        if not isinstance(value, str):
            return tuple(map(float, value))
        if "," in value:
            return tuple(map(float, value.removesuffix(",").split(",")))
    return None


def refuse(options: Mapping[str, Any], reason: str) -> None:
    """Raise a usage error if any of these options, which would have no effect, was given."""
    for name, value in options.items():
        if value is not None:
            raise _UsageError(f"{option(name)} {reason}. Leave it out.")


def given(options: Any, *names: str) -> dict[str, Any]:
    """Return those of these options, or of all, that are not at their defaults."""
    own = (field for field in fields(options) if field.name in names or not names)
    values = {field.name: (getattr(options, field.name), field.default) for field in own}
    return {name: value for name, (value, default) in values.items() if value is not default}
