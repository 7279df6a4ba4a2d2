"""Fits on a GPU, from NumPy arrays to a proven model, and on every core. Each gap is rechecked.

Without a GPU it runs on CPU tensors and a few rows, which shows only that it works.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

import maxmargin
from benchmarks import cases, tables
from benchmarks.class_objectives import pair_bounds, rest_lower_bounds, rest_objectives
from maxmargin._backends.cuda import CPU_TENSORS, find_device

CS, GAMMAS = [0.5, 2, 8, 32], [0.125, 0.25, 0.5, 1, 2]
_REPEATS, _LONG_SECONDS = 3, 5
_FEW_ROWS, _WARM_UP_ROWS = 1500, 20_000


def _best_time(job: Callable) -> float:
    """One that takes long is run only once."""
    times: list[float] = []
    while len(times) < _REPEATS and sum(times) < _LONG_SECONDS:
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def _rbf_product(place: str, rows, vectors, coefs, kernel: str, gamma: float) -> np.ndarray:
    """It is plain PyTorch in float64, and shares no code with the solver."""
    import torch

    rows, vectors, coefs = (torch.tensor(a, device=place).double() for a in (rows, vectors, coefs))
    offsets, parts = -gamma * vectors.square().sum(1), []
    for own in rows.split(max(1, 2**28 // len(vectors))):
        exponents = torch.addmm(offsets, own, vectors.T, alpha=2 * gamma)
        parts.append(exponents.sub_(gamma * own.square().sum(1, True)).exp_() @ coefs)
    return torch.cat(parts).cpu().numpy()


def _rows_of(case: cases.Case, has_gpu: bool) -> tuple:
    X, y = case.load()[:2]
    return (X, y) if has_gpu else (X[:_FEW_ROWS], y[:_FEW_ROWS])


def _fit(name: str, model, X, y, place: str) -> None:
    import torch

    model.fit(X[:_WARM_UP_ROWS], y[:_WARM_UP_ROWS])  # Compiling, and starting CUDA, are not timed.
    if place == "cuda":
        torch.cuda.reset_peak_memory_stats()
    seconds = _best_time(partial(model.fit, X, y))
    peak = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}" if place == "cuda" else ""
    fitted = getattr(model, "best_estimator_", model)
    if isinstance(fitted, maxmargin.LinearSVC):
        primal, dual = rest_objectives(fitted, X, y), rest_lower_bounds(fitted, X, y)
    else:
        primal, dual = pair_bounds(fitted, X, y, partial(_rbf_product, place))
    gaps = (f"{gap:.1e}" for gap in (fitted.duality_gap_, (1 - dual / primal).max()))
    tables.row(name, f"{seconds:.3g}", peak, *gaps, ", ".join(fitted.solver_))


def run(chosen: Callable, cap: float) -> None:
    if not tables.is_installed("torch"):
        return print("\nIt needs PyTorch.")
    import torch

    has_gpu = bool(find_device("cuda"))
    device, place = ("cuda", "cuda") if has_gpu else (CPU_TENSORS, "cpu")
    name = torch.cuda.get_device_name() if has_gpu else f"{_FEW_ROWS:,} rows of CPU tensors"
    print(f"\nPyTorch {torch.__version__} on {name}. Triton: {find_device(device).is_fused}.")
    tables.header("fit", "seconds", "GB on the device", "gap", "rechecked", "stages")
    a9a, ijcnn1, _, letters, _ = cases.KERNEL
    large = cases.COVTYPE, cases.ALL_FASHION
    for case in chosen([cases.embeddings(100_000, 768, 100)]):
        _fit(case.name, maxmargin.LinearSVC(device=device), *_rows_of(case, has_gpu), place)
    for case in chosen([ijcnn1]):
        search = maxmargin.PathSearchCV(maxmargin.SVC(device=device), Cs=CS, gammas=GAMMAS)
        _fit(f"{case.name}, a search of 100 fits", search, *_rows_of(case, has_gpu), place)
    for case in chosen([a9a, ijcnn1, letters, *large, *map(cases.noisy, (500_000, 4_000_000))]):
        model = maxmargin.SVC(C=case.C, gamma=case.gamma, device=device)
        _fit(case.name, model, *_rows_of(case, has_gpu), place)

    tables.header("on the CPU", "one core", "every core", "ratio")
    for case in chosen(large):
        X, y = _rows_of(case, has_gpu)
        models = [maxmargin.SVC(C=case.C, gamma=case.gamma, n_jobs=n) for n in (1, -1)]
        models[1].fit(X[:_WARM_UP_ROWS], y[:_WARM_UP_ROWS])
        one, every = (_best_time(partial(model.fit, X, y)) for model in models)
        tables.row(case.name, f"{one:.3g}", f"{every:.3g}", tables.times(one / every))
    return None
