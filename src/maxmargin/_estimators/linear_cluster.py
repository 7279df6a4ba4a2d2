"""LinearSVC on a Dask cluster: the same Newton solver, over shards that stay on the workers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from maxmargin._dask.cluster import Cluster
from maxmargin._estimators.inputs import class_factors, live_classes
from maxmargin._estimators.linear_data import LinearLayout
from maxmargin._estimators.linear_part import Census, Part, Setting
from maxmargin._estimators.reduction import Subproblem
from maxmargin._matrix import is_offset
from maxmargin._solvers.driver import Outcome, Settings, Watcher, run
from maxmargin._solvers.linear.checks import Checker
from maxmargin._solvers.linear.head_start import cold_newton
from maxmargin._solvers.linear.newton import Newton
from maxmargin._solvers.linear.problem import Scale
from maxmargin._solvers.linear.shards import Inner
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats


def training_rows(sources: Sequence[Any], n_jobs: int | None) -> Cluster:
    return Cluster(sources, Part, n_jobs)


def fit_on_cluster(svc: Any, cluster: Cluster, settings: Settings) -> list[Outcome]:
    """Give a LinearSVC its model, and return how each subproblem ended."""
    census: Census | None = cluster.complete(partial(cluster.sum, Part.census))
    if census is None:
        raise ValueError("X has no rows.")
    classes, factors = census.classes, np.ones(len(census.classes))
    if svc.class_weight is not None:
        factors = class_factors(svc.class_weight, classes, census.class_weights)
    live, penalty = live_classes(classes, factors * census.class_weights), svc._intercept_penalty()
    layout = _layout(census, may_centre=penalty == 0)
    plan = svc._plan(len(classes), live, layout.n_features, penalty)
    start = svc._warm_weights(layout, plan.reduction.n_outputs)
    setting = Setting(plan, classes, factors, live, layout.centre, layout.squared_norm)

    def solve(
        subproblem: Subproblem, threads: Threads, watch: Watcher
    ) -> tuple[Floats, Outcome, Array]:
        n_rows, cost = cluster.sum(Part.pose, setting, subproblem).tolist()
        scale = Scale(int(n_rows), cost / n_rows, layout.squared_norm, census.is_dense)
        checker = Checker(plan.objective, Inner(cluster, Part.ask_shard))
        if start is None:
            newton = cold_newton(checker, scale, settings, threads)
        else:
            newton = Newton(
                checker, start[:, subproblem.output].copy(), scale, settings.tol, threads
            )
        outcome = run(newton, settings, threads, watch)
        checker.centre_intercept()
        outcome = outcome.ending_at(checker.bounds, settings.tol)
        return checker.coef.T, outcome, cluster.sum(Part.mark_support, classes)

    def solve_despite_losses(*job: Any) -> tuple[Floats, Outcome, Array]:
        return cluster.complete(partial(solve, *job))

    with Threads() as threads:
        results = svc._solve_each(solve_despite_losses, plan.reduction.subproblems, threads, work=0)
    weights, outcomes, counts = zip(*results, strict=True)
    svc._adopt_weights(classes, plan, *layout.to_model(np.vstack(weights)))
    # A part that was lost forgets its marks, so no later count may stand below an earlier one.
    svc.n_features_in_, svc.n_support_ = layout.n_features, np.max(counts, axis=0)
    for name in ("support_", "dual_coef_", "_sharpness"):
        vars(svc).pop(name, None)
    return plan.outcomes(outcomes)


def _layout(census: Census, may_centre: bool) -> LinearLayout:
    mean, variance = census.mean, census.variance
    centre = np.where(may_centre & (census.is_dense | is_offset(mean, variance)), mean, 0.0)
    return LinearLayout(
        centre, float((variance + (mean - centre) ** 2).sum()), len(mean), slice(None)
    )
