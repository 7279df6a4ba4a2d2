"""Viterbi decoding and Frank-Wolfe steps for chains. A multiclass row is a chain of length one.

Weights have a row for each feature and then one for each previous label, and a column for each
label. The items of all sequences lie end to end, as the rows of one matrix.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.lanes import (
    SHORT_BYTES,
    Lanes,
    at_least,
    load_short,
    short_lanes_of,
    store,
    use_widest_registers,
)
from maxmargin._backends.cpu.order import prefetch, prefetch_row
from maxmargin._backends.cpu.rows import Rows, copy, entry, span
from maxmargin._types import Array, Floats, Indices

STRIP = SHORT_BYTES // 8


class Chains(NamedTuple):
    starts: Array  # sequence i is items starts[i] to starts[i + 1]
    labels: Array
    costs: Floats  # of each true label (row) being given each label (column)
    n_features: int


class Lattice(NamedTuple):
    """Room for the longest sequence, with a column for each label, in whole strips."""

    scores: Floats
    best: Floats
    path: Array
    edge: Floats  # for one strip


class Difference(NamedTuple):
    """What it takes to measure the difference of two labelings. The sums are kept at 0."""

    norms: Floats  # each item's, squared
    counts: Array  # of the items that only one labeling gives each label
    column: Floats  # one label's features
    pairs: Floats  # the transitions


class Atoms(NamedTuple):
    """A dual point: for each sequence, a few labelings with masses that sum to 1."""

    labelings: Array
    masses: Floats
    labeling_starts: Array  # where each sequence's room begins in the two arrays above
    mass_starts: Array
    capacities: Array
    counts: Array


@helper()
def _strip(table: Floats, row: int, first: int, edge: Floats) -> Lanes:
    """Read a row from column `first` on. The lanes past its end hold any values."""
    offset = np.int64(row) * table.shape[1] + first
    if offset + STRIP <= table.size:
        return load_short(table, offset)
    copy(table[row, first:], edge)
    return load_short(edge, 0)


@helper()
def _score_items(
    X: Rows, chains: Chains, i: int, weights: Floats, augmented: bool, lattice: Lattice
) -> None:
    scores, _, _, edge = lattice
    for k, item in enumerate(range(chains.starts[i], chains.starts[i + 1])):
        start, stop = span(X, item)
        for first in range(0, scores.shape[1], STRIP):
            line = short_lanes_of(0.0)
            if augmented:
                line = _strip(chains.costs, chains.labels[item], first, edge)
            for position in range(start, stop):
                column, value = entry(X, item, position)
                line = line + value * _strip(weights, column, first, edge)
            store(scores, k * scores.shape[1] + first, line)


@helper()
def _viterbi(lattice: Lattice, length: int, transitions: Floats) -> None:
    """Find the best path. Only scores go forward, which vectorises; choices are found again."""
    scores, best, path, edge = lattice
    n_labels, width = transitions.shape[1], scores.shape[1]
    for k in range(length):
        for first in range(0, width, STRIP):
            line = short_lanes_of(-np.inf if k else 0.0)
            for s in range(n_labels if k else 0):
                line = at_least(best[k - 1, s] + _strip(transitions, s, first, edge), line)
            store(best, k * width + first, line + load_short(scores, k * width + first))
    for k in range(length - 1, -1, -1):
        top, path[k] = -np.inf, 0
        for s in range(n_labels):
            candidate = best[k, s] + (transitions[s, path[k + 1]] if k + 1 < length else 0.0)
            if candidate > top:
                top, path[k] = candidate, s


@helper()
def _value(labeling: Array, scores: Floats, transitions: Floats) -> float:
    total, before = 0.0, np.uint32(0)
    for k in range(len(labeling)):
        label = np.uint32(labeling[k])  # Signed indices cost a check for wrapping.
        total += scores[k, label] + (transitions[before, label] if k else 0.0)
        before = label
    return total


@loop()
def decode(
    X: Rows, chains: Chains, sequences: Indices, weights: Floats, augmented: bool, lattice: Lattice,
    paths: Array, hinges: Floats,
) -> None:  # fmt: skip
    """Write each best labeling. If `augmented`, add the task loss, and write the hinge loss."""
    use_widest_registers()
    transitions = weights[chains.n_features :]
    for i in sequences:
        start, stop = chains.starts[i], chains.starts[i + 1]
        _score_items(X, chains, i, weights, augmented, lattice)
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
def _squared_column(
    X: Rows, first: int, plus: Array, minus: Array, label: int, column: Floats
) -> float:
    """Return the squared length of one label's features in that difference."""
    total = 0.0
    for k in range(len(plus)):
        sign = 1.0 * (plus[k] == label) - 1.0 * (minus[k] == label)
        start, stop = span(X, first + k)
        for position in range(start, stop if sign else start):
            feature, value = entry(X, first + k, position)
            column[feature] += sign * value
    for k in range(len(plus)):
        start, stop = span(X, first + k)
        for position in range(start, stop if (plus[k] == label) != (minus[k] == label) else start):
            feature, _ = entry(X, first + k, position)
            total, column[feature] = total + column[feature] ** 2, 0.0
    return total


@helper()
def _squared_distance(X: Rows, first: int, plus: Array, minus: Array, scratch: Difference) -> float:
    """Return the squared length of the whole difference. Most labels have one item in it."""
    norms, counts, column, pairs = scratch
    for k in range(len(plus)):
        counts[plus[k]] += plus[k] != minus[k]
        counts[minus[k]] += plus[k] != minus[k]
        if k:
            pairs[plus[k - 1], plus[k]] += 1.0
            pairs[minus[k - 1], minus[k]] -= 1.0
    total = 0.0
    for k in range(len(plus)):
        for labeling in (plus, minus):
            label = labeling[k]
            if k:
                total, pairs[labeling[k - 1], label] = total + pairs[labeling[k - 1], label] ** 2, 0
            if plus[k] != minus[k] and counts[label]:
                if counts[label] == 1:
                    total += norms[first + k]
                else:
                    total += _squared_column(X, first, plus, minus, label, column)
                counts[label] = 0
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


@helper()
def _look_ahead(X: Rows, chains: Chains, atoms: Atoms, i: int) -> None:
    """Start loading the first items of a sequence, and its first labelings."""
    for item in range(chains.starts[i], min(chains.starts[i + 1], chains.starts[i] + 16)):
        prefetch_row(X, item)
    prefetch(atoms.masses, atoms.mass_starts[i])
    for offset in range(0, 64, 16):
        prefetch(atoms.labelings, atoms.labeling_starts[i] + offset)


@loop()
def visit(
    X: Rows, chains: Chains, order: Indices, atoms: Atoms, C: float, weights: Floats,
    lattice: Lattice, difference: Difference, gaps: Floats,
) -> int:  # fmt: skip
    """For each sequence, move mass from its worst labeling to the best one, and note its gap.

    Stops early at a sequence that has no room for another labeling. Returns how many were visited.
    """
    use_widest_registers()
    transitions = weights[chains.n_features :]
    for n_visited, i in enumerate(order):
        count = atoms.counts[i]
        first = chains.starts[i]
        masses = atoms.masses[atoms.mass_starts[i] :]
        if count == atoms.capacities[i]:
            return n_visited
        _look_ahead(X, chains, atoms, order[min(n_visited + 1, len(order) - 1)])
        length = chains.starts[i + 1] - first
        _score_items(X, chains, i, weights, True, lattice)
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
        bend = C * _squared_distance(X, first, worst, path, difference)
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
