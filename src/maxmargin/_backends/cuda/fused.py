"""Kernel products and pairwise steps in Triton. No value in a product leaves the registers.

Three TensorFloat-32 products have float32's accuracy, and are far faster than one in IEEE float32.
"""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import pad

from maxmargin._backends.cuda.rows import DenseRows
from maxmargin._backends.cuda.tiling import TILE, Needed, Sets, Tiling
from maxmargin._kernels.measures import PRODUCT

# A product keeps rows of up to this many bytes in registers. Others go in chunks of that many.
_WHOLE_ROW, _CHUNK = 512, 128


@triton.jit
def _dense_rows(X, rows, features, n_features):
    return tl.load(X + rows[:, None] * n_features + features, features[None, :] < n_features, 0.0)


@triton.jit
def _dot(x, z):
    if x.dtype == tl.float32:
        return tl.dot(x, z, input_precision="tf32x3")
    else:  # noqa: RET505  Triton would compile what follows a return.
        return tl.dot(x, z, input_precision="ieee", out_dtype=tl.float64)


@triton.jit
def _terms(x, z, MEASURE: tl.constexpr, BY_DISTANCE: tl.constexpr):
    """As `Measure.distance`, or `Measure.overlap`."""
    if MEASURE == "product":
        terms = (x - z) * (x - z) if BY_DISTANCE else x * z
    elif MEASURE == "harmonic":
        terms = ((x - z) * (x - z) if BY_DISTANCE else 2 * x * z) / tl.where(x + z == 0, 1, x + z)
    elif BY_DISTANCE:
        terms = tl.abs(x - z)
    else:
        terms = tl.where((x > 0) == (z > 0), tl.minimum(tl.abs(x), tl.abs(z)), 0)
    return terms


@triton.jit
def _values(measures, sizes, gamma, coef0, LINK: tl.constexpr, DEGREE: tl.constexpr):
    """As `Formula.values`."""
    if LINK == "exp":
        values = tl.exp(-gamma * measures)
    elif LINK == "ratio":
        values = tl.where(sizes == 0, 1, measures / tl.where(sizes == 0, 1, sizes - measures))
    elif LINK == "tanh":
        values = 2 / (1 + tl.exp(-2 * (gamma * measures + coef0))) - 1
    else:
        bases, values = gamma * measures + coef0, tl.full(measures.shape, 1, measures.dtype)
        for bit in tl.static_range(DEGREE.bit_length()):
            if DEGREE >> bit & 1:
                values *= bases
            bases *= bases
    return values


