"""Crammer-Singer with no intercept."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.sparse
from sklearn import svm

import maxmargin
from benchmarks import cases, tables
from benchmarks.class_objectives import excess_over, joint_lower_bound, joint_objective
from benchmarks.race import TIGHT, Attempt, Race, race, report


def _run_case(case: cases.Case, cap: float) -> Race:
    X, y, *_ = case.load()
    problem = {"C": case.C, "multi_class": "crammer_singer", "fit_intercept": False}
    with warnings.catch_warnings(action="ignore"):  # A fit that is cut short still gives a bound.
        tight = maxmargin.LinearSVC(**problem, tol=TIGHT, max_time=2 * cap).fit(X, y)
    lowest = joint_lower_bound(tight, X, y)

    def excess(coef: np.ndarray) -> float:
        return excess_over(lowest, joint_objective(coef, X, y, case.C))

    def attempt(model) -> Attempt:
        return partial(model.fit, X, y), lambda fitted: excess(fitted.coef_)

    def liblinear() -> Iterator[Attempt]:
        from liblinear import liblinearutil

        def read(model) -> float:
            weights = np.ctypeslib.as_array(model.w, (X.shape[1], model.nr_class))
            return excess(weights.T[np.argsort(model.get_labels())])

        rows = liblinearutil.problem(y, scipy.sparse.csr_matrix(X))
        for tolerance in (0.1, 0.01, 0.001):
            yield partial(liblinearutil.train, rows, f"-s 4 -c {case.C} -e {tolerance} -q"), read

    # scikit-learn's default tolerance is already far tighter than LIBLINEAR's last.
    peers = {"scikit-learn": iter([attempt(svm.LinearSVC(**problem, random_state=0))])}
    if tables.is_installed("liblinear"):
        peers["LIBLINEAR"] = liblinear()
    return race(lambda tol: attempt(maxmargin.LinearSVC(**problem, tol=tol)), peers, cap)


def run(chosen: Callable, cap: float) -> None:
    races = ((case.name, _run_case(case, cap)) for case in chosen(cases.MULTICLASS))
    report(races, ["scikit-learn", "LIBLINEAR"])
