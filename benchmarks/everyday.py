"""What changing the import gives: both sides at their defaults, on the fits of every day."""

import timeit
from collections.abc import Callable
from functools import partial
from itertools import chain

from sklearn import svm

import maxmargin
from benchmarks import cases, tables
from benchmarks.class_objectives import excess_over, pair_bounds, rest_lower_bounds, rest_objectives
from benchmarks.race import TIGHT
from benchmarks.timing import Timed, alternating, timed

SCIKIT_LEARNS_PROBLEM = {"intercept_scaling": 1}


def _side(model, X, y, summarise: Callable) -> Callable[[], Timed]:
    fit = partial(model.fit, X, y)
    is_ours = type(model).__module__.startswith("maxmargin")
    return partial(timed, fit, summarise, warm_up=fit if is_ours else None)


def _linear_case(case: cases.Case) -> list[Timed]:
    X, y = case.load()

    def excess_in(**problem) -> Callable:
        lowest = rest_lower_bounds(maxmargin.LinearSVC(**problem, tol=TIGHT).fit(X, y), X, y)
        return lambda model: excess_over(lowest, rest_objectives(model, X, y))

    excess = excess_in(**SCIKIT_LEARNS_PROBLEM)
    return alternating(
        _side(svm.LinearSVC(random_state=0), X, y, excess),
        _side(maxmargin.LinearSVC(**SCIKIT_LEARNS_PROBLEM), X, y, excess),
        _side(maxmargin.LinearSVC(), X, y, excess_in()),
    )


def _kernel_case(case: cases.Case) -> tuple[list[Timed], list[Timed]]:
    """Return each side's fit, and its prediction of one row."""
    X, y = case.load()
    lowest = pair_bounds(maxmargin.SVC(kernel=case.kernel, tol=TIGHT).fit(X, y), X, y)[1]
    models = svm.SVC(kernel=case.kernel), maxmargin.SVC(kernel=case.kernel)

    def summarise(model) -> tuple[float, Timed]:
        seconds = min(timeit.repeat(partial(model.predict, X[:1]), number=1, repeat=200))
        return excess_over(lowest, pair_bounds(model, X, y)[0]), Timed(seconds, True)

    runs = alternating(*(_side(model, X, y, summarise) for model in models))
    return [Timed(run.seconds, run.result[0]) for run in runs], [run.result[1] for run in runs]


def _run_linear(chosen: Callable) -> None:
    tables.header(
        "LinearSVC", "scikit-learn", "maxmargin, same problem", "ratio, same problem",
        "maxmargin, default", "ratio, defaults",
    )  # fmt: skip
    results = []
    for case in chosen(cases.EVERYDAY_LINEAR):
        theirs, same, default = _linear_case(case)
        results.append(((same, theirs), (default, theirs)))
        cells = ((tables.cell(ours), tables.speedup(ours, theirs)) for ours in (same, default))
        tables.row(case.name, tables.cell(theirs), *chain(*cells))
    same, default = (tables.mean_speedup([pairs[k] for pairs in results]) for k in range(2))
    print(f"\nGeometric means: {same} on the same problem, {default} at each side's defaults.")


def _run_kernel(chosen: Callable) -> None:
    tables.header(
        "SVC", "scikit-learn", "maxmargin", "ratio, fit", "scikit-learn, one row",
        "maxmargin, one row", "ratio, one row",
    )  # fmt: skip
    fits, predictions = [], []
    for case in chosen(cases.EVERYDAY_KERNEL):
        fit, prediction = _kernel_case(case)
        fits.append(fit[::-1])
        predictions.append(prediction[::-1])
        tables.row(
            case.name, *map(tables.cell, fit), tables.speedup(*fits[-1]), *prediction,
            tables.speedup(*predictions[-1]),
        )  # fmt: skip
    means = map(tables.mean_speedup, (fits, predictions))
    print("\nGeometric means: {} to fit, {} to predict one row.".format(*means))


def _run_neighbours(chosen: Callable) -> None:
    tables.header("LinearSVC on", "time and gap")
    found = list(chosen(cases.NEIGHBOURS))
    sides = (_side(maxmargin.LinearSVC(), *c.load(), lambda m: m.duality_gap_) for c in found)
    for case, timing in zip(found, alternating(*sides) if found else (), strict=True):
        tables.row(case.name, tables.cell(timing))


def run(chosen: Callable, cap: float) -> None:
    _run_linear(chosen)
    _run_kernel(chosen)
    _run_neighbours(chosen)