@triton.jit(do_not_specialize=["n_rows"])
def _tiles(
    X, STARTS, COLUMNS, ROWS, ROW_SIZES, POINTS, POINT_SIZES, GAMMAS, COEF0,
    COEFS, N_ROWS, N_COLUMNS, IS_NEAR, OUT, n_rows, n_columns, n_features, width,
    MEASURE: tl.constexpr, LINK: tl.constexpr, DEGREE: tl.constexpr, BY_DISTANCE: tl.constexpr,
    IS_DOT: tl.constexpr, CHUNK: tl.constexpr, IS_WIDE: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    """Write one tile of the kernel, or the product of a strip of tiles with `COEFS`.

    `POINTS` has `width` features. It is by point for `tl.dot`, and else by feature.
    """
    strip, p, at = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64), tl.arange(0, TILE)
    places = strip * TILE + at
    rows = tl.load(ROWS + p * n_rows + tl.minimum(places, n_rows - 1))
    row_sizes = tl.load(ROW_SIZES + p * n_rows + places, places < n_rows, 0.0)
    gamma, coef0, features = tl.load(GAMMAS + p), tl.load(COEF0), tl.arange(0, CHUNK)
    POINTS += p * n_columns * width
    if STARTS is not None:
        starts = tl.load(STARTS + rows)
        lengths = tl.load(STARTS + rows + 1) - starts
    elif IS_DOT:
        x = _dense_rows(X, rows, features, n_features)
    if COEFS is None:
        start = tl.program_id(2) * TILE
        stop = start + TILE
    else:
        start = 0
        stop = tl.where(strip * TILE < tl.load(N_ROWS + p), tl.load(N_COLUMNS + p), 0).to(tl.int32)
    total = tl.zeros((TILE, TILE), gamma.dtype)
    for first in range(start, stop, TILE):
        is_near = True
        if IS_NEAR is not None:
            is_near = tl.load(
                IS_NEAR + ((p * tl.num_programs(0) + strip) * n_columns + first) // TILE
            )
        if is_near:
            columns, measures = first + at, tl.zeros((TILE, TILE), gamma.dtype)
            if STARTS is not None:
                for k in range(tl.max(lengths)):
                    own = tl.load(COLUMNS + starts + k, k < lengths, 0)
                    entries = tl.load(X + starts + k, k < lengths, 0.0).to(gamma.dtype)
                    others = tl.load(POINTS + own[:, None] * n_columns + columns[None, :])
                    measures += _terms(entries[:, None], others, MEASURE, False)
            elif not IS_DOT:
                for k in range(n_features):
                    entries = tl.load(X + rows * n_features + k).to(gamma.dtype)
                    column = tl.load(POINTS + k * n_columns + columns)
                    measures += _terms(entries[:, None], column[None, :], MEASURE, BY_DISTANCE)
            else:
                Z = POINTS + columns[None, :] * width + features[:, None]
                measures = _dot(x, tl.load(Z))
                if IS_WIDE:
                    for k in range(CHUNK, width, CHUNK):
                        more = _dense_rows(X, rows, k + features, n_features)
                        measures += _dot(more, tl.load(Z + k))
            sizes = row_sizes[:, None] + tl.load(POINT_SIZES + p * n_columns + columns)[None, :]
            if LINK == "exp" and not BY_DISTANCE:
                measures = sizes - 2 * measures
            values = _values(measures, sizes, gamma, coef0, LINK, DEGREE)
            if COEFS is None:
                cells = (p * n_rows + places[:, None]) * n_columns + columns[None, :]
                tl.store(OUT + cells, values, places[:, None] < n_rows)
            else:
                total += values * tl.load(COEFS + p * n_columns + columns)[None, :]
    if COEFS is not None:
        tl.store(OUT + p * n_rows + places, tl.sum(total, 1), places < n_rows)


@triton.jit
def _worst(gradient, can_rise, can_fall, groups, N_GROUPS: tl.constexpr):
    """Return the largest violation in a group, that group, and its most eager to rise."""
    top, i = tl.max(tl.where(can_rise & (groups == 0), gradient, -float("inf")), 0, True)
    violation = top - tl.min(tl.where(can_fall & (groups == 0), gradient, float("inf")), 0)
    group = 0
    if N_GROUPS == 2:
        other_top, other = tl.max(
            tl.where(can_rise & (groups == 1), gradient, -float("inf")), 0, True
        )
        rival = other_top - tl.min(tl.where(can_fall & (groups == 1), gradient, float("inf")), 0)
        group = (rival > violation).to(tl.int32)
        top, i = tl.where(rival > violation, other_top, top), tl.where(rival > violation, other, i)
        violation = tl.maximum(rival, violation)
    return violation, group, top, i


