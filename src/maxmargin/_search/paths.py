"""A search's fits: a path along C or nu, for each fold and each setting of the others."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone

from maxmargin import _clock
from maxmargin._backends.cuda import require_device
from maxmargin._backends.cuda.lockstep import map_in_lockstep
from maxmargin._estimators.budget import TimeBudget
from maxmargin._fitting.device_kernel import DeviceKernelSource
from maxmargin._fitting.kernel import cache_megabytes
from maxmargin._search.folds import Fold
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
    device = None if getattr(svm, "kernel", "linear") == "linear" else require_device(svm.device)
    # A device's paths share their kernel values, so cutting them to fill the threads costs little.
    n_cuts = min(len(values), max(1, threads.count // len(folds))) if device else 1
    cuts = np.array_split(np.argsort(values), n_cuts)
    # A point needs all its folds, so they come one after another.
    paths = [
        _Path(s, k, cut) for s in range(len(settings)) for cut in cuts for k in range(len(folds))
    ]
    found: dict[tuple[int, int, int], Scores] = {}
    config, progress = get_config(), Progress(verbose, len(paths), tol=1.0)

    def follow_path(job: int, shared: Sequence[DeviceKernelSource] = ()) -> None:
        if job and budget.is_spent:
            return
        (s, k, steps), own = (
            paths[job],
            TimeBudget(budget.share(threads.count / (len(paths) - job))),
        )
        rows, model = folds[k].training, _for_a_path(svm, settings[s], threads.count)
        if shared:
            rows, model.__shared_kernel__ = folds[k].training_in_place(), shared[k]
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
        else:  # One setting goes at a time, so that its kernel has the whole budget.
            for jobs in np.arange(len(paths)).reshape(len(settings), -1).tolist():
                map_in_lockstep(
                    partial(follow_path, shared=_shared_kernels(svm, folds, device)), jobs, threads
                )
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


def _shared_kernels(svm: Any, folds: Sequence[Fold], device: "Device") -> list[DeviceKernelSource]:
    """Return each fold's kernel. They are all one, unless the folds have features of their own."""
    n_bytes = cache_megabytes(svm.cache_size, device) * 2**20
    if (whole := folds[0].whole) is None:
        return [
            DeviceKernelSource(device, n_bytes / len(folds), fold.training.all_weights)
            for fold in folds
        ]
    return [DeviceKernelSource(device, n_bytes, whole.all_weights)] * len(folds)
