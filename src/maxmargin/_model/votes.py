"""One-vs-one outputs. As in scikit-learn, a pair's output is positive for its first class."""

from functools import cache

import numpy as np

from maxmargin._types import Array, Floats


@cache
def class_pairs(n_classes: int) -> tuple[Array, Array]:
    """Return the first and the second class of each output."""
    first, second = np.triu_indices(n_classes, k=1)
    return first, second


def count_votes(outputs: Floats, n_classes: int) -> Floats:
    first, second = class_pairs(n_classes)
    return _sum_by_class(np.where(outputs >= 0, first, second), None, n_classes).astype(np.float64)


def sum_in_favour(outputs: Floats, n_classes: int) -> Floats:
    """Return the sum of the outputs in each class's favour."""
    first, second = (
        _sum_by_class(np.broadcast_to(side, outputs.shape), outputs.ravel(), n_classes)
        for side in class_pairs(n_classes)
    )
    return first - second


def _sum_by_class(codes: Array, values: Floats | None, n_classes: int) -> Array:
    size = len(codes) * n_classes
    cells = codes + np.arange(0, size, n_classes)[:, None]
    return np.bincount(cells.ravel(), values, size).reshape(-1, n_classes)
