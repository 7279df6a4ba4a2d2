"""Which of a fit's subproblems are solved together.

For class pairs, the classes are put in groups, and a batch holds the pairs between two groups.
So each kernel value is computed once, however many classes there are, and in bounded memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from maxmargin._backends.cpu.batch import REST
from maxmargin._fitting.reduction import Subproblem, Targets, TwoSides
from maxmargin._problems.dual import Dual
from maxmargin._solvers.batch.spaces import Space
from maxmargin._threads import WORK_PER_CALL, Threads
from maxmargin._types import Array

# A tile between two groups of about this many rows stays in a core's own cache.
_GROUP_ROWS = 256
# A dual typically takes about this many multiply-adds for each entry of its block.
_WORK_PER_ENTRY = 4


@dataclass(frozen=True)
class Batch:
    groups: tuple[int, int]
    subproblems: Array


@dataclass(frozen=True)
class Layout:
    """It refers to the multipliers of all rows, as one dual would list them."""

    labels: Array  # of each multiplier
    sides: Array  # each subproblem's positive label, and its negative one
    sizes: Array  # its number of multipliers
    members: list[Array]  # each group's multipliers
    batches: list[Batch]  # none, if the subproblems are too large
    n_threads: int  # that they can keep busy


def lay_out(
    whole: Dual, subproblems: Sequence[Subproblem], targets: Targets, space: Space, threads: Threads
) -> Layout:
    labels = (whole.signs > 0 if whole.has_twins else targets.values[whole.points]).astype(np.int32)
    sides, counts = np.array([_sides_of(own) for own in subproblems]), np.bincount(labels)
    sizes = np.where(sides[:, 1] == REST, len(whole), counts[sides].sum(axis=1))
    largest, n_rows = int(sizes.max()), len(whole) >> whole.has_twins
    if not space.suits(largest, n_entries=n_rows**2 / len(sides)):
        return Layout(labels, sides, sizes, [], [], 1)
    n_threads = threads.worth(_WORK_PER_ENTRY * float(sizes @ sizes))
    length = max(1, WORK_PER_CALL // (largest * space.most_steps(largest)))
    if largest == len(whole) or len(whole) <= _GROUP_ROWS:
        batches = _cut((0, 0), np.arange(len(sides)), min(length, -(-len(sides) // n_threads)))
        return Layout(labels, sides, sizes, [np.arange(len(whole))], batches, n_threads)
    _, groups = np.unique((counts.cumsum() - 1).clip(0) // _GROUP_ROWS, return_inverse=True)
    keys = groups[sides] @ [len(groups), 1]
    batches = [
        batch
        for own in _split_by(keys)
        for batch in _cut(divmod(int(keys[own[0]]), len(groups)), own, length)
    ]
    return Layout(labels, sides, sizes, _split_by(groups[labels]), batches, n_threads)


def _sides_of(subproblem: Subproblem) -> tuple[int, int]:
    if not isinstance(subproblem, TwoSides):
        return 1, REST  # Twins are labelled by their signs.
    return subproblem.positive, REST if subproblem.negative is None else subproblem.negative


def _cut(groups: tuple[int, int], subproblems: Array, length: int) -> list[Batch]:
    return [Batch(groups, subproblems[k : k + length]) for k in range(0, len(subproblems), length)]


def _split_by(keys: Array) -> list[Array]:
    """Return the positions of each distinct key, in order."""
    order = keys.argsort(kind="stable")
    ends = [0, *(np.flatnonzero(np.diff(keys[order])) + 1).tolist(), len(keys)]
    return [order[a:b] for a, b in pairwise(ends)]
