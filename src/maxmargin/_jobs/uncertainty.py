"""A 95% interval for each metric, from how far it moves as parts of the scored rows are left out.

This is the delete-a-group jackknife. Kott, The delete-a-group jackknife, 2001.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from maxmargin._jobs.figures import is_share
from maxmargin._jobs.folds import even_order
from maxmargin._jobs.metrics import score
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._types import Array

_N_PARTS = 20
# The spread among more rows is that of a sample, scaled down.
_MOST_ROWS = 20_000


class Jackknife:
    def __init__(self, task: Task, answers: Answers, groups: Array | None) -> None:
        """Rows of one group go together."""
        groups = np.arange(len(answers)) if groups is None else groups
        if answers.weights is not None and answers.weights.any():
            groups, answers = groups[own := np.flatnonzero(answers.weights)], answers.take(own)
        units = np.unique(groups, return_inverse=True)[1]
        self._task, self._n_units = task, int(units.max()) + 1
        keys = even_order(None, self._n_units, np.random.default_rng(0))[units]
        self._share = min(1.0, max(_MOST_ROWS / len(answers), _N_PARTS / self._n_units))
        is_kept, count = keys < self._share, min(_N_PARTS, self._n_units)
        parts = (keys[is_kept] / self._share * count).astype(int)
        answers = answers.take(np.flatnonzero(is_kept))
        answers = replace(answers, margins=None, rows=None)
        self._others = [
            answers.take(np.flatnonzero(parts != k)) for k in range(count * (count > 1))
        ]
        self._n_rarest = self._n_units
        if isinstance(task, Classification) and answers.truth is not None:
            counts = np.unique(answers.truth, return_counts=True)[1]
            self._n_rarest = min(self._n_units, round(counts.min() / self._share))

    def interval(self, name: str, value: float) -> tuple[float, float]:
        scores = np.array([score(self._task, name, own) for own in self._others])
        if (count := len(scores := scores[np.isfinite(scores)])) < 2:
            return math.nan, math.nan
        variance, t = (count - 1) * scores.var() * self._share, stdtrit(count - 1, 0.975)
        if not is_share(name):
            reach, top = t * math.sqrt(variance), 0.0 if name.startswith("neg_") else math.inf
            return float(value - reach), float(min(value + reach, 1.0 if name == "r2" else top))
        # Wilson's interval, for as many rows as would vary that much. A perfect score doesn't vary.
        size = self._n_units if name == "accuracy" else self._n_rarest
        size = value * (1 - value) / variance if variance > 1e-20 and 0 < value < 1 else size
        pull = t**2 / size
        reach = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
        low, high = ((value + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return float(min(max(low, 0), value)), float(max(min(high, 1), value))
