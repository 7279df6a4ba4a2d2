"""Kernel fits on a GPU, from NumPy arrays to a proven model. Without one, on CPU tensors."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

import maxmargin
from benchmarks import cases, tables
from benchmarks.class_objectives import pair_bounds
from maxmargin._backends.cuda import CPU_TENSORS, find_device
from maxmargin._kernels import Kernel
from maxmargin._kernels.posing import training_matrix
from maxmargin._threads import Threads

CS, GAMMAS = [0.5, 2, 8, 32], [0.125, 0.25, 0.5, 1, 2]
_REPEATS, _LONG_SECONDS = 3, 20


def _best_times(*jobs: Callable) -> list[float]:
    """Run the jobs in turn, in this process. One that takes long is run only once."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(_REPEATS):
        for job, own in zip(jobs, times, strict=True):
            if not own or own[0] < _LONG_SECONDS:
                started = time.perf_counter()
                job()
                own.append(time.perf_counter() - started)
    return [min(own) for own in times]


def _each_row_once(device: str, X, model) -> Callable:
    """Return a job that computes each support vector's kernel row, in float32, on resident data."""
    from maxmargin._backends.cuda.kernel import DeviceKernel

    host = training_matrix(Kernel("rbf"), X, model.gamma_, np.ones(len(X)), Threads())[1]
    kernel, support = DeviceKernel(host, find_device(device)), model.support_.astype(np.uint32)
    everyone = np.arange(len(X), dtype=np.uint32)
    return partial(kernel.product, everyone, support, np.ones(len(support)), np.float32, Threads())


def _race(name: str, make: Callable, device: str, X, y) -> None:
    models = make(device), make("cpu")
    for model in models:  # Compiling, and starting CUDA, are not timed.
        model.fit(X[:: len(X) // 5000], y[:: len(X) // 5000])
    ours, cpu = _best_times(*(partial(model.fit, X, y) for model in models))
    fitted = getattr(models[0], "best_estimator_", models[0])
    (rows,), (primal, dual) = (
        _best_times(_each_row_once(device, X, fitted)),
        pair_bounds(fitted, X, y),
    )
    gap = (1 - dual / primal).max()
    tables.row(name, f"{ours:.3g}", f"{cpu:.3g}", f"{rows:.3g}", f"{gap:.0e}")


def run(chosen: Callable, cap: float) -> None:
    if not tables.is_installed("torch"):
        return print("\nIt needs PyTorch.")
    import torch

    device = "cuda" if find_device("cuda") else CPU_TENSORS
    name = torch.cuda.get_device_name() if device == "cuda" else "CPU tensors, for want of a GPU"
    print(f"\nPyTorch {torch.__version__} on {name}.")
    tables.header("fit", device, "cpu", "each support vector's row once", "gap")
    by_name = {case.name: case for case in cases.KERNEL}
    for case in chosen([by_name["a9a"], cases.ALL_FASHION, cases.COVTYPE]):
        svc = partial(maxmargin.SVC, C=case.C, gamma=case.gamma)
        _race(case.name, lambda device, svc=svc: svc(device=device), device, *case.load()[:2])

    def search(device: str) -> maxmargin.PathSearchCV:
        return maxmargin.PathSearchCV(maxmargin.SVC(device=device), Cs=CS, gammas=GAMMAS)

    for case in chosen([by_name["ijcnn1"]]):
        _race(f"{case.name}, 5 folds of 20 candidates", search, device, *case.load()[:2])
    return None
