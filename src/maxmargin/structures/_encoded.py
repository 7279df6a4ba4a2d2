"""A built-in structure's examples, laid out for compiled decoding."""

import numpy as np

from maxmargin._backends.cpu import chain as compiled
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats
from maxmargin.structures._sequences import Items, with_constant


class Encoded:
    def __init__(self, items: Items, labels: Array, costs: Floats, is_sequential: bool) -> None:
        self.matrix = Matrix.of(with_constant(items.X) if is_sequential else items.X)
        self.chains = compiled.Chains(
            items.starts.astype(np.int64), labels, costs, self.matrix.n_features
        )
        self.n_examples, n_labels = len(items.starts) - 1, len(costs)
        self.shape = self.matrix.n_features + n_labels * is_sequential, n_labels
        mean_length = max(1, self.matrix.n_rows / max(1, self.n_examples))
        self.example_work = mean_length * n_labels * (self.matrix.row_size + n_labels)

    def lattice(self) -> compiled.Lattice:
        length, strip = int(np.diff(self.chains.starts).max(initial=0)), compiled.STRIP
        scores, best = np.empty((2, length, -(-self.shape[1] // strip) * strip))
        return compiled.Lattice(scores, best, np.empty(length, np.int32), np.zeros(strip))

    def decode(self, weights: Floats, augmented: bool, threads: Threads) -> tuple[Array, Floats]:
        """Return every item's best label, and if `augmented` each example's hinge loss."""
        paths, hinges = np.empty(self.matrix.n_rows, np.int32), np.zeros(self.n_examples)
        weights = np.array(weights, np.float64, copy=None, order="C").reshape(self.shape)

        def fill(share: slice) -> None:
            own, lattice = np.arange(share.start, share.stop, dtype=np.uint32), self.lattice()
            for part in threads.paced(len(own), self.example_work):
                compiled.decode(
                    self.matrix.rows,
                    self.chains,
                    own[part],
                    weights,
                    augmented,
                    lattice,
                    paths,
                    hinges,
                )

        threads.map(fill, threads.split(self.n_examples, self.n_examples * self.example_work))
        return paths, np.maximum(hinges, 0)
