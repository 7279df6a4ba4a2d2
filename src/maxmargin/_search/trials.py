"""Cross-validates one model many times over, as long lists of problems for the driver."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from maxmargin._estimators.classification import SVC, LinearSVC, NuSVC
from maxmargin._estimators.parameters import has_feature_gammas, has_gamma
from maxmargin._estimators.pipelines import final_step
from maxmargin._estimators.regression import SVR, LinearSVR, NuSVR
from maxmargin._fitting.inputs import check_points
from maxmargin._fitting.kernel import cache_megabytes
from maxmargin._fitting.label_sets import is_multilabel
from maxmargin._fitting.labels import Labels
from maxmargin._fitting.numbers import Numbers
from maxmargin._fitting.verdict import warn_unless_converged
from maxmargin._kernels.formula import KERNELS
from maxmargin._kernels.measures import PRODUCT
from maxmargin._search.fold_metrics import ScoredRows, needs_no_model, scores_of
from maxmargin._search.views import Viewer
from maxmargin._solvers.solutions import Solutions
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NotSeparableError

# A list of fits has about this many kernel values or features. A thread's turn is a few lists.
_VALUES_PER_LIST, _LISTS_PER_TURN = 2**21, 4
_MOST_DENSE_VALUES = 2**25


class Trial(NamedTuple):
    """One cross-validation."""

    columns: Array | None  # or all
    y: Array  # as in `Labels` or `Numbers`
    splits: Array  # as from `Splits`


def takes(model: Any, X: Data, y: Data, scoring: Any, params: Any, n_columns: int) -> bool:
    """Say whether each fit is just a problem on some features, with nothing else to run."""
    *before, svm = [step for _, step in model.steps] if type(model) is Pipeline else [model]
    is_plain = [type(step) for step in before] in ([], [StandardScaler]) and type(svm) in (
        SVC, NuSVC, LinearSVC, SVR, NuSVR, LinearSVR,
    )  # fmt: skip
    weights = () if before or get_config()["enable_metadata_routing"] else ("sample_weight",)
    is_too_wide = scipy.sparse.issparse(X) and X.shape[0] * n_columns > _MOST_DENSE_VALUES
    return (
        is_plain
        and not callable(kernel := getattr(svm, "kernel", None))
        and not (before and kernel == "precomputed")
        and (kernel not in KERNELS or KERNELS[kernel].measure is PRODUCT)  # as views assume
        and not (has_feature_gammas(svm) or getattr(svm, "max_support", None))
        and set(params or ()) <= set(weights)
        and not (y is None or is_multilabel(y) or is_too_wide)
        and needs_no_model(scoring)
    )


class Trials:
    def __init__(
        self, model: Any, X: Data, y: Data, weights: Data, scoring: str | None, n_jobs: int | None
    ) -> None:
        self._svm = svm = clone(final_step(model))
        svm.__validate__()
        X = check_points(svm, X, reset=True)
        self.column = (Labels if is_classifier(svm) else Numbers).of(y, weights, X.shape[0])
        scaler = model[0] if isinstance(model, Pipeline) and len(model) == 2 else None
        self._viewer, self._n_columns = Viewer(X, svm, scaler), X.shape[1]
        self._scoring, self._threads = scoring, Threads(n_jobs)
        if has_gamma(svm):
            svm.gamma = 1.0
        if hasattr(svm, "cache_size"):
            svm.cache_size = cache_megabytes(svm.cache_size) / self._threads.count
        self._unproven: Solutions | None = None

    def scores(self, trials: Iterable[Trial], count: int, verbose: bool) -> list[Floats]:
        """Return each trial's score on each of its folds."""
        n_folds, found = list[int](), list[Floats]()
        lists = self._lists(trials, n_folds)
        kept = warnings.catch_warnings()  # Scorers in threads may leave each other's filters on.
        with kept, self._threads as threads, Progress(verbose, 1, 1.0) as progress:
            while turn := list(islice(lists, _LISTS_PER_TURN * threads.count)):
                try:
                    found += threads.map(self._scored, turn)
                except NotSeparableError as error:  # Its rows are of some view.
                    raise type(error)(np.mod(error.rows, len(self.column.values))) from None
                progress.update(0, len(n_folds) / count, f"{len(n_folds):,} of {count:,}")
        if self._unproven:
            warn_unless_converged(self._unproven, self._svm.tol)
        return np.split(np.concatenate(found), np.cumsum(n_folds)[:-1])

    def _lists(self, trials: Iterable[Trial], n_folds: list[int]) -> Iterator[list[Trial]]:
        """Cut the fits into lists, each on subsets of one size. Note each trial's count of them."""
        n_rows, n_classes = len(self.column.values), len(getattr(self.column, "classes", ()))
        own, room, last = list[Trial](), 0, None
        for trial in trials:
            n_folds.append(len(splits := trial.splits))
            width = self._n_columns if trial.columns is None else len(trial.columns)
            while len(splits):
                if not room or width != last:
                    yield from [own] if own else ()
                    size = n_rows * max(n_rows, self._viewer.n_features(width), n_classes**2)
                    own, room, last = [], max(1, _VALUES_PER_LIST // size), width
                own.append(Trial(trial.columns, trial.y, splits[:room]))
                splits, room = splits[room:], max(0, room - len(splits))
        yield own

    def _scored(self, trials: list[Trial]) -> Floats:
        subsets, ys, splits = zip(*trials, strict=True)
        n_folds, (counts, tested) = list(map(len, splits)), np.concatenate(splits).swapaxes(0, 1)
        columns = None if subsets[0] is None else np.repeat(subsets, n_folds, axis=0)
        y, weights = np.repeat(ys, n_folds, axis=0), counts * self.column.weights
        features, views = self._viewer.views(columns, counts.astype(float), weights)
        X = features.reshape(-1, features.shape[2])
        column = replace(self.column, values=y, weights=weights)
        scores, alone = np.empty(len(y)), self._threads.alone()
        # A fit so large that it is alone in its list needs no view.
        for fits, head, outputs, solved in self._svm.__fit_folds__(
            X, column, views if len(y) > 1 else None, alone
        ):
            own = tested[fits].ravel()
            cells = own.nonzero()[0].repeat(own[own > 0])
            rows = ScoredRows(head, cells // y.shape[1], outputs[cells], y[fits].ravel()[cells])
            scores[fits] = scores_of(rows, self._scoring)
            self._unproven = self._unproven if solved.are_proven else solved
        return scores
