"""Whole rounds of SMO on a device, for many problems at once. The host only queues the work.

Each problem gains a first multiplier whose kernel values and gradient are 0. Where there is no
intercept it has no bounds, so that a pairwise step with it moves one coefficient alone.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from maxmargin import _clock
from maxmargin._backends.cpu.smo import MAX_BLOCK, Multipliers, steps_per_set
from maxmargin._backends.cuda.device import tensor_type
from maxmargin._backends.cuda.kernel import DeviceKernel
from maxmargin._backends.cuda.tiling import TILE, Sets
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

_SIZE = MAX_BLOCK
_NUMBERS_PER_MULTIPLIER = 24


class Plan(NamedTuple):
    """What the problems of a batch have in common."""

    n_intercepts: int
    dtype: Any
    factor: float  # on a set's violation
    local_factor: float
    period: int  # All rounds but one in this many take a neighbourhood.


class Request(NamedTuple):
    kernel: DeviceKernel
    plan: Plan
    points: Indices
    state: Multipliers
    n_first: int  # in the first group
    floor: float
    n_rounds: int
    deadline: float
    n_bytes: float  # for the whole batch


class Answer(NamedTuple):
    coefs: Floats
    gradient: Floats
    n_rounds: int
    n_steps: int
    n_changes: int
    n_unfinished: int  # sets that used all their steps
    n_beside: int  # problems in the batch


def take_rounds(requests: Sequence[Request], threads: Threads) -> list[Answer]:
    alike, answers = defaultdict(list), dict[int, Answer]()
    for k, request in enumerate(requests):
        alike[request.kernel.products, request.plan].append(k)
    for own in alike.values():
        longest = max(len(requests[k].points) for k in own)
        n_bytes = 8 * (min(longest, _SIZE) ** 2 + _NUMBERS_PER_MULTIPLIER * longest)
        most = max(1, int(requests[own[0]].n_bytes / 2 / n_bytes))
        for start in range(0, len(own), most):
            batch = [requests[k] for k in own[start : start + most]]
            with batch[0].kernel.device.working():  # A deadline ends rounds, but spoils none.
                found = threads.until(math.inf, partial(_Batch(batch).run, threads))
            answers.update(zip(own[start:], found or (), strict=False))
    return [answers[k] for k in range(len(requests))]


class _Batch:
    """Each tensor has a row for each problem, filled up with multipliers that can't move."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self._requests, (kernel, self._plan, *_) = requests, requests[0]
        self._products, self._device = kernel.products, kernel.device
        device, dtype = kernel.device, tensor_type(self._plan.dtype)
        lengths = [1 + len(request.points) for request in requests]
        self._size = min(_SIZE, max(TILE, 1 << (max(lengths) - 1).bit_length()))
        width = max(self._size, *lengths)
        flat = device.upload(np.concatenate([[r.points, *r.state] for r in requests], axis=1))
        parts = flat.split([length - 1 for length in lengths], dim=1)
        fields = torch.stack([pad(own, (1, width - 1 - own.shape[1])) for own in parts], dim=1)
        points, self._coefs, self._gradient, self._lower, self._upper, self._ridges = fields
        settings = [
            (1 + len(r.points), r.n_first, r.floor, r.kernel.formula.gamma) for r in requests
        ]
        n_rows, n_first, floors, gammas = device.upload(np.array(settings, float).T)
        self._n_rows, self._floors, self._gammas = n_rows.long(), floors.to(dtype), gammas.to(dtype)
        self._places = places = device.arange(width).expand(len(requests), -1)
        is_real = (places > 0) & (places < n_rows[:, None])
        self._points = points.where(is_real, points[:, 1:2]).long()
        self._n_groups = max(1, self._plan.n_intercepts)
        self._groups = (is_real & (places > n_first[:, None])).long()
        if not self._plan.n_intercepts:
            self._lower[:, 0], self._upper[:, 0] = -math.inf, math.inf

    def run(self, threads: Threads) -> list[Answer]:
        requests, plan, members = self._requests, self._plan, self._places[:, :1]
        figures, deadline = self._device.zeros(len(requests), 3), max(r.deadline for r in requests)
        for n_rounds in range(1, 1 + max(request.n_rounds for request in requests)):
            is_local, excess = n_rounds % plan.period > 0, self._excess()
            if self._places.shape[1] == self._size:
                members = self._places
            elif is_local:
                members = self._neighbourhood(excess, threads)
            else:
                members = self._violators(excess, members, n_rounds)
            change, n_steps = self._optimise(
                members, excess, plan.local_factor if is_local else plan.factor
            )
            self._update(members, change, threads)
            counts = n_steps, (change != 0).sum(1), n_steps == steps_per_set(self._size)
            figures += torch.stack(counts, dim=1)
            if _clock.now() > deadline:
                break
        parts = [
            part
            for k, request in enumerate(requests)
            for part in (
                *(own[k, 1 : 1 + len(request.points)] for own in (self._coefs, self._gradient)),
                figures[k],
            )
        ]
        found = np.split(self._device.download(torch.cat(parts)), np.cumsum(list(map(len, parts))))
        return [
            Answer(coefs, gradient, n_rounds, *map(int, counts), len(requests))  # type: ignore[call-arg]
            for coefs, gradient, counts in zip(found[::3], found[1::3], found[2::3], strict=False)
        ]

    def _excess(self) -> Tensor:
        """Return how far each gradient is above a guess at its group's intercept."""
        excess = gradient = self._gradient
        can_rise, can_fall = self._coefs < self._upper, self._coefs > self._lower
        for group in range(self._plan.n_intercepts):
            is_own = self._groups == group
            is_free = can_rise & can_fall & is_own
            top = gradient.where(can_rise & is_own, -math.inf)
            bottom, n_free = gradient.where(can_fall & is_own, math.inf), is_free.sum(1, True)
            middle = ((top.amax(1, True) + bottom.amin(1, True)) / 2).nan_to_num(0.0, 0.0, 0.0)
            level = torch.where(
                n_free > 0, gradient.where(is_free, 0.0).sum(1, True) / n_free, middle
            )
            excess = torch.where(is_own, gradient - level, excess)
        return excess

    def _violators(self, excess: Tensor, last: Tensor, turn: int) -> Tensor:
        """Return the most eager each way, then the last set's free ones, then the next eager.

        As on the host, a sample of all the violators goes before the worst.
        """
        can_rise, can_fall = self._coefs < self._upper, self._coefs > self._lower
        count, taken = self._size // 4 // self._n_groups, self._places[:, :1]
        scaled = (excess / excess.abs().amax(1, True)).nan_to_num(0.0).float()  # from -1 to 1
        rest = torch.full_like(scaled, -2.0)
        for is_open, eagerness in (can_rise, scaled), (can_fall, -scaled):
            keys = eagerness.where(is_open, -2.0)
            stride = (keys > 0).sum(1, True) // (self._size // 4) + 1
            keys += (keys > 0) & ((self._places + turn) % stride == 0) & (stride > 2)
            rest = rest.maximum(keys)
            for group in range(self._n_groups):
                taken = _with_top(taken, keys.where(self._groups == group, -2.0), count)
        is_kept = (can_rise & can_fall).gather(1, last)
        return _with_top(
            taken, rest.scatter_add_(1, last, 4.0 * is_kept), self._size - taken.shape[1]
        )

    def _neighbourhood(self, excess: Tensor, threads: Threads) -> Tensor:
        """Of the multipliers that want to move, return those nearest to the most violating one."""
        is_mover = self._coefs != torch.where(excess > 0, self._upper, self._lower)
        worst = self._points.gather(1, excess.abs().where(is_mover, -1.0).argmax(1, True))
        products, ones = replace(self._products, is_sharp=False), torch.ones_like(excess[:, :1])
        likeness = products.times(
            self._points, self._n_rows, worst, ones, self._gammas.double(), threads
        )
        return _with_top(self._places[:, :1], likeness.where(is_mover, -1e300), self._size - 1)

    def _optimise(self, members: Tensor, excess: Tensor, factor: float) -> tuple[Tensor, Tensor]:
        """Improve each set's coefficients. Return their changes, and the number of steps."""
        fields = self._points, self._coefs, self._lower, self._upper, self._ridges, self._groups
        points, coefs, lower, upper, ridges, groups = (own.gather(1, members) for own in fields)
        blocks = self._products.blocks(points, points, self._gammas).contiguous()
        blocks[:, 0], blocks[:, :, 0] = 0.0, 0.0
        blocks.diagonal(0, 1, 2).add_(ridges)
        gradient, least, most = (
            own.to(blocks.dtype)
            for own in (excess.gather(1, members), lower - coefs, upper - coefs)
        )
        goal = factor, self._floors, steps_per_set(self._size)
        sets = Sets(blocks, gradient, least, most, groups, self._n_groups, *goal)
        change, n_steps = self._device.operations.pairwise_steps(sets, self._device.download)
        after = torch.where(
            change >= most, upper, torch.where(change <= least, lower, coefs + change)
        )
        after = after.clamp(lower, upper).where(change != 0, coefs)
        for group in range(self._plan.n_intercepts):  # The freest makes up for rounding.
            drift = (after - coefs).where(groups == group, 0.0).sum(1, True)
            rooms = (upper - after).minimum(after - lower).where(groups == group, 0.0)
            room, freest = rooms.max(1, True)
            after.scatter_add_(1, freest, -drift.where(room > drift.abs(), 0.0))
        after[:, 0] = 0.0
        self._coefs.scatter_(1, members, after)
        return after - coefs, n_steps

    def _update(self, members: Tensor, change: Tensor, threads: Threads) -> None:
        terms = self._points.gather(1, members), change, self._gammas
        self._gradient -= self._products.times(self._points, self._n_rows, *terms, threads)
        self._gradient.scatter_add_(1, members, -self._ridges.gather(1, members) * change)
        self._gradient[:, 0] = 0.0


def _with_top(taken: Tensor, keys: Tensor, count: int) -> Tensor:
    """Add to `taken` the others whose keys are highest."""
    fresh = keys.scatter(1, taken, -math.inf).topk(count, sorted=False).indices
    return torch.cat([taken, fresh], dim=1)
