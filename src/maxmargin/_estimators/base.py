"""What every classifier here shares."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from maxmargin._dask import is_dask
from maxmargin._estimators.inputs import check_features, check_sample_weight
from maxmargin._estimators.reduction import class_scores, ranked_scores
from maxmargin._solvers.driver import Outcome, Settings, Stop, Watcher, warn_unless_converged
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

# Smaller problems spend most of their time in Python, where threads only get in each other's way.
_WORK_FOR_A_THREAD = 100_000

HISTORY = np.dtype([("seconds", "f8"), ("primal", "f8"), ("dual", "f8"), ("subproblem", "i8")])


class CertifiedEstimator(BaseEstimator):
    """An estimator that the shared driver fits, and that reports its duality gap."""

    tol: float
    max_iter: int | None
    max_time: float | None
    n_jobs: int | None
    verbose: bool | int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "objective_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """Keep the last fit whole if this one fails or is interrupted."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _settings(self) -> Settings:
        max_iter = None if self.max_iter == -1 else self.max_iter
        return Settings(float(self.tol), max_iter, self.max_time)

    def _solve_each(
        self,
        solve: Callable[[Item, Threads, Watcher], Result],
        problems: Sequence[Item],
        threads: Threads,
        work: float,
    ) -> list[Result]:
        """Solve the problems side by side if that keeps the threads busy, else one by one.

        `work` is the size of one pass over one problem.
        """
        with Progress(bool(self.verbose), len(problems), self.tol) as progress:
            indices = range(len(problems))
            if len(problems) < max(2, threads.count) or work < _WORK_FOR_A_THREAD:
                return [solve(problems[k], threads, progress.watcher(k)) for k in indices]
            alone = threads.alone()
            return threads.map(lambda k: solve(problems[k], alone, progress.watcher(k)), indices)

    def _record(self, outcomes: Sequence[Outcome], settings: Settings) -> None:
        """Set the attributes that tell how the fit went, and warn if it stopped short."""
        for stale in ("_ranks", "_source"):  # These belong to an imported or a command's model.
            self.__dict__.pop(stale, None)
        self.objective_ = float(sum(outcome.bounds.primal for outcome in outcomes))
        self.duality_gap_ = float(np.max([outcome.bounds.gap for outcome in outcomes]))
        self.converged_ = all(outcome.stop is Stop.CONVERGED for outcome in outcomes)
        self.n_iter_: Any = max(outcome.n_iter for outcome in outcomes)
        checks = [(*check, k) for k, outcome in enumerate(outcomes) for check in outcome.history]
        self.history_ = np.array(checks, dtype=HISTORY)
        warn_unless_converged(outcomes, settings)


class MarginClassifier(ClassifierMixin, CertifiedEstimator):
    """A classifier that predicts the class with the top score."""

    classes_: Array
    _pairwise: bool
    _ranks: Array  # only if imported: each class's place in the file

    def decision_function(self, X: Data) -> Floats:
        """Return a score per class, or for two classes one that is positive for `classes_[1]`."""
        self._require_fitted()
        return self._lazily("decision_function", X) if is_dask(X) else self._class_scores(X)

    def predict(self, X: Data) -> Array:
        """Return the class with the top score for each row."""
        self._require_fitted()
        if is_dask(X):
            return self._lazily("predict", X)
        return self.classes_[top_codes(self._deciding_scores(X))]

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return the share of rows, by weight, that are predicted right."""
        if not is_dask(X):
            return super().score(X, y, sample_weight)
        from maxmargin._dask.collections import gather, sources

        right, total = np.sum(gather(self._count_right, sources(X, y, sample_weight)), axis=0)
        return float(right / total)

    def _count_right(self, block: Any) -> tuple[float, float]:
        weights = check_sample_weight(block.weights, block.X.shape[0])
        return weights @ (self.predict(block.X) == np.asarray(block.y)), weights.sum()

    def _lazily(self, method: str, X: Data) -> Any:
        """Return a Dask array of a method's answers on each partition."""
        from maxmargin._dask.collections import map_rows

        answer = getattr(copy.copy(self), method)  # A later fit must not change the answers.
        with warnings.catch_warnings(action="ignore"):  # This row has no column names.
            like = answer(np.zeros((1, self.n_features_in_)))[:0]
        return map_rows(answer, X, like)

    def _fit_path(
        self, X: Data, y: Data, sample_weight: Data, Cs: Sequence[float], threads: Threads
    ) -> Iterator[None]:
        """Become the fit for each of these rising values of C in turn, pausing after each."""
        if hasattr(self, "warm_start"):
            self.warm_start = True
        for C in Cs:
            threads.checkpoint()
            self.set_params(C=C).fit(X, y, sample_weight)
            yield

    def _deciding_scores(self, X: Data) -> Floats:
        """Return the scores whose top one, the first in a tie, is the prediction."""
        return self._decide(self._outputs(self._check_rows(X)))

    def _decide(self, outputs: Floats) -> Floats:
        return self._combine(outputs)

    def _class_scores(self, X: Data) -> Floats:
        return self._combine(self._outputs(self._check_rows(X)))

    def _combine(self, outputs: Floats) -> Floats:
        if hasattr(self, "_ranks"):
            return ranked_scores(outputs, self._ranks, self._pairwise)
        if len(self.classes_) == 2:
            return outputs[:, 0]
        return class_scores(outputs, len(self.classes_)) if self._pairwise else outputs

    def _check_rows(self, X: Data) -> Data:
        if not hasattr(self, "_ranks"):
            return check_features(self, X, reset=False)
        # An imported model knows only the features that its training file happened to use.
        X = scipy.sparse.csr_array(check_features(BaseEstimator(), X, reset=True), copy=True)
        keeps_more = getattr(self, "kernel", None) == "rbf" and X.shape[1] > self.n_features_in_
        X.resize(X.shape if keeps_more else (X.shape[0], self.n_features_in_))
        return X

    def _outputs(self, X: Data) -> Floats:
        """Return a column for each output, given rows that have been checked."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def top_codes(scores: Floats) -> Array:
    """Return the position in `classes_` that each row's scores choose."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def margin_widths(margin: float, norms: Floats) -> Any:
    """Return `2 * margin / norm` for each norm, or as a float if there is one."""
    widths = np.divide(2 * margin, norms, out=np.full(len(norms), np.inf), where=norms != 0)
    return float(widths[0]) if len(widths) == 1 else widths
