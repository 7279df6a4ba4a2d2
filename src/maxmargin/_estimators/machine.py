"""A support vector machine of any task: it checks, plans, solves, and assigns one `Model`."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from maxmargin._arrays import as_dense, is_tensor, like, on_host
from maxmargin._backends.cuda import left_in_place
from maxmargin._backends.dask import is_dask
from maxmargin._caller import warn
from maxmargin._estimators.attributes import Fitted, in_full
from maxmargin._estimators.base import CertifiedEstimator, require_fitted
from maxmargin._fitting.assembly import as_proven
from maxmargin._fitting.inputs import check_features, check_points
from maxmargin._fitting.planned import Folds
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.training import Training
from maxmargin._fitting.verdict import proof_of, warn_unless_converged
from maxmargin._kernels import Kernel
from maxmargin._model import Model
from maxmargin._model.heads import Head, Votes
from maxmargin._model.scorers import LinearScorer
from maxmargin._model.support import Support
from maxmargin._solvers.solution import Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.stage import Run
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats

_OUTPUTS_AT_A_TIME = 2**22


class FoldOutputs(NamedTuple):
    fits: Array
    head: Any
    outputs: Floats  # of every row, under each of those fits in turn
    solutions: Solutions


class SupportVectorMachine(CertifiedEstimator):
    """A task's class supplies `_y_type` and `_plan`, and a solver's class `_training`."""

    warm_start: bool
    _y_type: ClassVar[Any]  # its `of` checks y and the sample weights
    _counts_each_subproblem: ClassVar[bool] = False  # in `n_iter_`

    intercept_ = Fitted("scorer.intercept")
    support_ = Fitted("scorer.support.rows")
    dual_coef_ = Fitted("scorer.support.dual_coef", form=in_full)
    n_support_ = Fitted("scorer.support.counts")

    def predict(self, X: Data) -> Array:
        """Return the model's answer for each row."""
        if is_dask(X):
            return self._lazily("predict", X)
        return self._from_outputs(model_of(self).head.answers, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __fit_path__(
        self,
        X: Data,
        y: Data,
        name: str,
        values: Sequence[float],
        sample_weight: Data,
        **by_row: Data,
    ) -> Iterator[None]:
        """Become the fit for each of a parameter's rising values in turn, pausing after each."""
        setattr(self, name, values[-1])
        self.__validate__()
        with self._threads() as threads:
            X = check_points(self, X, reset=True)
            column = self._column(y, sample_weight, X.shape[0], **by_row)
            if self._needs_no_solver(X, tally := column.tally()):
                yield from [None] * len(values)
                return
            training = self._training(X, column, self._plan(tally), threads)
            for value in values:
                setattr(self, name, value)
                plan, run = self._plan(tally), self._run()
                solutions = self._conclude(training, plan, training.solve_next(plan, run, threads))
                warn_unless_converged(solutions, self.tol, plan.easier, training.likely_cause)
                yield

    def __fit_folds__(
        self, X: Data, column: Any, views: Array | None, threads: Threads
    ) -> Iterator[FoldOutputs]:
        """Solve many fits, but build no model. `column` has a row for each, as in `Folds`."""
        training, n_rows = None, X.shape[0]
        for tally, fits in column.tallies():
            own = replace(column, values=column.values[fits], weights=column.weights[fits])
            plan, run = self._plan(tally), self._run()
            if training is None:
                weights = own.weights[0] if views is None else np.ones(n_rows)
                whole = replace(own, values=np.resize(own.values[0], n_rows), weights=weights)
                training = self._training(X, whole, plan, threads)
            targets = plan.targets(own)
            folds = Folds(targets.values, targets.weights, None if views is None else views[fits])
            budget = replace(run.budget, max_time=self.max_time and self.max_time * len(fits))
            solved = training.solve_folds(plan, folds, replace(run, budget=budget), threads)
            solved, reduction = plan.rescaled(solved), plan.reduction
            scores = training.fold_scores(solved, folds, threads)
            outputs = reduction.spread(scores.reshape(-1, scores.shape[2]).T).T
            outputs = outputs + reduction.spread_intercepts(np.zeros(scores.shape[2]))
            count, size = len(reduction.subproblems), folds.weights.shape[1]
            for k in np.unique(solved.figures["scoring_error"].nonzero()[0] // count).tolist():
                audited, top = solved[k * count : (k + 1) * count], size * folds.view_of_each[k]
                scorer = as_proven(training.scorer(plan, audited), audited, self.tol)[0]
                outputs[k * size : (k + 1) * size] = scorer.outputs(X[top : top + size], 1)
            head = with_tie_rule(self, plan.head(solved[:count], None))
            yield FoldOutputs(fits, head, outputs, solved)

    def _column(self, y: Data, sample_weight: Data, n_rows: int, **by_row: Data) -> Any:
        return self._y_type.of(y, sample_weight, n_rows, **by_row)

    def _plan(self, tally: Any) -> Plan:
        raise NotImplementedError

    def _training(self, X: Data, column: Any, plan: Plan, threads: Threads) -> Training:
        raise NotImplementedError

    def _calibrated(
        self, plan: Plan, training: Training, X: Data, column: Any, run: Run, threads: Threads
    ) -> Plan:
        return plan

    def _threads(self) -> Threads:
        return Threads(self.n_jobs)

    def _fit(self, X: Data, y: Data, sample_weight: Data, **by_row: Data) -> Self:
        """`by_row` is whatever else the task knows of each row, such as its query."""
        self.__validate__()
        run = self._run()
        with self._unchanged_on_failure(), self._threads() as threads:
            X = check_points(self, placed(self, X), reset=True)
            column = self._column(on_host(y), sample_weight, X.shape[0], **by_row)
            if self._needs_no_solver(X, tally := column.tally()):
                return self
            training = self._training(X, column, plan := self._plan(tally), threads)
            plan = self._calibrated(plan, training, X, column, run, threads)
            solutions = self._solve(training, plan, run, threads)
        self._warn(training, plan, solutions)
        self._check_answers(plan, X, column)
        return self

    def _needs_no_solver(self, X: Data, tally: Any) -> bool:
        """Adopt a model, and say so, if the targets leave nothing to solve."""
        return False

    def _check_answers(self, plan: Plan, X: Data, column: Any) -> None:
        """Warn if the answers on the training rows are of no use."""

    def _solve(self, training: Training, plan: Plan, run: Run, threads: Threads) -> Solutions:
        return self._conclude(training, plan, training.solve(plan, self._earlier(), run, threads))

    def _conclude(self, training: Training, plan: Plan, solved: Solutions) -> Solutions:
        solutions = plan.rescaled(solved)
        scorer, solutions = as_proven(training.scorer(plan, solutions), solutions, self.tol)
        head = plan.head(solutions, scorer.coef if isinstance(scorer, LinearScorer) else None)
        proof = proof_of(solutions, counts_each=self._counts_each_subproblem)
        head = with_tie_rule(self, head)
        self._adopt(Model(scorer, head, proof, None, training.descent_state()))
        return solutions

    def _warn(self, training: Training, plan: Plan, solutions: Solutions) -> Self:
        """Warnings come once the fit stands, so that one raised as an error can't undo it."""
        warn_unless_converged(solutions, self.tol, plan.easier, training.likely_cause)
        for doubt in plan.doubts(solutions, training.kernel_size):
            warn(doubt)
        return self

    def _earlier(self) -> Start | None:
        """Return the last fit, or the weights that the user has assigned, to start from."""
        if not self.warm_start or not hasattr(self, "intercept_"):
            return None
        intercept, coef = np.atleast_1d(self.intercept_), getattr(self, "coef_", None)
        if coef is not None:
            coef = np.atleast_2d(as_dense(coef)).T
        rows, dual_coef = np.empty(0, np.intp), np.empty((0, len(intercept)))
        if self.__model__ and isinstance(support := self.__model__.scorer.support, Support):
            rows, dual_coef = support.rows, support.by_output().T
        return Start(support=rows, dual_coef=dual_coef, coef=coef, intercept=intercept)

    def _from_outputs(self, answer: Callable[[Floats], Array], X: Data) -> Array:
        """Return `answer` of the outputs. Those of many class pairs would dwarf it and X."""
        if is_tensor(X) and getattr(self, "device", "cpu") != "cpu":
            return like(X, self._from_outputs(answer, placed(self, X)))
        rows = checked_rows(self, X)
        step = max(1, _OUTPUTS_AT_A_TIME // len(self.__model__.scorer.intercept))
        if rows.shape[0] <= step:
            return answer(outputs_of(self, rows))
        self.__model__.scorer.require_fit(rows)  # A block would misplace a bad row.
        starts = range(0, rows.shape[0], step)
        parts = [answer(outputs_of(self, rows[k : k + step])) for k in starts]
        return (
            scipy.sparse.vstack(parts) if scipy.sparse.issparse(parts[0]) else np.concatenate(parts)
        )

    def _lazily(self, method: str, X: Data) -> Any:
        """Return a Dask array of a method's answers on each partition."""
        from maxmargin._backends.dask.collections import map_rows

        require_fitted(self)
        answer = getattr(copy.copy(self), method)  # A later fit must not change the answers.
        with warnings.catch_warnings(action="ignore"):  # This row has no column names.
            like = answer(np.zeros((1, self.n_features_in_)))[:0]
        return map_rows(answer, X, like)


def model_of(estimator: SupportVectorMachine) -> Model:
    require_fitted(estimator)
    head = with_tie_rule(estimator, (model := estimator.__model__).head)
    return model if head is model.head else replace(model, head=head)


def with_tie_rule(estimator: SupportVectorMachine, head: Head) -> Head:
    """As in scikit-learn, `break_ties` may change after a fit."""
    break_ties = bool(getattr(estimator, "break_ties", True))
    is_stale = isinstance(head, Votes) and head.break_ties != break_ties
    return replace(head, break_ties=break_ties) if is_stale else head  # type: ignore[call-arg]


def placed(estimator: Any, X: Data) -> Data:
    """Leave a tensor where it is, if that is the estimator's device. Else bring it to the host."""
    if not is_tensor(X):
        return X
    is_given = Kernel(getattr(estimator, "kernel", "linear")).is_given  # The host runs those.
    return left_in_place(X, "cpu" if is_given else getattr(estimator, "device", "cpu"))


def checked_rows(estimator: SupportVectorMachine, X: Data) -> Data:
    """Return new rows as the estimator's scorer takes them."""
    model = model_of(estimator)
    if model.origin is None:
        return check_points(estimator, X, reset=False)
    # An imported model knows only the features that its training file happened to use.
    X = scipy.sparse.csr_array(check_features(BaseEstimator(), on_host(X), reset=True), copy=True)
    keeps_more = model.scorer.counts_unseen_features and X.shape[1] > estimator.n_features_in_
    X.resize(X.shape if keeps_more else (X.shape[0], estimator.n_features_in_))
    return X


def outputs_of(estimator: SupportVectorMachine, rows: Data) -> Floats:
    device = getattr(estimator, "device", "cpu")
    return model_of(estimator).scorer.outputs(rows, estimator.n_jobs, device=device)
