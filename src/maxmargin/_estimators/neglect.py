"""Warns of a classifier that is optimal and yet of no use, since it neglects a class."""

from collections.abc import Iterable, Sequence

import numpy as np

from maxmargin._caller import option, warn
from maxmargin._fitting.reduction import Targets
from maxmargin._model import Model
from maxmargin._model.heads import Classes
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NeglectWarning

_FEWEST_ROWS = 5  # Of fewer, missing most may be chance.
# Of each class's rows. A glance at a few clears most models, at little cost to a small fit.
_GLANCES, _MOST_CHECKED = (4, 12), 500


def check_fit(model: Model, X: Data, targets: Targets, totals: Floats, n_jobs: int | None) -> None:
    """Look at a fit's own rows. Only a support vector can be wrong, so most fits need no look."""
    head, support = model.head, model.scorer.support
    assert isinstance(head, Classes)
    if support is None or not model.proof.converged:
        return
    labels, codes, everyone = head.classes.tolist(), targets.values, targets.rows
    sizes = np.bincount(
        codes if len(everyone) == len(codes) else codes[everyone], None, len(labels)
    )
    is_rare = are_rare(totals) & (sizes >= _FEWEST_ROWS)

    def answers(groups: Iterable[Array], most: int) -> tuple[Array, Array]:
        rows = np.concatenate([own[:: -(-len(own) // most)] for own in groups])
        return codes[rows], head.codes(model.scorer.outputs(X[rows], n_jobs))

    def tally(classes: Array, most: int) -> tuple[Array, Array]:
        truth, predicted = answers(
            (((codes == c) & (targets.weights > 0)).nonzero()[0] for c in classes), most
        )
        right = truth[truth == predicted]
        return np.bincount(truth, None, len(labels)), np.bincount(right, None, len(labels))

    if sum((support.counts < sizes).tolist()) <= 1:
        for most in (*_GLANCES, len(everyone)):
            if len(predicted := set(answers([targets.by_class], most)[1].tolist())) > 1:
                break
        else:
            warn_of_constant(labels[predicted.pop()], "training rows", bool(is_rare.any()))
            return
    if len(suspects := (is_rare & (2 * support.counts > sizes)).nonzero()[0]):
        checked, found = tally(suspects, _GLANCES[-1])
        suspects = np.flatnonzero(found < 0.8 * checked)
    if len(suspects):
        is_sample = bool(sizes[suspects].max() > _MOST_CHECKED)
        rows = "training rows" + " that were checked" * is_sample
        warn_of_misses(labels, *tally(suspects, _MOST_CHECKED), rows, needs_weights=True)


def are_rare(sizes: Array) -> Array:
    """Mark the classes that are under half the size of the largest."""
    return 2 * sizes < sizes[sizes.argmax()]


def warn_of_constant(label: object, rows: str, needs_weights: bool) -> None:
    warn(
        f'The model answers "{label}" for all of the {rows}, so it tells nothing. '
        + _mend(needs_weights),
        NeglectWarning,
    )


def warn_of_misses(
    labels: Sequence[object], sizes: Array, found: Array, rows: str, needs_weights: bool
) -> None:
    """`sizes` counts each class's rows, and `found` the right ones."""
    missed = np.flatnonzero((sizes >= _FEWEST_ROWS) & (2 * found < sizes))
    if not len(missed):
        return
    worst = missed[np.argsort(found[missed] - sizes[missed], kind="stable")[:3]]
    texts = [f'{found[k]:,} of {sizes[k]:,} "{labels[k]}"' for k in worst]
    more = f", and under half of {len(missed) - 3:,} more classes" * (len(missed) > 3)
    warn(
        f"The model finds only {', '.join(texts)}{more} among the {rows}. " + _mend(needs_weights),
        NeglectWarning,
    )


def _mend(needs_weights: bool) -> str:
    if needs_weights:
        return f"To make a rare class count, train with {option('class_weight', 'balanced')}."
    return f"Try other settings, such as a larger {option('C')}, or columns that tell more."
