"""A polynomial kernel's explicit features: one for each monomial, so that `K = phi @ phi.T`."""

import math
from itertools import combinations_with_replacement

import numpy as np

from maxmargin._kernels.builtin import Formula
from maxmargin._types import Array


def n_monomials(formula: Formula, n_features: int) -> int:
    return math.comb(n_features + (formula.coef0 != 0) + formula.degree - 1, formula.degree)


def monomials(formula: Formula, X: Array) -> Array:
    """Expand dense rows in their own precision, by the multinomial theorem. `coef0` is >= 0."""
    number = X.dtype.type
    factors = np.sqrt(number(formula.gamma)) * X
    if formula.coef0:
        factors = np.column_stack([factors, np.full(len(X), np.sqrt(number(formula.coef0)))])
    terms = np.array(list(combinations_with_replacement(range(factors.shape[1]), formula.degree)))
    features = np.ones((len(X), len(terms)), X.dtype)
    orderings, repeats = np.ones((2, len(terms)), X.dtype)
    for k, columns in enumerate(terms.T):
        features *= factors[:, columns]
        if k:
            repeats = np.where(columns == terms[:, k - 1], repeats + 1, 1)
            orderings = orderings * (k + 1) / repeats
    return features * np.sqrt(orderings)
