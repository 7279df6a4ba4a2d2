"""Viterbi decoding and Frank-Wolfe steps for chains. A multiclass row is a chain of length one.

Weights have a row for each feature and then one for each previous label, and a column for each
label. The items of all sequences lie end to end, as the rows of one matrix.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._compiled.jit import helper, loop
from maxmargin._compiled.rows import Rows, copy, entry, span
from maxmargin._types import Array, Floats, Indices


class Chains(NamedTuple):
    starts: Array  # sequence i is items starts[i] to starts[i + 1]
    labels: Array
    costs: Floats  # of each true label (row) being given each label (column)
    n_features: int


class Lattice(NamedTuple):
    """Room for the longest sequence, with a column for each label."""

    scores: Floats
    best: Floats
    path: Array


class Atoms(NamedTuple):
    """A dual point: for each sequence, a few labelings with masses that sum to 1."""

    labelings: Array
    masses: Floats
    labeling_starts: Array  # where each sequence's room begins in the two arrays above
    mass_starts: Array
    capacities: Array
    counts: Array


@helper(reorder_sums=True)
def _score_items(
    X: Rows, chains: Chains, i: int, weights: Floats, augmented: bool, scores: Floats
) -> None:
    for item in range(chains.starts[i], chains.starts[i + 1]):
        line = scores[item - chains.starts[i]]
        for t in range(len(line)):
            line[t] = chains.costs[chains.labels[item], t] if augmented else 0.0
        start, stop = span(X, item)
        for position in range(start, stop):
            column, value = entry(X, item, position)
            for t in range(len(line)):
                line[t] += value * weights[column, t]


@helper()
def _viterbi(lattice: Lattice, length: int, transitions: Floats) -> None:
    """Find the best path. Only scores go forward, which vectorises; choices are found again."""
    scores, best, path = lattice
    n_labels = scores.shape[1]
    for k in range(length):
        line = best[k]
        for t in range(n_labels):
            line[t] = -np.inf if k else 0.0
        for s in range(n_labels if k else 0):
            so_far = best[k - 1, s]
            for t in range(n_labels):
                candidate = so_far + transitions[s, t]
                line[t] = candidate if candidate > line[t] else line[t]
        for t in range(n_labels):
            line[t] += scores[k, t]
    for k in range(length - 1, -1, -1):
        top, path[k] = -np.inf, 0
        for s in range(n_labels):
            candidate = best[k, s] + (transitions[s, path[k + 1]] if k + 1 < length else 0.0)
            if candidate > top:
                top, path[k] = candidate, s


@helper()
def _value(labeling: Array, scores: Floats, transitions: Floats) -> float:
    total = 0.0
    for k, label in enumerate(labeling):
        total += scores[k, label] + (transitions[labeling[k - 1], label] if k else 0.0)
    return total


@loop()
def decode(
    X: Rows, chains: Chains, sequences: Indices, weights: Floats, augmented: bool, lattice: Lattice,
    paths: Array, hinges: Floats,
) -> None:  # fmt: skip
    """Write each best labeling. If `augmented`, add the task loss, and write the hinge loss."""
    transitions = weights[chains.n_features :]
    for i in sequences:
        start, stop = chains.starts[i], chains.starts[i + 1]
        _score_items(X, chains, i, weights, augmented, lattice.scores)
        _viterbi(lattice, stop - start, transitions)
        for k in range(stop - start):
            paths[start + k] = lattice.path[k]
        if augmented:
            truth = _value(chains.labels[start:stop], lattice.scores, transitions)
            hinges[i] = _value(paths[start:stop], lattice.scores, transitions) - truth


@helper()
def _add_difference(
    X: Rows, chains: Chains, first: int, plus: Array, minus: Array, scale: float, weights: Floats
) -> None:
    """Add `scale` times the joint features of `plus` less those of `minus`."""
    for k in range(len(plus)):
        if plus[k] != minus[k]:
            start, stop = span(X, first + k)
            for position in range(start, stop):
                column, value = entry(X, first + k, position)
                weights[column, plus[k]] += scale * value
                weights[column, minus[k]] -= scale * value
        if k and (plus[k] != minus[k] or plus[k - 1] != minus[k - 1]):
            weights[chains.n_features + plus[k - 1], plus[k]] += scale
            weights[chains.n_features + minus[k - 1], minus[k]] -= scale


@helper()
def _squared_distance(
    X: Rows,
    chains: Chains,
    first: int,
    plus: Array,
    minus: Array,
    column_room: Floats,
    is_due: Array,
) -> float:
    """Return the squared length of that difference, built one label's column at a time."""
    for k in range(len(plus)):
        if plus[k] != minus[k] or (k and plus[k - 1] != minus[k - 1]):
            is_due[plus[k]] = is_due[minus[k]] = True
    total = 0.0
    for label in range(len(is_due)):
        # The first sweep adds the entries up. The second squares each one, and clears it.
        for is_second in range(2 * is_due[label]):
            for k in range(len(plus)):
                sign = 1.0 * (plus[k] == label) - 1.0 * (minus[k] == label)
                start, stop = span(X, first + k)
                for position in range(start, stop if sign else start):
                    column, value = entry(X, first + k, position)
                    total += is_second * column_room[column] ** 2
                    column_room[column] = 0.0 if is_second else column_room[column] + sign * value
                for side, labeling in ((1.0, plus), (-1.0, minus)):
                    if k and labeling[k] == label:
                        row = chains.n_features + labeling[k - 1]
                        total += is_second * column_room[row] ** 2
                        column_room[row] = 0.0 if is_second else column_room[row] + side
        is_due[label] = False
    return total


