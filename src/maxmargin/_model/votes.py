"""One-vs-one outputs. As in scikit-learn, a pair's output is positive for its first class."""

from functools import cache

import numpy as np

from maxmargin._types import Array, Floats


@cache
def class_pairs(n_classes: int) -> tuple[Array, Array]:
    """Return the first and the second class of each output."""
    first, second = np.triu_indices(n_classes, k=1)
    return first, second


def tally(outputs: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """Return each class's votes, and the sum of the outputs in its favour."""
    votes, favour = np.zeros((2, len(outputs), n_classes))
    start = 0
    for first in range(n_classes - 1):
        scores = outputs[:, start : start + n_classes - 1 - first]
        start += scores.shape[1]
        first_wins = scores >= 0
        votes[:, first] += first_wins.sum(axis=1)
        votes[:, first + 1 :] += ~first_wins
        favour[:, first] += scores.sum(axis=1)
        favour[:, first + 1 :] -= scores
    return votes, favour