@triton.jit
def _steps(
    BLOCKS, GRADIENT, LEAST, MOST, GROUPS, FLOORS, CHANGE, N_STEPS, factor, flat, max_steps,
    N_GROUPS: tl.constexpr, SIZE: tl.constexpr,
):  # fmt: skip
    """Second-order pairwise steps (Fan, Chen and Lin, 2005). One program takes each set."""
    p, at = tl.program_id(0).to(tl.int64), tl.arange(0, SIZE)
    own, BLOCK = p * SIZE + at, BLOCKS + p * SIZE * SIZE
    gradient, least, most = tl.load(GRADIENT + own), tl.load(LEAST + own), tl.load(MOST + own)
    groups = tl.load(GROUPS + own).to(tl.int32) if N_GROUPS == 2 else 0
    change, diagonal = tl.zeros_like(gradient), tl.load(BLOCK + at * SIZE + at)
    violation, group, top, i = _worst(gradient, change < most, change > least, groups, N_GROUPS)
    enough, n_steps = tl.maximum(factor * violation, tl.load(FLOORS + p)), 0
    while (violation > enough) & (n_steps < max_steps):
        row, slope = tl.load(BLOCK + i * SIZE + at), top - gradient
        lengths = slope / tl.maximum(tl.load(BLOCK + i * SIZE + i) + diagonal - 2 * row, flat)
        is_open = (groups == group) & (change > least) & (slope > 0)
        j = tl.argmax(tl.where(is_open, slope * lengths, -1.0), 0)
        room = tl.where(at == i, most - change, change - least)
        length = tl.min(
            tl.where(at == j, tl.minimum(lengths, room), tl.where(at == i, room, float("inf"))), 0
        )
        change = tl.where(at == i, tl.where(length < room, change + length, most), change)
        change = tl.where(at == j, tl.where(length < room, change - length, least), change)
        gradient -= length * (row - tl.load(BLOCK + j * SIZE + at))
        violation, group, top, i = _worst(gradient, change < most, change > least, groups, N_GROUPS)
        n_steps += 1
    tl.store(CHANGE + own, change)
    tl.store(N_STEPS + p, n_steps)


def block(tiling: Tiling) -> Tensor:
    out = tiling.points.new_empty(*tiling.rows.shape, tiling.points.shape[1])
    return _launch(tiling, (None,) * 4, out, out.shape[2] // TILE)


def product(tiling: Tiling, coefs: Tensor, needed: Needed) -> Tensor:
    return _launch(tiling, (coefs, *needed), coefs.new_empty(tiling.rows.shape), 1)


def pairwise_steps(sets: Sets, download: Callable[[Tensor], Any]) -> tuple[Tensor, Tensor]:
    """Return the changes, and each set's number of steps."""
    (count, size), change = sets.gradient.shape, torch.empty_like(sets.gradient)
    n_steps = sets.groups.new_empty(count)
    _steps[(count,)](
        *sets[:5], sets.floors, change, n_steps, sets.factor, sets.flat, sets.max_steps,
        sets.n_groups, size, num_warps=max(1, min(8, size // 128)), enable_fp_fusion=True,
    )  # fmt: skip
    return change, n_steps


def try_out(place: torch.device) -> None:
    """Raise whatever keeps Triton from compiling and launching a kernel."""
    blocks = torch.zeros(1, TILE, TILE, device=place)
    row = blocks[:, 0]
    sets = Sets(blocks, row, row, row, row.long(), 1, 0.1, row[:, 0], 2)
    pairwise_steps(sets, Tensor.cpu)


def _launch(
    tiling: Tiling, reduction: tuple[Tensor | None, ...], out: Tensor, depth: int
) -> Tensor:
    left: Any = tiling.left
    points, (count, n_rows) = tiling.points, tiling.rows.shape
    n_columns, n_features = points.shape[1:]
    chunk, is_dense = max(16, triton.next_power_of_2(n_features)), isinstance(left, DenseRows)
    if chunk * points.itemsize > (_WHOLE_ROW if out.ndim == 2 else _CHUNK):
        chunk = _CHUNK // points.itemsize
    values, rows = left.values, tiling.rows
    layout = (None, None) if is_dense else (left.starts, left.columns)
    formula = tiling.formula
    if is_dot := is_dense and formula.measure is PRODUCT and not tiling.by_distance:
        points, width = pad(points, (0, -n_features % chunk)), n_features + -n_features % chunk
        if points.dtype == torch.float64:  # Only the float32 copy is stored centred.
            values, rows = left.take(rows, points.dtype), left.device.arange(rows.numel())
    else:
        points, width, chunk = points.mT, n_features, 16
    _tiles[triton.cdiv(n_rows, TILE), count, depth](
        values, *layout, rows.contiguous(), tiling.row_sizes, points.contiguous(),
        tiling.point_sizes, tiling.gammas, points.new_full((1,), formula.coef0), *reduction, out,
        n_rows, n_columns, n_features, width, formula.measure.name, formula.link, formula.degree,
        tiling.by_distance, is_dot, chunk, width > chunk, TILE, num_stages=2, enable_fp_fusion=True,
    )  # fmt: skip
    return out
