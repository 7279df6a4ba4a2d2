"""Metrics of ordered lists: a query's rows, or a row's labels. A grade above 0 is relevant.

Manning, Raghavan and Schütze, Introduction to information retrieval, 2008, section 8.4.
"""

import math
import re
from dataclasses import dataclass

import numpy as np

from maxmargin._fitting.ranking import Grades
from maxmargin._jobs.tasks.base import Answers
from maxmargin._types import Array, Floats

_AT_K = re.compile(r"(precision|ndcg)_at_([1-9]\d{0,8})")


def is_list_metric(name: str) -> bool:
    return name in ("mean_average_precision", "pair_accuracy") or bool(_AT_K.fullmatch(name))


def list_score(name: str, answers: Answers) -> float:
    """Return the mean over the lists, or NaN if every order would score the same."""
    lists = Lists.of(answers)
    if name == "pair_accuracy":
        pairs = Grades(lists.grades, lists.owners, lists.row_weights).pairs()
        return pairs.accuracy(lists.scores[pairs.rows])
    is_relevant = lists.grades > 0
    if not is_relevant.any() or (is_relevant.all() and not name.startswith("ndcg")):
        return math.nan
    if match := _AT_K.fullmatch(name):
        scores = (lists.precisions if match[1] == "precision" else lists.ndcgs)(int(match[2]))
    else:
        scores = lists.average_precisions()
    return float(np.average(scores, weights=lists.weights))


@dataclass(frozen=True)
class Lists:
    """Each array has an entry for each item: list by list, and from the top score down.

    A metric is its mean over all orders of tied scores. McSherry and Najork, Computing information
    retrieval performance measures efficiently in the presence of tied scores, 2008.
    """

    owners: Array  # the list, counted from 0
    places: Array  # in it, counted from 1
    grades: Floats
    scores: Floats
    row_weights: Floats
    items: Array  # their positions in the answers

    @classmethod
    def of(cls, answers: Answers) -> "Lists":
        assert answers.truth is not None
        n_rows, grades = len(answers), answers.truth.astype(np.float64).ravel()
        weights = np.ones(n_rows) if answers.weights is None else answers.weights
        scores = (answers.predicted if answers.scores is None else answers.scores).ravel()
        if answers.truth.ndim == 2:
            owners = np.arange(n_rows).repeat(answers.truth.shape[1])
            weights = weights[owners]
        else:
            queries = np.zeros(n_rows) if answers.queries is None else answers.queries
            owners = np.unique(queries, return_inverse=True)[1]
        order = np.lexsort((-scores, owners))
        owners = owners[order]
        places = 1 + np.arange(len(owners)) - np.searchsorted(owners, owners)
        return cls(owners, places, grades[order], scores[order], weights[order], order)

    @property
    def weights(self) -> Floats:
        """A list counts by the mean weight of its rows."""
        return self._sums(self.row_weights) / np.bincount(self.owners)

    def precisions(self, k: int) -> Floats:
        return self._sums(self.shared(self.grades > 0) * (self.places <= k)) / k

    def average_precisions(self) -> Floats:
        is_relevant, ties, items = self.grades > 0, self._ties, np.arange(len(self.places))
        sizes, firsts = np.bincount(ties)[ties], np.searchsorted(ties, ties)
        chances, before = self.shared(is_relevant), np.append(0, is_relevant.cumsum())
        # If an item is relevant, each earlier one in its tie is so with this chance.
        fellows = (chances * sizes - 1) / (sizes - 1).clip(1)
        found = before[firsts] - before[items + 1 - self.places] + (items - firsts) * fellows + 1
        return self._sums(chances * found / self.places) / self._sums(is_relevant).clip(1)

    def ndcgs(self, k: int) -> Floats:
        """An item's gain is its grade, as in scikit-learn, or 0 if that is negative."""
        gains, discounts = self.grades.clip(0), (self.places <= k) / np.log2(1 + self.places)
        best = self._sums(gains[np.lexsort((-gains, self.owners))] * discounts)
        return self._sums(self.shared(gains) * discounts) / np.where(best > 0, best, 1)

    @property
    def _ties(self) -> Array:
        """Number the runs of equal scores."""
        return np.cumsum((self.places == 1) | (self.scores != np.roll(self.scores, 1))) - 1

    def shared(self, values: Array) -> Floats:
        """Give each item the mean of its tie."""
        ties = self._ties
        return (np.bincount(ties, values) / np.bincount(ties))[ties]

    def _sums(self, values: Array) -> Floats:
        return np.asarray(np.bincount(self.owners, values), np.float64)
