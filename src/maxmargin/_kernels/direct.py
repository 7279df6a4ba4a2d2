"""Kernel values of a few new rows, straight from the formula and the vectors as they are stored.

Laying the vectors out for the fast loops would take longer than this. Nor is a layout kept between
calls, since it would miss a change that the user makes to `support_vectors_` in place.
"""

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_dense, products
from maxmargin._kernels.formula import Formula
from maxmargin._types import Data, Floats

# A layout costs about as much as this many rows, or as this many multiply-adds.
_MOST_ROWS, _MOST_WORK = 4, 200_000
# Loading the loops costs more than this many kernel values, or multiply-adds.
_MOST_COLD_VALUES, _MOST_COLD_WORK = 2**22, 2**28
# Distances that come from norms cancel. Up to this `gamma * |x|^2`, 13 digits are left.
_MOST_RADIUS = 100.0
# Past this, the layout's check for overflow has the last word.
_LARGEST_VALUE = 1e90


def direct_block(formula: Formula, X: Data, vectors: Data, is_cold: bool) -> Floats | None:
    """Return the kernel with a row for each of X's, or None if a layout is the better way."""
    n_rows, width = X.shape
    is_few = n_rows <= _MOST_ROWS or n_rows * vectors.size <= _MOST_WORK
    if is_cold and n_rows * (width + vectors.shape[0]) <= _MOST_COLD_VALUES:
        is_few |= n_rows * vectors.size <= _MOST_COLD_WORK
    if not is_few or width != vectors.shape[1] or width > vectors.size:
        return None
    rows = as_dense(X).astype(np.float64, copy=False)
    if not formula.is_radial:
        with np.errstate(over="ignore"):
            block = formula.values(products(rows, vectors))
        return block if np.abs(block).max() < _LARGEST_VALUE else None
    is_dense = not scipy.sparse.issparse(vectors)
    if is_dense and not is_cold:
        from scipy.spatial.distance import cdist  # A cold start is spared this import too.

        return formula.values(cdist(rows, vectors, "sqeuclidean"))
    squares = (vectors * vectors if is_dense else vectors.power(2)) @ np.ones(width)
    squares = np.add.outer((rows * rows).sum(axis=1), squares)
    if not formula.gamma * squares.max() <= _MOST_RADIUS:
        return None
    return formula.values(squares - 2 * products(rows, vectors))
