import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest import mock

import numpy as np
import pytest
import threadpoolctl
from sklearn.base import clone

from maxmargin import SGDSVC, SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from maxmargin._terminal import Progress
from maxmargin._threads import Threads, _blas_libraries, thread_count
from tests.samples import noisy

ESTIMATORS = [
    LinearSVC(loss="hinge", solver="newton"),
    LinearSVC(loss="hinge", solver="coordinate", C=0.01),
    LinearSVC(multi_class="crammer_singer"),
    SGDSVC(C=0.01, tol=0.1),
    SVC(C=0.1, tol=0.01),
]
OTHERS = [
    LinearSVR(),
    SVR(C=0.1, tol=0.01),
    NuSVR(kernel="linear"),
    NuSVC(tol=0.01),
    OneClassSVM(nu=0.1),
]
X, Y = noisy(3000, 40)
THREE_CLASSES = Y.astype(int) + (X[:, 1] > 1)
every_fit = pytest.mark.parametrize(
    ("estimator", "y"),
    [*product(ESTIMATORS, [Y, THREE_CLASSES]), *product(OTHERS, [Y])],
    ids=lambda value: f"{len(set(value))} values" if np.ndim(value) else repr(value),
)


@pytest.fixture(autouse=True)
def threads_even_for_small_data(monkeypatch):
    monkeypatch.setattr("maxmargin._threads.WORK_PER_THREAD", 10_000)


def fitted_bits(estimator, y):
    model = clone(estimator).set_params(random_state=3, n_jobs=2).fit(X, y)
    return getattr(model, "decision_function", model.predict)(X[:50]).tobytes()


@every_fit
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fits_in_threads_and_after_fork_give_the_same_bits(estimator, y):
    expected, limits = fitted_bits(estimator, y), threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(fitted_bits, [estimator] * 8, [y] * 8)) == {expected}
    assert threadpoolctl.threadpool_info() == limits
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_bits, (estimator, y)).get(120) == expected


@every_fit
def test_ctrl_c_ends_the_fit_and_every_thread(estimator, y, monkeypatch):
    sent = threading.Lock()

    def interrupt_once(*_):
        if sent.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    monkeypatch.setattr(Progress, "watcher", lambda *_: interrupt_once)
    model, before = clone(estimator).set_params(tol=1e-14, n_jobs=2), threading.enumerate()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert threading.enumerate() == before
    assert not hasattr(model, "intercept_")


def test_a_failure_in_any_thread_reaches_the_caller():
    with Threads(3) as threads:
        assert threads.map(np.square, range(20)) == [k * k for k in range(20)]
        with pytest.raises(ZeroDivisionError):
            threads.map(lambda k: 1 // (k - 11), range(20))


def test_default_thread_count_respects_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(5), thread_count(-1000)) == (1, 5, 1)


def test_the_loaded_libraries_are_scanned_once_even_if_none_is_a_blas():
    _blas_libraries.cache_clear()
    with mock.patch("threadpoolctl.ThreadpoolController") as scan:
        scan.return_value.select.return_value.lib_controllers = []
        for _ in range(3):
            with Threads():
                pass
    _blas_libraries.cache_clear()
    assert scan.call_count == 1
