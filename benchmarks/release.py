"""Times this code beside another build of maxmargin, in alternating runs, to catch a slowdown.

pip install --no-deps --target OTHER maxmargin-0.1.0-py3-none-any.whl
python -m benchmarks.release OTHER [SUITE ...]
"""

import multiprocessing
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

_FEWEST_RUNS, _FEWEST_SECONDS = 3, 6.0


def _suites() -> dict[str, tuple[list, Callable]]:
    """For each suite: its cases, and a function of a case and its data that returns the job."""
    import dask.array as da
    from sklearn.datasets import load_iris

    import maxmargin as mm
    from benchmarks import cases, search, sequences, sgd

    def fit(make: Callable) -> Callable:
        return lambda case, X, y, *_: partial(make(case).fit, X, y)

    def predict(case, X, y, X_test, _) -> Callable:
        return partial(mm.SVC(C=case.C, gamma=case.gamma).fit(X, y).predict, X_test[:10_000])

    def on_dask(case, X, y) -> Callable:
        return partial(mm.LinearSVC(loss="hinge").fit, da.from_array(X, (len(X) // 4, -1)), y)

    joint = partial(mm.LinearSVC, multi_class="crammer_singer", fit_intercept=False)
    path = mm.PathSearchCV(mm.SVC(), Cs=search.CS, gammas=search.GAMMAS, cv=search.FOLDS)
    tiny = {
        "linear": mm.LinearSVC(loss="hinge"),
        "squared hinge": mm.LinearSVC(loss="squared_hinge"),
        "RBF": mm.SVC(),
    }
    return {
        "everyday_linear": (
            cases.EVERYDAY_LINEAR,
            fit(lambda _: mm.LinearSVC(loss="squared_hinge")),
        ),
        "everyday_kernel": (cases.EVERYDAY_KERNEL, fit(lambda case: mm.SVC(kernel=case.kernel))),
        "linear": (cases.LINEAR, fit(lambda case: mm.LinearSVC(loss="hinge", C=case.C))),
        "multiclass": (cases.MULTICLASS, fit(lambda case: joint(C=case.C))),
        "kernel": (cases.KERNEL, fit(lambda case: mm.SVC(C=case.C, gamma=case.gamma))),
        "prediction": (cases.KERNEL, predict),
        "search": (search.CASES, fit(lambda _: path)),
        "sgd": (sgd.CASES, fit(lambda _: mm.SGDSVC(max_iter=sgd.EPOCHS, tol=1e-12))),
        "sequences": (sequences.CASES, fit(lambda case: mm.StructuredSVM(C=case.C))),
        "dask": (cases.LINEAR[-1:], on_dask),
        "iris": (
            [cases.Case(name, partial(load_iris, return_X_y=True)) for name in tiny],
            fit(lambda case: tiny[case.name]),
        ),
    }


def _use(folder: str | None) -> None:
    warnings.simplefilter("ignore")
    if folder:
        sys.path.insert(0, folder)


def _names() -> dict[str, list[str]]:
    return {suite: [case.name for case in found] for suite, (found, _) in _suites().items()}


def _seconds(suite: str, index: int) -> float:
    job = _prepared(suite, index)
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


@cache
def _prepared(suite: str, index: int) -> Callable:
    _prepared.cache_clear()  # One case's data at a time.
    found, make_job = _suites()[suite]
    return make_job(found[index], *found[index].load())


def _first_runs(other: str) -> None:
    from benchmarks.start_up import FIRST_RUNS, fresh_runs

    for name, arguments in FIRST_RUNS.items():
        sites = None, str(Path(other).resolve())
        runs = [[fresh_runs(arguments, 1, site)[0] for site in sites] for _ in range(2)]
        _print_row("compiling", name, runs)


def _print_row(suite: str, name: str, runs: list[list[float]]) -> float:
    ours, theirs = map(min, zip(*runs, strict=True))  # Noise only ever adds.
    print(f"| {suite} | {name} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} |", flush=True)
    return ours / theirs


def main(other: str, *suites: str) -> None:
    context = multiprocessing.get_context("spawn")
    sides = [ProcessPoolExecutor(1, context, _use, (folder,)) for folder in (None, other)]
    print("| suite | case | this code | the other | our time over its |")
    print("| --- | --- | --- | --- | --- |")
    for suite, names in sides[0].submit(_names).result().items():
        if suites and suite not in suites:
            continue
        ratios = []
        for index, name in enumerate(names):
            runs: list[list[float]] = []
            while len(runs) <= _FEWEST_RUNS or sum(map(sum, runs[1:])) < _FEWEST_SECONDS:
                runs.append([side.submit(_seconds, suite, index).result() for side in sides])
            ratios.append(_print_row(suite, name, runs))
        print(f"| {suite} | geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")
    if not suites or "compiling" in suites:
        _first_runs(other)


if __name__ == "__main__":
    main(*sys.argv[1:])
