"""Optimises a subset of the multipliers, given its block of the kernel.

Work is in multiply-adds.
"""

import numpy as np
from scipy.linalg import lapack

from maxmargin._backends.cpu import face, smo
from maxmargin._backends.cpu.kernel import Lazy
from maxmargin._backends.cpu.smo import Whole
from maxmargin._backends.iterates.gradients import Subset
from maxmargin._threads import Threads
from maxmargin._types import Floats

# The most work between two checks: at least, for each entry of the block, and in all.
_LEAST_WORK, _WORK_PER_ENTRY, _MOST_WORK = 1e7, 3000, 3e8
# Coefficients this large have run off along a direction of negative curvature.
UNBOUNDED = 1e100


def pairwise_steps(
    block: Whole | Lazy, own: Subset, factor: float, floor: float, max_steps: int
) -> int:
    """Step until the violation falls by `factor`, or to `floor`. Return the number of steps."""
    diagonal = own.state.ridges + (1.0 if isinstance(block, Lazy) else block.values.diagonal())
    zeros = np.zeros(len(own), block.values.dtype)
    return smo.optimise(
        block, own.state, own.edges, own.has_intercept, diagonal, zeros, factor, floor, max_steps
    )


def newton_work(n_free: int) -> float:
    return 50_000 + 4 * n_free**2 + n_free**3 / 100


def newton_steps(block: Floats, own: Subset, most_work: float, threads: Threads) -> float:
    """Move the free coefficients to their best values, as bounds allow. Return the work done."""
    work, is_inside, state = 0.0, False, own.state
    while not is_inside and work < most_work and len(free := own.free()) > own.has_intercept:
        threads.checkpoint()
        part, kernel_rows = own.among(free), block[free]
        curvature = kernel_rows[:, free] + np.diag(part.state.ridges)
        if (factor := _factorise(curvature)) is None:
            return work + newton_work(len(free))
        max_steps = max(1, min(len(free) // 2, 10**8 // len(free) ** 2))
        n_steps, is_inside = face.step_until_inside(
            np.ascontiguousarray(curvature), factor, part.state, part.edges, part.has_intercept,
            max_steps, np.empty((2 + len(part.edges), len(free))),
        )  # fmt: skip
        change = part.state.coefs - state.coefs[free]
        state.coefs[free] = part.state.coefs
        state.gradient[:] -= change @ kernel_rows
        state.gradient[free] -= part.state.ridges * change
        work += newton_work(len(free)) + n_steps * len(free) ** 2 + kernel_rows.size
    return work


def active_set_steps(block: Floats, own: Subset, goal: float, threads: Threads) -> float:
    """Alternate a few pairwise steps, which free coefficients, with Newton steps, which fix them.

    With a large C and a kernel of low rank, coefficients must travel far along directions that are
    nearly flat but involve many rows. Pairwise steps alone would take millions. Returns the work.
    """
    work, most_work = 0.0, min(_LEAST_WORK + _WORK_PER_ENTRY * block.size, _MOST_WORK)
    while work < most_work:
        n_steps = pairwise_steps(Whole(block), own, 0.0, goal, 16 + len(own.free()) // 8)
        if n_steps == 0 or not np.abs(own.state.coefs).sum() < UNBOUNDED:
            break
        work += 2 * n_steps * len(block) + 50_000
        work += newton_steps(block, own, most_work, threads)
    return work


def _factorise(curvature: Floats) -> Floats | None:
    """Factor with the least ridge that works. Along a flat direction, a step runs to a bound."""
    for ridge in (1e-14, 1e-12, 1e-9):
        damped = curvature + np.diag(ridge * curvature.diagonal() + 1e-100)
        factor, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
        if not failed:
            return np.ascontiguousarray(factor.T)
    return None