@helper()
def _place(chains: Chains, atoms: Atoms, i: int, k: int) -> slice:
    length = chains.starts[i + 1] - chains.starts[i]
    offset = atoms.labeling_starts[i] + k * length
    return slice(offset, offset + length)


@helper()
def _equal(first: Array, second: Array) -> bool:
    n_different = 0
    for k in range(len(first)):
        n_different += first[k] != second[k]
    return n_different == 0


@loop()
def visit(
    X: Rows, chains: Chains, order: Indices, atoms: Atoms, C: float, weights: Floats,
    lattice: Lattice, column_room: Floats, is_due: Array, gaps: Floats,
) -> int:  # fmt: skip
    """For each sequence, move mass from its worst labeling to the best one, and note its gap.

    Stops early at a sequence that has no room for another labeling. Returns how many were visited.
    """
    transitions = weights[chains.n_features :]
    for n_visited, i in enumerate(order):
        count = atoms.counts[i]
        first = chains.starts[i]
        masses = atoms.masses[atoms.mass_starts[i] :]
        if count == atoms.capacities[i]:
            return n_visited
        length = chains.starts[i + 1] - first
        _score_items(X, chains, i, weights, True, lattice.scores)
        _viterbi(lattice, length, transitions)
        path = lattice.path[:length]
        top = _value(path, lattice.scores, transitions)
        gaps[i], lowest, source, target = 0.0, top, 0, count
        for k in range(count):
            value = _value(
                atoms.labelings[_place(chains, atoms, i, k)], lattice.scores, transitions
            )
            gaps[i] += masses[k] * (top - value)
            if value < lowest:
                lowest, source = value, k
            if value == top and _equal(atoms.labelings[_place(chains, atoms, i, k)], path):
                target = k
        if lowest == top:
            continue
        worst = atoms.labelings[_place(chains, atoms, i, source)]
        bend = C * _squared_distance(X, chains, first, worst, path, column_room, is_due)
        moved = (top - lowest) / bend if bend * masses[source] > top - lowest else masses[source]
        _add_difference(X, chains, first, worst, path, C * moved, weights)
        if target == count:
            copy(path, atoms.labelings[_place(chains, atoms, i, target)])
            masses[target], count = 0.0, count + 1
        masses[target] += moved
        masses[source] -= moved
        if masses[source] <= 0.0:
            count -= 1
            copy(atoms.labelings[_place(chains, atoms, i, count)], worst)
            masses[source] = masses[count]
        atoms.counts[i] = count
    return len(order)


@loop()
def rebuild(X: Rows, chains: Chains, atoms: Atoms, C: float, weights: Floats) -> float:
    """Add the dual point's weights to `weights`, and return its expected task loss times C."""
    gain = 0.0
    for i, count in enumerate(atoms.counts):
        truth = chains.labels[chains.starts[i] : chains.starts[i + 1]]
        for k in range(count):
            labeling = atoms.labelings[_place(chains, atoms, i, k)]
            scale = C * atoms.masses[atoms.mass_starts[i] + k]
            _add_difference(X, chains, chains.starts[i], truth, labeling, scale, weights)
            for item in range(len(truth)):
                gain += scale * chains.costs[truth[item], labeling[item]]
    return gain
