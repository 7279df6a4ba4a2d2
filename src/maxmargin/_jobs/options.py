"""What the commands are asked to do, as plain values."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Format(StrEnum):
    svmlight = "svmlight"
    table = "table"
    csv = "csv"
    tsv = "tsv"
    xlsx = "xlsx"
    parquet = "parquet"
    conll = "conll"


class Runtime(StrEnum):
    libsvm = "libsvm"
    liblinear = "liblinear"
    onnx = "onnx"


class Loss(StrEnum):
    hinge = "hinge"
    squared_hinge = "squared_hinge"
    smooth_hinge = "smooth_hinge"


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


class Solver(StrEnum):
    auto = "auto"
    newton = "newton"
    coordinate = "coordinate"
    sgd = "sgd"


class ClassWeight(StrEnum):
    balanced = "balanced"


@dataclass(frozen=True)
class Reading:
    """How to read data files. None means detect."""

    format: Format | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    max_features: int | None = None


@dataclass(frozen=True)
class Columns:
    """What a table's columns are for. Each is a name, a position counted from 1, or `last`."""

    target: str | None = None
    weight: str | None = None
    sequence: str | None = None
    numeric: list[str] | None = None
    categorical: list[str] | None = None
    text: list[str] | None = None
    drop: list[str] | None = None


@dataclass(frozen=True)
class Recipe:
    """The model to train. None means that the flag was not given."""

    scale: bool | None
    C: float | None
    hard_margin: bool
    tune: bool
    probability: bool
    loss: Loss | None
    margin: float | None
    smoothing: float | None
    multi_class: MultiClass | None
    class_weight: ClassWeight | None
    kernel: Kernel | None
    gamma: str | None
    degree: int | None
    coef0: float | None
    solver: Solver | None
    tol: float | None
    max_time: float | None
    seed: int | None
    jobs: int | None
    learning_rate: float | None
    batch_size: str | None
    epochs: int | None


@dataclass(frozen=True)
class TrainingJob:
    data: list[Path]
    out: Path | None
    cv: int | None
    test: Path | None
    report: Path | None
    as_json: bool
    scheduler: str | None
