"""Crammer-Singer with no intercept."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse
from sklearn import svm

import maxmargin
from benchmarks import cases, tables
from benchmarks.timing import Timed, timed

PEER_CAP = 120


def _run_case(case: cases.Case) -> list[Timed]:
    X, y, *_ = case.load()
    classes, codes = np.unique(y, return_inverse=True)

    def objective(coef: np.ndarray) -> float:
        scores = X @ coef.T
        shortfalls = 1 + scores - scores[np.arange(len(y)), codes][:, None]
        shortfalls[np.arange(len(y)), codes] = 0
        return (coef**2).sum() / 2 + case.C * shortfalls.max(axis=1).sum()

    options = {"C": case.C, "multi_class": "crammer_singer", "fit_intercept": False}
    ours = partial(maxmargin.LinearSVC(**options).fit, X, y)
    theirs = partial(svm.LinearSVC(**options, random_state=0).fit, X, y)
    results = [
        timed(ours, lambda model: objective(model.coef_), warm_up=ours),
        timed(theirs, lambda model: objective(model.coef_), PEER_CAP),
    ]
    if tables.is_installed("liblinear"):
        from liblinear import liblinearutil

        def read(model) -> float:
            weights = np.ctypeslib.as_array(model.w, (X.shape[1], len(classes)))
            return objective(weights.T[np.argsort(model.get_labels())])

        problem = liblinearutil.problem(y, scipy.sparse.csr_matrix(X))
        fit = partial(liblinearutil.train, problem, f"-s 4 -c {case.C} -e 0.01 -q")
        results.append(timed(fit, read, PEER_CAP / 4))
    return results


def run(chosen: Callable, cap: float) -> None:
    tables.header(
        "case", "maxmargin", "scikit-learn", "LIBLINEAR `-e 0.01`", "against scikit-learn"
    )
    pairs = []
    for case in chosen(cases.MULTICLASS):
        results = _run_case(case)
        cells = [str(r) if r.was_capped else f"{r}, {r.result:.2f}" for r in results]
        pairs.append((results[0], results[1]))
        tables.row(case.name, *[*cells, "not run"][:3], tables.speedup(*pairs[-1]))
    print(f"\nGeometric mean against scikit-learn: {tables.mean_speedup(pairs)}.")
