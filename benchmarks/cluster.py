"""Fits on two one-thread Dask workers: beyond their memory, and beside a fit in memory."""

import json
import logging
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import maxmargin
from benchmarks import cases, tables
from benchmarks.class_objectives import pair_bounds
from benchmarks.timing import timed

N_FEATURES, ROWS_PER_PART = 50, 250_000
DIRECTION = np.random.default_rng(0).normal(size=N_FEATURES) / 7
# The command runs in a process that tells its own peak memory as it ends.
COMMAND = """
import atexit, sys
from benchmarks.timing import resident_bytes
from maxmargin._cli import main
atexit.register(lambda: print(resident_bytes("VmHWM"), file=sys.stderr))
main()
"""


def _features(part: int) -> np.ndarray:
    return np.random.default_rng([1, part]).normal(size=(ROWS_PER_PART, N_FEATURES))


def _labels(part: int, X: np.ndarray) -> np.ndarray:
    return X @ DIRECTION + 0.5 * np.random.default_rng([2, part]).normal(size=len(X)) > 0.3


def _workers(memory_limit: float):
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
        memory_limit=int(memory_limit), silence_logs=logging.ERROR,
    )  # fmt: skip


def _beyond_memory(folder: Path, n_parts: int = 61, memory_limit: float = 1e9) -> None:
    tables.header(
        "Parquet files",
        "workers' memory",
        "whole command",
        "of that, the fit",
        "gap",
        "client's peak",
    )
    for part in range(n_parts):
        X = _features(part)
        pl.DataFrame(X).with_columns(y=_labels(part, X)).write_parquet(
            folder / f"{part}.parquet", compression="uncompressed"
        )
    size = sum(path.stat().st_size for path in folder.iterdir())
    with _workers(memory_limit) as cluster:
        started = time.perf_counter()
        flags = f"--target y --loss hinge --json --scheduler {cluster.scheduler_address}".split()
        command = [sys.executable, "-c", COMMAND, "train", str(folder / "*.parquet"), *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - started
    if result.returncode:
        raise RuntimeError(result.stderr)
    facts, peak = json.loads(result.stdout), int(result.stderr.split()[-1])
    tables.row(
        f"{facts['n_rows']:,} rows, {size / 1e9:.1f} GB", f"{2 * memory_limit / 1e9:.0f} GB",
        f"{seconds:.0f}", f"{facts['train_seconds']:.0f}", f"{facts['duality_gap']:.0e}",
        f"{peak / 1e6:.0f} MB",
    )  # fmt: skip


def _in_memory(n_parts: int):
    X = np.empty((n_parts, ROWS_PER_PART, N_FEATURES))
    for part in range(n_parts):
        X[part] = _features(part)
    y = np.concatenate([_labels(part, rows) for part, rows in enumerate(X)])
    fit = partial(maxmargin.LinearSVC(loss="hinge", n_jobs=2).fit, X.reshape(-1, N_FEATURES), y)
    return timed(fit, lambda model: model.objective_, warm_up=fit)


def _on_workers(model, data: Callable) -> tuple[float, list[int]]:
    """Return the best time, and the bytes that each sum over the workers moves in one fit."""
    import dask
    from distributed import Client, wait

    with _workers(8e9) as cluster, Client(cluster) as client:
        wait(parts := dask.persist(*data()))
        rounds, times, plain_run = [], [], client.run

        def weighed_run(serve, function, *arguments, **options):
            answers = plain_run(serve, function, *arguments, **options)
            if function.__name__ == "ask":
                rounds.append(2 * len(pickle.dumps(arguments)) + len(pickle.dumps(answers)))
            return answers

        client.run = weighed_run
        model.fit(*parts)
        client.run = plain_run
        for _ in range(2):
            started = time.perf_counter()
            model.fit(*parts)
            times.append(time.perf_counter() - started)
    return min(times), rounds


def _made_on_workers(n_parts: int) -> tuple:
    import dask
    import dask.array as da

    rows = [dask.delayed(_features)(part) for part in range(n_parts)]
    labels = [dask.delayed(_labels)(part, X) for part, X in enumerate(rows)]
    X = da.concatenate([da.from_delayed(r, (ROWS_PER_PART, N_FEATURES), float) for r in rows])
    return X, da.concatenate([da.from_delayed(part, (ROWS_PER_PART,), bool) for part in labels])


def _in_four_parts(*arrays: np.ndarray) -> list:
    import dask.array as da

    return [
        da.from_array(own, {0: len(own) // 4, 1: -1} if own.ndim > 1 else len(own) // 4)
        for own in arrays
    ]


def _compare(name: str, model, local, data: Callable) -> None:
    """A fit in memory must name its `n_jobs`, since a local cluster sets OMP_NUM_THREADS to 1."""
    seconds, rounds = _on_workers(model.set_params(n_jobs=None), data)
    tables.row(
        name, local, f"{seconds:.3g}", tables.times(seconds / local.seconds),
        f"{abs(model.objective_ / local.result - 1):.0e}", len(rounds),
        f"{np.mean(rounds):,.0f}", f"{max(rounds):,}",
    )  # fmt: skip


def run(chosen: Callable, cap: float) -> None:
    tables.header(
        "fit", "in memory", "on workers", "ratio", "objectives differ by", "rounds",
        "mean bytes a round", "most bytes in a round",
    )  # fmt: skip
    for case in chosen([cases.noisy(25_000), cases.noisy(100_000)]):
        model, (X, y) = maxmargin.SVC(gamma=case.gamma, n_jobs=2), case.load()
        warm_up = partial(model.fit, X[:20_000], y[:20_000])
        local = timed(partial(model.fit, X, y), lambda model: model.objective_, warm_up=warm_up)
        _compare(f"RBF, {case.name}", model, local, partial(_in_four_parts, X, y))
        primal, dual = pair_bounds(model, X, y)
        assert 1 - dual[0] / primal[0] <= model.duality_gap_ <= model.tol
    for case in chosen([cases.Case("linear", lambda: (4, 40))]):
        for n_parts in case.load():
            name = f"linear, {n_parts * ROWS_PER_PART:,} rows"
            model = maxmargin.LinearSVC(loss="hinge")
            _compare(name, model, _in_memory(n_parts), partial(_made_on_workers, n_parts))
    for _ in chosen([cases.Case("files", tuple)]):
        with tempfile.TemporaryDirectory() as folder:
            _beyond_memory(Path(folder))
