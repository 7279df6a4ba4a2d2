"""A search's fits: a path along C or nu, for each fold and each setting of the others."""

import time
from collections.abc import Sequence
from contextlib import closing
from itertools import product
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone

from maxmargin._estimators.budget import TimeBudget
from maxmargin._estimators.search_folds import Fold
from maxmargin._estimators.search_scoring import Scores, Scoring
from maxmargin._fitting.kernel import cache_megabytes
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Floats

Grid = dict[str, list[float]]


def measure(
    svm: Any, folds: Sequence[Fold], grid: Grid, scoring: Scoring, threads: Threads,
    budget: TimeBudget, verbose: bool,
) -> dict[str, Floats]:  # fmt: skip
    """Return each score and time, by fold and point. What there was no time for is NaN."""
    along = "C" if "C" in grid else "nu"
    values, others = grid[along], {name: grid[name] for name in grid if name != along}
    settings = [dict(zip(others, point, strict=True)) for point in product(*others.values())]
    found: dict[tuple[int, int, int], Scores] = {}
    n_paths, config = len(folds) * len(settings), get_config()
    progress = Progress(verbose, n_paths, tol=1.0)

    def follow_path(job: int) -> None:
        if job and budget.is_spent:
            return
        s, k = divmod(job, len(folds))  # A point needs all its folds.
        own = TimeBudget(budget.share(threads.count / (n_paths - job)))
        rows, model = folds[k].training, _for_a_path(svm, settings[s], threads.count)
        started, model.max_time = time.perf_counter(), own.within(svm.max_time)
        path = model.__fit_path__(rows.X, rows.y, rows.weights, along, sorted(values))
        with closing(path), config_context(**config):
            for n_done, (_, v) in enumerate(zip(path, np.argsort(values), strict=True), 1):
                fitted = time.perf_counter()
                scores = scoring.on_fold(model, folds[k])
                scored = time.perf_counter()
                times = {"fit_time": fitted - started, "score_time": scored - fitted}
                found[k, v, s] = {f"test_{name}": scores[name] for name in scores} | times
                started, first = scored, next(iter(scores.values()))
                text = f"fold {k + 1}, {along}={values[v]:g}: {first:.4f}"
                progress.update(job, n_done / len(values), text)
                if own.is_spent:
                    return
                model.max_time = own.within(svm.max_time)

    with progress:
        threads.map(follow_path, range(n_paths))
    names = list(next(iter(found.values())))
    results = np.full((len(names), len(folds), len(values), len(settings)), np.nan)
    for place, measures in found.items():
        results[:, *place] = [measures[name] for name in names]
    results = results if along == "C" else results.swapaxes(2, 3)
    return dict(zip(names, results.reshape(len(names), len(folds), -1), strict=True))


def _for_a_path(svm: Any, setting: dict[str, float], n_threads: int) -> Any:
    model = clone(svm).set_params(n_jobs=1, verbose=False, **setting)
    if hasattr(model, "cache_size"):
        model.cache_size = cache_megabytes(model.cache_size) / n_threads
    return model
