"""Forecasts of each stage's seconds for one problem, on one core.

Only their ratios matter, and a wrong one costs a small factor: see `route`. The rates are fitted to
`python -m benchmarks sweep`, which forces each stage in turn. A forecast is infinite where the
stage would need too much memory, or couldn't be interrupted for too long.
"""

import math

from maxmargin._backends.cpu.smo import MAX_BLOCK
from maxmargin._limits import memory_bytes
from maxmargin._problems.linear import Scale
from maxmargin._solvers.shape import Shape

# Compiled code returns to Python about this often, and never later than that, for Ctrl-C.
CALL, LONGEST_CALL = 0.05, 0.5

# Seconds for a multiply-add: on dense rows, on sparse ones, in vector lanes, and in BLAS.
_DENSE, _SPARSE, _LANES, _BLAS = 3e-10, 8e-10, 1.5e-10, 4e-11
_ENTRY, _COPY = 1.3e-9, 4e-9  # to store a kernel's entry; and to copy or reorder any other number
# Seconds in Python: to set up and conclude a problem, and for an iteration of each kind.
_PROBLEM, EPOCH, NEWTON_STEP, _WORKING_SET = 5e-4, 7e-5, 8e-5, 2e-4
NETWORK = 5e-3  # for a sum over a cluster
SET = 1500  # multipliers in a typical working set
# Estimates of an H100's rates: for a multiply-add of `KernelMatrix.cost`, and for a pairwise step,
# by Triton and without it; for a number of X in a product; and for the launches of one.
_FUSED, _FUSED_STEP, _UNFUSED, _UNFUSED_STEP = 3e-12, 1.3e-6, 3e-11, 2e-4
_DEVICE_VALUE, _LAUNCHES = 1e-11, 2e-4
_SETS_AT_ONCE = 128
# The host's steps on a device's blocks take this long each, with their share of the copies.
_STEP_BESIDE_A_DEVICE = 4e-6
# Conjugate gradients are tried where a factorisation costs more than this many of their products.
PRODUCTS_PER_STEP = 50


def seconds_for(work: float) -> float:
    return _DENSE * work


def work_in(seconds: float) -> float:
    return seconds / _DENSE


def sample(s: Shape, n_rows: float) -> float:
    """Return the seconds to fit all the problems on samples of this size, and to check them."""
    if s.n_features:
        return s.count * (2 * _PROBLEM + _pass(s) * (2 + 100 * n_rows / s.n_rows))
    return s.count * (2 * _PROBLEM + (s.n_rows + 5 * n_rows) * n_rows * _entry(s))


def _fits(n_numbers: float) -> bool:
    return 8 * n_numbers <= memory_bytes() / 4


def _pass(s: Shape) -> float:
    return s.n_multipliers * s.n_classes * (s.row_size + 4) * (_DENSE if s.is_dense else _SPARSE)


def _entry(s: Shape) -> float:
    return _ENTRY * (0.7 + s.entry_cost)


def hardness(s: Shape) -> float:
    """Return the factor on a first-order method's sweeps.

    They are few while the features can fit every row. Past that, they grow with the stiffness.
    """
    stiffness = (s.stiffness or 3.0) ** 0.7 * (0.7 if s.box.smoothing else 1.5)
    if not s.n_features:
        return 1 + stiffness / 15
    crowding = s.n_rows / s.n_features / (1 if s.n_multipliers > s.n_rows else 3)
    return 1 + stiffness / (1 + crowding**-4)


# Sequential minimal optimisation


def pairwise_step(size: float) -> float:
    return 4e-8 + 5e-10 * size


def smo_round(work: float) -> float:
    return _WORKING_SET + seconds_for(work)


def batch_smo(s: Shape) -> float:
    size, n_entries = s.n_multipliers, min(s.n_entries / s.count, 2 * s.n_rows**2)
    entry = _entry(s) + (2 * _ENTRY if s.n_features else 0.0)
    seconds = 1e-5 + n_entries * entry + 3.5 * size * hardness(s) * pairwise_step(size)
    return seconds if size <= MAX_BLOCK else math.inf


