"""SVC."""

import copy
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from maxmargin._dask import is_dask
from maxmargin._estimators.base import margin_widths
from maxmargin._estimators.calibration import Calibrated
from maxmargin._estimators.inputs import Targets, check_sample_weight, check_targets
from maxmargin._estimators.kernel_data import check_points, training_kernel
from maxmargin._estimators.linear import LinearSVC
from maxmargin._estimators.linear_data import linear_scores
from maxmargin._estimators.parameters import (
    COUNT,
    FINITE,
    FLAG,
    POSITIVE,
    Rule,
    check_parameters,
    loss_box,
    one_of,
    seed_of,
)
from maxmargin._estimators.reduction import (
    Reduction,
    merge_supports,
    reduce_classes,
    tally,
)
from maxmargin._estimators.support_vectors import by_class, kernel_outputs, output_coefs, pack_pairs
from maxmargin._kernels.given import looks_definite
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._kernels.training import kernel_among
from maxmargin._matrix import require_finite
from maxmargin._problems.formulations import classification
from maxmargin._solvers.driver import Settings, Watcher
from maxmargin._solvers.kernel.problem import Problem
from maxmargin._solvers.kernel.solve import solve
from maxmargin._solvers.kernel.starts import along_path
from maxmargin._solvers.solution import Solution, Start
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

_RULES = {
    "kernel": one_of("linear", "rbf", "poly", "sigmoid", "precomputed")
    | Rule("a function", callable),
    "gamma": one_of("scale", "auto", 0) | POSITIVE,
    "degree": one_of(0) | COUNT,
    "coef0": FINITE,
    "multi_class": one_of("ovo", "ovr"),
    "cache_size": one_of("auto") | POSITIVE,
    "decision_function_shape": one_of("ovr", "ovo"),
    "break_ties": FLAG,
    "shrinking": FLAG,
}
_LARGEST_AUTO_CACHE = 2000 * 2**20


@dataclass(frozen=True)
class Training:
    """The part of a fit that doesn't depend on C, and so can serve a whole path of them."""

    X: Data
    targets: Targets
    kernel: KernelMatrix
    gamma: float
    is_definite: bool
    reduction: Reduction


