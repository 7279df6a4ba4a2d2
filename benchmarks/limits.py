"""What this machine can do, how near the fits come to it, and the fixed cost of a tiny fit."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse

import maxmargin
from benchmarks import cases, tables
from benchmarks.timing import timed
from maxmargin._threads import Threads


def _rate(job: Callable[[int], object], amount: float, n_threads: int) -> float:
    """Return `amount` per second, when each thread does the job once."""

    def all_threads() -> bool:
        with Threads(n_threads) as threads:
            return bool(threads.map(job, range(n_threads)))

    return n_threads * amount / timed(all_threads, bool).seconds


def _machine() -> tuple[float, float]:
    halves, square = np.ones((2, 30_000_000)), np.ones((1500, 1500), np.float32)
    reading = [_rate(lambda k: halves[k] @ halves[k], halves[0].nbytes, n) for n in (1, 2)]
    gemm = [_rate(lambda k: square @ square, 2 * 1500**3, n) for n in (1, 2)]
    tables.header("machine", "one thread", "two threads", "gain")
    for name, (one, two) in {"reading, GB/s": reading, "float32 GEMM, GFLOP/s": gemm}.items():
        tables.row(name, f"{one / 1e9:.0f}", f"{two / 1e9:.0f}", f"{two / one:.2f}x")
    return reading[1], gemm[1]


def _by_threads(model, X, y, summarise: Callable) -> tuple:
    warm_up = partial(model.fit, X[::5], y[::5])
    one, two = (
        timed(partial(model.set_params(n_jobs=n).fit, X, y), summarise, warm_up=warm_up)
        for n in (1, 2)
    )
    return one, two, f"{one.seconds / two.seconds:.2f}x"


def _kernel_rows(model) -> int:
    """Count the entries in every support vector's kernel row, over all class pairs."""
    return int((model.dual_coef_ != 0).sum() * 2 / len(model.classes_))


def run(chosen: Callable, cap: float) -> None:
    bandwidth, gemm = _machine()
    tables.header("linear", "one thread", "two threads", "gain", "time in reads of X")
    for case in chosen(cases.LINEAR[2:]):
        X, y = case.load()
        one, two, gain = _by_threads(maxmargin.LinearSVC(loss="hinge", C=case.C), X, y, bool)
        size = X.data.nbytes + X.indices.nbytes if scipy.sparse.issparse(X) else X.nbytes
        tables.row(case.name, one, two, gain, f"{two.seconds / (size / bandwidth):.0f}")
    tables.header("kernel", "one thread", "two threads", "gain", "against each kernel row once")
    for case in chosen(cases.KERNEL):
        X, y, *_ = case.load()
        one, two, gain = _by_threads(maxmargin.SVC(C=case.C, gamma=case.gamma), X, y, _kernel_rows)
        once = two.result * len(y) * 2 * X.shape[1] / gemm
        tables.row(case.name, one, two, gain, f"{two.seconds / once:.1f}x")
