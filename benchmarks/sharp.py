"""covtype under a sharp RBF kernel: the race, and the growth with the rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import maxmargin
from benchmarks import cases, kernel, tables
from benchmarks.class_objectives import pair_bounds
from benchmarks.timing import extra_memory, timed

SIZES = (25_000, 50_000, 100_000, 150_000)
RACE_ROWS, ALL_ROWS = 50_000, 581_012


def _first(case: cases.Case, n_rows: int) -> cases.Case:
    X, y, *test = case.load()
    rows = X[:n_rows], y[:n_rows], *test
    return replace(case, name=f"{case.name}, first {n_rows:,}", load=lambda: rows)


def _growth(case: cases.Case) -> None:
    tables.header("rows", "seconds", "gap", "support vectors", "test accuracy", "extra memory")
    times, n_vectors = [], []
    for n_rows in SIZES:
        X, y, X_test, y_test = _first(case, n_rows).load()
        model = maxmargin.SVC(C=case.C, gamma=case.gamma, cache_size=500)
        fit, warm_up = partial(model.fit, X, y), partial(model.fit, X[:20_000], y[:20_000])
        extra, _, fitted = extra_memory(fit, warm_up)
        times.append(timed(fit, bool, warm_up=warm_up).seconds)
        n_vectors.append(len(fitted.support_))
        primal, dual = timed(partial(pair_bounds, fitted, X, y), tuple).result
        accuracy = timed(partial(fitted.score, X_test, y_test), float).result
        tables.row(
            f"{n_rows:,}", f"{times[-1]:.3g}", f"{1 - dual[0] / primal[0]:.0e}",
            f"{n_vectors[-1]:,}", f"{accuracy:.1%}", f"{extra / 1e6:,.0f} MB",
        )  # fmt: skip
    # Times are too noisy to fit, and at these sizes they grow more slowly than the products do.
    power = 1 + np.polyfit(np.log(SIZES[1:]), np.log(n_vectors[1:]), 1)[0]
    estimate = times[-1] * math.pow(ALL_ROWS / SIZES[-1], power)
    print(f"\nRows times vectors grow as rows^{power:.1f}: {estimate:.0f} s for {ALL_ROWS:,} rows.")


def run(chosen: Callable, cap: float) -> None:
    for case in chosen([cases.COVTYPE]):
        if tables.is_installed("sklearnex"):
            kernel.race("intelex", [_first(case, RACE_ROWS)])
        _growth(case)
