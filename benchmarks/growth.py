"""How time and memory grow with the input, and how soon limits take hold. Linux only."""

import gzip
import math
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse

import maxmargin
from benchmarks import tables
from benchmarks.timing import extra_memory
from maxmargin import SVC, LinearSVC, PathSearchCV


def _blobs(n_rows: int, n_features: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes overlap about as much whatever the number of features."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    centres = 2 * rng.normal(size=(n_classes, n_features)) / math.sqrt(n_features)
    return rng.normal(size=(n_rows, n_features)) + centres[y], y


def _measured(model, X, y) -> tuple[float, float]:
    """Return megabytes and seconds."""
    small = 40 * (y.max() + 1)
    extra, seconds, _ = extra_memory(
        lambda: bool(model.fit(X, y)), warm_up=partial(model.fit, X[:small], y[:small])
    )
    return extra / 1e6, seconds


def _growth() -> None:
    tables.header("model", "usual", "ten times the rows", "the features", "the classes")
    for name, model, usual in [
        ("linear, one-vs-rest", LinearSVC(loss="hinge"), (50_000, 50, 5)),
        ("linear, one-vs-one", LinearSVC(loss="hinge", multi_class="ovo"), (50_000, 50, 5)),
        ("RBF, one-vs-one", SVC(cache_size=200), (5000, 50, 5)),
    ]:
        shapes = [usual, *(np.array(usual) * (1 + 9 * np.eye(3, dtype=int)))]
        model.fit(*_blobs(*usual))  # It compiles.
        cells = (_measured(model, *_blobs(*shape)) for shape in shapes)
        name += ": {:,} rows, {} features, {} classes".format(*usual)
        tables.row(name, *(f"{seconds:.2g}, {megabytes:.0f} MB" for megabytes, seconds in cells))


def _refusal(job: Callable[[], object]) -> str:
    try:
        job()
    except ValueError as error:
        return "refused" if "raise the limit" in str(error) else str(error)
    return "trains"


def _limits(folder: Path) -> None:
    def packed(name: str, head: bytes, unit: bytes) -> Path:
        member = gzip.compress(unit * (2**22 // len(unit)))
        (folder / name).write_bytes(gzip.compress(head) + 1024 * member)
        return folder / name

    def fit(model, X, n_classes: int) -> Callable:
        return partial(model.fit, X, np.arange(X.shape[0]) % n_classes)

    cells = np.ones(20), (np.arange(20), np.arange(20) * 6_800_000)
    wide = scipy.sparse.csr_array(cells, (20, 130_000_000))
    read, tall = maxmargin.read_svmlight, np.ones((50_000, 1))
    (folder / "index").write_text("1 200000000:1\n")
    jobs = {
        "50,000 classes": fit(LinearSVC(loss="hinge"), tall, 50_000),
        "5,000 classes, one-vs-one": fit(SVC(), tall, 5000),
        "20 classes of 130,000,000 features": fit(LinearSVC(loss="hinge"), wide, 20),
        "2 classes of them, linear": fit(LinearSVC(loss="hinge"), wide, 2),
        "2 classes of them, RBF": fit(SVC(), wide, 2),
        "the index 200,000,000": partial(read, folder / "index"),
        "a line of 4 GB in gzip, as svmlight": partial(read, packed("a", b"1", b" 1:1")),
        "the same as CSV": partial(maxmargin.read_table, packed("b", b"1", b",1")),
        "4 GB of rows in 6 MB of gzip, as svmlight": partial(read, packed("c", b"", b"1 1:1\n")),
        "the same rows as CSV": partial(maxmargin.read_table, packed("d", b"", b"1,1\n")),
    }
    tables.header("input", "result", "seconds", "extra memory")
    for name, job in jobs.items():
        extra, seconds, result = extra_memory(partial(_refusal, job), partial(_refusal, job))
        tables.row(name, result, f"{seconds:.2f}", f"{extra / 1e6:.0f} MB")


def _overrun(model, X, y, is_interrupted: bool) -> float:
    """Return how long after one second the fit ends."""
    model.set_params(max_time=None if is_interrupted else 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if is_interrupted:
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    started = time.perf_counter()
    with suppress(KeyboardInterrupt):
        model.fit(X, y)
    return time.perf_counter() - started - 1


def _stopping() -> None:
    many, noisy = _blobs(30_000, 20, 150), _blobs(6000, 1000, 2)
    jobs = {
        "150 classes, RBF": (SVC(), many),
        "150 classes, linear one-vs-one": (
            LinearSVC(loss="hinge", multi_class="ovo"),
            _blobs(150_000, 20, 150),
        ),
        "150 classes, RBF with probabilities": (SVC(probability=True), many),
        "hard margin, on noisy 6,000 x 1,000": (
            LinearSVC(C=math.inf),
            (noisy[0], np.arange(6000) % 4 < 2),
        ),
        "RBF on 100,000 rows": (SVC(), _blobs(100_000, 20, 2)),
        "search, RBF on 10,000 rows": (PathSearchCV(SVC()), _blobs(10_000, 20, 2)),
    }
    tables.header("seconds past a limit of 1", "`max_time`", "Ctrl-C")
    for name, (model, data) in jobs.items():
        warm_up = partial(_overrun, model, *data, False)
        runs = (partial(_overrun, model, *data, is_interrupted) for is_interrupted in (False, True))
        tables.row(name, *(f"{extra_memory(job, warm_up)[2]:.2f}" for job in runs))


def run(chosen: Callable, cap: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _limits(Path(folder))
    _stopping()
    _growth()
