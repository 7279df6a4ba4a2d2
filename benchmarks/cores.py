"""How large fits use more cores, and the share of their work that runs on one."""

import time
from collections.abc import Callable
from functools import partial

import maxmargin
from benchmarks import cases, tables
from benchmarks.timing import timed
from maxmargin._threads import thread_count

_LINEAR = ("kddcup99_10pct", "million rows")
_REPEATS = 4


def _clocks(models: list, X, y) -> list[tuple[float, float]]:
    """Fit the models in turn. Return the wall and the CPU time of each one's quickest fit."""
    runs = [[] for _ in models]
    for _ in range(_REPEATS):
        for model, own in zip(models, runs, strict=True):
            wall, cpu = time.perf_counter(), time.process_time()
            model.fit(X, y)
            own.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [min(own) for own in runs]


def run(chosen: Callable, cap: float) -> None:
    counts = [n for n in (1, 2, 4, 8, 16, 32, 64) if n <= thread_count(-1)]
    tables.header("fit", "1 core", *(f"{n} cores" for n in counts[1:]), "on one core")
    linear = [case for case in cases.LINEAR if case.name in _LINEAR]
    for case in chosen([cases.COVTYPE, *cases.KERNEL, *linear]):
        X, y, *_ = case.load()
        kind = partial(maxmargin.SVC, gamma=case.gamma) if case.gamma else maxmargin.LinearSVC
        models = [kind(loss="hinge", C=case.C, n_jobs=n) for n in counts]
        runs = timed(partial(_clocks, models, X, y), tuple).result
        cells = (f"{wall:.3g}, {tables.times(runs[0][0] / wall)}" for wall, _ in runs[1:])
        share = f"{2 * runs[1][0] / runs[1][1] - 1:.0%}" if len(runs) > 1 else ""
        tables.row(case.name, f"{runs[0][0]:.3g}", *cells, share)
