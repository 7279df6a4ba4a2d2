"""Twenty epochs of stochastic gradient descent."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.linear_model import SGDClassifier

import maxmargin
from benchmarks import cases, tables
from benchmarks.timing import timed

EPOCHS, CHUNK = 20, 2000
CASES = [case for case in cases.LINEAR if case.name in ("a9a", "ijcnn1")]


def streamed(X, y) -> maxmargin.SGDSVC:
    """Give `partial_fit` the rows in chunks, in file order, again and again."""
    model, classes = maxmargin.SGDSVC(n_samples=len(y)), np.unique(y)
    for start in list(range(0, len(y), CHUNK)) * EPOCHS:
        model.partial_fit(X[start : start + CHUNK], y[start : start + CHUNK], classes)
    return model


def _run_case(case: cases.Case) -> None:
    X, y = case.load()

    def excess(model) -> str:
        w, b = model.coef_[0], model.intercept_[0]
        objective = w @ w / 2 + np.maximum(0, 1 - y * (X @ w + b)).sum()
        return tables.percent(objective / case.optimum - 1)

    # A tolerance that is never met makes both sides take every epoch.
    fit = partial(maxmargin.SGDSVC(max_iter=EPOCHS, tol=1e-12).fit, X, y)
    peer = SGDClassifier(alpha=1 / len(y), max_iter=EPOCHS, tol=None, random_state=0)
    ours, theirs = timed(fit, excess, warm_up=fit), timed(partial(peer.fit, X, y), excess)
    cells = (f"{side}, {side.result}" for side in (ours, theirs))
    tables.row(case.name, *cells, tables.speedup(ours, theirs), excess(streamed(X, y)))


def run(chosen: Callable, cap: float) -> None:
    tables.header("case", "SGDSVC", "SGDClassifier", "ratio", "excess by `partial_fit`")
    for case in chosen(CASES):
        _run_case(case)
