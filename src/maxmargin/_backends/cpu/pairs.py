"""One-vs-one outputs, from coefficients that are packed as `Support` says."""

import numpy as np

from maxmargin._backends.cpu.jit import loop
from maxmargin._types import Array, Floats


@loop(reorder_sums=True)
def add_pair_outputs(block: Floats, dual_coef: Floats, ends: Array, outputs: Floats) -> None:
    """`block` has a column for each vector. Those of class c end at `ends[c]`."""
    n_classes = len(ends)
    for k in range(len(block)):
        for place in range(n_classes - 1):
            start = np.uint64(0)
            for own in range(n_classes):
                total = 0.0
                for t in range(start, ends[own]):
                    total += dual_coef[place, t] * block[k, t]
                i, j = (place, own) if place < own else (own, place + 1)
                outputs[k, i * (2 * n_classes - i - 1) // 2 + j - i - 1] += total
                start = ends[own]
