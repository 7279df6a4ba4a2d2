"""Each feature's part in the change of an output, from a reference row to another.

A part is the feature's gradient, integrated along the straight line between the two. So the parts
add up to the change, and for a linear model they are its terms. Sundararajan, Taly and Yan,
Axiomatic attribution for deep networks, 2017.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import erf, exprel

from maxmargin._arrays import as_dense
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.measures import PRODUCT
from maxmargin._model.scorers import KernelScorer, Scorer
from maxmargin._types import Array, Data, Floats


def feature_parts(
    scorer: Scorer, reference: Floats, columns: Array, steps: Floats, mixes: Data
) -> Floats:
    """Each row is the reference plus a row of `steps` in these `columns`.

    What is explained for it is the sum of the outputs, each times its entry in a row of `mixes`.
    """
    if not isinstance(scorer, KernelScorer):
        return steps * as_dense(mixes @ scorer.coef[:, columns])
    sides = scorer.support.vectors, reference, np.ones(len(reference))
    kernel, vectors, reference, scales = scorer.kernel.with_one_gamma(*sides)
    formula, steps = kernel.formula, steps * scales[columns]
    coefs = as_dense(mixes @ scorer.support.by_output())
    if formula.measure is not PRODUCT:
        return _parts_of_terms(formula, vectors, coefs, reference, columns, steps)
    if formula.is_radial:
        return _rbf_parts(formula.gamma, vectors, coefs, reference, columns, steps)
    if formula.link == "ratio":
        return _ratio_parts(vectors, coefs, reference, columns, steps)
    own = vectors[:, columns]
    slopes = _mean_slopes(formula, vectors @ reference, steps @ own.T)
    return steps * ((coefs * slopes) @ own)


def _mean_slopes(formula: Formula, measures: Floats, changes: Floats) -> Floats:
    """Return the link's mean slope, from `measures` to `measures + changes`."""
    gamma = formula.gamma
    if formula.is_radial:
        nearest = np.minimum(measures, measures + changes)
        return -gamma * np.exp(-gamma * nearest) * exprel(-gamma * np.abs(changes))
    start, rise = gamma * measures + formula.coef0, gamma * changes
    end = start + rise
    if formula.link == "power":
        powers = (start**k * end ** (formula.degree - 1 - k) for k in range(formula.degree))
        return gamma * sum(powers, np.zeros_like(rise))
    is_tiny = np.abs(rise) < 1e-6
    secants = (np.tanh(end) - np.tanh(start)) / np.where(is_tiny, 1.0, rise)
    return gamma * np.where(is_tiny, 1 - np.tanh(start + rise / 2) ** 2, secants)


def _parts_of_terms(
    formula: Formula, vectors: Data, coefs: Floats, reference: Floats, columns: Array, steps: Floats
) -> Floats:
    """These measures have kinks. So the line is straight in their terms, not in the features."""
    measure = formula.measure
    by_column = vectors.T.tocsr() if scipy.sparse.issparse(vectors) else vectors.T

    def changes() -> Iterator[tuple[int, Any, Array, Floats]]:
        """Yield each column's changes of term, for each of its distinct steps."""
        for k, column in enumerate(columns):
            rows = slice(None) if steps[:, k].all() else np.flatnonzero(steps[:, k])
            distinct, places = np.unique(steps[rows, k], return_inverse=True)
            x, z = reference[column], as_dense(by_column[[column]])
            yield k, rows, places, formula.term(x + distinct[:, None], z) - formula.term(x, z)

    start = measure.overlaps(reference[None], vectors)
    if formula.is_radial:
        start = measure.sizes(reference[None]) + measure.sizes(vectors) - 2 * start
    total, parts = np.zeros(coefs.shape), np.zeros(steps.shape)
    for _, rows, places, own in changes():
        total[rows] += own[places]
    weights = coefs * _mean_slopes(formula, start, total)
    for k, rows, places, own in changes():
        parts[rows, k] = np.vecdot(weights[rows], own[places])
    return parts


def _ratio_parts(
    vectors: Data, coefs: Floats, reference: Floats, columns: Array, steps: Floats
) -> Floats:
    """The product rule on `overlap / union`, with each factor at the mean of its two ends.

    The jump at a row of zeros is shared out by the size of each step.
    """
    own, growths = vectors[:, columns], steps * (2 * reference[columns] + steps)
    start = vectors @ reference
    overlaps = np.stack(np.broadcast_arrays(start, start + steps @ own.T))
    sizes = reference @ reference + np.outer([0, 1], growths.sum(axis=1))
    unions = sizes[..., None] + PRODUCT.sizes(vectors) - overlaps
    are_empty = unions <= 0
    overlaps, unions = overlaps + are_empty, unions + are_empty
    by_union = -coefs * overlaps.mean(axis=0) / unions[0] / unions[1]
    by_overlap = coefs * (1 / unions).mean(axis=0) - by_union
    parts = steps * (by_overlap @ own) + growths * by_union.sum(axis=1, keepdims=True)
    change = np.vecdot(coefs, np.diff(overlaps / unions, axis=0)[0])
    squares = PRODUCT.sizes(steps)
    return parts + steps**2 * ((change - parts.sum(axis=1)) / (squares + (squares == 0)))[:, None]


def _rbf_parts(
    gamma: float, vectors: Data, coefs: Floats, reference: Floats, columns: Array, steps: Floats
) -> Floats:
    """Along a line, each kernel value is a Gaussian, whose integral is an error function.

    With u = reference - vector, the gradient at t is -2 gamma (u + t step) k(t). The terms in t are
    all in proportion to step^2, so they share out what the others leave of the change.
    """
    if scipy.sparse.issparse(vectors):
        squares = np.ravel(vectors.power(2).sum(axis=1))
        distances = squares - 2 * (vectors @ reference) + reference @ reference
        own, origin = vectors[:, columns], reference[columns]
    else:  # Measured from the reference, far-off rows lose no digits.
        own, origin = vectors - reference, np.zeros(len(columns))
        distances, own = (own**2).sum(axis=1), own[:, columns]
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    directions, root = steps / np.where(lengths > 0, lengths, 1.0), math.sqrt(gamma)
    along = (directions @ origin)[:, None] - directions @ own.T
    heights = coefs * np.exp(-gamma * np.maximum(distances - along**2, 0))
    start, end = root * along, root * (along + lengths)
    change = (heights * (np.exp(-(end**2)) - np.exp(-(start**2)))).sum(axis=1, keepdims=True)
    areas = heights * (erf(end) - erf(start))
    parts = directions * (areas @ own - areas.sum(axis=1, keepdims=True) * origin)
    parts *= root * math.sqrt(math.pi)
    return parts + directions**2 * (change - parts.sum(axis=1, keepdims=True))
