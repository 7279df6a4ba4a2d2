"""Each feature's part in the change of an output, from a reference row to another.

A part is the feature's gradient, integrated along the straight line between the two. So the parts
add up to the change, and for a linear model they are its terms. Sundararajan, Taly and Yan,
Axiomatic attribution for deep networks, 2017.
"""

import math

import numpy as np
import scipy.sparse
from scipy.special import erf

from maxmargin._arrays import as_dense
from maxmargin._kernels import Kernel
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
    vectors, kernel = scorer.support.vectors, scorer.kernel
    coefs = as_dense(mixes @ scorer.support.by_output())
    if kernel.function == "rbf":
        return _rbf_parts(kernel.gamma, vectors, coefs, reference, columns, steps)
    own = vectors[:, columns]
    start = kernel.gamma * (vectors @ reference) + kernel.coef0
    rise = kernel.gamma * (steps @ own.T)
    return steps * ((kernel.gamma * coefs * _mean_derivatives(kernel, start, rise)) @ own)


def _mean_derivatives(kernel: Kernel, start: Floats, rise: Floats) -> Floats:
    """Return the mean slope of the kernel's outer function, from `start` to `start + rise`."""
    end = start + rise
    if kernel.function == "poly":
        powers = (start**k * end ** (kernel.degree - 1 - k) for k in range(kernel.degree))
        return sum(powers, np.zeros_like(rise))
    is_tiny = np.abs(rise) < 1e-6
    secants = (np.tanh(end) - np.tanh(start)) / np.where(is_tiny, 1.0, rise)
    return np.where(is_tiny, 1 - np.tanh(start + rise / 2) ** 2, secants)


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
