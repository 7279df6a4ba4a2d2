"""Compiles each kind of launch for several GPUs, with none at hand. Prints their shared memory."""

import json
from types import SimpleNamespace

import numpy as np
import scipy.sparse
import torch
import triton
from triton.backends.compiler import GPUTarget

from maxmargin._backends.cuda import device, fused
from maxmargin._backends.cuda.products import Products
from maxmargin._backends.cuda.resident import Resident
from maxmargin._backends.cuda.tiling import Sets
from maxmargin._kernels.formula import Formula
from maxmargin._threads import Threads

SINGLE, DOUBLE = torch.float32, torch.float64
# The kernel, the features, the precision and the options. Whole rows are the widest that may be.
PRODUCTS = [
    ("rbf", 128, SINGLE, {}),
    ("rbf", 200, SINGLE, {"is_sharp": True}),
    ("poly", 64, DOUBLE, {}),
    ("sigmoid", 784, DOUBLE, {}),
    ("rbf", 18, DOUBLE, {"by_distance": True}),
    ("laplacian", 5000, SINGLE, {}),
    ("chi2", 18, SINGLE, {"by_distance": True}),
    ("tanimoto", 5000, DOUBLE, {}),
]
BLOCKS = [PRODUCTS[0], PRODUCTS[2]]


class Compiling:
    """Stands in for a kernel. Triton specialises it on the real arguments, and launches nothing."""

    def __init__(self, kernel):
        self._kernel = kernel

    def __getitem__(self, grid):
        def launch(*arguments, **options):
            for capability in shared:
                target = GPUTarget("cuda", capability, 32)
                driver = SimpleNamespace(
                    get_current_target=lambda target=target: target,
                    get_current_device=lambda target=target: target.arch,
                    get_current_stream=lambda _: 0,
                )
                triton.runtime.driver.set_active(driver)
                compiled = self._kernel.warmup(*arguments, grid=grid, **options)
                assert compiled.asm["cubin"]
                shared[capability].append(compiled.metadata.shared)

        return launch


def products_of(name, n_features, dtype, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(128, n_features))
    X = scipy.sparse.csr_array(X * (X > 2.5)) if n_features > 1000 else X.astype(np.float16)
    rows = Resident(X, device.Device("cpu")).points(is_centred=True)
    options = {"by_distance": False} | options
    return Products(Formula(name, 0.0, 3, 1.0), rows, rows, **options), torch.ones(1, dtype=dtype)


if __name__ == "__main__":
    shared, everyone = {80: [], 89: [], 90: []}, torch.arange(128)[None]
    device._fused = lambda place: fused
    fused._tiles, fused._steps = Compiling(fused._tiles), Compiling(fused._steps)
    for products, gammas in (products_of(*own) for own in PRODUCTS):
        products.times(everyone, everyone[:, -1], everyone, everyone.double(), gammas, Threads())
    for products, gammas in (products_of(*own) for own in BLOCKS):
        products.blocks(everyone, everyone, gammas)
    for dtype, n_groups in (SINGLE, 1), (DOUBLE, 2):
        row = (blocks := torch.zeros(1, 2048, 2048, dtype=dtype))[:, 0]
        sets = Sets(blocks, row, row, row, row.long(), n_groups, 0.1, row[:, 0], 9000)
        fused.pairwise_steps(sets, None)
    print(json.dumps(shared))
