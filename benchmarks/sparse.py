"""L1 penalties, many labels, and one long query."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.multiclass import OneVsRestClassifier

import maxmargin
from benchmarks import cases, tables
from benchmarks.class_objectives import (
    excess_over,
    l1_lower_bound,
    l1_objective,
    rest_lower_bounds,
    rest_objectives,
)
from benchmarks.race import DEFAULT_TOL, TIGHT, Attempt, Race, as_accurate, race
from benchmarks.timing import Timed, extra_memory, timed


def _l1_race(case: cases.Case, cap: float) -> Race:
    from liblinear import liblinearutil

    X, y = case.load()
    signs = np.where(y == np.unique(y)[1], 1.0, -1.0)
    model = partial(maxmargin.LinearSVC, C=case.C, penalty="l1", loss="squared_hinge")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare class
        lowest = l1_lower_bound(model(tol=TIGHT).fit(X, signs), X, signs)

    def excess(w, b: float) -> float:
        return excess_over(lowest, l1_objective(np.ravel(w), b, X, signs, case.C))

    def ours(tol: float) -> Attempt:
        return partial(model(tol=tol).fit, X, signs), lambda m: excess(m.coef_, m.intercept_[0])

    rows = liblinearutil.problem(signs, scipy.sparse.csr_matrix(X), bias=1)  # This is not timed.

    def liblinear(threads: str) -> Iterator[Attempt]:
        for tolerance in 0.01 / 2.0 ** np.arange(16):
            options = liblinearutil.parameter(
                f"-s 5 -B 1 -R -c {case.C} -e {tolerance} -q{threads}"
            )
            fit = partial(liblinearutil.train, rows, options)
            yield fit, lambda m: excess(*m.get_decfun(m.get_labels().index(1)))

    peers = {"one thread": liblinear(""), "two threads": liblinear(" -m 2")}
    return race(ours, peers, cap, near=DEFAULT_TOL)


def _l1(chosen: Callable, cap: float) -> None:
    columns = ("at its default", "its best on", "within 1e-4", "maxmargin, as accurate", "ratio")
    tables.header("L1, against LIBLINEAR", *columns)
    finals = []
    for case in chosen(cases.SPARSE):
        result = _l1_race(case, cap)
        default = tables.cell(result.defaults["one thread"])
        if result.final:
            finals.append(result.final)
            cells = map(tables.cell, reversed(result.final))
            tables.row(case.name, default, result.winner, *cells, tables.speedup(*result.final))
        else:
            own = tables.cell(result.defaults["maxmargin"])
            tables.row(case.name, default, "", "never arrives", own, "")
    print(f"\nGeometric mean, where it arrives: {tables.mean_speedup(finals)}.")


def _multilabel(case: cases.Case) -> None:
    X, Y, *_ = case.load()
    problem = {"C": case.C, "loss": "hinge", "intercept_scaling": 1}
    lowest = rest_lower_bounds(maxmargin.LinearSVC(**problem, tol=TIGHT).fit(X, Y), X, Y)

    def excess(models: list) -> float:
        coef = np.vstack([model.coef_ for model in models])
        intercept = np.hstack([model.intercept_ for model in models])
        stacked = SimpleNamespace(**problem, coef_=coef, intercept_=intercept)
        return excess_over(lowest, rest_objectives(stacked, X, Y))

    def ours(tol: float) -> Timed:
        fit = partial(maxmargin.LinearSVC(**problem, tol=tol).fit, X, Y)
        return timed(fit, lambda model: excess([model]), warm_up=fit)

    for n_jobs in (1, 2):
        model = OneVsRestClassifier(svm.LinearSVC(**problem, random_state=0), n_jobs=n_jobs)
        fit = partial(model.fit, X, Y)
        peer = partial(timed, fit, lambda model: excess(model.estimators_), warm_up=fit)
        first = peer()
        own, theirs = as_accurate(peer, first, first.result, ours)
        cells = tables.cell(theirs), tables.cell(own), tables.speedup(own, theirs)
        tables.row(f"{case.name}, `n_jobs={n_jobs}`", *cells)


def _long_query(n_rows: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    y = X @ rng.normal(size=20) + rng.normal(size=n_rows)  # No two grades tie.
    model, n_pairs = maxmargin.RankSVM(C=1 / n_rows), n_rows * (n_rows - 1) // 2
    extra, seconds, gap = extra_memory(
        lambda: model.fit(X, y).duality_gap_, warm_up=partial(model.fit, X[:500], y[:500])
    )
    memory = f"{extra / 1e6:.0f} MB", f"{extra / n_rows:.0f}"
    tables.row(f"{n_rows:,}", f"{n_pairs:.0e}", f"{seconds:.3g}", f"{gap:.0e}", *memory)


def run(chosen: Callable, cap: float) -> None:
    if tables.is_installed("liblinear"):
        _l1(chosen, 3 * cap)
    tables.header("multilabel", "scikit-learn's one-vs-rest", "maxmargin, as accurate", "ratio")
    for case in chosen([cases.BIBTEX]):
        _multilabel(case)
    tables.header("rows of one query", "pairs", "seconds", "gap", "extra memory", "bytes a row")
    for n_rows in (100_000, 400_000):
        _long_query(n_rows)
