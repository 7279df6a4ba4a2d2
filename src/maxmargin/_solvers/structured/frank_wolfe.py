"""Block-coordinate Frank-Wolfe with pairwise steps and gap sampling (Osokin et al., 2016).

The objective is

    1/2 |w|^2 + C * sum_i max_y [task_loss(y_i, y) + w.(psi(x_i, y) - psi(x_i, y_i))]

A dual point gives each example a distribution over outputs, and few outputs ever get any mass.
"""

import math
from typing import Protocol

import numpy as np

from maxmargin._proof.bounds import Bounds
from maxmargin._rounding import sum_error
from maxmargin._solvers.iteration import Solver
from maxmargin._types import Floats, Indices

_CLEARANCE = 1e-6


class Blocks(Protocol):
    """Each example's distribution, and the weights that follow from all of them."""

    weights: Floats
    gaps: Floats  # each example's part of the gap when it was last visited, per unit of C

    def visit(self, order: Indices) -> None:
        """For each example in turn, decode, and move mass from its worst output to the best."""

    def rebuild(self) -> float:
        """Recompute `weights` from the distributions. Return their expected task loss times C."""

    def hinges(self, weights: Floats) -> Floats:
        """Return each example's structured hinge loss."""


class FrankWolfe(Solver):
    max_iter = 20_000
    patience = 20

    def __init__(self, blocks: Blocks, C: float, seed: int) -> None:
        self._blocks, self._C = blocks, C
        self._rng = np.random.default_rng(seed)
        self._sum = np.zeros_like(blocks.weights)
        self._n_epochs = self._n_summed = 0
        self.weights = np.zeros_like(blocks.weights)
        self._bounds = Bounds(math.inf, 0.0)

    def advance(self) -> bool:
        """Visit every example, and then as many again, drawn in proportion to their gaps."""
        blocks, n = self._blocks, len(self._blocks.gaps)
        blocks.visit(self._rng.permutation(n).astype(np.uint32))
        gaps = np.maximum(blocks.gaps, 0)
        if gaps.sum() > 0:
            blocks.visit(self._rng.choice(n, n, p=gaps / gaps.sum()).astype(np.uint32))
        self._sum += blocks.weights
        self._n_epochs, self._n_summed = self._n_epochs + 1, self._n_summed + 1
        return self._n_summed >= max(3, self._n_epochs / 6) or not gaps.any()

    def certify(self) -> Bounds:
        """The model is the mean of the weights since the last check, which is less noisy."""
        blocks = self._blocks
        mean = self._sum / self._n_summed if self._n_summed else blocks.weights.copy()
        self._sum[...], self._n_summed = 0.0, 0
        primal = self._objective(mean)
        # Beside so small an objective, even a hinge's rounding counts. A longer w clears that.
        if primal < _CLEARANCE * self._C * len(blocks.gaps):
            longer = (1 + _CLEARANCE) * mean
            if (cleared := self._objective(longer)) <= (1 + 4 * _CLEARANCE) * primal:
                mean, primal = longer, cleared
        dual = blocks.rebuild() - float(np.vdot(blocks.weights, blocks.weights)) / 2
        if primal <= self._bounds.primal:
            self.weights = mean
        primal, dual = min(primal, self._bounds.primal), max(dual, self._bounds.dual)
        allowance = 4 * sum_error(len(blocks.gaps) + mean.size) * primal
        self._bounds = Bounds(primal, dual, allowance=allowance)
        return self._bounds

    def _objective(self, weights: Floats) -> float:
        return float(np.vdot(weights, weights) / 2 + self._C * self._blocks.hinges(weights).sum())
