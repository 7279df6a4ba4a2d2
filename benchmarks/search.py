"""A 7 x 5 grid with 5 folds."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import MinMaxScaler

import maxmargin
from benchmarks import cases, datasets, tables
from benchmarks.timing import alternating, timed

CS, GAMMAS = 4.0 ** np.arange(-1, 6), 4.0 ** np.arange(-3, 2)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
PEER_CAP = 300


def _svmguide1() -> tuple:
    X, y = datasets.svmlight("svmguide1.train", dense=True)
    return MinMaxScaler((-1, 1)).fit_transform(X), y


def _ijcnn1() -> tuple:
    X, y = datasets.svmlight("ijcnn1.train", dense=True)
    return X[:10_000], y[:10_000]


CASES = [cases.Case("svmguide1, scaled", _svmguide1), cases.Case("ijcnn1, 10,000", _ijcnn1)]


def run(chosen: Callable, cap: float) -> None:
    tables.header(
        "case", "PathSearchCV", "GridSearchCV, our SVC", "GridSearchCV, scikit-learn's",
        "against our grid", "against scikit-learn",
    )  # fmt: skip
    grid = partial(GridSearchCV, param_grid={"C": CS, "gamma": GAMMAS}, cv=FOLDS, n_jobs=2)
    path = maxmargin.PathSearchCV(maxmargin.SVC(), Cs=CS, gammas=GAMMAS, cv=FOLDS)
    for case in chosen(CASES):
        X, y = case.load()
        # Warming up starts the grids' worker processes too, so that is not timed.
        sides = (
            partial(
                timed, partial(search.fit, X, y), lambda s: s.best_score_, PEER_CAP,
                partial(search.fit, X[::10], y[::10]),
            )
            for search in (path, grid(maxmargin.SVC()), grid(svm.SVC()))
        )  # fmt: skip
        ours, own_grid, theirs = alternating(*sides)
        cells = (
            side if side.was_capped else f"{side}, {side.result:.2%}"
            for side in (ours, own_grid, theirs)
        )
        tables.row(case.name, *cells, tables.speedup(ours, own_grid), tables.speedup(ours, theirs))
