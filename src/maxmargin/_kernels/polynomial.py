"""A polynomial kernel's explicit features: one for each monomial, so that `K = phi @ phi.T`."""

import math
from itertools import combinations_with_replacement

import numpy as np

from maxmargin._kernels.formula import Formula
from maxmargin._types import Floats


def n_monomials(formula: Formula, n_features: int) -> int:
    return math.comb(n_features + (formula.coef0 != 0) + formula.degree - 1, formula.degree)


def monomials(formula: Formula, X: Floats) -> Floats:
    """Expand dense rows by the multinomial theorem. `coef0` must be at least 0."""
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
