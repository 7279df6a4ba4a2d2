"""`permutation_test_score` and `subset_scores`."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed

from maxmargin._arrays import unless_arrow
from maxmargin._fitting.inputs import check_column
from maxmargin._public import public
from maxmargin._rounding import TIE
from maxmargin._search.splits import Splits
from maxmargin._search.trials import Trial, Trials, takes
from maxmargin._types import Array, Data, Floats


@public()
def permutation_test_score(
    estimator: Any, X: Data, y: Data, *, groups: Data = None, cv: Any = None,
    n_permutations: int = 100, n_jobs: int | None = None, random_state: Any = 0,
    verbose: bool | int = 0, scoring: Any = None, params: Mapping[str, Any] | None = None,
) -> tuple[float, Floats, float]:  # fmt: skip
    """Test whether a cross-validated score is better than chance, as scikit-learn's function does.

    The same seed gives the same permutations, and every fit is proven.

    Parameters
    ----------
    estimator : estimator
        One of maxmargin's exact classifiers or regressors, alone or behind a `StandardScaler`.
        Any other goes to scikit-learn's own loop.
    X : array, sparse matrix or data frame
        The rows.
    y : array of shape (n_rows,)
        Their targets.
    groups : array of shape (n_rows,), default=None
        y is permuted only within each group. They also go to the splitter.
    cv : int, splitter or iterable, default=None
        The folds, as in scikit-learn. None is 5.
    n_permutations : int, default=100
        How many times y is permuted.
    n_jobs : int, default=None
        Threads. None is every usable core.
    random_state : int or RandomState, default=0
        The permutations' seed.
    verbose : bool, default=0
        Show progress on stderr.
    scoring : str or callable, default=None
        As in scikit-learn. None is the estimator's `score`.
    params : dict, default=None
        For the estimator's `fit`.

    Returns
    -------
    score : float
        The mean score on the true y.
    permutation_scores : array of shape (n_permutations,)
        That on each permutation.
    pvalue : float
        `(1 + the number of those that are at least as high) / (1 + n_permutations)`.
    """
    X = unless_arrow(X)
    if not takes(estimator, X, y, scoring, params, X.shape[1] if scipy.sparse.issparse(X) else 0):
        return model_selection.permutation_test_score(
            estimator, X, y, groups=groups, cv=cv, n_permutations=n_permutations, n_jobs=n_jobs,
            random_state=random_state, verbose=verbose, scoring=scoring, params=params,
        )  # fmt: skip
    if not isinstance(n_permutations, Integral) or n_permutations < 1:
        raise ValueError(f"n_permutations must be a positive integer, not {n_permutations!r}.")
    X, y, groups = indexable(X, y, groups)
    trials = Trials(estimator, X, y, (params or {}).get("sample_weight"), scoring, n_jobs)
    y, values = check_column(y, len(y)), trials.column.values
    splits, rng = _splits(estimator, X, y, groups, cv), check_random_state(random_state)
    labels = np.zeros(len(y)) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def each() -> Iterator[Trial]:
        order = np.arange(len(y))
        for k in range(n_permutations + 1):
            for own in members if k else ():
                order[own] = rng.permutation(own)
            yield Trial(None, values[order], splits.of(y[order], values[order]))

    found = trials.scores(each(), n_permutations + 1, bool(verbose))
    means = np.array([own.sum() / len(own) for own in found])
    # Rounding may part two equal scores, which would make the result seem more significant.
    n_as_high = np.count_nonzero(means[1:] >= means[0] - TIE * abs(means[0]))
    return means[0], means[1:], (1 + n_as_high) / len(means)


@public()
def subset_scores(
    estimator: Any, X: Data, y: Data, subsets: Sequence[Data] | Data, *, groups: Data = None,
    cv: Any = None, scoring: Any = None, n_jobs: int | None = None, verbose: bool | int = 0,
) -> Floats:  # fmt: skip
    """Cross-validate a model on each of many subsets of the columns, as a searchlight does.

    Row `i` of the result is `cross_val_score(estimator, X[:, subsets[i]], y, ...)`. All subsets
    have the same folds, and every fit is proven.

    Parameters
    ----------
    estimator : estimator
        One of maxmargin's exact classifiers or regressors, alone or behind a `StandardScaler`.
        Any other goes to scikit-learn's own loop.
    X : array, sparse matrix or data frame
        The rows.
    y : array of shape (n_rows,)
        Their targets.
    subsets : list of arrays, or sparse matrix
        Each subset's column numbers, counted from 0; or a 0/1 matrix with a row for each.
    groups : array of shape (n_rows,), default=None
        For the splitter.
    cv : int, splitter or iterable, default=None
        The folds, as in scikit-learn. None is 5.
    scoring : str or callable, default=None
        As in scikit-learn. None is the estimator's `score`.
    n_jobs : int, default=None
        Threads. None is every usable core.
    verbose : bool, default=0
        Show progress on stderr.

    Returns
    -------
    scores : array of shape (n_subsets, n_folds)
        Each subset's score on each fold.
    """
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError("A precomputed kernel has no features to choose from. Name the kernel.")
    X, y, groups = indexable(unless_arrow(X), y, groups)
    X = X if hasattr(X, "shape") else np.asarray(X)
    chosen = _checked(subsets, X.shape[1])
    if not takes(estimator, X, y, scoring, None, max(map(len, chosen))):
        cv = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
        folds, score = list(cv.split(X, y, groups)), delayed(model_selection.cross_val_score)
        jobs = (
            score(estimator, _safe_indexing(X, own, axis=1), y, cv=folds, scoring=scoring)
            for own in chosen
        )
        return np.array(Parallel(n_jobs=n_jobs, verbose=verbose)(jobs))
    trials = Trials(estimator, X, y, None, scoring, n_jobs)
    y, values = check_column(y, len(y)), trials.column.values
    splits = _splits(estimator, X, y, groups, cv).of(y, values)
    order = np.argsort(list(map(len, chosen)), kind="stable")
    found = trials.scores(
        (Trial(chosen[k], values, splits) for k in order), len(order), bool(verbose)
    )
    return np.array(found)[order.argsort()]


def _splits(estimator: Any, X: Data, y: Array, groups: Data, cv: Any) -> Splits:
    return Splits(model_selection.check_cv(cv, y, classifier=is_classifier(estimator)), X, groups)


def _checked(subsets: Any, n_columns: int) -> list[Array]:
    if scipy.sparse.issparse(subsets):
        if subsets.ndim != 2 or subsets.shape[1] != n_columns:
            raise ValueError(f"subsets has {subsets.shape[-1]} columns, but X has {n_columns}.")
        marks = scipy.sparse.csr_array(subsets != 0).sorted_indices()
        subsets = np.split(marks.indices, marks.indptr[1:-1])[: marks.shape[0]]
    chosen = [np.asarray(own) for own in subsets]
    if not chosen:
        raise ValueError("subsets is empty. Give at least one subset of the columns.")
    for k, own in enumerate(chosen):
        if own.dtype == bool and own.shape == (n_columns,):
            own = chosen[k] = np.flatnonzero(own)
        if not own.size:
            raise ValueError(f"Subset {k} (counted from 0) has no columns. Leave it out.")
        if own.ndim != 1 or own.dtype.kind not in "iu":
            raise ValueError(f"Subset {k} (counted from 0) must be a list of column numbers.")
        if not -n_columns <= own[own.argmin()] <= own[own.argmax()] < n_columns:
            raise ValueError(
                f"Subset {k} (counted from 0) names a column that X lacks: X has {n_columns}, "
                "which count from 0."
            )
    return chosen
