"""Two ways to keep a polynomial kernel's digits: explicit features, and a centred sum."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._kernels.formula import Formula
from maxmargin._types import Array, Data, Floats


def n_monomials(formula: Formula, n_features: int) -> int:
    return math.comb(n_features + (formula.coef0 != 0) + formula.degree - 1, formula.degree)


def monomials(formula: Formula, X: Floats) -> Floats:
    """Expand dense rows, so that `K = phi @ phi.T`. `coef0` must be at least 0."""
    factors = math.sqrt(formula.gamma) * X
    if formula.coef0:
        factors = np.column_stack([factors, np.full(len(X), math.sqrt(formula.coef0))])
    terms = np.array(list(combinations_with_replacement(range(factors.shape[1]), formula.degree)))
    features, (orderings, repeats) = factors[:, terms[:, 0]], np.ones((2, len(terms)))
    for k in range(1, formula.degree):
        features *= factors[:, terms[:, k]]
        repeats = np.where(terms[:, k] == terms[:, k - 1], repeats + 1, 1)
        orderings *= (k + 1) / repeats
    return features * np.sqrt(orderings)


@dataclass(frozen=True)
class CentredSum:
    """`sum(a * K(x, z))` as `sum(a) * K(x, c) + sum(a * (K(x, z) - K(x, c)))`, in long double.

    Far from the origin, the values are huge and nearly equal, and `sum(a)` is about 0. So this way
    the terms are small. The centre `c` is the shortest `z`, which no outlier can move.
    """

    formula: Formula
    centre: Array
    steps: Data  # each `z - c`
    coefs: Floats
    terms: Floats  # as in `KernelMatrix.extended_terms`

    @classmethod
    def if_smaller(cls, formula: Formula, vectors: Data, coefs: Floats) -> "CentredSum | None":
        lengths = np.sqrt(formula.gamma * _squares(vectors) + abs(formula.coef0))
        shortest, degree = int(lengths.argmin()), formula.degree
        steps = vectors - vectors[np.full(len(coefs), shortest)]
        # By the mean value theorem, from the longer of the two ends.
        changes = degree * np.sqrt(formula.gamma * _squares(steps)) * lengths ** max(degree - 1, 0)
        terms = np.append(np.abs(coefs) * changes, abs(coefs.sum()) * lengths[shortest] ** degree)
        if terms.sum() >= np.abs(coefs) @ lengths**degree:
            return None
        return cls(formula, as_dense(vectors[[shortest]])[0], steps, coefs, terms)

    def product(self, X: Data) -> Array:
        gamma, degree = self.formula.gamma, self.formula.degree
        start = (gamma * (X @ self.centre) + self.formula.coef0)[:, None]
        rise = gamma * as_dense(X @ self.steps.T)
        end, slope = start + rise, np.zeros_like(rise)
        for k in range(degree):  # Horner's rule for (end^degree - start^degree) / rise
            slope = slope * end + start**k
        rounded = math.fsum(self.coefs)
        total = np.longdouble(rounded) + math.fsum([*self.coefs, -rounded])
        return total * start[:, 0] ** degree + (rise * slope * self.coefs).sum(axis=1)


def _squares(X: Data) -> Floats:
    return np.ravel((X.power(2) if scipy.sparse.issparse(X) else X * X).sum(axis=1)).astype(float)
