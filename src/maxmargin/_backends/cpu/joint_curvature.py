"""The band's Gram matrix for the joint losses.

A row's curvature is a sum over linked pairs of classes (s, t) of `(e_s - e_t)(e_s - e_t)'` times
`[x, 1][x, 1]'`. So one packed Gram matrix is kept for each pair, and assembled for each step.
"""

import numpy as np

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._backends.cpu.joint import Scratch, State, Working
from maxmargin._backends.cpu.rows import Rows, add_to_classes, entry, score_some_classes, span
from maxmargin._types import Array, Floats, Indices


@helper()
def _count(pattern: Array) -> int:
    count = 0
    for t in range(len(pattern)):
        count += pattern[t]
    return count


@helper()
def _link(pattern: Array, count: int, label: int, s: int, t: int) -> float:
    """Return the weight with which a pattern of `count` classes links s and t."""
    if not (pattern[s] and pattern[t]):
        return 0.0
    if pattern[label]:
        return 1.0 if s == label or t == label else 0.0
    return 1.0 / count


@helper()
def _pack_outer(X: Rows, row: int, n_features: int, values: Floats, places: Indices) -> int:
    """List the lower triangle of `[x, 1][x, 1]'` with its packed places, and return its size."""
    size, (start, stop) = 0, span(X, row)
    for position in range(start, stop):
        column, value = entry(X, row, position)
        base = np.int64(column) * (np.int64(column) + 1) // 2
        for earlier in range(start, position + np.uint64(1)):
            other, other_value = entry(X, row, earlier)
            values[size], places[size] = value * other_value, base + np.int64(other)
            size += 1
    base = np.int64(n_features * (n_features + 1) // 2)
    for position in range(start, stop):
        column, value = entry(X, row, position)
        values[size], places[size] = value, base + np.int64(column)
        size += 1
    values[size], places[size] = 1.0, base + n_features
    return size + 1


@loop(reorder_sums=True)
def update_pairs(
    X: Rows, state: State, working: Working, patterns: Array, n_features: int, scratch: Scratch,
    values: Floats, places: Indices, pair_grams: Floats,
) -> None:  # fmt: skip
    """Bring `pair_grams`, and `patterns`, which records what they hold, up to date."""
    for k, member in enumerate(working.members):
        old, new, label = patterns[member], working.patterns[k], state.labels[member]
        n_involved, has_crossed = 0, False
        for t in range(len(old)):
            scratch.classes[n_involved] = t
            n_involved += old[t] | new[t]
            has_crossed |= old[t] != new[t]
        if not has_crossed:
            continue
        size = _pack_outer(X, state.rows[member], n_features, values, places)
        n_old, n_new = _count(old), _count(new)
        for i in range(n_involved):
            for j in range(i):
                s, t = scratch.classes[i], scratch.classes[j]
                change = _link(new, n_new, label, s, t) - _link(old, n_old, label, s, t)
                if change == 0.0:
                    continue
                gram = pair_grams[np.int64(s) * (np.int64(s) - 1) // 2 + t]
                scale = state.costs[member] * change
                if size == len(gram):
                    for place in range(size):
                        gram[place] += scale * values[place]
                else:
                    for place in range(size):
                        gram[places[place]] += scale * values[place]
        for t in range(len(old)):
            old[t] = new[t]


@loop()
def assemble(pair_grams: Floats, gram: Floats) -> None:
    """Fill the lower triangle of a zeroed `gram`, indexed [feature, class, feature, class]."""
    place = 0
    for column in range(gram.shape[0]):
        for other in range(column + 1):
            pair = 0
            for s in range(gram.shape[1]):
                for t in range(s):
                    value = pair_grams[pair, place]
                    gram[column, s, other, t] = gram[column, t, other, s] = -value
                    gram[column, s, other, s] += value
                    gram[column, t, other, t] += value
                    pair += 1
            place += 1


@helper()
def _list_linked(pattern: Array, classes: Indices) -> int:
    count = 0
    for t in range(len(pattern)):
        classes[count] = t
        count += pattern[t]
    return count


@loop()
def add_gram_product(
    X: Rows, state: State, working: Working, vector: Floats, scratch: Scratch, out: Floats
) -> None:
    for k, member in enumerate(working.members):
        pattern, label = working.patterns[k], state.labels[member]
        classes = scratch.classes[: _list_linked(pattern, scratch.classes)]
        if len(classes) == 0:
            continue
        score_some_classes(X, state.rows[member], classes, vector, scratch.some_scores)
        total, own = 0.0, -1
        for i, t in enumerate(classes):
            total += scratch.some_scores[i]
            own = i if t == label else own
        hub = scratch.some_scores[own] if own >= 0 else total / len(classes)
        for i in range(len(classes)):
            scratch.values[i] = state.costs[member] * (scratch.some_scores[i] - hub)
        if own >= 0:
            scratch.values[own] = state.costs[member] * (len(classes) * hub - total)
        add_to_classes(X, state.rows[member], classes, scratch.values, 1.0, out)


@loop()
def add_gram_diagonal(
    X: Rows, state: State, working: Working, scratch: Scratch, out: Floats
) -> None:
    for k, member in enumerate(working.members):
        pattern, label, row = working.patterns[k], state.labels[member], state.rows[member]
        count = _list_linked(pattern, scratch.classes)
        for t in scratch.classes[:count]:
            links = count - 1.0 if t == label else 1.0 if pattern[label] else 1.0 - 1.0 / count
            start, stop = span(X, row)
            for position in range(start, stop):
                column, value = entry(X, row, position)
                out[column, t] += state.costs[member] * links * value * value
            out[-1, t] += state.costs[member] * links
