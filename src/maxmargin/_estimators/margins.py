"""How far each row lies on its own side of a fitted model."""

from typing import Any

import numpy as np

from maxmargin._estimators.reduction import class_pairs
from maxmargin._types import Array, Floats


def row_margins(svm: Any, outputs: Floats, codes: Array) -> Floats:
    """Return each row's lead over its nearest rival class. It is negative if the row is wrong."""
    rows, n_classes = np.arange(len(codes)), len(svm.classes_)
    if n_classes == 2:
        return np.where(codes == 1, outputs[:, 0], -outputs[:, 0])
    if svm._pairwise:
        first, second = class_pairs(n_classes)
        margins = np.empty(len(codes))
        for code in np.unique(codes):
            own = outputs[codes == code]
            margins[codes == code] = np.hstack(
                [own[:, first == code], -own[:, second == code]]
            ).min(axis=1)
        return margins
    rivals = outputs.copy()
    rivals[rows, codes] = -np.inf
    return outputs[rows, codes] - rivals.max(axis=1)


def trained_margins(svm: Any, outputs: Floats, codes: Array) -> Floats:
    """Return the quantity that training pushes up to `margin`, where it is lowest for each row.

    This is `row_margins`, except that one-vs-rest holds each class's score against 0.
    """
    if len(svm.classes_) == 2 or svm.multi_class != "ovr":
        return row_margins(svm, outputs, codes)
    return np.where(np.arange(outputs.shape[1]) == codes[:, None], outputs, -outputs).min(axis=1)
