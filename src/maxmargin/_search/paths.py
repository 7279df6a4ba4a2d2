"""A search's fits: a path along C or nu, for each fold and each setting of the others."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone

from maxmargin import _clock
from maxmargin._backends.cuda import require_device
from maxmargin._backends.cuda.lockstep import lane_count, map_in_lockstep
from maxmargin._estimators.budget import TimeBudget
from maxmargin._fitting.inputs import check_features
from maxmargin._fitting.kernel import cache_megabytes
from maxmargin._kernels import Kernel
from maxmargin._search.folds import Fold, Rows
from maxmargin._search.scoring import Scores, Scoring
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device

Grid = dict[str, list[float]]


class _Path(NamedTuple):
    setting: int
    fold: int
    steps: Array  # positions among the values that it goes along, in their order of size


def measure(
    svm: Any, folds: Sequence[Fold], grid: Grid, scoring: Scoring, threads: Threads,
    budget: TimeBudget, verbose: bool,
) -> dict[str, Floats]:  # fmt: skip
    """Return each score and time, by fold and point. What there was no time for is NaN."""
    along = "C" if "C" in grid else "nu"
    values, others = grid[along], {name: grid[name] for name in grid if name != along}
    settings = [dict(zip(others, point, strict=True)) for point in product(*others.values())]
    kernel = getattr(svm, "kernel", "linear")
    device = None if kernel == "linear" or Kernel(kernel).is_given else require_device(svm.device)
    trainings = _on_device(svm, folds, device) if device else [fold.training for fold in folds]
    # On a device, many fits from nothing cost little more than one.
    n_lanes = lane_count(len(trainings[0].y)) if device else 1
    n_cuts = min(len(values), max(1, n_lanes // len(folds) // len(settings)))
    cuts = np.array_split(np.argsort(values), n_cuts)
    # A point needs all its folds, so they come one after another.
    paths = [
        _Path(s, k, cut) for s in range(len(settings)) for cut in cuts for k in range(len(folds))
    ]
    found: dict[tuple[int, int, int], Scores] = {}
    config, progress = get_config(), Progress(verbose, len(paths), tol=1.0)

    def follow_path(job: int) -> None:
        if job and budget.is_spent:
            return
        s, k, steps = paths[job]
        own = TimeBudget(budget.share(max(threads.count, n_lanes) / (len(paths) - job)))
        rows, model = trainings[k], _for_a_path(svm, settings[s], 0 if device else threads.count)
        started, model.max_time = _clock.now(), own.within(svm.max_time)
        path = model.__fit_path__(rows.X, rows.y, along, [values[v] for v in steps], **rows.options)
        with closing(path), config_context(**config):
            for n_done, (_, v) in enumerate(zip(path, steps, strict=True), 1):
                fitted = _clock.now()
                scores = scoring.on_fold(model, folds[k])
                scored = _clock.now()
                times = {"fit_time": fitted - started, "score_time": scored - fitted}
                found[k, v, s] = {f"test_{name}": scores[name] for name in scores} | times
                started, first = scored, next(iter(scores.values()))
                text = f"fold {k + 1}, {along}={values[v]:g}: {first:.4f}"
                progress.update(job, n_done / len(steps), text)
                if own.is_spent:
                    return
                model.max_time = own.within(svm.max_time)

    with progress:
        if device is None:
            threads.map(follow_path, range(len(paths)))
        else:
            map_in_lockstep(follow_path, range(len(paths)), threads, n_lanes)
    names = list(next(iter(found.values())))
    results = np.full((len(names), len(folds), len(values), len(settings)), np.nan)
    for place, measures in found.items():
        results[:, *place] = [measures[name] for name in names]
    results = results if along == "C" else results.swapaxes(2, 3)
    return dict(zip(names, results.reshape(len(names), len(folds), -1), strict=True))


def _for_a_path(svm: Any, setting: dict[str, float], n_threads: int) -> Any:
    """The fits of `n_threads` share the host's cache. A device's budget is for them all."""
    model = clone(svm).set_params(n_jobs=1, verbose=False, **setting)
    if hasattr(model, "cache_size") and n_threads:
        model.cache_size = cache_megabytes(model.cache_size) / n_threads
    return model


def _on_device(svm: Any, folds: Sequence[Fold], device: "Device") -> list[Rows]:
    """Return each fold's rows. They have one X, unless the folds have features of their own."""
    from maxmargin._backends.cuda.resident import Resident

    trainings, copies = [fold.training_in_place() for fold in folds], dict[int, Resident]()
    for rows in trainings:
        if id(rows.X) not in copies:
            copies[id(rows.X)] = Resident.of(check_features(clone(svm), rows.X, reset=True), device)
    return [replace(rows, X=copies[id(rows.X)]) for rows in trainings]
