"""Whole processes: commands beside their least imports, and first runs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from sklearn.datasets import dump_svmlight_file, load_iris

from benchmarks import tables

PENGUINS = Path(__file__).resolve().parents[1] / "examples" / "penguins.csv"
_FIT = """
import numpy, maxmargin
X = numpy.random.default_rng(0).normal(size=(2000, 20))
maxmargin.{}().fit(X, X[:, 0] > X[:, 1] ** 2)
"""


def _command(text: str) -> list[str]:
    return ["-m", "maxmargin", *(word.format(penguins=PENGUINS) for word in text.split())]


FIRST_RUNS = {
    "the demo": _command("train {penguins} --target sex --cv 5 --report penguins.html"),
    "a `LinearSVC` fit": ["-c", _FIT.format("LinearSVC")],
    "an RBF fit": ["-c", _FIT.format("SVC")],
}
_IRIS = """
from sklearn.datasets import load_iris
from {} import SVC
X, y = load_iris(return_X_y=True)
SVC().fit(X, y).predict(X)
"""
_TRAINING = [
    "train {penguins} --target species --out linear",
    "train {penguins} --target species --kernel rbf --out rbf",
    "train iris.svm --out sparse",
]
_COMMANDS = {
    "importing NumPy and Polars": ["-c", "import numpy, polars"],
    "`--help`": _command("--help"),
    "`inspect`": _command("inspect linear"),
    "`predict`, a table, linear": _command("predict linear {penguins}"),
    "`predict`, a table, RBF": _command("predict rbf {penguins}"),
    "`predict`, svmlight, linear": _command("predict sparse iris.svm"),
}


def seconds_of(arguments: list[str], folder: str, site: str | None = None) -> float:
    """Time Python in a folder, which also holds its compiled code. `site` has another build."""
    variables = {"NUMBA_CACHE_DIR": folder} | ({"PYTHONPATH": site} if site else {})
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | variables, capture_output=True,
        check=True,
    )  # fmt: skip
    return time.perf_counter() - started


def fresh_runs(arguments: list[str], count: int, site: str | None = None) -> list[float]:
    """Time some runs in a new folder, so that the first must compile what the package lacks."""
    with tempfile.TemporaryDirectory() as folder:
        return [seconds_of(arguments, folder, site) for _ in range(count)]


def run(chosen: Callable, cap: float) -> None:
    tables.header("whole process", "seconds", "against the imports")
    with tempfile.TemporaryDirectory() as folder:
        dump_svmlight_file(*load_iris(return_X_y=True), f"{folder}/iris.svm", zero_based=False)
        for text in _TRAINING:
            seconds_of(_command(text), folder)
        runs = [[seconds_of(each, folder) for each in _COMMANDS.values()] for _ in range(8)]
    best = list(map(min, zip(*runs, strict=True)))
    for name, seconds in zip(_COMMANDS, best, strict=True):
        tables.row(name, f"{seconds:.2f}", f"{seconds / best[0]:.1f}x")

    tables.header("whole process", "the first time", "later")
    for name, arguments in FIRST_RUNS.items():
        times = zip(fresh_runs(arguments, 2), fresh_runs(arguments, 2), strict=True)
        tables.row(name, *(f"{min(pair):.1f}" for pair in times))

    tables.header("a new script that fits iris", "seconds", "against scikit-learn's")
    scripts = [["-c", _IRIS.format(module)] for module in ("maxmargin", "sklearn.svm")]
    ours, theirs = map(
        min, zip(*([fresh_runs(own, 1)[0] for own in scripts] for _ in range(8)), strict=True)
    )
    tables.row("maxmargin", f"{ours:.2f}", f"{ours / theirs:.2f}x")
