"""How the answer changes with one column: its mean over some rows that all get each value in turn.

Friedman, Greedy function approximation: a gradient boosting machine, 2001, section 8.2.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_dense
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.report.influence import Influence
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._types import Array, Floats

_N_ROWS, _N_POINTS, _MOST_LEVELS, _MOST_CLASSES = 150, 15, 10, 6


class Dependence(NamedTuple):
    values: Array  # as in `Influence`
    answers: Floats  # a column for each name
    names: list[str]  # of classes, if there are several
    title: str
    is_share: bool


def dependence(findings: Findings, influence: Influence) -> Dependence | None:
    """Each value is taken from a row that has it, with all its column's features."""
    if influence.values is None or not len(donors := _donors(influence)):
        return None
    task, model = findings.task, findings.model
    features, is_own = findings.features[influence.rows], influence.features
    features = scipy.sparse.csr_array(features[:, : len(is_own)])
    others = features[:: -(-features.shape[0] // _N_ROWS)].multiply(~is_own)
    count, blocks = others.shape[0], features[donors].multiply(is_own).tocsr()
    rows = scipy.sparse.vstack([others + blocks[[k] * count] for k in range(len(donors))], "csr")
    rows = rows if scipy.sparse.issparse(findings.features) else as_dense(rows)
    answers, values = task.answers(model.model.head, model.outputs(rows)), influence.values[donors]
    if not isinstance(task, Classification):
        means = answers.predicted.reshape(-1, count, 1).mean(axis=1)
        return Dependence(values, means, [], "mean answer", False)
    shares, title = answers.probabilities, "probability of"
    if shares is None:
        shares, title = answers.predicted[:, None] == np.arange(len(task.names)), "share answered"
    means = shares.reshape(len(donors), count, -1).mean(axis=1)
    if task.positive is None:
        shown = np.sort(np.argsort(-np.ptp(means, axis=0))[:_MOST_CLASSES])
        return Dependence(values, means[:, shown], list(task.names[shown]), f"{title} each", True)
    title = (
        "share flagged"
        if isinstance(task, Anomaly)
        else f'{title} "{task.names[task.positive][:20]}"'
    )
    return Dependence(values, means[:, [task.positive]], [], title, True)


def _donors(influence: Influence) -> Array:
    """Return a row for each common level, or for each of some quantiles."""
    assert influence.values is not None
    is_category = influence.column["role"] == "category"
    rows = np.flatnonzero(influence.values >= 0 if is_category else ~np.isnan(influence.values))
    _, firsts, counts = np.unique(influence.values[rows], return_index=True, return_counts=True)
    if is_category:
        return rows[firsts[np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])]]
    # As for ranks, a common value must leave room for the others.
    ranks = np.sqrt(counts).cumsum()
    wanted = np.linspace(0.02, 0.98, _N_POINTS) * ranks[-1:] if len(rows) else ranks
    return rows[firsts[np.unique(ranks.searchsorted(wanted))]]
