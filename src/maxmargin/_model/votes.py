"""One-vs-one outputs. As in scikit-learn, a pair's output is positive for its first class."""

from functools import cache

import numpy as np

from maxmargin._arrays import sums_by_code
from maxmargin._types import Array, Floats

SUREST_LOG_ODDS = {8: 600.0, 4: 75.0}  # Sums of odds must stay finite, in floats of so many bytes.


@cache
def class_pairs(n_classes: int) -> tuple[Array, Array]:
    """Return the first and the second class of each output."""
    first, second = np.triu_indices(n_classes, k=1)
    return first, second


def contests(n_classes: int) -> Array:
    """Return a row for each class, with the output of its contest with each rival in turn."""
    first, second = class_pairs(n_classes)
    outputs = np.zeros((n_classes, n_classes - 1), np.intp)
    outputs[first, second - 1] = outputs[second, first] = np.arange(len(first))
    return outputs


def count_votes(outputs: Floats, n_classes: int) -> Floats:
    first, second = class_pairs(n_classes)
    return sums_by_code(np.where(outputs >= 0, first, second), None, n_classes).astype(np.float64)


def sum_in_favour(outputs: Floats, n_classes: int) -> Floats:
    """Return the sum of the outputs in each class's favour."""
    first, second = (
        sums_by_code(np.broadcast_to(side, outputs.shape), outputs.ravel(), n_classes)
        for side in class_pairs(n_classes)
    )
    return first - second


def coupled(log_odds: Floats, n_classes: int) -> Floats:
    """Return a logit for each class, given each pair's log odds for its first class.

        p_i  is in proportion to  1 / (1 + sum over j of the odds of j against i)

    That is exact where the odds agree with each other, and heeds only a class's own contests.
    Price, Knerr, Personnaz and Dreyfus, Pairwise neural network classifiers with probabilistic
    outputs, 1994.
    """
    odds = np.exp(log_odds.clip(-SUREST_LOG_ODDS[8], SUREST_LOG_ODDS[8]))
    first, second = (np.broadcast_to(side, odds.shape) for side in class_pairs(n_classes))
    against = sums_by_code(first, 1 / odds.ravel(), n_classes)
    return -np.log1p(against + sums_by_code(second, odds.ravel(), n_classes))
