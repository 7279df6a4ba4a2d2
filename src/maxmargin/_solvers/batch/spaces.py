"""Where a batch's points lie: which duals are small enough, and how answers become models."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.rows import combine_rows
from maxmargin._backends.cpu.smo import MAX_BLOCK
from maxmargin._kernels.linear import InnerProducts
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._matrix import Matrix
from maxmargin._types import Array, Floats, Indices


class Models(NamedTuple):
    """Each dual's model, in the terms of `Solution`."""

    intercepts: Floats
    norms: Floats
    coefs: Iterable[Floats | None]


class Space(ABC):
    def __init__(self, kernel: KernelMatrix, has_intercept: bool) -> None:
        self.kernel, self.has_intercept = kernel, has_intercept

    @abstractmethod
    def suits(self, size: int, n_entries: float) -> bool:
        """`size` is the largest dual's, and `n_entries` a dual's share of the kernel matrix."""

    @abstractmethod
    def most_steps(self, size: int) -> int:
        """Return how many steps are worth trying, before another solver would be quicker."""

    @abstractmethod
    def n_values(self, n_rows: int) -> float:
        """Return how many numbers state a problem on these rows."""

    def models(self, found: Models, rows: Indices, dual_coef: Floats, starts: Array) -> Models:
        """Restate the models, of which the k-th has the support from `starts[k]` on."""
        return found


class KernelSpace(Space):
    # Past this, working sets gain more by leaving most entries out.
    _MOST_ENTRIES = 2**20

    def suits(self, size: int, n_entries: float) -> bool:
        return self.kernel.is_definite and size <= MAX_BLOCK and n_entries <= self._MOST_ENTRIES

    def most_steps(self, size: int) -> int:
        return 4 * size + 1000

    def n_values(self, n_rows: int) -> float:
        return n_rows**2


class LinearSpace(Space):
    """Steps crawl on badly scaled rows, so a try must cost far less than Newton's method."""

    _MOST_ROWS, _MOST_ENTRIES, _MOST_FEATURES = 1024, 2**17, 50_000
    _PRODUCT_WORK, _STEP_WORK = 1e7, 500_000

    def __init__(self, matrix: Matrix, intercept_penalty: float) -> None:
        """A penalised intercept is the weight of one more feature, which is constant."""
        self._matrix, self._constant = matrix, intercept_penalty and 1 / intercept_penalty
        super().__init__(InnerProducts(matrix, self._constant), intercept_penalty == 0)

    def suits(self, size: int, n_entries: float) -> bool:
        matrix = self._matrix
        # Wide rows take longer to read than their matrix of inner products does.
        is_wide = matrix.is_dense and size <= matrix.n_features
        is_cheap = n_entries <= min(self._MOST_ENTRIES, self._PRODUCT_WORK / matrix.row_size)
        # With many rows for each feature, Newton's method needs far fewer steps.
        is_cheap &= (size - 128) / 3 <= matrix.n_features <= self._MOST_FEATURES
        return size <= self._MOST_ROWS and (is_wide or is_cheap)

    def most_steps(self, size: int) -> int:
        return int(max(self._STEP_WORK / size, 20 * min(self._matrix.row_size, 5 * size)))

    def n_values(self, n_rows: int) -> float:
        return n_rows * self._matrix.row_size

    def models(self, found: Models, rows: Indices, dual_coef: Floats, starts: Array) -> Models:
        w = np.zeros((len(found.norms), self._matrix.n_features))
        combine_rows(self._matrix.rows, rows, dual_coef, starts, w)
        intercepts = found.intercepts - w @ self._matrix.centre
        if self._constant:
            sums = [dual_coef[a:b].sum() for a, b in pairwise(starts)]
            intercepts = self._constant * np.array(sums)
        return Models(intercepts, np.sqrt(np.einsum("ij,ij->i", w, w)), w)
