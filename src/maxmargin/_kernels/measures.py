"""The ways in which a kernel compares two rows: by a sum over the features.

A measure's *overlap* is 0 wherever either value is, so sparse rows skip their zeros. A row's *size*
is its overlap with itself, and the distance between two rows is `size + size - 2 * overlap`.

Terms use only operators, `abs` and `xp`, so they serve NumPy, PyTorch and the exports alike.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._types import Array, Data, Floats

_TERMS_AT_A_TIME = 2**16


class Measure(NamedTuple):
    name: str
    power: int  # A size is the sum of `|x| ** power`.
    overlap: Callable[[Any, Any, Any], Any]
    distance: Callable[[Any, Any], Any]  # the same sum, without its cancellation
    metric: str | None  # SciPy's name for the distance. It has one if a shift leaves it alone.

    def __reduce__(self) -> str:
        """It is pickled by its name in this module."""
        return self.name.upper()

    def sizes(self, X: Data) -> Array:
        terms = abs(X).power(self.power) if scipy.sparse.issparse(X) else abs(X) ** self.power
        return np.ravel(terms.sum(axis=1))

    def overlaps(self, X: Data, Z: Data) -> Array:
        """Compare each row of X with each of Z, in their own precision."""
        if self is PRODUCT:
            return as_dense(X @ Z.T)
        if not (scipy.sparse.issparse(X) or scipy.sparse.issparse(Z)):
            return _sums(lambda x, z: self.overlap(x, z, np), X, Z)
        Z, out = scipy.sparse.csr_array(Z), np.zeros((X.shape[0], Z.shape[0]), Z.dtype)
        filled = np.flatnonzero(np.diff(Z.indptr))
        for k in range(len(out) if len(filled) else 0):
            terms = self.overlap(as_dense(X[[k]])[0, Z.indices], Z.data, np)
            out[k, filled] = np.add.reduceat(terms[: Z.nnz], Z.indptr[filled])
        return out

    def distances(self, X: Array, Z: Array) -> Floats:
        """Compare dense rows."""
        if not self.metric:
            return _sums(self.distance, X.astype(float), Z.astype(float))
        from scipy.spatial.distance import cdist  # A command's start is spared this import.

        return cdist(X, Z, self.metric)

    def total_distance(self, X: Data, weights: Floats, point: Floats) -> float:
        """Return the weighted sum of the rows' distances from a point."""
        if scipy.sparse.issparse(X):
            own, values = point[X.indices[: X.nnz]], X.data[: X.nnz]
            terms = self.distance(values, own) - abs(own) ** self.power
            from_origin = weights.sum() * self.sizes(point[None])[0]
            return float(weights.repeat(np.diff(X.indptr)) @ terms + from_origin)
        return float(weights @ _sums(self.distance, X, point[None])[:, 0])


def _sums(term: Callable[[Array, Array], Array], X: Array, Z: Array) -> Array:
    out = np.empty((len(X), len(Z)), np.result_type(X, Z, float))
    width = max(1, _TERMS_AT_A_TIME // max(1, X.shape[1]))
    height = max(1, width // max(1, len(Z)))
    for top in range(0, len(X), height):
        for left in range(0, len(Z), width):
            down, across = slice(top, top + height), slice(left, left + width)
            out[down, across] = term(X[down, None], Z[across]).sum(axis=2)
    return out


def _over(values: Any, totals: Any) -> Any:
    """Where a total is 0, so is the value."""
    return values / (totals + (totals == 0))


PRODUCT = Measure("product", 2, lambda x, z, _: x * z, lambda x, z: (x - z) ** 2, "sqeuclidean")
LEAST = Measure(
    "least", 1, lambda x, z, xp: xp.minimum(abs(x), abs(z)) * ((x > 0) == (z > 0)),
    lambda x, z: abs(x - z), "cityblock",
)  # fmt: skip
HARMONIC = Measure(
    "harmonic", 1, lambda x, z, _: _over(2 * x * z, x + z),
    lambda x, z: _over((x - z) ** 2, x + z), None,
)  # fmt: skip
