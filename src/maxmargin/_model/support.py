"""A model's support vectors and their coefficients, in scikit-learn's layout."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from maxmargin._arrays import products
from maxmargin._model.votes import class_pairs, contests
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True, kw_only=True)
class Support:
    """`dual_coef` has a row for each output, unless it is packed.

    Packed, it holds one-vs-one outputs in `n_classes - 1` rows, for vectors grouped by class. In
    the pair (i, j), class i's vectors use row j - 1, and class j's use row i.
    """

    counts: Array  # by class, or one for all
    rows: Array  # of the training data
    dual_coef: Data  # sparse only in a linear model, which doesn't score with it
    is_packed: bool = False
    vectors: Data = None  # these two are kept by the kernel estimators only
    training_shape: tuple[int, ...] | None = None

    def runs(self) -> Iterator[tuple[slice, Array]]:
        """Yield runs of vectors, each with the output that each row of `dual_coef` feeds."""
        if not self.is_packed:
            yield slice(0, self.dual_coef.shape[1]), np.arange(len(self.dual_coef))
            return
        outputs = contests(len(self.counts))
        for code, end in enumerate(np.cumsum(self.counts)):
            yield slice(end - self.counts[code], end), outputs[code]

    def outputs(self, block: Floats, is_cold: bool) -> Floats:
        """Return the outputs without their intercepts, given each row's kernel with the vectors."""
        if not self.is_packed:
            return products(block, self.dual_coef)
        ends, n_classes = np.cumsum(self.counts, dtype=np.uint64), len(self.counts)
        if self.dual_coef.shape != (n_classes - 1, block.shape[1]) or ends.max() != block.shape[1]:
            raise ValueError("dual_coef_, n_support_ and support_vectors_ don't fit together.")
        outputs = np.zeros((len(block), n_classes * (n_classes - 1) // 2))
        if is_cold:
            for run, own in self.runs():
                outputs[:, own] += block[:, run] @ self.dual_coef[:, run].T
            return outputs
        from maxmargin._backends.cpu.pairs import add_pair_outputs

        dual_coef = np.ascontiguousarray(self.dual_coef, np.float64)
        add_pair_outputs(np.ascontiguousarray(block), dual_coef, ends, outputs)
        return outputs

    def by_output(self) -> Data:
        """Return the coefficients with a row for each output."""
        if not self.is_packed:
            return self.dual_coef
        outputs = np.repeat([own for _, own in self.runs()], self.counts, axis=0)
        places, vectors = self.dual_coef.nonzero()
        shape = len(class_pairs(len(self.counts))[0]), self.dual_coef.shape[1]
        cells = self.dual_coef[places, vectors], (outputs[vectors, places], vectors)
        return scipy.sparse.csr_array(cells, shape)


@dataclass(frozen=True)
class SupportCounts:
    """All that a cluster tells of the support, since the multipliers stay on its workers."""

    counts: Array
