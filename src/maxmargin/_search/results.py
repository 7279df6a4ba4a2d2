"""A search's scores as `cv_results_`, and whether the best of them ends the grid."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import rankdata

from maxmargin._caller import warn
from maxmargin._search.paths import Grid
from maxmargin._search.scoring import ONLY
from maxmargin._types import Floats

Table = dict[str, Any]


def results_table(grid: Grid, measures: Mapping[str, Floats], metrics: Sequence[str]) -> Table:
    """Each measure has a row for each fold, and a column for each point."""
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    table: Table = {"params": points}
    # A column has one number for each point, so a gamma for each feature shows as their mean.
    table |= {f"param_{name}": np.array([np.mean(own[name]) for own in points]) for name in grid}
    for name, values in measures.items():
        if name.startswith("test_"):
            values = _on_defined_folds(name.removeprefix("test_"), values, measures["fit_time"])
        table |= {f"mean_{name}": values.mean(axis=0), f"std_{name}": values.std(axis=0)}
    for name in metrics:
        for k, scores in enumerate(measures[f"test_{name}"]):
            table[f"split{k}_test_{name}"] = scores
        ranks = rankdata(-mean_scores(table, name), method="min")
        table[f"rank_test_{name}"] = ranks.astype(np.int32)
    return table


def _on_defined_folds(metric: str, scores: Floats, fit_times: Floats) -> Floats:
    """Leave out the folds that give no fit a score, as one of one class does under ROC AUC."""
    is_undefined = np.isnan(scores).all(axis=1) & ~np.isnan(fit_times).all(axis=1)
    if not is_undefined.any():
        return scores
    has_others = not is_undefined.all()
    warn(
        f"The metric{f' {metric}' * (metric != ONLY)} is undefined on {is_undefined.sum()} of the "
        f"{len(scores)} folds, so "
        + ("the others decide." if has_others else "it can't choose. Use other folds, or another.")
    )
    return scores[~is_undefined] if has_others else scores


def mean_scores(table: Table, metric: str) -> Floats:
    """A point that has no score comes last."""
    return np.nan_to_num(table[f"mean_test_{metric}"], nan=-np.inf)


def warn_of_edges(table: Table, best_point: Mapping[str, float], means: Floats) -> list[str]:
    """Return the parameters whose best value ends the grid, with no other as good."""
    at_edge = []
    for name, best in best_point.items():
        values, shown = table[f"param_{name}"], f", {best:g}," if not np.ndim(best) else ""
        best = float(np.mean(best))
        is_alone = (means[values != best] < means.max()).all() and (values != best).any()
        has_room = best < (1 if name.endswith("nu") else math.inf)
        if is_alone and has_room and best in (values.min(), values.max()):
            at_edge.append(name)
            side = "larger" if best == values.max() else "smaller"
            warn(
                f"The best {name.split('__')[-1]}{shown} is at the edge of the grid. "
                f"A {side} one may be better."
            )
    return at_edge
