"""PathSearchCV."""

import math
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin._estimators.classifier import Classifier
from maxmargin._estimators.parameters import FLAG, check_parameters
from maxmargin._estimators.pipelines import final_step, preparation_of, take_rows
from maxmargin._fitting.inputs import check_column, check_features, check_sample_weight
from maxmargin._fitting.kernel import cache_megabytes
from maxmargin._fitting.labels import Labels, live_classes
from maxmargin._kernels import resolve_gamma
from maxmargin._matrix import Matrix, checked_moments
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

_LINEAR_CS = np.logspace(-3, 3, 7)
_KERNEL_CS = 4.0 ** np.arange(-2, 5)
_GAMMA_FACTORS = 4.0 ** np.arange(-2, 3)  # on the estimator's own gamma


def _best_has(method: str) -> Any:
    return available_if(
        lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), method)
    )


@dataclass(frozen=True)
class _Part:
    X: Data
    y: Array
    weights: Floats | None


class PathSearchCV(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A cross-validated search over C, and over gamma for a kernel that has one.

    Each fit starts from the last one along C, and shares its kernel values. The fitted attributes
    are GridSearchCV's, and `at_edge_`: the parameters whose best value ends the grid.

    Parameters
    ----------
    estimator : LinearSVC, SVC or SGDSVC, or a Pipeline that ends in one.
    Cs : The values of C. None is 0.001 to 1000 for a linear model, and 1/16 to 256 for a kernel.
    gammas : The values of gamma. None is 1/16 to 16 times the estimator's own.
    cv, scoring, refit : As in GridSearchCV, with one metric.
    n_jobs : The number of threads. None uses the cores that this process may use.
    verbose : Show progress on stderr.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, groups: Data = None) -> Self:
        """Score every point of the grid, and refit the best. Weights count in scores too."""
        check_parameters(self, {"refit": FLAG})
        svm = final_step(self.estimator)
        if not isinstance(svm, Classifier):
            raise ValueError(
                f"PathSearchCV needs maxmargin's LinearSVC, SVC or SGDSVC, not {type(svm)}. "
                "Use GridSearchCV."
            )
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(
                "PathSearchCV takes one metric for scoring. For several, use GridSearchCV."
            )
        X = X if hasattr(X, "shape") or isinstance(X, list | tuple) else np.asarray(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        weights = None if sample_weight is None else check_sample_weight(sample_weight, n_rows)
        data = _Part(X, check_column(y, n_rows), weights)
        grid = self._grid(svm, data)
        tally = Labels.of(data.y, weights, n_rows).tally()
        live_classes(tally.classes, tally.totals)
        splits = list(check_cv(self.cv, data.y, classifier=True).split(X, data.y, groups))
        self.scorer_ = check_scoring(svm, self.scoring)
        self.multimetric_ = False
        self.n_splits_ = len(splits)
        self._tabulate(grid, self._measure(svm, data, splits, grid))
        self.__dict__.pop("best_estimator_", None)
        if self.refit:
            started = time.perf_counter()
            options = {} if weights is None else {self._named("sample_weight"): weights}
            self.best_estimator_ = (
                clone(self.estimator).set_params(**self.best_params_).fit(X, data.y, **options)
            )
            self.refit_time_ = time.perf_counter() - started
        return self

    def predict(self, X: Data) -> Array:
        return self._best().predict(X)

    def decision_function(self, X: Data) -> Floats:
        return self._best().decision_function(X)

    @_best_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        return self._best().predict_proba(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Score the best model by the search's own metric."""
        return _score(
            check_scoring(self._best(), self.scoring), self._best(), _Part(X, y, sample_weight)
        )

    @property
    def classes_(self) -> Array:
        return self._best().classes_

    @property
    def n_features_in_(self) -> int:
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self._best().feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _best(self) -> Any:
        check_is_fitted(
            self, "best_estimator_", msg="%(name)s has no model: fit it with refit=True."
        )
        return self.best_estimator_

    def _named(self, parameter: str) -> str:
        is_pipeline = isinstance(self.estimator, Pipeline)
        return f"{self.estimator.steps[-1][0]}__{parameter}" if is_pipeline else parameter

    def _grid(self, svm: Any, data: _Part) -> dict[str, list[float]]:
        kernel = getattr(svm, "kernel", "linear")
        default_Cs = _LINEAR_CS if kernel == "linear" else _KERNEL_CS
        grid = {"C": _values("Cs", default_Cs if self.Cs is None else self.Cs)}
        if kernel not in ("rbf", "poly", "sigmoid"):
            if self.gammas is not None:
                raise ValueError(f"gammas were given, but the {kernel} kernel has no gamma.")
            return grid
        if self.gammas is not None:
            return grid | {"gamma": _values("gammas", self.gammas)}
        steps = preparation_of(self.estimator)
        X = data.X if steps is None else clone(steps).fit_transform(data.X, data.y)
        X = check_features(clone(svm), X, reset=True)
        weights = check_sample_weight(data.weights, len(data.y))
        gamma = resolve_gamma(svm.gamma, *checked_moments(Matrix.of(X), X, weights, Threads()))
        return grid | {"gamma": (gamma * _GAMMA_FACTORS).tolist()}

    def _measure(
        self, svm: Any, data: _Part, splits: list[Any], grid: dict[str, list[float]]
    ) -> Floats:
        """Return scores, fit times and score times, each indexed by split, C and gamma."""
        Cs, gammas = grid["C"], grid.get("gamma", [math.nan])
        rising, results = np.argsort(Cs), np.empty((3, len(splits), len(Cs), len(gammas)))
        n_jobs = 1 if callable(getattr(svm, "kernel", None)) else self.n_jobs
        progress = Progress(bool(self.verbose), len(splits) * len(gammas), tol=1.0)
        with Threads(n_jobs) as threads, progress:
            folds = threads.map(lambda split: self._fold(svm, data, *split), splits)

            def follow_path(job: int) -> None:
                k, g = divmod(job, len(gammas))
                (train, test), model = folds[k], _for_a_path(svm, gammas[g], threads.count)
                started = time.perf_counter()
                path = model.__fit_path__(train.X, train.y, train.weights, "C", sorted(Cs))
                for n_done, (_, c) in enumerate(zip(path, rising, strict=True), start=1):
                    fitted = time.perf_counter()
                    score = _score(self.scorer_ if self.scoring else _accuracy, model, test)
                    scored = time.perf_counter()
                    results[:, k, c, g] = (score, fitted - started, scored - fitted)
                    started = scored
                    progress.update(
                        job, n_done / len(Cs), f"fold {k + 1}, C={Cs[c]:g}: {score:.4f}"
                    )

            threads.map(follow_path, range(len(splits) * len(gammas)))
        return results

    def _fold(self, svm: Any, data: _Part, *sides: Array) -> list[_Part]:
        """Return the training and test parts, prepared by steps that saw only the first."""
        features = [take_rows(data.X, rows) for rows in sides]
        if (steps := preparation_of(self.estimator)) is not None:
            steps = clone(steps)
            features = [
                steps.fit_transform(features[0], data.y[sides[0]]),
                steps.transform(features[1]),
            ]
        elif getattr(svm, "kernel", None) == "precomputed":
            features = [
                (X if scipy.sparse.issparse(X) else np.asarray(X))[:, sides[0]] for X in features
            ]
        return [
            _Part(X, data.y[rows], take_rows(data.weights, rows))
            for X, rows in zip(features, sides, strict=True)
        ]

    def _tabulate(self, grid: dict[str, list[float]], results: Floats) -> None:
        names = [self._named(name) for name in grid]
        points = [dict(zip(names, values, strict=True)) for values in product(*grid.values())]
        scores, fit_times, score_times = results.reshape(3, self.n_splits_, -1)
        table: dict[str, Any] = {"params": points}
        table |= {f"param_{name}": np.array([point[name] for point in points]) for name in names}
        table |= {f"split{k}_test_score": split for k, split in enumerate(scores)}
        measures = {"test_score": scores, "fit_time": fit_times, "score_time": score_times}
        for name, values in measures.items():
            table |= {f"mean_{name}": values.mean(axis=0), f"std_{name}": values.std(axis=0)}
        means = np.nan_to_num(table["mean_test_score"], nan=-np.inf)
        table["rank_test_score"] = rankdata(-means, method="min").astype(np.int32)
        self.cv_results_, self.best_index_ = table, int(means.argmax())
        self.best_params_ = points[self.best_index_]
        self.best_score_ = float(table["mean_test_score"][self.best_index_])
        self._note_edges(names, means)

    def _note_edges(self, names: Sequence[str], means: Floats) -> None:
        self.at_edge_ = []
        for name in names:
            values, best = self.cv_results_[f"param_{name}"], self.best_params_[name]
            is_alone = (means[values != best] < means.max()).all() and (values != best).any()
            if is_alone and best in (values.min(), values.max()) and best < math.inf:
                self.at_edge_.append(name)
                side = "larger" if best == values.max() else "smaller"
                message = (
                    f"The best {name.split('__')[-1]}, {best:g}, is at the edge of the grid. "
                    f"A {side} one may be better."
                )
                warnings.warn(message, stacklevel=4)


def _for_a_path(svm: Any, gamma: float, n_threads: int) -> Any:
    model = clone(svm).set_params(n_jobs=1, verbose=False)
    if not math.isnan(gamma):
        model.gamma = gamma
    if hasattr(model, "cache_size"):
        model.cache_size = cache_megabytes(model.cache_size) / n_threads
    return model


def _accuracy(model: Any, X: Data, y: Array, sample_weight: Floats | None = None) -> float:
    """As `model.score`, whose checks on the labels would take longer than a warm fit."""
    return float(np.average(model.predict(X) == y, weights=sample_weight))


def _score(scorer: Any, model: Any, part: _Part) -> float:
    options = {} if part.weights is None else {"sample_weight": part.weights}
    return float(scorer(model, part.X, part.y, **options))


def _values(name: str, given: Any) -> list[float]:
    values = np.asarray(given)
    if (
        values.ndim != 1
        or not len(values)
        or values.dtype.kind not in "iuf"
        or not (values > 0).all()
    ):
        raise ValueError(f"{name} must be a list of positive numbers, not {given!r}.")
    return values.astype(float).tolist()
