"""The dual of a built-in structure: labelings, never a vector of weights for each example."""

import numpy as np

from maxmargin._backends.cpu import chain as compiled
from maxmargin._limits import require_memory
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices
from maxmargin.structures._encoded import Encoded

_FIRST_CAPACITY = 8


class ChainBlocks:
    def __init__(self, encoded: Encoded, C: float, threads: Threads) -> None:
        self._encoded, self._C, self._threads = encoded, C, threads
        self._X, self._chains, n = encoded.matrix.rows, encoded.chains, encoded.n_examples
        n_features, (n_rows, n_labels) = encoded.matrix.n_features, encoded.shape
        what = f"The weights for {n_labels:,} labels and {n_features:,} features"
        require_memory(4 * n_rows * n_labels, what, "Drop the rare features or merge rare labels")
        self.weights, self.gaps = np.zeros(encoded.shape), np.zeros(n)
        difference = compiled.Difference(
            norms=encoded.matrix.squared_norms(),
            counts=np.zeros(n_labels, np.int64),
            column=np.zeros(n_features),
            pairs=np.zeros((n_rows - n_features, n_labels)),
        )
        self._room = encoded.lattice(), difference
        starts, room = self._chains.starts, _FIRST_CAPACITY
        self._atoms = compiled.Atoms(
            labelings=np.zeros(room * starts[-1], np.int32),
            masses=np.zeros(room * n),
            labeling_starts=room * starts[:-1],
            mass_starts=room * np.arange(n),
            capacities=np.full(n, room),
            counts=np.ones(n, np.int64),
        )
        # All the mass starts on the true labels, which gives weights of 0.
        shifts = np.repeat((room - 1) * starts[:-1], np.diff(starts))
        self._atoms.labelings[shifts + np.arange(len(shifts))] = self._chains.labels
        self._atoms.masses[::room] = 1.0
        self._ends = room * starts[-1], room * n

    def visit(self, order: Indices) -> None:
        for part in self._threads.paced(len(order), 2 * self._encoded.example_work):
            due = order[part]
            while len(due := due[self._visit_while_there_is_room(due) :]):
                self._make_room(due[0])

    def rebuild(self) -> float:
        self.weights[...] = 0.0
        return compiled.rebuild(self._X, self._chains, self._atoms, self._C, self.weights)

    def hinges(self, weights: Floats) -> Floats:
        return self._encoded.decode(weights, True, self._threads)[1]

    def _visit_while_there_is_room(self, order: Indices) -> int:
        return compiled.visit(
            self._X, self._chains, order, self._atoms, self._C, self.weights, *self._room, self.gaps
        )

    def _make_room(self, i: int) -> None:
        """Move one sequence's labelings to twice the room, at the end of the arrays."""
        atoms, (label_end, mass_end) = self._atoms, self._ends
        count = atoms.counts[i]
        size = count * (self._chains.starts[i + 1] - self._chains.starts[i])
        self._atoms = atoms._replace(
            labelings=_relocated(atoms.labelings, atoms.labeling_starts[i], label_end, size),
            masses=_relocated(atoms.masses, atoms.mass_starts[i], mass_end, count),
        )
        atoms.labeling_starts[i] = label_end
        atoms.mass_starts[i] = mass_end
        atoms.capacities[i] = 2 * count
        self._ends = label_end + 2 * size, mass_end + 2 * count


def _relocated(pool: Array, source: int, target: int, size: int) -> Array:
    if target + 2 * size > len(pool):
        pool = np.pad(pool, (0, len(pool) + 2 * size))
    pool[target : target + size] = pool[source : source + size]
    return pool
