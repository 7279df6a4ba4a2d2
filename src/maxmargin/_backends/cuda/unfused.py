"""The operations of `fused`, in PyTorch's own, for where Triton can't run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from maxmargin._backends.cuda.tiling import Needed, Sets, Tiling
from maxmargin._kernels.measures import PRODUCT

_STEPS_PER_WAIT = 32


def block(tiling: Tiling) -> Tensor:
    left: Any = tiling.left
    rows, points, measure = tiling.rows, tiling.points, tiling.formula.measure
    if measure is PRODUCT and not tiling.by_distance:
        measures = torch.stack([left.times(*own) for own in zip(rows, points.mT, strict=True)])
    else:
        measures = points.new_zeros(*rows.shape, points.shape[1])
        problems = left.device.arange(len(rows))[:, None]
        for k in range(left.longest_row):
            columns, values = left.entries(rows, k)
            x, z = values.to(points.dtype)[..., None], points.mT[problems, columns]
            measures += (
                measure.distance(x, z) if tiling.by_distance else measure.overlap(x, z, torch)
            )
    gammas: Any = tiling.gammas[:, None, None]
    formula = replace(tiling.formula, gamma=gammas)
    if tiling.by_distance:
        return formula.values(measures, xp=torch)
    sizes = tiling.row_sizes[..., None] + tiling.point_sizes[:, None]
    return formula.of_overlaps(measures, sizes, torch)


def product(tiling: Tiling, coefs: Tensor, needed: Needed) -> Tensor:
    """It skips nothing."""
    height = max(1, tiling.left.device.tile_entries // coefs.numel())
    parts = zip(tiling.rows.split(height, 1), tiling.row_sizes.split(height, 1), strict=True)
    sums = [block(tiling._replace(rows=r, row_sizes=n)) @ coefs[..., None] for r, n in parts]
    return torch.cat(sums, dim=1)[..., 0]


def pairwise_steps(sets: Sets, download: Callable[[Tensor], Any]) -> tuple[Tensor, Tensor]:
    """Return the changes, and each set's number of steps. A set that is done takes steps of 0."""
    blocks, gradient, least, most, groups, n_groups, *_ = sets
    change, n_steps = torch.zeros_like(gradient), torch.zeros_like(groups[:, :1])
    everyone, diagonal = torch.arange(len(blocks), device=blocks.device), blocks.diagonal(0, 1, 2)
    in_group = groups == torch.arange(n_groups, device=blocks.device)[:, None, None]
    for count in range(sets.max_steps):
        can_fall = in_group & (change > least)
        tops, firsts = gradient.where(in_group & (change < most), -torch.inf).max(2, True)
        violation, g = (tops - gradient.where(can_fall, torch.inf).amin(2, True)).max(0, True)
        if not count:
            enough = sets.floors[:, None].maximum(sets.factor * violation)
        is_going = (violation > enough)[0]
        if count % _STEPS_PER_WAIT == _STEPS_PER_WAIT - 1 and not download(is_going.any()):
            break
        top, i = tops.gather(0, g)[0], firsts.gather(0, g)[0]
        row, slope = blocks[everyone, i[:, 0]], top - gradient
        curvature = (diagonal.gather(1, i) + diagonal - 2 * row).clamp_(min=sets.flat)
        is_open, lengths = (groups == g[0]) & (change > least) & (slope > 0), slope / curvature
        j = (slope * lengths).where(is_open, -1.0).argmax(1, True)
        up, down = (most - change).gather(1, i), (change - least).gather(1, j)
        length = lengths.gather(1, j).minimum(up).minimum(down).where(is_going, 0.0)
        change.scatter_(
            1, i, torch.where(length < up, change.gather(1, i) + length, most.gather(1, i))
        )
        change.scatter_(
            1, j, torch.where(length < down, change.gather(1, j) - length, least.gather(1, j))
        )
        gradient = gradient - length * (row - blocks[everyone, j[:, 0]])
        n_steps += is_going
    return change, n_steps[:, 0]
