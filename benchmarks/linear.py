"""Binary linear SVMs: the hinge, with the penalised intercept that the peers have."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace

import numpy as np
import scipy.sparse
from sklearn import svm

import maxmargin
from benchmarks import cases, tables
from benchmarks.class_objectives import excess_over, rest_lower_bounds, rest_objectives
from benchmarks.race import TIGHT, Attempt, Race, race, report

# A fit, and the way to read w and b from what it returns.
Fit = tuple[Callable[[], object], Callable[[object], tuple]]


def _weights(model) -> tuple:
    return model.coef_.ravel(), float(np.ravel(model.intercept_)[0])


def scikit_learn(X, signs, C) -> Iterator[Fit]:
    for max_iter in (1000, 10_000, 10**8):
        model = svm.LinearSVC(loss="hinge", C=C, max_iter=max_iter, random_state=0)
        yield partial(model.fit, X, signs), _weights


def liblinear(X, signs, C) -> Iterator[Fit]:
    from liblinear import liblinearutil

    def weights(model) -> tuple:
        w, b = model.get_decfun(model.get_labels().index(1))
        return np.array(w), b

    # Converting the data is not timed.
    problem = liblinearutil.problem(signs, scipy.sparse.csr_matrix(X), bias=1)
    for tolerance in (0.1, 0.01, 0.001):
        options = liblinearutil.parameter(f"-s 3 -B 1 -m 2 -c {C} -e {tolerance} -q")
        yield partial(liblinearutil.train, problem, options), weights


def rehline(X, signs, C) -> Iterator[Fit]:
    from rehline import plqERM_Ridge

    if X.shape[0] * X.shape[1] > 10**8:  # It takes dense input only.
        return
    dense = np.column_stack([X.toarray() if scipy.sparse.issparse(X) else X, np.ones(len(signs))])
    for max_iter in (1000, 10_000, 10**8):
        model = plqERM_Ridge(loss={"name": "svm"}, C=C, max_iter=max_iter)
        yield partial(model.fit, dense, signs), lambda m: (m.coef_[:-1], m.coef_[-1])


PEERS = {
    "scikit-learn": ("sklearn", scikit_learn),
    "LIBLINEAR": ("liblinear", liblinear),
    "ReHLine": ("rehline", rehline),
}


def _run_case(case: cases.Case, cap: float) -> Race:
    X, y = case.load()
    signs = np.where(y == np.unique(y)[1], 1.0, -1.0)
    problem = {"C": case.C, "loss": "hinge", "intercept_scaling": 1}
    lowest = rest_lower_bounds(maxmargin.LinearSVC(**problem, tol=TIGHT).fit(X, signs), X, signs)

    def excess(read: Callable, fitted) -> float:
        w, b = read(fitted)
        model = SimpleNamespace(**problem, coef_=w[None], intercept_=np.array([b]))
        return excess_over(lowest, rest_objectives(model, X, signs))

    def ours(tol: float) -> Attempt:
        fit = partial(maxmargin.LinearSVC(**problem, tol=tol).fit, X, signs)
        return fit, partial(excess, _weights)

    peers = {
        name: ((fit, partial(excess, read)) for fit, read in fits(X, signs, case.C))
        for name, (module, fits) in PEERS.items()
        if tables.is_installed(module)
    }
    return race(ours, peers, cap)


def run(chosen: Callable, cap: float) -> None:
    report(((case.name, _run_case(case, cap)) for case in chosen(cases.LINEAR)), PEERS)
