"""Learns a gamma for each column, from how far a model's scores move when that column is shuffled.

Boosting beats a plain kernel on tables largely because it weighs the columns. See also
Radhakrishnan et al., Mechanism for feature learning in neural networks and backpropagation-free
machine learning models, 2024.
"""

from typing import Any

import numpy as np

from maxmargin._arrays import as_dense
from maxmargin._estimators.machine import outputs_of
from maxmargin._kernels.formula import Formula
from maxmargin._types import Array, Data, Floats

_FEWEST_ROWS, _MOST_ROWS, _MOST_WORK = 30, 2000, 2e10
# Every column keeps this share of the mean effect, so that the next model can still show its use.
_LEAST_EFFECT = 1e-3
# A column that seldom differs needs a larger gamma to count at all, up to a point.
_LEAST_DISTANCE = 0.3


def relevances(
    svm: Any, features: Data, owners: Array, weights: Floats, rng: np.random.Generator
) -> Floats:
    """Return a factor on gamma for each column. Rows lie as far apart as under its `weights`."""
    work = len(weights) * len(svm.support_) * (features.shape[1] + 20)
    count = int(np.clip(_MOST_WORK / (work or 1), _FEWEST_ROWS, _MOST_ROWS))
    rows, others = (
        as_dense(features[own]) for own in rng.integers(features.shape[0], size=(2, count))
    )
    shuffled = (np.where(owners == k, others, rows) for k in range(len(weights)))
    before = np.nan_to_num(outputs_of(svm, rows), neginf=0)
    effects = np.array(
        [
            np.square(np.nan_to_num(outputs_of(svm, own), neginf=0) - before).mean()
            for own in shuffled
        ]
    )
    distances = np.bincount(owners, Formula(svm.kernel).term(rows, others).mean(axis=0))
    if not effects.any():
        return weights
    effects += _LEAST_EFFECT * effects.mean()
    found = np.sqrt(effects / distances.clip(_LEAST_DISTANCE * distances.mean()))
    return found * (weights @ distances) / (found @ distances)
