"""Memory, growth with the rows, and reading."""

import lzma
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import maxmargin
from benchmarks import datasets, tables
from benchmarks.timing import extra_memory, timed


def _memory_and_growth() -> None:
    tables.header("million rows", "input", "extra memory", "time", "against 100,000 rows")
    X64, y = datasets.gaussian()
    for X in (X64, X64.astype(np.float32)):
        small, large = (
            partial(maxmargin.LinearSVC(loss="hinge").fit, X[:n], y[:n]) for n in (10**5, 10**6)
        )
        extra = extra_memory(lambda large=large: large().converged_, warm_up=small)[0]
        quick, slow = timed(small, bool, warm_up=small), timed(large, bool, warm_up=small)
        share = f"{extra / 1e6:.0f} MB, {extra / X.nbytes:.0%} of the input"
        tables.row(X.dtype, f"{X.nbytes / 1e6:.0f} MB", share, slow, tables.speedup(quick, slow))


def _reading(folder: Path) -> None:
    tables.header("svmlight file", "size", "`read_svmlight`", "scikit-learn", "ratio")
    for name in ("a9a.train", "ijcnn1.train", "kddcup99_10pct"):
        (folder / name).write_bytes(lzma.decompress(datasets.path(f"{name}.svm.xz").read_bytes()))
    dump_svmlight_file(
        *datasets.gaussian(30_000), str(folder / "random, 16 digits"), zero_based=False
    )
    for path in sorted(folder.iterdir()):
        read = partial(maxmargin.read_svmlight, path)
        ours, theirs = timed(read, len, warm_up=read), timed(partial(load_svmlight_file, path), len)
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        tables.row(path.name, size, ours, theirs, tables.speedup(ours, theirs))


def run(chosen: Callable, cap: float) -> None:
    _memory_and_growth()
    with tempfile.TemporaryDirectory() as files:
        _reading(Path(files))
