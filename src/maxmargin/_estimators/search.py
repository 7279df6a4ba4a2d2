"""PathSearchCV."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin._caller import warn
from maxmargin._estimators import grids
from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._estimators.machine import SupportVectorMachine
from maxmargin._estimators.parameters import FLAG, check_parameters
from maxmargin._estimators.pipelines import final_step, preparation_of, take_rows
from maxmargin._fitting.inputs import check_column, check_sample_weight
from maxmargin._fitting.kernel import cache_megabytes
from maxmargin._fitting.labels import Labels, live_classes
from maxmargin._fitting.numbers import Numbers
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

Grid = dict[str, list[float]]


def _best_has(method: str) -> Any:
    return available_if(
        lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), method)
    )


@dataclass(frozen=True)
class _Part:
    X: Data
    y: Array
    weights: Floats | None


class PathSearchCV(MetaEstimatorMixin, BaseEstimator):
    """A cross-validated search over whichever of C, gamma and nu the estimator has.

    Each fit starts from the last one along C, or else along nu, and shares its kernel values. The
    fitted attributes are GridSearchCV's, and `at_edge_`: the parameters whose best value ends the
    grid.

    Parameters
    ----------
    estimator : Any of maxmargin's SVMs but StructuredSVM, or a Pipeline that ends in one.
        OneClassSVM needs `scoring`, and labels to score by: +1 for an inlier, and -1 otherwise.
    Cs : The values of C. None is 0.001 to 1000 for a linear model, and 1/16 to 256 for a kernel.
        For a regression loss that is not squared, those are times y's standard deviation.
    gammas : The values of gamma. None is 1/16 to 16 times the estimator's own.
    nus : The values of nu. None is 0.1 to 0.9 of the largest that is feasible, and for OneClassSVM
        0.01 to 0.5.
    cv, scoring, refit : As in GridSearchCV, with one metric.
    max_time : Seconds for the whole search and the refit. Each path gets a share, and the points
        that it doesn't reach score NaN. The estimator's own `max_time` applies to each fit.
    n_jobs : The number of threads. None uses the cores that this process may use.
    verbose : Show progress on stderr.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float] | None = None,
        nus: Sequence[float] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.Cs = Cs
        self.gammas = gammas
        self.nus = nus
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, groups: Data = None) -> Self:
        """Score every point of the grid, and refit the best. Weights count in scores too."""
        check_parameters(self, {"refit": FLAG})
        budget = TimeBudget(self.max_time)
        svm = final_step(self.estimator)
        if not isinstance(svm, SupportVectorMachine):
            raise ValueError(
                f"PathSearchCV needs one of maxmargin's linear or kernel SVMs, not {type(svm)}. "
                "Use GridSearchCV."
            )
        if not hasattr(svm, "score") and (self.scoring is None or y is None):
            raise ValueError(
                f"{type(svm).__name__} has no score of its own. Give scoring, such as 'roc_auc', "
                "and labels: +1 for an inlier, and -1 for an outlier."
            )
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(
                "PathSearchCV takes one metric for scoring. For several, use GridSearchCV."
            )
        X = X if hasattr(X, "shape") or isinstance(X, list | tuple) else np.asarray(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        weights = None if sample_weight is None else check_sample_weight(sample_weight, n_rows)
        data = _Part(X, check_column(y, n_rows), weights)
        tally = _tally(svm, data)
        splits = list(
            check_cv(self.cv, data.y, classifier=is_classifier(svm)).split(X, data.y, groups)
        )
        grid = self._grid(svm, data, tally, splits)
        self.scorer_ = check_scoring(svm, self.scoring)
        self.multimetric_ = False
        self.n_splits_ = len(splits)
        for_folds = TimeBudget(budget.share(FOR_VALIDATION if self.refit else 1.0))
        self._tabulate(grid, self._measure(svm, data, splits, grid, for_folds))
        self.__dict__.pop("best_estimator_", None)
        if self.refit:
            started = time.perf_counter()
            options = {} if weights is None else {self._named("sample_weight"): weights}
            best = clone(self.estimator).set_params(**self.best_params_)
            final_step(best).max_time = budget.within(svm.max_time)
            self.best_estimator_ = best.fit(X, data.y, **options)
            final_step(best).max_time = svm.max_time
            self.refit_time_ = time.perf_counter() - started
        return self

    def predict(self, X: Data) -> Array:
        return self._best().predict(X)

    @_best_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data) -> Floats:
        return self._best().decision_function(X)

    @_best_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        return self._best().predict_proba(X)

    @_best_has("score_samples")  # type: ignore[untyped-decorator]
    def score_samples(self, X: Data) -> Floats:
        return self._best().score_samples(X)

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
        inner = get_tags(self.estimator)
        tags.input_tags, tags.estimator_type = inner.input_tags, inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.required = True
        return tags

    def _best(self) -> Any:
        check_is_fitted(
            self, "best_estimator_", msg="%(name)s has no model: fit it with refit=True."
        )
        return self.best_estimator_

    def _named(self, parameter: str) -> str:
        is_pipeline = isinstance(self.estimator, Pipeline)
        return f"{self.estimator.steps[-1][0]}__{parameter}" if is_pipeline else parameter

    def _grid(self, svm: Any, data: _Part, tally: Any, splits: list[Any]) -> Grid:
        """Return each parameter's values, in GridSearchCV's order."""

        def features() -> Data:
            steps = preparation_of(self.estimator)
            return data.X if steps is None else clone(steps).fit_transform(data.X, data.y)

        def tallies() -> list[Any]:
            parts = (_Part(None, data.y[rows], take_rows(data.weights, rows)) for rows, _ in splits)
            return [tally, *(_tally(svm, part) for part in parts)]

        weights = check_sample_weight(data.weights, len(data.y))
        grid = {
            "C": grids.C_values(svm, self.Cs, tally),
            "gamma": grids.gamma_values(svm, self.gammas, features, weights),
            "nu": grids.nu_values(svm, self.nus, tallies),
        }
        return {name: values for name, values in grid.items() if values}

    def _measure(
        self, svm: Any, data: _Part, splits: list[Any], grid: Grid, budget: TimeBudget
    ) -> Floats:
        """Return scores, fit times and score times, each indexed by split and then as the grid."""
        along = "C" if "C" in grid else "nu"
        values, others = grid[along], {name: grid[name] for name in grid if name != along}
        settings = [dict(zip(others, point, strict=True)) for point in product(*others.values())]
        results = np.full((3, len(splits), len(values), len(settings)), np.nan)
        scorer = _accuracy if is_classifier(svm) and not self.scoring else self.scorer_
        n_jobs = 1 if callable(getattr(svm, "kernel", None)) else self.n_jobs
        n_paths = len(splits) * len(settings)
        progress = Progress(bool(self.verbose), n_paths, tol=1.0)
        with Threads(n_jobs) as threads, progress:
            folds = threads.map(lambda split: self._fold(svm, data, *split), splits)

            def follow_path(job: int) -> None:
                if job and budget.is_spent:
                    return
                s, k = divmod(job, len(splits))  # A point needs all its folds.
                own = TimeBudget(budget.share(threads.count / (n_paths - job)))
                (train, test), model = folds[k], _for_a_path(svm, settings[s], threads.count)
                started, model.max_time = time.perf_counter(), own.within(svm.max_time)
                path = model.__fit_path__(train.X, train.y, train.weights, along, sorted(values))
                with closing(path):
                    for n_done, (_, v) in enumerate(zip(path, np.argsort(values), strict=True), 1):
                        fitted = time.perf_counter()
                        score = _score(scorer, model, test)
                        scored = time.perf_counter()
                        results[:, k, v, s] = (score, fitted - started, scored - fitted)
                        started, text = scored, f"fold {k + 1}, {along}={values[v]:g}: {score:.4f}"
                        progress.update(job, n_done / len(values), text)
                        if own.is_spent:
                            return
                        model.max_time = own.within(svm.max_time)

            threads.map(follow_path, range(n_paths))
        return results if along == "C" else results.swapaxes(2, 3)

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

    def _tabulate(self, grid: Grid, results: Floats) -> None:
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
        if n_left := int(np.isnan(table["mean_fit_time"]).sum()):
            warn(
                f"The search reached max_time with {n_left} of its {len(points)} points not scored "
                "on every fold. The best of the others is kept. Raise max_time, or try fewer.",
                ConvergenceWarning,
            )
        else:
            self._note_edges(names, means)

    def _note_edges(self, names: Sequence[str], means: Floats) -> None:
        self.at_edge_ = []
        for name in names:
            values, best = self.cv_results_[f"param_{name}"], self.best_params_[name]
            is_alone = (means[values != best] < means.max()).all() and (values != best).any()
            if (
                is_alone
                and best in (values.min(), values.max())
                and best < (1 if name.endswith("nu") else math.inf)
            ):
                self.at_edge_.append(name)
                side = "larger" if best == values.max() else "smaller"
                message = (
                    f"The best {name.split('__')[-1]}, {best:g}, is at the edge of the grid. "
                    f"A {side} one may be better."
                )
                warn(message)


def _tally(svm: Any, data: _Part) -> Any:
    """Check y as a fit would, and sum it up."""
    if is_regressor(svm):
        return Numbers.of(data.y, data.weights, len(data.y)).tally()
    if not is_classifier(svm):
        return None
    tally = Labels.of(data.y, data.weights, len(data.y)).tally()
    live_classes(tally.classes, tally.totals)
    return tally


def _for_a_path(svm: Any, setting: dict[str, float], n_threads: int) -> Any:
    model = clone(svm).set_params(n_jobs=1, verbose=False, **setting)
    if hasattr(model, "cache_size"):
        model.cache_size = cache_megabytes(model.cache_size) / n_threads
    return model


def _accuracy(model: Any, X: Data, y: Array, sample_weight: Floats | None = None) -> float:
    """As `model.score`, whose checks on the labels would take longer than a warm fit."""
    return float(np.average(model.predict(X) == y, weights=sample_weight))


def _score(scorer: Any, model: Any, part: _Part) -> float:
    options = {} if part.weights is None else {"sample_weight": part.weights}
    return float(scorer(model, part.X, part.y, **options))
