"""PathSearchCV."""

import time
import warnings
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin._arrays import on_host, require_finite, unless_arrow
from maxmargin._caller import warn
from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._estimators.hinge_classifier import HingeClassifier
from maxmargin._estimators.machine import SupportVectorMachine, placed
from maxmargin._estimators.parameters import FLAG, Rule, check_parameters
from maxmargin._estimators.pipelines import final_prefix, final_step, preparation_of
from maxmargin._fitting.inputs import check_column, check_features, check_sample_weight
from maxmargin._fitting.label_sets import LabelSets, is_multilabel
from maxmargin._fitting.labels import Labels, live_classes
from maxmargin._fitting.numbers import Numbers
from maxmargin._kernels import Kernel
from maxmargin._public import public
from maxmargin._search import grids
from maxmargin._search.folds import Fold, Rows, prepare
from maxmargin._search.paths import Grid, measure
from maxmargin._search.results import mean_scores, results_table, warn_of_edges
from maxmargin._search.routing import Routes, route, router_of
from maxmargin._search.scoring import ONLY, Scoring
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

_REFIT = FLAG | Rule("a metric's name or a function", lambda v: isinstance(v, str) or callable(v))


def _best_has(method: str) -> Any:
    return available_if(
        lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), method)
    )


@public()
class PathSearchCV(MetaEstimatorMixin, BaseEstimator):
    """A cross-validated search over whichever of C, gamma and nu the estimator has.

    Each fit starts from the last one along C, or else along nu, and shares its kernel values.
    It has all of `GridSearchCV`'s fitted attributes, and answers as its best model does.

    Parameters
    ----------
    estimator : estimator
        Any of maxmargin's SVMs but `StructuredSVM`, or a Pipeline that ends in one.
        `OneClassSVM` needs `scoring`, and labels to score by: +1 for an inlier, and -1
        otherwise.
    Cs : sequence of float, or int, default=None
        None is 0.001 to 1000 for a linear model, and 1/16 to 256 for a kernel. For a regression
        loss that is not squared, those are times y's standard deviation. An integer asks for
        that many, from 1e-4 to 1e4.
    gammas : sequence of float, default=None
        None is 1/16 to 16 times the estimator's own.
    nus : sequence of float, default=None
        None is 0.1 to 0.9 of the largest that every fold allows. For `OneClassSVM` it is 0.01
        to 0.5.
    cv : int, splitter or iterable, default=5
        The folds, as in `GridSearchCV`.
    scoring : str, callable, list or dict, default=None
        As in `GridSearchCV`. None is the estimator's `score`.
    refit : bool, str or callable, default=True
        As in `GridSearchCV`.
    max_time : float, default=None
        Seconds for the whole search and the refit. Each path gets a share, and the points that
        it doesn't reach score NaN. The estimator's own `max_time` applies to each fit.
    n_jobs : int, default=None
        Threads. None is every usable core.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    best_estimator_ : estimator
        The best model, fitted on all the rows.
    best_params_ : dict
        Its values of the parameters that were searched.
    best_score_ : float
        Its mean score on the folds.
    cv_results_ : dict
        The scores at every point.
    at_edge_ : list of str
        The parameters whose best value ends the grid. The search warns of them.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        Cs: Sequence[float] | int | None = None,
        gammas: Sequence[float] | None = None,
        nus: Sequence[float] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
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

    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, *, groups: Data = None, **params: Any
    ) -> Self:
        """Score every point of the grid, and refit the best.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The rows.
        y : array
            Their targets.
        sample_weight : array of shape (n_rows,), default=None
            Weights count in the scores too.
        groups : array of shape (n_rows,), default=None
            For the splitter.
        **params : dict
            For the estimator's `fit`, or wherever scikit-learn's metadata routing says. A ranker's
            `qid` also goes to the scores, and the folds keep queries whole.
        """
        budget, svm = TimeBudget(self.max_time), self._checked_svm(y)
        scoring = Scoring(self.estimator, self.scoring)
        X, y = placed(self.estimator, X), on_host(y)
        X = unless_arrow(X) if hasattr(X, "shape") or isinstance(X, list | tuple) else np.asarray(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        weights = None if sample_weight is None else check_sample_weight(sample_weight, n_rows)
        routes, checked = route(self, scoring, weights, groups, params), _checked_y(y, n_rows)
        training, scored = Rows(X, checked, routes.fit), Rows(X, checked, routes.score)
        tally = _tally(svm, Rows(None, checked, {"sample_weight": weights}))
        splits = self._splits(X, checked, routes)
        for_folds = TimeBudget(budget.share(FOR_VALIDATION if self.refit else 1))
        n_jobs = 1 if callable(getattr(svm, "kernel", None)) else self.n_jobs
        # Steps and scorers that catch warnings side by side would leave each other's filters on.
        with warnings.catch_warnings(), Threads(n_jobs) as threads:
            make = partial(Fold.of, self.estimator, training, scored, get_config())
            folds = threads.map(make, splits)
            grid = self._grid(svm, training, tally, folds)
            measures = measure(svm, folds, grid, scoring, threads, for_folds, bool(self.verbose))
        for name in [name for name in vars(self) if name.startswith(("best_", "at_edge_"))]:
            delattr(self, name)
        self.scorer_, self.n_splits_ = scoring.public, len(splits)
        self._tabulate(grid, measures)
        if self.refit:
            started = time.perf_counter()
            best = clone(self.estimator).set_params(**self.best_params_)
            final_step(best).max_time = budget.within(svm.max_time)
            self.best_estimator_ = best.fit(X, y if is_multilabel(y) else checked, **routes.fit)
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

    @_best_has("predict_log_proba")  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Floats:
        return self._best().predict_log_proba(X)

    @_best_has("score_samples")  # type: ignore[untyped-decorator]
    def score_samples(self, X: Data) -> Floats:
        return self._best().score_samples(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, qid: Data = None) -> float:
        """Score the best model by the search's own metric. `qid` is for a ranker."""
        scoring, best = Scoring(self.estimator, self.scoring), self._best()
        options = scoring.with_queries(scoring.weighted(sample_weight), qid)
        if qid is not None and self.scoring is None and (steps := preparation_of(best)):
            X, best = steps.transform(X), final_step(best)  # A pipeline's `score` takes no qid.
        rows = Rows(X, _checked_y(y, np.shape(y)[0]), options)
        return scoring.on_rows(best, rows)[self.refit if self.multimetric_ else ONLY]

    def get_metadata_routing(self) -> Any:
        """Say where `fit` sends its metadata, for scikit-learn's routing."""
        return router_of(self)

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

    def _checked_svm(self, y: Data) -> Any:
        check_parameters(self, {"refit": _REFIT})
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
            self._deciding(list(self.scoring))
        return svm

    def _splits(self, X: Data, y: Array, routes: Routes) -> list[Any]:
        cv, options = self.cv, routes.split
        if routes.qid is not None and isinstance(cv, Integral | None):
            cv = GroupKFold(cv or 5)
        if routes.qid is not None and options.get("groups") is None:
            options = options | {"groups": routes.qid}
        splitter = check_cv(cv, y, classifier=is_classifier(final_step(self.estimator)))
        return list(splitter.split(X, y, **options))

    def _deciding(self, names: list[str]) -> str | None:
        """Return the metric that chooses the best point, if one does."""
        if callable(self.refit) or (names != [ONLY] and not self.refit):
            return None
        if names != [ONLY] and self.refit not in names:
            raise ValueError(
                f"With several metrics, refit must be the one to choose by ({', '.join(names)}), "
                f"a function or False, not {self.refit!r}."
            )
        return ONLY if names == [ONLY] else self.refit

    def _grid(self, svm: Any, rows: Rows, tally: Any, folds: list[Fold]) -> Grid:
        """Return each parameter's values, in GridSearchCV's order."""

        def prepared() -> tuple[Data, Floats]:
            own = prepare(self.estimator, rows)[1]
            return own.X, own.all_weights

        def tallies() -> list[Any]:
            parts = [prepare(self.estimator, rows)[1], *(fold.training for fold in folds)]
            return [_tally(svm, part) for part in parts]

        if name := Kernel(getattr(svm, "kernel", "linear")).refuses_negatives:
            # A fold would misplace the row.
            require_finite(check_features(clone(svm), prepared()[0], reset=True), positive_for=name)
        grid = {
            "C": grids.C_values(svm, self.Cs, tally),
            "gamma": grids.gamma_values(svm, self.gammas, prepared),
            "nu": grids.nu_values(svm, self.nus, tallies),
        }
        return {name: values for name, values in grid.items() if values}

    def _tabulate(self, grid: Grid, measures: dict[str, Floats]) -> None:
        names = [final_prefix(self.estimator) + name for name in grid]
        metrics = [name.removeprefix("test_") for name in measures if name.startswith("test_")]
        table = results_table(dict(zip(names, grid.values(), strict=True)), measures, metrics)
        self.cv_results_, self.multimetric_, points = table, metrics != [ONLY], table["params"]
        if metric := self._deciding(metrics):
            self.best_index_ = int(mean_scores(table, metric).argmax())
            self.best_score_ = float(table[f"mean_test_{metric}"][self.best_index_])
        elif self.refit:
            self.best_index_ = int(self.refit(table))
        if metric or self.refit:
            self.best_params_ = points[self.best_index_]
        if n_left := int(np.isnan(table["mean_fit_time"]).sum()):
            warn(
                f"The search reached max_time with {n_left} of its {len(points)} points not scored "
                "on every fold. The best of the others is kept. Raise max_time, or try fewer.",
                ConvergenceWarning,
            )
        elif metric:
            self.at_edge_ = warn_of_edges(table, self.best_params_, mean_scores(table, metric))


def _checked_y(y: Data, n_rows: int) -> Array:
    if is_multilabel(y):
        labels = LabelSets.of(y, None, n_rows).values.astype(np.int8).toarray()
        return labels if labels.shape[1] > 1 else labels[:, 0]  # A dense column means classes.
    return check_column(y, n_rows)


def _tally(svm: Any, data: Rows) -> Any:
    """Check y as a fit would, and sum it up."""
    if is_regressor(svm):
        return Numbers.of(data.y, data.weights, len(data.y)).tally()
    if not is_classifier(svm) or (data.y.ndim == 2 and isinstance(svm, HingeClassifier)):
        return None
    tally = Labels.of(data.y, data.weights, len(data.y)).tally()
    live_classes(tally.classes, tally.totals)
    return tally