def smo(s: Shape) -> float:
    """It computes only some entries, in float32, but may do so more than once."""
    size, entry = s.n_multipliers, 1.5 * _ENTRY * s.entry_cost
    step = pairwise_step(min(size, SET))
    if s.place == "device":
        entry, step = s.entry_cost * (_FUSED if s.is_fused else _UNFUSED), _STEP_BESIDE_A_DEVICE
    return 2 * _PROBLEM + s.n_rows**2 * entry + 3.5 * size * hardness(s) * step


def device_rounds(n_steps: float, work: float, n_problems: int, is_fused: bool) -> float:
    rate, step = (_FUSED, _FUSED_STEP) if is_fused else (_UNFUSED, _UNFUSED_STEP)
    return work * rate + n_steps * step / min(n_problems, _SETS_AT_ONCE)


def device_smo(s: Shape) -> float:
    n_steps, work = 3.5 * s.n_multipliers * hardness(s), s.n_rows**2 * s.entry_cost
    return 2 * _PROBLEM + device_rounds(n_steps, work, s.count, s.is_fused)


def reduced(n_rows: int, n_vectors: int, n_classes: int) -> float:
    """For a whole fit with `max_support`: choosing on a sample, and then passes over every row."""
    n_values = n_rows * n_vectors
    fitting = 1.2e-7 * min(n_values, 2**24) + 2.5e-8 * n_values
    return 0.9 + 5e-6 * n_vectors**2 + fitting * max(1, (n_classes - 1) / 2)


def _on_explicit_features(s: Shape, width: float) -> float:
    n_values, short = s.n_multipliers * width, min(s.n_multipliers, width)
    if not _fits(4 * n_values):
        return math.inf
    checking = s.n_rows**2 * _entry(s) / 3
    return 4 * _PROBLEM + n_values * (15 * _COPY + 2.5 * _BLAS * short) + checking


def monomials(s: Shape) -> float:
    return _on_explicit_features(s, s.n_monomials) if 0 < s.n_monomials < 2**40 else math.inf


def kernel_factor(s: Shape) -> float:
    if _BLAS * s.n_rows**3 > LONGEST_CALL:
        return math.inf
    return 2 * s.n_rows**2 * _entry(s) + _on_explicit_features(s, s.n_rows)


# Coordinate descent


def coordinate_visit(s: Shape) -> float:
    return 2e-8 + 2 * s.row_size * s.n_classes * (_DENSE if s.is_dense else _SPARSE)


def coordinate_pass(s: Shape) -> float:
    return s.n_rows * coordinate_visit(s)


def shares_a_pass(s: Shape, count: int) -> bool:
    """Say whether one pass scores this many problems sooner than a pass for each."""
    return s.share_rows and 5 * _pass(s) + count * s.n_features * _COPY < count * _pass(s)


def _sweeps(s: Shape) -> float:
    """A regression's hinge keeps most rows on the margin, where they settle slowly."""
    return hardness(s) * (1 if s.box.smoothing else s.n_multipliers / s.n_rows)


def batch_coordinate(s: Shape) -> float:
    return _PROBLEM / 3 + 10 * _sweeps(s) * coordinate_pass(s)


def coordinate(s: Shape) -> float:
    """It damps heavy columns and returns to slow rows, so hard problems slow it less."""
    return _PROBLEM + 14 * _sweeps(s) ** 0.85 * (coordinate_pass(s) + EPOCH)


# Newton's method


def _n_steps(s: Shape) -> float:
    growth = 0.12 * math.log1p(s.stiffness or 30.0) * min(1.0, s.n_rows / s.n_features)
    return (5 if s.box.smoothing else 14) * (1 + growth)


def newton_product(n_weights: int, scale: Scale) -> float:
    reading = scale.pass_size * (_DENSE if scale.is_dense else _SPARSE)
    return NEWTON_STEP / 4 + scale.latency + _COPY * n_weights + reading


def factorisation(n_weights: int, n_classes: int, scale: Scale, n_shards: int = 1) -> float:
    """Include the update of the Gram matrix, by the tenth of the rows that cross the band."""
    if not _fits((2 + n_shards) * n_weights**2):
        return math.inf
    size, rate = n_weights * max(1, n_classes - 1) / n_classes, _BLAS if scale.is_dense else _SPARSE
    updating = rate * 0.1 * scale.pass_size**2 / scale.n_rows / 2
    return _BLAS * size**3 / 6 + _COPY * n_weights**2 + updating


