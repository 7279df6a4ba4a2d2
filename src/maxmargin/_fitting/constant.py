"""The classifier for rows of which only one class has any weight, as a bootstrap may draw."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxmargin._fitting.labels import ClassTally
from maxmargin._model import Model, Proof
from maxmargin._model.heads import TopScore, Votes
from maxmargin._model.scorers import LinearScorer
from maxmargin._model.support import Support
from maxmargin._model.votes import class_pairs
from maxmargin._types import Floats


def constant_model(
    parameters: Mapping[str, Any], tally: ClassTally, factors: Floats, n_features: int
) -> Model:
    """With w = 0 and the intercept at the margin, no row has any loss.

    That is the optimum, as the dual point 0 proves, unless the intercept is not free or nu has no
    feasible point. Then there is no proof.
    """
    n_classes, code = len(tally.classes), int(np.argmax(factors * tally.totals))
    margin = float(parameters.get("margin", 1.0))
    intercept = np.where(np.arange(n_classes) == code, margin, -margin)[n_classes == 2 :]
    kind: Any = TopScore
    lead = margin * min(2, len(intercept))  # over each other class
    if is_pairwise := n_classes > 2 and parameters["multi_class"] == "ovo":
        first, second = class_pairs(n_classes)
        intercept = margin * (first == code) - margin * (second == code)
        kind, lead = partial(Votes, couples=True), margin
    n_outputs = len(intercept)
    is_packed = is_pairwise and "kernel" in parameters
    support = Support(
        counts=np.zeros(n_classes, np.int32), rows=np.empty(0, np.int32),
        dual_coef=np.empty((n_classes - 1 if is_packed else n_outputs, 0)), is_packed=is_packed,
        vectors=np.empty((0, n_features)) if "kernel" in parameters else None,
    )  # fmt: skip
    head = kind(
        classes=tally.classes, margin=margin, class_weight=factors,
        margin_width=np.inf if n_outputs == 1 else np.full(n_outputs, np.inf),
        # Laplace's rule of succession gives the odds against each other class.
        sharpness=float(np.log1p(tally.totals[code]) / lead),
    )  # fmt: skip
    head = head if parameters.get("probability") else replace(head, sharpness=None)
    is_free = parameters.get("fit_intercept", True) and not parameters.get("intercept_scaling")
    proof = Proof.unknown()
    if is_free and "nu" not in parameters:
        proof = replace(proof, objective=0.0, gap=0.0, converged=True)
    return Model(LinearScorer(np.zeros((n_outputs, n_features)), intercept, support), head, proof)
