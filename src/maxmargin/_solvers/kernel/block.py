"""Optimises some rows' coefficients, given their block of the kernel. Work is in multiply-adds."""

import numpy as np
from scipy.linalg import lapack

from maxmargin._compiled import face, smo
from maxmargin._compiled.smo import Duals
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

_WORK_PER_BLOCK = 300_000_000


def subset(duals: Duals, members: Array) -> Duals:
    return Duals._make(field[members] for field in duals)


def free_rows(duals: Duals) -> Indices:
    return np.flatnonzero((duals.low < duals.coefs) & (duals.coefs < duals.high)).astype(np.uint32)


def pairwise_steps(
    block: Array, duals: Duals, has_intercept: bool, factor: float, floor: float, max_steps: int
) -> int:
    """Step until the violation falls by `factor`, or to `floor`. Return the number of steps."""
    room = np.empty(len(block)), np.zeros(len(block), block.dtype)
    return smo.optimise(block, duals, *room, has_intercept, factor, floor, max_steps)


def newton_work(n_free: int) -> float:
    return 50_000 + 4 * n_free**2 + n_free**3 / 100


def newton_steps(
    block: Floats, duals: Duals, has_intercept: bool, budget: float, threads: Threads
) -> float:
    """Move the free coefficients to their best values, as bounds allow. Return the work done."""
    work, is_inside = 0.0, False
    while not is_inside and work < budget and len(free := free_rows(duals)) > has_intercept:
        threads.checkpoint()
        own, lines = subset(duals, free), block[free]
        curvature = lines[:, free] + np.diag(own.ridges)
        if (factor := _factorise(curvature)) is None:
            return work + newton_work(len(free))
        max_steps = max(1, min(len(free) // 2, 10**8 // len(free) ** 2))
        n_steps, is_inside = face.step_until_inside(
            np.ascontiguousarray(curvature),
            factor,
            own,
            has_intercept,
            max_steps,
            np.empty((4, len(free))),
        )
        change = own.coefs - duals.coefs[free]
        duals.coefs[free] = own.coefs
        duals.slopes[:] -= change @ lines
        duals.slopes[free] -= own.ridges * change
        work += newton_work(len(free)) + n_steps * len(free) ** 2 + lines.size
    return work


def active_set_steps(
    block: Floats, duals: Duals, has_intercept: bool, goal: float, threads: Threads
) -> float:
    """Alternate a few pairwise steps, which free rows, with Newton steps, which fix them.

    With a large C and a kernel of low rank, coefficients must travel far along directions that are
    nearly flat but involve many rows. Pairwise steps alone would take millions. Returns the work.
    """
    work = 0.0
    while work < _WORK_PER_BLOCK:
        n_steps = pairwise_steps(
            block, duals, has_intercept, 0.0, goal, 16 + len(free_rows(duals)) // 8
        )
        if n_steps == 0:
            break
        work += 2 * n_steps * len(block) + 50_000
        work += newton_steps(block, duals, has_intercept, _WORK_PER_BLOCK, threads)
    return work


def _factorise(curvature: Floats) -> Floats | None:
    """Factor with the least ridge that works. Along a flat direction, a step runs to a bound."""
    for ridge in (1e-14, 1e-12, 1e-9):
        damped = curvature + np.diag(ridge * curvature.diagonal() + 1e-100)
        factor, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
        if not failed:
            return np.ascontiguousarray(factor.T)
    return None