def lagged_products(n_weights: int) -> int:
    """Return how many products with a Hessian, and solves with an old factor, cost a new one."""
    return n_weights // 60


def _direction(s: Shape, n_products: float) -> float:
    n_weights = (s.n_features + 1) * s.n_classes
    pass_size = s.n_multipliers * s.row_size * s.n_classes
    scale = Scale(int(s.n_multipliers), 1.0, 1.0, s.is_dense, pass_size)
    iterating = n_products * newton_product(n_weights, scale)
    return min(1.3 * factorisation(n_weights, s.n_classes, scale), iterating)


def newton(s: Shape) -> float:
    direction = _direction(s, 10 * hardness(s) ** 0.25)
    return 2 * _PROBLEM + _n_steps(s) * (NEWTON_STEP + 3 * _pass(s) + direction)


def device_product(s: Shape) -> float:
    """Return a problem's share of a product with X and one with its transpose."""
    return (_LAUNCHES + s.n_values * _DEVICE_VALUE) / s.count + 10 * s.n_multipliers * _DEVICE_VALUE


def device_newton(s: Shape) -> float:
    """It is a step of `newton`'s without the host's part, so it is never the slower."""
    return min(_n_steps(s) * 10 * device_product(s), newton(s) / 2)


def batch_newton_step(s: Shape) -> float:
    size, n_rows = s.n_features + 1, s.n_multipliers + 64
    by_row = _COPY + _LANES * size * (1 + 0.07 * size)
    return n_rows * by_row + size**2 * (_COPY + _BLAS * size / 5)


def batch_newton(s: Shape) -> float:
    seconds = 3e-5 + 0.8 * _n_steps(s) * batch_newton_step(s)
    return seconds if 3 * seconds <= LONGEST_CALL else math.inf


def row_space(s: Shape) -> float:
    n_values = s.n_rows * min(s.n_features, s.n_rows * s.row_size)
    if not _fits(4 * n_values):
        return math.inf
    rotating = n_values * (3 * _COPY + _BLAS * s.n_rows) / (s.count if s.share_rows else 1)
    own = s.on_dense_features(max(1, int(s.n_rows)))
    solving = min(pairs_newton(own), listed_pairs(own)) if s.n_pairs else newton(own)
    return 2 * _PROBLEM + rotating + solving


def _interior(n_long: float, n_short: float) -> float:
    step = (n_long + n_short) * n_short * (2 * _COPY + 3 * _BLAS * n_short)
    fits = step <= LONGEST_CALL and _fits(4 * n_long * n_short)
    return 6 * _PROBLEM + 25 * (1e-7 * n_long + step) if fits else math.inf


def interior_point(s: Shape) -> float:
    return _interior(s.n_multipliers, s.n_features + 1)


# An L1 penalty


def l1_smooth(s: Shape) -> float:
    """It falters where the features in use nearly fit every row."""
    return (2 * _PROBLEM + 20 * _pass(s)) * (
        1 + s.stiffness**0.9 / 8 / (1 + (s.n_features / s.n_rows / 10) ** 3)
    )


def l1_newton(s: Shape) -> float:
    factorising = 20 * _COPY * min(s.n_features, s.n_rows) ** 2
    n_rounds = (1 if s.box.smoothing else 2.5) * (1 + s.stiffness**0.5 / 6)
    return n_rounds * (3 * _PROBLEM + 16 * _pass(s) + factorising)


def l1_interior_point(s: Shape) -> float:
    return _interior(max(s.n_multipliers, s.n_features + 1), min(s.n_multipliers, s.n_features + 1))


# Ranking


def listed_pairs(s: Shape) -> float:
    own = s.as_differences()
    if not _fits(4 * own.n_rows * (own.row_size + 8)):
        return math.inf
    solving = min(batch_smo(own), batch_coordinate(own), batch_newton(own), newton(own))
    return 2 * _PROBLEM + 8 * _pass(own) + solving


def pairs_newton(s: Shape) -> float:
    sorting = 3e-8 * s.n_rows
    return 120 * (NEWTON_STEP / 2 + sorting + 4 * _pass(s) + _direction(s, 300))
