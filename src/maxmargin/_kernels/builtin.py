"""A built-in kernel on the CPU: overlaps come from the fastest layout, and are then linked."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_csr, as_dense
from maxmargin._backends.cpu import bits, lanes
from maxmargin._backends.cpu import kernel as compiled
from maxmargin._backends.cpu.rows import gather
from maxmargin._kernels.analytic import Analytic
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.matrix import TILE_COLUMNS, TILE_ROWS, panels
from maxmargin._kernels.measures import LEAST, PRODUCT
from maxmargin._kernels.polynomial import CentredSum
from maxmargin._matrix import Columns, Matrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

# Below this share of non-zeros, skipping the zeros beats BLAS.
_SPARSE_UP_TO = 0.25
# Up to this many dense features, BLAS spends more on writing its products than on finding them.
_FUSED_UP_TO = 48
_PACKED_ROWS, _PACKED_VALUES = 512, 2**16
_PANEL_BYTES = 600_000  # It stays in a core's own cache.
_TERM_COSTS, _BITS_PER_COST = {"product": 1, "least": 1, "harmonic": 4}, 2000
_NONE = np.empty(0)
# A dense panel of wider sparse data would be nearly all zeros.
_WIDEST_PANEL, _WIDEST_BITS = 4096, 16384
_FLOAT32_UP_TO = 100.0  # of the radius
# If no more than this share of the points is too far out for float32, only those need float64.
_MOST_FAR = 0.05


class Builtin(Analytic):
    def __init__(
        self, formula: Formula, left: Matrix, right: Matrix, used: Array | None = None
    ) -> None:
        """`used` marks the rows that will be asked for, if not all. Both sides share a centre."""
        self.left, self.right = left, right
        self._float32_left: Array | None = None
        self._float32_lock = threading.Lock()
        self.is_far: Array | None = None

        measure = formula.measure
        left_sizes = left.sizes(measure.power)
        right_sizes = left_sizes if right is left else right.sizes(measure.power)
        super().__init__(formula, left_sizes, right_sizes, left.longest_row, used)
        self.scale, self.row_offsets, self.column_offsets = formula.offsets(left_sizes, right_sizes)
        self._measure = compiled.MEASURES.index(measure.name)
        self._kind = self._measure, compiled.LINKS.index(formula.link), formula.degree
        is_compact = left.n_features <= 8 * left.row_size  # or a dense copy would dwarf it
        self.n_rbf_features = left.n_features * (formula.name == "rbf" and is_compact)
        self._layout, self.cost = _cheapest_layout(formula, left, right)
        self._is_fused = self._layout == "strips"
        if self.by_distance or self._layout == "index":
            self.cost = 20 * (0.3 + left.row_size / (100 if left.is_dense else 40))
        elif self._suits_float32:
            if self._radius <= _FLOAT32_UP_TO:
                self._offer_float32(self._radius)
                return
            self.is_far = formula.gamma * right_sizes > _FLOAT32_UP_TO
            # Against a near point, a far one's error grows with its norm, but vanishes with the
            # kernel's value sooner.
            if self.is_far.mean() <= _MOST_FAR:
                self._offer_float32(1.2 * _FLOAT32_UP_TO)

    def block(self, rows: Indices, columns: Indices, dtype: Any) -> Array:
        return self.block_in_threads(rows, columns, dtype, Threads())

    def block_in_threads(
        self, rows: Indices, columns: Indices, dtype: Any, threads: Threads
    ) -> Array:
        is_special = self.by_distance or dtype is np.longdouble
        if is_special and threads.count > 1:
            return super().block_in_threads(rows, columns, dtype, threads)
        if self.by_distance:
            return self._from_distances(rows, columns)
        if dtype is np.longdouble:
            return self.formula.block(self.left.take(rows, dtype), self.right.take(columns, dtype))
        block = np.empty((len(rows), len(columns)), dtype)
        if block.size:
            self._evaluate(rows, columns, _NONE, block, _NONE, threads)
        if len(far := self._far_among(columns, dtype)):
            block[:, far] = self.block(rows, columns[far], np.float64)
        return block

    def square_blocks(self, groups: Indices, threads: Threads) -> Floats:
        is_affine = self.formula.measure is PRODUCT and self.formula.link != "ratio"
        if self.by_distance or not (self.left.is_dense and is_affine):
            return super().square_blocks(groups, threads)
        # The columns' offsets differ by group, so they go in as one more feature.
        rows, width = groups.ravel(), lanes.BYTES // 8
        sides = np.ones((2, len(rows), self.left.n_features + 1))
        gather(self.left.rows, rows, np.ones(len(rows)), sides[0])
        gather(self.left.rows, rows, np.full(len(rows), self.scale), sides[1])
        sides[1, :, -1] = self.column_offsets[rows]
        left, right = sides.reshape(2, *groups.shape, -1)
        blocks, none = np.matmul(left, right.mT).reshape(len(rows), -1), np.empty(0)
        offsets, edge = np.zeros(groups.shape[1] + width), np.zeros(width)
        panel = compiled.Panel(*self._kind, 1.0, offsets, none, edge)
        compiled.finish_rows(panel, blocks, self.row_offsets[rows], none)
        return blocks

    def working_block(
        self, members: Indices, dtype: Any, threads: Threads
    ) -> Array | compiled.Lazy:
        is_float32 = dtype is np.float32 and not len(self._far_among(members, dtype))
        if not (is_float32 and self._is_fused):
            return self.square_block(members, dtype, threads)
        strips = self._strips(padded := _padded(members, dtype), dtype)
        packed = _scratch(len(members), len(members) * self._longest_row, dtype)
        compiled.pack(self.left.rows, members, self._measure, strips, packed)
        values, slots = np.empty((len(members), len(padded)), dtype), np.full(len(members), -1)
        panel = self._panel(padded, _NONE, dtype)
        return compiled.Lazy(values, np.append(slots, 0), strips, packed, panel)

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        if self.by_distance:
            return super().product(rows, columns, coefs, dtype, threads)
        out = np.zeros(len(rows))
        if len(far := self._far_among(columns, dtype)):
            out = self.product(rows, columns[far], coefs[far], np.float64, threads)
            columns, coefs = np.delete(columns, far), np.delete(coefs, far)
        width = TILE_COLUMNS
        if self._layout in ("strips", "bits"):
            room = _PANEL_BYTES // np.dtype(dtype).itemsize // self.left.n_features
            width = max(width, room) if self._is_fused else 2 * width
        for part in panels(len(columns), width):
            self._evaluate(rows, columns[part], coefs[part], np.empty((0, 0), dtype), out, threads)
        return out

    def extended_product(self, rows: Indices, columns: Indices, coefs: Floats) -> Array:
        if centred := self._centred(columns, coefs):
            return centred.product(self.left.take(rows, np.longdouble))
        return super().extended_product(rows, columns, coefs)

    def extended_terms(self, columns: Indices, coefs: Floats) -> Floats:
        centred = self._centred(columns, coefs)
        return centred.terms if centred else super().extended_terms(columns, coefs)

    def _centred(self, columns: Indices, coefs: Floats) -> CentredSum | None:
        if self.formula.name != "poly" or not len(columns):
            return None
        return CentredSum.if_smaller(self.formula, self.right.take(columns, np.longdouble), coefs)

    def rbf_points(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        scale = math.sqrt(self.scale / 2)
        left = _gathered(self.left, rows, scale, np.float64)
        if self.right is self.left and np.array_equal(rows, columns):
            return left, left
        return left, _gathered(self.right, columns, scale, np.float64)

    def _far_among(self, columns: Indices, dtype: Any) -> Array:
        """Return the positions of the columns that need more precision than was asked for."""
        if self.is_far is None or dtype == np.float64:
            return np.empty(0, np.intp)
        return np.flatnonzero(self.is_far[columns])

    def _evaluate(
        self, rows: Indices, columns: Indices, coefs: Floats, block: Array, sums: Floats,
        threads: Threads,
    ) -> None:  # fmt: skip
        """Fill the block, or if there are `coefs`, add its product with them to `sums`."""
        padded = _padded(columns, block.dtype)
        panel = self._panel(padded, coefs, block.dtype)
        if self._is_fused:
            self._fused(rows, padded, panel, block, sums, threads)
        else:
            self._in_two_steps(rows, columns, panel, block, sums, threads)

    def _panel(self, padded: Indices, coefs: Floats, dtype: Any) -> compiled.Panel:
        factors = np.zeros(len(padded) if len(coefs) else 0, dtype)
        factors[: len(coefs)] = coefs
        offsets = self.column_offsets[padded].astype(dtype)
        edge = np.zeros(lanes.BYTES // offsets.itemsize, dtype)
        return compiled.Panel(*self._kind, self.scale, offsets, factors, edge)

    def _fused(
        self, rows: Indices, padded: Indices, panel: compiled.Panel, block: Array, sums: Floats,
        threads: Threads,
    ) -> None:  # fmt: skip
        left, strips = self.left, self._strips(padded, block.dtype)
        turn = max(16, min(_PACKED_ROWS, len(rows) // (8 * threads.count)))
        room = max(self._longest_row, min(_PACKED_VALUES, turn * self._longest_row))

        def job(tickets: Array, part: slice) -> None:
            packed = _scratch(_PACKED_ROWS, room, block.dtype)
            own = panel._replace(edge=panel.edge.copy())
            compiled.fused_rows(
                left.rows, rows[part], strips, packed, own, block[part], self.row_offsets,
                sums[part], tickets, turn,
            )  # fmt: skip

        threads.team(job, len(rows), len(rows) * len(padded) * self.cost)

    def _strips(self, padded: Indices, dtype: Any) -> Array:
        width = lanes.BYTES // np.dtype(dtype).itemsize
        height = self.left.n_features * (2 if self.formula.measure is LEAST else 1)
        strips = _aligned_zeros((len(padded) // width, height, width), dtype)
        compiled.lay_strips(self.right.rows, padded, self._measure, strips)
        return strips

    def _in_two_steps(
        self, rows: Indices, columns: Indices, panel: compiled.Panel, block: Array, sums: Floats,
        threads: Threads,
    ) -> None:  # fmt: skip
        """Find a tile's overlaps, and then finish them."""
        left, dtype = self.left, block.dtype
        n_threads = threads.worth(len(rows) * len(columns) * self.cost)
        is_square = block.size and self.right is left and np.array_equal(rows, columns)
        if is_square and self._layout == "blas" and n_threads == 1:  # BLAS finds only half.
            own = self._dense_rows(rows, dtype)
            np.matmul(own, own.T, out=block)
            compiled.finish_rows(panel, block, self.row_offsets[rows], sums)
            return
        find_overlaps = self._overlaps_with(columns, dtype)

        def fill(part: slice) -> None:
            threads.checkpoint()
            own = rows[part]
            tile = block[part] if block.size else np.empty((len(own), len(columns)), dtype)
            find_overlaps(own, tile)
            own_panel = panel._replace(edge=panel.edge.copy())
            compiled.finish_rows(own_panel, tile, self.row_offsets[own], sums[part])

        height = -(-len(rows) // n_threads) if block.size else TILE_ROWS
        tiles = [slice(top, top + height) for top in range(0, len(rows), height)]
        (threads if n_threads > 1 else threads.alone()).map(fill, tiles)

    def _overlaps_with(self, columns: Indices, dtype: Any) -> Callable[[Indices, Array], Any]:
        """Return a function that writes some rows' overlaps with these columns into a tile."""
        left: Any = self.left
        right: Any = self.right
        if self._layout == "blas":
            points = _gathered(right, columns, 1.0, dtype).T
            return lambda rows, tile: np.matmul(self._dense_rows(rows, dtype), points, out=tile)
        if self._layout == "bits":
            return _common_bits(left, right, columns)
        index = right.transposed(columns, np.ones(len(columns))).rows
        return lambda rows, tile: compiled.sparse_overlaps(
            left.rows, rows, self._measure, index, tile
        )

    def _dense_rows(self, rows: Indices, dtype: Any) -> Array:
        """Return rows of the left side. float32 ones come from a copy, which halves the reading."""
        if dtype != np.float32:
            return _gathered(self.left, rows, 1.0, dtype)
        with self._float32_lock:
            if self._float32_left is None:
                everyone = np.arange(self.left.n_rows, dtype=np.uint32)
                self._float32_left = _gathered(self.left, everyone, 1.0, dtype)
        if int(rows[-1]) - int(rows[0]) == len(rows) - 1 and (rows[:-1] < rows[1:]).all():
            return self._float32_left[rows[0] : rows[-1] + 1]
        return self._float32_left.take(rows, axis=0)

    def _from_distances(self, rows: Indices, columns: Indices) -> Floats:
        sides = [self.left.stored[rows], self.right.stored[columns]]  # Centring would round.
        if scipy.sparse.issparse(sides[0]):
            in_use = np.union1d(sides[0].indices, sides[1].indices)
            sides = [side[:, in_use] for side in sides]
        first, second = (as_dense(side) for side in sides)
        return self.formula.values(self.formula.measure.distances(first, second))


def _cheapest_layout(formula: Formula, left: Matrix, right: Matrix) -> tuple[str, float]:
    """Return the way to find overlaps, and the time for an entry."""
    n_features, has_blas = left.n_features, left.is_dense and formula.measure is PRODUCT
    cost = 0.3 + left.row_size * _TERM_COSTS[formula.measure.name] / (100 if has_blas else 40)
    in_bits = 0.7 + left.row_size / _BITS_PER_COST
    may_pack = in_bits < cost and n_features <= _WIDEST_BITS
    if may_pack and left.bits is not None and right.bits is not None:
        return "bits", in_bits
    if has_blas and n_features > _FUSED_UP_TO:
        return "blas", cost
    return "strips" if left.is_dense or n_features <= _WIDEST_PANEL else "index", cost


def _common_bits(left: Any, right: Any, columns: Indices) -> Callable[[Indices, Array], None]:
    shape = -(-len(columns) // bits.WIDTH), (left.n_features + 1) * bits.LANES
    strips, n_places = _aligned_zeros(shape, np.uint16), left.n_features + bits.GROUP
    bits.lay_bits(right.bits, columns, np.empty(n_places, np.uint32), strips)

    def fill(rows: Indices, tile: Array) -> None:
        scratch = np.empty(n_places, np.uint32), _aligned_zeros((2, bits.WIDTH), np.uint16)
        bits.common_bits(left.bits, rows, strips, *scratch, tile)

    return fill


def _gathered(matrix: Matrix, rows: Indices, scale: float, dtype: Any) -> Array:
    out = (np.empty if matrix.is_dense else np.zeros)((len(rows), matrix.n_features), dtype)
    gather(matrix.rows, rows, np.full(len(rows), scale), out)
    return out


def _padded(columns: Indices, dtype: Any) -> Indices:
    """Repeat a column to fill the last strip."""
    width = lanes.BYTES // np.dtype(dtype).itemsize
    return np.concatenate([columns, columns[:1].repeat(-len(columns) % width)])


def _scratch(n_rows: int, n_values: int, dtype: Any) -> compiled.Packed:
    indices = np.empty(n_values, np.uint32), np.empty(n_rows + 1, np.uint32)
    return compiled.Packed(np.empty(n_values, dtype), *indices)


def _aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return a C-ordered array that starts on a cache line."""
    memory = np.zeros(math.prod(shape) + 64, dtype)
    start = -memory.__array_interface__["data"][0] % 64 // memory.itemsize
    return memory[start : start + math.prod(shape)].reshape(shape)


def lay_out(formula: Formula, X: Any, columns: Columns, threads: Threads) -> Matrix:
    """Wrap the right side in the layout that is fastest, and best conditioned."""
    may_centre, mean = formula.is_stationary, columns.mean
    if not scipy.sparse.issparse(X) and X.shape[1] <= _WIDEST_PANEL and X.size > 10_000:
        is_near_origin = not may_centre or formula.gamma * formula.measure.sizes(mean[None])[0] < 10
        sample = X[:: -(-len(X) // 1000)]
        if is_near_origin and np.count_nonzero(sample) <= _SPARSE_UP_TO * sample.size:
            parts = [X[part] for part in threads.split(len(X), X.size)]
            return Matrix.of(scipy.sparse.vstack(threads.map(as_csr, parts), format="csr"))
    matrix = Matrix.of(X, dense_from=_SPARSE_UP_TO)
    if may_centre and matrix.is_dense and formula.measure is not PRODUCT:
        return matrix.less(mean * (mean**2 > columns.variance))  # Its loop skips the zeros.
    return matrix.centred(columns) if may_centre else matrix
