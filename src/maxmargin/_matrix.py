"""The boundary between users' arrays and compiled loops: checked, in one layout, read in place."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse

from maxmargin._arrays import LARGEST_VALUE, as_csr, require_finite
from maxmargin._backends.cpu import rows as compiled
from maxmargin._backends.cpu.bits import pack_bits
from maxmargin._backends.cpu.columns import pick_columns, transpose
from maxmargin._backends.cpu.rows import Dense, Rows, Sparse
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# From this share of non-zeros, a dense copy is faster and hardly larger.
_DENSE_FROM = 0.5
# From this many multiply-adds, a Gram matrix of dense rows is worth a copy for BLAS.
_BLAS_FROM = 20_000
_ROWS_PER_BLOCK = 1024


class Columns(NamedTuple):
    """Each column's weighted mean and variance, and an interval that holds its values."""

    mean: Floats
    variance: Floats
    lowest: Floats
    highest: Floats

    def extents(self, centre: Floats) -> Floats:
        return np.maximum(self.highest - centre, centre - self.lowest)

    def squared_norm(self, centre: Floats) -> float:
        """Return the mean over the rows, less this centre."""
        return float(self.variance.sum() + (offsets := self.mean - centre) @ offsets)


@dataclass(frozen=True)
class Matrix:
    """Training rows, which read as `X - centre`."""

    rows: Rows
    n_rows: int
    n_features: int
    centre: Floats
    is_exact: bool = True  # False if centring has rounded the stored values of sparse rows
    place: ClassVar[str] = "cpu"

    @classmethod
    def of(cls, X: Any, dense_from: float = _DENSE_FROM) -> "Matrix":
        """Wrap an array of floats or of bytes, or a canonical CSR matrix."""
        n_rows, n_features = X.shape
        if max(X.shape) >= 2**32:
            raise ValueError(f"X has shape {X.shape}, but neither side may reach 2**32.")
        if scipy.sparse.issparse(X) and X.nnz >= dense_from * n_rows * n_features:
            X = X.toarray()
        centre = np.zeros(n_features)
        if not scipy.sparse.issparse(X):
            return cls(Dense(_read_only(X), centre), n_rows, n_features, centre)
        columns = _read_only(X.indices.astype(np.int32, copy=False)).view(np.uint32)
        values = X.data if X.dtype.kind == "f" else X.data.astype(np.float32)
        rows = Sparse(_read_only(values), columns, X.indptr.astype(np.uint64))
        return cls(rows, n_rows, n_features, centre)

    @property
    def is_dense(self) -> bool:
        return isinstance(self.rows, Dense)

    @property
    def longest_row(self) -> int:
        rows = self.rows
        return self.n_features if isinstance(rows, Dense) else int(np.diff(rows.starts).max())

    @property
    def row_size(self) -> float:
        """The mean number of stored values in a row: the unit in which work is estimated."""
        return max(1.0, self.rows.values.size / max(1, self.n_rows))

    def moments(self, weights: Floats, threads: Threads, X: Any = None) -> Columns:
        """Sum up the columns, or name a value that is not finite, by its place in the user's X."""
        # Measuring from a row of the data avoids cancellation where columns have large offsets.
        origin = np.zeros(self.n_features)
        rows = self.rows
        if isinstance(rows, Dense):
            origin += rows.values[weights.argmax()]
            rows = Dense(rows.values, origin)

        def add_up(part: slice) -> Floats:
            sums = np.zeros((4, self.n_features))
            compiled.add_moments(rows, part.start, weights[part], sums)
            return sums

        parts = threads.map(add_up, threads.split(self.n_rows, self.n_rows * self.row_size))
        sums = parts[0][None] if len(parts) == 1 else np.array(parts)
        if not compiled.finish_moments(sums, origin, weights) < LARGEST_VALUE**2:
            require_finite(self.stored if X is None else X)
            raise ValueError("X times the weights overflows. Scale the features or the weights.")
        return Columns(*sums[0])

    def centred(self, columns: Columns) -> "Matrix":
        """Return the rows less their mean, as far as that leaves zeros in place."""
        rows, mean = self.rows, columns.mean
        if isinstance(rows, Dense):
            return Matrix(Dense(rows.values, mean), self.n_rows, self.n_features, mean)
        if not (is_far := is_offset(columns)).any():
            return self
        is_full = np.bincount(rows.columns, minlength=self.n_features) == self.n_rows
        centre = np.where(is_far & is_full, mean, 0.0)
        values = rows.values - (shifts := centre[rows.columns])
        # Numbers within a factor of two have an exact difference (Sterbenz's lemma).
        is_exact = bool(((shifts == 0) | (2 * np.abs(values) <= np.abs(shifts))).all())
        shifted = rows._replace(values=_read_only(values))
        return Matrix(shifted, self.n_rows, self.n_features, centre, is_exact)

    def less(self, centre: Floats) -> "Matrix":
        """Return the rows less any centre. Sparse rows gain an entry wherever that is not 0."""
        if isinstance(self.rows, Dense):
            return replace(self, rows=Dense(self.rows.values, centre), centre=centre)
        if not (shift := centre - self.centre).any():
            return self
        ones = scipy.sparse.csr_array(np.ones((self.n_rows, 1)))
        X = self.take(np.arange(self.n_rows, dtype=np.uint32)) - ones @ scipy.sparse.csr_array(
            shift[None]
        )
        return replace(Matrix.of(X, dense_from=np.inf), centre=centre, is_exact=False)

    def alike(self, X: Any) -> "Matrix":
        """Wrap other rows in this matrix's layout, and less its centre."""
        rows = X if self.is_dense else as_csr(X)
        return Matrix.of(rows, dense_from=0 if self.is_dense else np.inf).less(self.centre)

    def kept_by(self, keep: Callable[[Array], Array]) -> "Matrix":
        """Return the same rows, in the arrays that `keep` gives for the present ones."""
        if isinstance(self.rows, Dense):
            return replace(self, rows=Dense(keep(self.rows.values), self.centre))
        return replace(self, rows=Sparse._make(map(keep, self.rows)))

    def squared_norms(self, rows: Indices | None = None) -> Floats:
        return self.sizes(2, rows)

    def sizes(self, power: int, rows: Indices | None = None) -> Floats:
        """Return each row's sum of `|x| ** power`."""
        rows = np.arange(self.n_rows, dtype=np.uint32) if rows is None else rows
        sizes = np.empty(len(rows))
        compiled.sizes(self.rows, rows, power, sizes)
        return sizes

    @cached_property
    def bits(self) -> Array | None:
        """The rows at 64 values to a word, if all are 0 or 1."""
        words = np.zeros((self.n_rows, -(-self.n_features // 64)), np.int64)
        return words if pack_bits(self.rows, words) else None

    @property
    def stored(self) -> Any:
        """The stored values, as an array or a CSR matrix. Dense ones still hold the centre."""
        X = self.rows
        if isinstance(X, Dense):
            return X.values
        parts = X.values, X.columns.view(np.int32), X.starts.view(np.int64)
        return scipy.sparse.csr_array(parts, shape=(self.n_rows, self.n_features))

    def take(self, rows: Array, dtype: Any = np.float64) -> Any:
        """Return a copy of some rows, as an array or a CSR matrix."""
        taken = self.stored[rows]
        return (
            np.subtract(taken, self.centre, dtype=dtype) if self.is_dense else taken.astype(dtype)
        )

    def columns(self, chosen: Array) -> "Matrix":
        """Return a copy of some columns, which rise."""
        X, centre = self.rows, self.centre[chosen]
        if isinstance(X, Dense):
            rows: Rows = Dense(_read_only(X.values.take(chosen, axis=1)), centre)
        else:
            is_chosen = np.zeros(self.n_features, np.uint8)
            places = np.zeros(self.n_features, np.uint32)
            is_chosen[chosen], places[chosen] = 1, np.arange(len(chosen))
            out = _unfilled(len(X.values) + 1, self.n_rows, X.values.dtype)
            pick_columns(X, is_chosen, places, out)
            rows = _filled(out)
        return Matrix(rows, self.n_rows, len(chosen), centre, self.is_exact)

    def transposed(self, rows: Indices, scales: Floats) -> "Matrix":
        """Return a matrix whose columns are `scale * [x, 1]` for these rows."""
        X, size, centre = self.rows, self.n_features + 1, np.zeros(len(rows))
        if isinstance(X, Dense):
            values = np.empty((size, len(rows)))
            np.multiply(self.take(rows).T, scales, out=values[:-1])
            values[-1] = scales
            return Matrix(Dense(_read_only(values), centre), size, len(rows), centre)
        out = _unfilled(int(np.diff(X.starts)[rows].sum()) + len(rows), size, np.float64)
        transpose(X, rows, scales, out)
        return Matrix(_filled(out), size, len(rows), centre)

    def scores(self, coef: Floats, rows: Indices | None = None) -> Floats:
        rows = np.arange(self.n_rows, dtype=np.uint32) if rows is None else rows
        scores = np.empty(len(rows))
        compiled.score_rows(self.rows, rows, coef, scores)
        return scores

    def combined(self, rows: Indices, scales: Floats, threads: Threads) -> Floats:
        """Return the sum of `scale * [x, 1]` over these rows."""

        def add_up(part: slice) -> Floats:
            total = np.zeros((1, self.n_features + 1))
            compiled.combine_rows(self.rows, rows, scales, np.array([part.start, part.stop]), total)
            total[0, -1] = scales[part].sum()
            return total[0]

        parts = threads.split(len(rows), len(rows) * self.row_size)
        return reduce(operator.iadd, threads.map(add_up, parts))

    def add_gram(self, rows: Indices, weights: Floats, gram: Floats, threads: Threads) -> None:
        """Add `weight * [x, 1] [x, 1]'` for each row to the lower triangle of `gram`."""
        if isinstance(self.rows, Sparse) or len(rows) * gram.size < _BLAS_FROM:
            for part in threads.paced(len(rows), self.row_size**2):
                compiled.add_gram(self.rows, rows[part], weights[part], gram)
            return
        for chosen, combine in ((weights > 0, np.add), (weights < 0, np.subtract)):
            indices, scales = rows[chosen], np.sqrt(np.abs(weights[chosen]))
            buffer = np.empty((min(len(indices), _ROWS_PER_BLOCK), len(gram)))
            for start in range(0, len(indices), _ROWS_PER_BLOCK):
                threads.checkpoint()
                part = slice(start, start + _ROWS_PER_BLOCK)
                block = buffer[: len(scales[part])]
                compiled.gather(self.rows, indices[part], scales[part], block)
                block[:, -1] = scales[part]
                combine(gram, block.T @ block, out=gram)


def is_offset(columns: Columns) -> Array:
    """Mark the columns that lie so far from 0 that even sparse data should be centred."""
    return columns.mean**2 > 100 * columns.variance


def _unfilled(n_values: int, n_rows: int, dtype: Any) -> Sparse:
    """Pages that are never written cost no memory, so `n_values` may be far too many."""
    starts = np.zeros(n_rows + 1, np.uint64)
    return Sparse(np.empty(n_values, dtype), np.empty(n_values, np.uint32), starts)


def _filled(out: Sparse) -> Sparse:
    used = slice(int(out.starts[-1]))
    return Sparse(_read_only(out.values[used]), _read_only(out.columns[used]), out.starts)


def _read_only(array: Array) -> Array:
    """Return a C-ordered, read-only view: each other variant would be another compilation."""
    view = np.array(array, order="C", copy=None if array.flags.aligned else True).view()
    view.setflags(write=False)
    return view
