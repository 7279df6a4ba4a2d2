"""Whole jobs: one `--auto` command each, scored on a test file or on every fifth row."""

import io
import json
import lzma
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_files
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import get_scorer

import maxmargin
from benchmarks import datasets, tables
from maxmargin._caller import flag


def _lines(file: str) -> list[bytes]:
    raw = datasets.path(file).read_bytes()
    lines = (lzma.decompress(raw) if file.endswith(".xz") else raw).splitlines(keepends=True)
    return [line for line in lines if line.strip()]


@dataclass(frozen=True)
class Job:
    name: str
    file: str
    options: dict[str, Any]
    metric: str
    n_rows: int | None = None  # the first so many

    def write(self, folder: Path) -> tuple[Path, Path]:
        """Return the files to train on and to test on."""
        name, lines = self.file.removesuffix(".xz"), _lines(self.file)
        header, rows = (lines[:1], lines[1:]) if name.endswith(".csv") else ([], lines)
        rows = rows[: self.n_rows]
        if ".train." in name:
            held_out = _lines(self.file.replace(".train.", ".test."))
        else:
            held_out = rows[4::5]
            del rows[4::5]
        (training := folder / f"train.{name}").write_bytes(b"".join(header + rows))
        (test := folder / f"test.{name}").write_bytes(b"".join(header + held_out))
        return training, test


_IDS = ["PassengerId", "Name", "Ticket", "Cabin"]
_NUMBERS = {"task": "regress"}
_BANK = {"target": "y", "drop": ["duration"]}
# `auto` was developed on these, and then tried on the others.
DEVELOPED_ON = [
    Job("adult", "adult.data.xz", {"target": "last"}, "roc_auc"),
    Job("bank", "bank.csv", _BANK, "roc_auc"),
    Job("california", "california_housing.csv.xz", {"target": "median_house_value"}, "r2"),
    Job("covtype", "covtype_sample.csv.xz", {"target": "last"}, "accuracy", 40_000),
    Job("abalone", "abalone.csv.xz", {"target": "rings", **_NUMBERS}, "r2"),
    Job("letter_scale", "letter_scale.train.svm.xz", {}, "accuracy"),
    Job("kin8nm", "kin8nm.svm.xz", {}, "r2"),
    Job("mammography", "mammography.svm.xz", {}, "roc_auc"),
]
OTHERS = [
    Job("titanic", "titanic.csv", {"target": "Survived", "drop": _IDS}, "accuracy"),
    Job("bank-full", "bank-full.csv.xz", _BANK, "roc_auc"),
    Job("cpusmall", "cpusmall.svm.xz", _NUMBERS, "r2"),
    Job("protein", "protein.svm.xz", {}, "r2"),
    Job("satimage", "satimage.train.svm.xz", {}, "accuracy"),
    Job("ijcnn1", "ijcnn1.train.svm.xz", {}, "roc_auc"),
    Job("thyroid", "thyroid.svm.xz", {"task": "anomaly"}, "roc_auc"),
]
JOBS = DEVELOPED_ON + OTHERS


def _command(*words: Any) -> bytes:
    command = [sys.executable, "-m", "maxmargin", *words]
    return subprocess.run(command, capture_output=True, check=True).stdout


def _raw(job: Job, files: tuple[Path, Path]) -> list:
    """Return X and y of each file, with categories as such."""
    if job.file.endswith(".svm.xz"):
        loaded = load_svmlight_files(files)
        return [own.toarray() if k % 2 == 0 else own for k, own in enumerate(loaded)]
    frames = [maxmargin.read_table(own).drop(job.options.get("drop", [])) for own in files]
    name = job.options["target"].replace("last", frames[0].columns[-1])
    coded = pl.col(pl.String).fill_null("").cast(pl.Categorical)
    return [own for f in frames for own in (f.drop(name).with_columns(coded), f[name].to_numpy())]


def _boosting(job: Job, X, y, X_test, y_test) -> str:
    if job.options.get("task") == "anomaly":
        return ""
    kind = HistGradientBoostingRegressor if job.metric == "r2" else HistGradientBoostingClassifier
    return f"{get_scorer(job.metric)(kind(random_state=0).fit(X, y), X_test, y_test):.3f}"


def _held(answers: pl.DataFrame, y: np.ndarray) -> str:
    """Return the share of targets within their intervals: of all, and in the worst third."""
    if "lower" not in answers.columns:
        return ""
    is_held = (answers["lower"].to_numpy() <= y) & (y <= answers["upper"].to_numpy())
    thirds = np.array_split(answers["prediction"].arg_sort().to_numpy(), 3)
    return f"{is_held.mean():.1%}, {min(is_held[own].mean() for own in thirds):.1%}"


def _row(job: Job, folder: Path) -> None:
    flags, model = [], folder / "model"
    for name, values in job.options.items():
        for value in values if isinstance(values, list) else [values]:
            flags += [flag(name), value]
    training, test = files = job.write(folder)
    train = partial(_command, "train", training, "--json", *flags)
    plain, started = json.loads(train("--test", test)), time.perf_counter()
    auto = json.loads(train("--auto", "--out", model))
    seconds = time.perf_counter() - started
    tested = json.loads(_command("evaluate", model, test, "--json"))
    raw, chosen = _raw(job, files), auto["chosen"]
    kind = [chosen["kernel"], *(f"`{flag(n)}`" for n in ("sample", "max_support") if n in chosen)]
    tables.row(
        job.name, f"`{job.metric}`", f"{plain['metrics'][job.metric]:.3f}",
        f"{tested['metrics'][job.metric]:.3f}", _boosting(job, *raw),
        "{:.3f} to {:.3f}".format(*auto["intervals"][job.metric]),
        _held(pl.read_csv(io.BytesIO(_command("predict", model, test))), raw[3]), ", ".join(kind),
        f"{seconds:.0f}",
    )  # fmt: skip


def run(chosen: Callable, cap: float) -> None:
    for jobs in (DEVELOPED_ON, OTHERS):
        tables.header(
            "job", "metric", "the default", "`--auto`", "boosting", "it expected",
            "in its intervals", "it chose", "seconds",
        )  # fmt: skip
        for job in jobs:
            with tempfile.TemporaryDirectory() as folder:
                _row(job, Path(folder))
