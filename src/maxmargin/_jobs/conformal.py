"""Intervals for predicted numbers, from errors on rows that a model had not learnt from.

Rows are grouped by their answers, and each group has its own quantiles of the error. So an interval
is wider where errors are larger, and lopsided where they are.

Bostrom, Johansson and Lofstrom, Mondrian conformal predictive distributions, 2021.
"""

import math
from collections.abc import Sequence

import numpy as np

from maxmargin._caller import option, warn
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._model.heads import Interval
from maxmargin._types import Floats

_ENOUGH_ERRORS = 3000
# Where many targets are equal, an end falls on them. The model's answers differ a little from its
# folds', and would leave them all outside. So each end gets this share of the mean error too.
_SLACK = 0.02


def folds_needed(sizes: Sequence[int]) -> int:
    """Return how many of the last folds hold enough rows. The others need not be fitted."""
    return min(len(sizes), int(np.cumsum(sizes[::-1]).searchsorted(_ENOUGH_ERRORS)) + 1)


def find_interval(task: Task, folds: Sequence[Answers], level: float) -> Interval | None:
    if not folds:
        warn(f"There was no time to find the intervals. Raise {option('max_time')}.")
        return None
    answers, tail = Answers.joined(folds[-folds_needed(list(map(len, folds))) :]), (1 - level) / 2
    weights = np.ones(len(answers)) if answers.weights is None else answers.weights
    predicted, truth = task.learnt(answers.predicted), task.learnt(answers.truth)
    rows = np.flatnonzero(weights)[predicted[weights > 0].argsort(kind="stable")]
    if len(rows) < (fewest := math.ceil(1 / tail - 1 - 1e-9)):
        warn(f"{100 * level:.4g}% intervals take {fewest:,} held-out rows, so the model has none.")
        return None
    # There are as many groups as each has errors beyond an end.
    count, ordered = max(1, math.isqrt(int(len(rows) * tail))), predicted[rows]
    cuts = np.unique(ordered.searchsorted(ordered[len(rows) * np.arange(count) // count]))
    groups = np.split(rows, cuts[1:][np.diff(cuts) >= fewest])  # Equal answers share one.
    errors = truth - predicted
    slack = _SLACK * np.abs(errors[rows]).mean()
    below, above = (
        np.array([_reach(sign * errors[own], weights[own], tail) + slack for own in groups])
        for sign in (-1, 1)
    )
    return Interval(level, np.array([np.median(predicted[own]) for own in groups]), below, above)


def _reach(errors: Floats, weights: Floats, tail: float) -> float:
    """Return what a new error exceeds with this chance. An interval always holds its answer."""
    order = errors.argsort()
    # Of n errors and a new one, each is as likely as any other to be the largest.
    ranks = weights[order].cumsum() / (weights.sum() + weights.mean())
    return max(0.0, float(np.interp(1 - tail, ranks, errors[order])))
