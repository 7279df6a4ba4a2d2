"""Small fits by the thousand, on 100 rows of 30 columns. Both sides use two cores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import model_selection, svm
from sklearn.utils.parallel import Parallel, delayed

import maxmargin
from benchmarks import tables
from benchmarks.timing import alternating, timed

N_PERMUTATIONS, N_SUBSETS, N_COLUMNS = 1000, 10_000, 30


def _permutations(library: Any, model: Any, X: Any, y: Any, count: int) -> Any:
    return library.permutation_test_score(
        model, X[:, :N_COLUMNS], y, n_permutations=count, n_jobs=2
    )[1]


def _subsets(library: Any, model: Any, X: Any, y: Any, count: int) -> Any:
    rng = np.random.default_rng(1)
    subsets = [rng.choice(X.shape[1], N_COLUMNS, replace=False) for _ in range(count)]
    if library is maxmargin:
        return maxmargin.subset_scores(model, X, y, subsets, n_jobs=2)
    folds = list(model_selection.StratifiedKFold().split(X, y))
    score = delayed(model_selection.cross_val_score)
    return np.array(Parallel(2)(score(model, X[:, own], y, cv=folds) for own in subsets))


def run(chosen: Callable, cap: float) -> None:
    X, y = np.random.default_rng(0).normal(size=(100, 2000)), np.arange(100) % 2
    X[:, :10] += y[:, None] / 2
    tables.header("five folds of", "scikit-learn", "maxmargin", "ratio", "scores that differ")
    for name, job, count in (
        ("permutations", _permutations, N_PERMUTATIONS), ("subsets", _subsets, N_SUBSETS),
    ):  # fmt: skip
        for kernel in ("linear", "rbf"):
            libraries = (maxmargin, maxmargin.SVC), (model_selection, svm.SVC)
            jobs = [partial(job, library, kind(kernel=kernel), X, y) for library, kind in libraries]
            ours, theirs = alternating(
                *(
                    partial(timed, partial(own, count), np.array, warm_up=partial(own, 20))
                    for own in jobs
                )
            )
            differ = f"{np.mean(abs(ours.result - theirs.result) > 1e-9):.1%}"
            tables.row(
                f"{count:,} {name}, {kernel}", theirs, ours, tables.speedup(ours, theirs), differ
            )
