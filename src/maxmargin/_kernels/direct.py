"""Kernel values of a few new rows, straight from the formula and the vectors as they are stored.

Laying the vectors out for the fast loops would take longer than this. Nor is a layout kept between
calls, since it would miss a change that the user makes to `support_vectors_` in place.
"""

import numpy as np

from maxmargin._arrays import as_dense, products
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.measures import PRODUCT
from maxmargin._types import Data, Floats

# A layout costs about as much as this many rows, or as this many multiply-adds.
_MOST_ROWS, _MOST_WORK = 4, 200_000
_WITHOUT_BLAS = 16  # as slow
# Loading the loops costs more than this many kernel values, or multiply-adds.
_MOST_COLD_VALUES, _MOST_COLD_WORK = 2**22, 2**28
# Distances that come from sizes cancel. Up to this gamma times size, 13 digits are left.
_MOST_RADIUS = 100.0
# Past this, the layout's check for overflow has the last word.
_LARGEST_VALUE = 1e90


def direct_block(formula: Formula, X: Data, vectors: Data, is_cold: bool) -> Floats | None:
    """Return the kernel with a row for each of X's, or None if a layout is the better way."""
    n_rows, width = X.shape
    work = n_rows * vectors.size * (1 if formula.measure is PRODUCT else _WITHOUT_BLAS)
    is_few = n_rows <= (_MOST_ROWS if formula.measure is PRODUCT else 1) or work <= _MOST_WORK
    if is_cold and n_rows * (width + vectors.shape[0]) <= _MOST_COLD_VALUES:
        is_few |= work <= _MOST_COLD_WORK
    if not is_few or width != vectors.shape[1] or width > vectors.size:
        return None
    rows = as_dense(X).astype(np.float64, copy=False)
    measure = formula.measure
    if formula.is_radial and isinstance(vectors, np.ndarray) and not is_cold:
        return formula.values(measure.distances(rows, vectors))
    sizes = np.zeros(1)
    if formula.link in ("exp", "ratio"):
        sizes = measure.sizes(rows)[:, None] + measure.sizes(vectors)
    if formula.is_radial and not formula.gamma * sizes.max() <= _MOST_RADIUS:
        return None
    overlaps = products(rows, vectors) if measure is PRODUCT else measure.overlaps(rows, vectors)
    with np.errstate(over="ignore"):
        block = formula.of_overlaps(overlaps, sizes)
    return block if np.abs(block).max() < _LARGEST_VALUE else None
