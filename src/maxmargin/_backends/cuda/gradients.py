"""Updates the gradients of several kernel problems at once, and ranks their multipliers.

All that the solvers need for their next working sets comes back in one copy.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from maxmargin._backends.cpu.smo import MAX_BLOCK, Multipliers
from maxmargin._backends.cuda.cache import KernelCache, Product
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices


class Mirror:
    """A copy of one problem's multipliers on the device."""

    def __init__(
        self, cache: KernelCache, points: Indices, state: Multipliers, edges: Array
    ) -> None:
        self.cache, self.n_groups, device = cache, len(edges) - 1, cache.kernel.device
        groups = np.arange(self.n_groups, dtype=float).repeat(np.diff(edges))
        with device.working():
            self.points = device.pick(points)
            self.terms = device.upload(np.column_stack([*state, groups]))


class Step(NamedTuple):
    """A change in some of a mirror's coefficients."""

    mirror: Mirror
    changed: Indices
    change: Floats
    coefs: Floats  # afterwards. They are sent too, since a sum could miss a bound by rounding.
    dtype: Any


class Violations(NamedTuple):
    """The multipliers after a step. Each list has an entry for each group."""

    gradient: Floats
    ranges: list[tuple[float, float, float, int]]  # as `gradient_range`
    ranked: list[list[Indices]]  # those that can rise, and those that can fall: most eager first


def take_steps(steps: Sequence[Step], threads: Threads) -> list[Violations]:
    """Mirrors are padded to one length, with multipliers that can't move."""
    mirrors = [step.mirror for step in steps]
    device = mirrors[0].cache.kernel.device
    with device.working():
        changes = pad_sequence(_score_changes(steps, threads), batch_first=True)
        terms = pad_sequence([mirror.terms for mirror in mirrors], batch_first=True)
        coefs, gradient, _, _, ridges, _ = terms.unbind(2)
        news = [(np.full(len(s.changed), k), s.changed, s.coefs) for k, s in enumerate(steps)]
        owners, changed, values = device.upload(np.concatenate(news, axis=1))
        moved = coefs.index_put((owners.long(), changed.long()), values)
        gradient -= changes + ridges * (moved - coefs)
        coefs.copy_(moved)
        for mirror, own in zip(mirrors, terms, strict=True):
            mirror.terms = own[: len(mirror.points)]
        figures = _violations(terms, mirrors[0].n_groups)
        answers = device.download(torch.cat([gradient, figures.flatten(1)], dim=1))
    gradients, rest = np.split(answers, [terms.shape[1]], axis=1)
    parts = zip(mirrors, gradients, rest.reshape(figures.shape), strict=True)
    return [_unpacked(own[: len(mirror.points)], by_group) for mirror, own, by_group in parts]


def _score_changes(steps: Sequence[Step], threads: Threads) -> list[Tensor]:
    sharing, found = defaultdict(list), dict[int, Tensor]()
    for k, step in enumerate(steps):
        sharing[step.mirror.cache, step.dtype].append(k)
    for (cache, dtype), own in sharing.items():
        wanted = [_product(steps[k]) for k in own]
        found.update(zip(own, cache.products(wanted, dtype, threads), strict=True))
    return [found[k] for k in range(len(steps))]


def _product(step: Step) -> Product:
    points = step.mirror.points
    return Product(points, points.host[step.changed], step.change)


def _violations(terms: Tensor, n_groups: int) -> Tensor:
    """Return a row of figures for each problem, each group, and each way to move.

    A row holds the top key, the count that can move, the free sum or count, and then the ranking.
    """
    coefs, gradient, lower, upper, _, groups = terms[:, None, None].unbind(-1)
    is_own = groups == torch.arange(n_groups, device=terms.device)[:, None, None]
    is_open = torch.cat([coefs < upper, coefs > lower], dim=2) & is_own
    keys = torch.cat([gradient, -gradient], dim=2).where(is_open, -torch.inf)
    best = keys.topk(min(MAX_BLOCK // 2, keys.shape[-1]))
    is_free = is_open.all(dim=2, keepdim=True).double()
    free = torch.cat([gradient * is_free, is_free], dim=2).sum(-1, keepdim=True)
    counts = is_open.sum(-1, keepdim=True).double()
    return torch.cat([best.values[..., :1], counts, free, best.indices.double()], dim=-1)


def _unpacked(gradient: Floats, figures: Floats) -> Violations:
    return Violations(
        gradient,
        [(float(up[0]), -float(down[0]), float(up[2]), int(down[2])) for up, down in figures],
        [[way[3:][: int(way[1])].astype(np.uint32) for way in group] for group in figures],
    )