class SVC(Calibrated):
    """A kernel support vector machine, solved to a proven distance from the optimum.

    It minimises LinearSVC's objective in the kernel's feature space, and shares its other
    parameters and attributes.

    Parameters
    ----------
    kernel : "rbf", "poly", "sigmoid", "linear", "precomputed", or a function of two sets of rows.
    gamma : A number, "scale" for `1 / (n_features * X.var())`, or "auto" for `1 / n_features`.
    degree, coef0 : As in `(gamma * x.z + coef0) ** degree` and `tanh(gamma * x.z + coef0)`.
    multi_class : "ovo" or "ovr".
    cache_size : Megabytes for kernel rows. "auto" is a quarter of memory, and at most 2000.
    decision_function_shape : "ovr" gives a score for each class, and "ovo" one for each pair.
    break_ties : False gives tied votes to the first class, not to the higher score.
    shrinking : A hint with no effect.
    max_iter : The most working sets for each subproblem.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_ : In scikit-learn's layout.
    """

    _coef: Floats

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        margin: float = 1.0,
        smoothing: float | None = None,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        kernel: str | Callable[[Data, Data], Data] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        multi_class: str = "ovo",
        cache_size: float | str = "auto",
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        probability: bool = False,
        shrinking: bool = True,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.loss = loss
        self.margin = margin
        self.smoothing = smoothing
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.multi_class = multi_class
        self.cache_size = cache_size
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.tol = tol
        self.warm_start = warm_start
        self.probability = probability
        self.shrinking = shrinking
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model. Rows of weight 0 are left out."""
        self._check_parameters()
        settings = self._settings()
        with self._unchanged_on_failure(), self._threads() as threads:
            X = check_points(self, X, reset=True)
            self._calibrate(X, y, sample_weight)
            if self.kernel == "linear":
                return self._fit_linear(X, y, sample_weight)
            training = self._prepare(X, y, sample_weight, threads)
            problems = self._problems(
                training, min(threads.count, len(training.reduction.subproblems))
            )
            solutions = self._solve(
                training, problems, self._warm_start(training, problems), settings, threads
            )
        self._record_solutions(solutions, settings)
        return self

    def decision_function(self, X: Data) -> Floats:
        """Return a score per class or per pair. For two classes, it is positive for the second."""
        if self.decision_function_shape == "ovr" or is_dask(X):
            return super().decision_function(X)
        self._require_fitted()
        outputs = self._outputs(self._check_rows(X))
        return outputs[:, 0] if len(self.classes_) == 2 else outputs

    @property
    def coef_(self) -> Floats:
        """The weights of a linear kernel, with a row for each output."""
        if self.kernel != "linear" or not hasattr(self, "_coef"):
            raise AttributeError("coef_ exists only after a fit with kernel='linear'.")
        return self._coef

    @property
    def fit_status_(self) -> int:
        """0 if the fit converged, and otherwise 1."""
        return int(self.converged_ is False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _check_parameters(self) -> None:
        check_parameters(self, _RULES)
        loss_box(self)
        if self.decision_function_shape == "ovo" and self.multi_class != "ovo":
            raise ValueError("decision_function_shape='ovo' needs multi_class='ovo'.")

    def _threads(self) -> Threads:
        return Threads(1 if callable(self.kernel) else self.n_jobs)  # It may not be thread-safe.

    def _cache_bytes(self) -> float:
        if self.cache_size != "auto":
            return float(self.cache_size) * 2**20
        if not hasattr(os, "sysconf"):
            return _LARGEST_AUTO_CACHE / 2
        return min(
            _LARGEST_AUTO_CACHE, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 4
        )

    def _prepare(self, X: Data, y: Data, sample_weight: Data, threads: Threads) -> Training:
        targets = check_targets(y, sample_weight, self.class_weight, X.shape[0])
        weights = check_sample_weight(sample_weight, X.shape[0]) * (targets.weights > 0)
        kernel, gamma = training_kernel(self, X, weights, threads)
        is_definite = kernel.is_definite
        if is_definite is None:
            is_definite = looks_definite(kernel, np.flatnonzero(weights).astype(np.uint32))
        if math.isinf(self.C) and not is_definite:
            raise ValueError("This kernel is indefinite, so it has no hard margin. Use a finite C.")
        reduction = reduce_classes(len(targets.classes), targets.live, self.multi_class)
        return Training(X, targets, kernel, gamma, is_definite, reduction)

    def _warm_start(self, training: Training, problems: Sequence[Problem]) -> list[Start | None]:
        if not self.warm_start or not self.__sklearn_is_fitted__():
            return [None] * len(problems)
        if len(self.intercept_) != training.reduction.n_outputs:
            raise ValueError(
                "warm_start needs the same classes and multi_class as the last fit. "
                "Set warm_start=False to start afresh."
            )
        coefs = output_coefs(self)
        starts: list[Start | None] = []
        for subproblem in training.reduction.subproblems:
            starts.append(Start(support=self.support_, dual_coef=coefs[subproblem.output]))
        return starts

    def _problems(self, training: Training, n_at_once: int) -> list[Problem]:
        """Pose the subproblems, of which `n_at_once` will share the cache's budget."""
        budget, box, problems = self._cache_bytes() / n_at_once, loss_box(self), []
        for subproblem in training.reduction.subproblems:
            rows, signs = subproblem.select(training.targets)
            costs = training.targets.costs(self.C, rows)
            dual = classification(rows, signs, costs, float(self.margin), box)
            dual = dual if self.fit_intercept else dual.without_intercept()
            kernel = kernel_among(training.kernel, rows, budget)
            problems.append(Problem(dual, kernel, training.is_definite))
        return problems

    def _solve(
        self,
        training: Training,
        problems: Sequence[Problem],
        starts: Sequence[Start | None],
        settings: Settings,
        threads: Threads,
        keep_cache: bool = False,
    ) -> list[Solution]:
        seed = seed_of(self.random_state)

        def solve_one(k: int, threads: Threads, watch: Watcher) -> Solution:
            problem = problems[k]
            if not keep_cache:  # The cache goes with this copy.
                problem = replace(problem, kernel=copy.copy(problem.kernel))
            return solve(problem, starts[k], settings, seed, threads, watch)

        work = (training.X.shape[0] * training.reduction.row_share) ** 2 * training.kernel.cost
        solutions = self._solve_each(solve_one, range(len(problems)), threads, work)
        self._adopt(training, solutions)
        return solutions

    def _record_solutions(self, solutions: Sequence[Solution], settings: Settings) -> None:
        self._record([solution.outcome for solution in solutions], settings)
        self.n_iter_ = np.array([solution.outcome.n_iter for solution in solutions])

    def _fit_path(
        self, X: Data, y: Data, sample_weight: Data, Cs: Sequence[float], threads: Threads
    ) -> Iterator[None]:
        """Share the kernel and its cache along the path, and hand on coefficients and scores."""
        if self.kernel == "linear" or math.inf in Cs:
            yield from super()._fit_path(X, y, sample_weight, Cs, threads)
            return
        self.C = Cs[0]
        self._check_parameters()
        training = self._prepare(check_points(self, X, reset=True), y, sample_weight, threads)
        problems = self._problems(training, len(training.reduction.subproblems))
        starts: list[Start | None] = [None] * len(problems)
        for C in Cs:
            self.C, settings, earlier = C, self._settings(), problems
            problems = [
                replace(p, dual=replace(p.dual, costs=training.targets.costs(C, p.dual.rows)))
                for p in earlier
            ]
            steps = zip(starts, earlier, problems, strict=True)
            starts = [
                start and along_path(start, before.dual, after.dual)
                for start, before, after in steps
            ]
            solutions = self._solve(training, problems, starts, settings, threads, keep_cache=True)
            self._record_solutions(solutions, settings)
            starts = list(solutions)
            yield

    def _adopt(self, training: Training, solutions: Sequence[Solution]) -> None:
        reduction, codes = training.reduction, training.targets.codes
        self.classes_, self._gamma = training.targets.classes, training.gamma
        self._pairwise = self.multi_class == "ovo"
        if self._pairwise and len(self.classes_) > 2:
            pairs = zip(reduction.subproblems, solutions, strict=True)
            points: dict[Any, Any] = {pair.output: (s.support, s.dual_coef) for pair, s in pairs}
            self.support_, self.dual_coef_ = pack_pairs(points, codes, len(self.classes_))
        else:
            support, dual_coef = merge_supports(solutions, len(codes))
            self.support_, self.dual_coef_ = by_class(support, reduction.spread(dual_coef), codes)
        self._adopt_vectors(training.X, training.targets)
        self.intercept_ = reduction.spread_intercepts(np.array([s.intercept for s in solutions]))
        norms = np.abs(reduction.spread(np.array([[s.norm] for s in solutions])))
        self.margin_width_ = margin_widths(self.margin, norms[:, 0])

    def _adopt_vectors(self, X: Data, targets: Targets) -> None:
        self.shape_fit_, self.class_weight_ = X.shape, targets.factors
        counts = np.bincount(targets.codes[self.support_], minlength=len(self.classes_))
        self.n_support_ = counts.astype(np.int32)
        vectors = np.empty((0, 0)) if self.kernel == "precomputed" else X[self.support_]
        self.support_vectors_ = (
            vectors.astype(np.float64, copy=False) if vectors.ndim == 2 else vectors
        )

    def _fit_linear(self, X: Data, y: Data, sample_weight: Data) -> Self:
        shared = LinearSVC().get_params().keys() & self.get_params().keys() - {"probability"}
        linear = LinearSVC(**{name: getattr(self, name) for name in shared})
        if self.warm_start and hasattr(self, "_coef"):
            linear.coef_, linear.intercept_ = self._coef, self.intercept_
            linear.support_, linear.dual_coef_ = self.support_, output_coefs(self)
        linear.fit(X, y, sample_weight)
        targets = check_targets(y, sample_weight, self.class_weight, X.shape[0])
        codes = targets.codes
        for name in (
            "classes_", "intercept_", "margin_width_", "objective_", "duality_gap_", "converged_",
            "history_", "_pairwise",
        ):  # fmt: skip
            setattr(self, name, getattr(linear, name))
        self._coef, self._gamma = linear.coef_, 0.0
        self.n_iter_ = np.full(len(self.intercept_), linear.n_iter_)
        if self._pairwise and len(self.classes_) > 2:
            points = {
                k: (linear.support_[row != 0], row[row != 0])
                for k, row in enumerate(linear.dual_coef_)
            }
            self.support_, self.dual_coef_ = pack_pairs(points, codes, len(self.classes_))
        else:
            self.support_, self.dual_coef_ = by_class(linear.support_, linear.dual_coef_, codes)
        self._adopt_vectors(X, targets)
        return self

    def _decide(self, outputs: Floats) -> Floats:
        if self.break_ties or not self._pairwise or len(self.classes_) == 2:
            return self._combine(outputs)
        return tally(outputs, len(self.classes_))[0]

    def _check_rows(self, X: Data) -> Data:
        return (
            check_points(self, X, reset=False) if callable(self.kernel) else super()._check_rows(X)
        )

    def _outputs(self, X: Data) -> Floats:
        if self.kernel == "linear":
            return linear_scores(X, self._coef, self.intercept_)
        if X.ndim == 2:
            require_finite(X)
        with self._threads() as threads:
            return kernel_outputs(self, X, threads)
