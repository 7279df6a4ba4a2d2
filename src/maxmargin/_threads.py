"""A pool of threads that lives as long as one fit or one prediction."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from itertools import count, pairwise
from typing import Any, Self, TypeVar

import joblib
import numpy as np
import threadpoolctl

from maxmargin import _clock
from maxmargin._types import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many multiply-adds each, threads lose more to waking and to the GIL than they gain.
WORK_PER_THREAD = 750_000
_WORK_PER_MEMBER = 150_000  # of a team, whose threads need the GIL only once
# Compiled code can't see Ctrl-C, so it returns to Python after about this many.
WORK_PER_CALL = 100_000_000


class Cancelled(Exception):
    """Unwinds a thread whose job has been interrupted or has failed elsewhere."""


class _OutOfTime(Exception):
    """Unwinds a job that has run past its deadline."""


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does, except that None means every core on offer."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    if n_jobs is not None:
        return max(1, _usable_cores() + 1 + int(n_jobs))
    # joblib's worker processes get their share of the cores through this variable.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        return min(_usable_cores(), int(limit))
    return _usable_cores()


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return min(_cores_in_quota(), len(os.sched_getaffinity(0)))
    return _cores_in_quota()


@cache
def _cores_in_quota() -> int:
    return joblib.cpu_count()


@cache
def _blas_libraries() -> list[Any]:
    """A scan takes milliseconds. It finds none under Apple's Accelerate."""
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.

    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


class _SingleThreadedBlas:
    """Holds BLAS to one thread. The limit is process-wide, so its users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limits: list[int] = []

    def acquire(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limits = [library.num_threads for library in _blas_libraries()]
                if max(self._limits, default=1) > 1:
                    self._set([1] * len(self._limits))
            self._users += 1

    def release(self) -> None:
        with self._lock:
            self._users = max(0, self._users - 1)
            if self._users == 0 and max(self._limits, default=1) > 1:
                self._set(self._limits)

    def hold_new_thread(self) -> None:
        """Some BLAS builds keep a limit for each thread."""
        with self._lock:
            if self._users:
                self._set([1] * len(_blas_libraries()))

    def _set(self, limits: list[int]) -> None:
        for library, limit in zip(_blas_libraries(), limits, strict=True):
            # From 3.8, threadpoolctl heeds only the thread that asked first, but our first and
            # last users may be any two threads.
            disown = getattr(library, "clear_controlling_thread", lambda force: None)
            disown(force=True)
            library.set_num_threads(limit)
            disown(force=True)

    def after_fork(self) -> None:
        """Forget the users and the lock of threads that the child doesn't inherit."""
        self._lock = threading.Lock()
        if self._users:
            self._users = 1
            self.release()


_current = threading.local()
_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.after_fork)


class _Flag:
    """No one waits for it, so it needs none of an Event's locks."""

    is_set = False


class Threads:
    """Runs jobs side by side. Leaving the `with` block, for any reason, ends every thread."""

    def __init__(self, n_jobs: int | None = 1, *, uses_blas: bool = True) -> None:
        self.count, self._uses_blas = thread_count(n_jobs), uses_blas
        self._pool: ThreadPoolExecutor | None = None
        self._cancelled = _Flag()
        self._deadline = math.inf
        # A fit that runs inside another pool's job, as in a search, ends when that job does.
        self._outer: Threads | None = getattr(_current, "threads", None)

    def __enter__(self) -> Self:
        if self._uses_blas:
            _blas.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self._pool is not None:
                self._cancelled.is_set = True
                self._pool.shutdown()
        finally:
            if self._uses_blas:
                _blas.release()

    def alone(self) -> "Threads":
        """Return one thread's share, for a job that is itself run by `map`."""
        if self.count == 1:
            return self
        single = Threads(1)
        single._cancelled = self._cancelled
        return single

    def with_count(self, count: int) -> "Threads":
        """Return another pool, whose jobs are cancelled with this one's."""
        other = Threads(count)
        other._outer = self
        return other

    def checkpoint(self) -> None:
        """Give up if the job is cancelled. Long loops call this about every 100 ms."""
        if self._cancelled.is_set:
            raise Cancelled
        if self._deadline < math.inf and _clock.now() > self._deadline:
            raise _OutOfTime
        if self._outer is not None:
            self._outer.checkpoint()

    def until(self, deadline: float, job: Callable[[], Result]) -> Result | None:
        """Return what a job returns, or None if one of its checkpoints comes after the deadline."""
        before, self._deadline = self._deadline, deadline
        try:
            return job()
        except _OutOfTime:
            return None
        finally:
            self._deadline = before

    def paced(self, length: int, work_each: float) -> Iterator[slice]:
        """Cut `range(length)` into slices for compiled calls, with a checkpoint before each."""
        step = max(1, int(WORK_PER_CALL / work_each))
        for start in range(0, length, step):
            self.checkpoint()
            yield slice(start, start + step)

    def worth(self, work: float) -> int:
        """Return how many threads `work` multiply-adds can keep busy."""
        return max(1, min(self.count, int(work // WORK_PER_THREAD)))

    def split(self, length: int, work: float) -> list[slice]:
        """Cut `range(length)` into one slice for each thread worth waking."""
        parts = max(1, min(self.worth(work), length))
        return [slice(*ends) for ends in pairwise(length * k // parts for k in range(parts + 1))]

    def team(self, job: Callable[[Array, slice], object], length: int, work: float) -> None:
        """Have each thread worth waking call `job(tickets, part)`, for parts of `range(length)`.

        The job is one compiled call that takes its turns by `tickets`. So threads seldom need
        Python's lock, and one that wakes late or runs slowly just takes fewer turns.
        """
        size = max(1, min(self.count, int(work // _WORK_PER_MEMBER)))
        for part in self.paced(length, work / size / max(1, length)) if work else ():
            self.map(partial(job, np.zeros(1, np.int64)), [part] * size)

    def beside(self, job: Callable[[], Item], other: Callable[[], Result]) -> tuple[Item, Result]:
        """Do a `job` on one thread, and the `other` on the rest, which the first then joins."""
        if self.count == 1:
            return job(), other()
        helper = self._started_pool().submit(copy_context().run, job)
        try:
            result = other()
        finally:
            if not helper.cancel():
                helper.exception()
        return job() if helper.cancelled() else helper.result(), result

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `job(item)` for each item, in order. The calling thread works too."""
        if self.count == 1 or len(items) < 2:
            return list(map(job, items))
        pool = self._started_pool()
        results: list[Any] = [None] * len(items)
        failures: list[BaseException] = []
        tickets = count()

        def work() -> None:
            before, _current.threads = getattr(_current, "threads", None), self
            try:
                while (index := next(tickets)) < len(items):
                    self.checkpoint()
                    results[index] = job(items[index])
            except _OutOfTime as failure:  # The other threads will see the same clock.
                failures.append(failure)
            except BaseException as failure:
                failures.append(failure)
                self._cancelled.is_set = True
            finally:
                _current.threads = before

        n_helpers = min(self.count, len(items)) - 1
        helpers = [pool.submit(copy_context().run, work) for _ in range(n_helpers)]
        work()
        for helper in helpers:
            if not helper.cancel():  # One that has not begun has nothing left to do.
                helper.result()
        if failures:
            raise min(failures, key=lambda failure: isinstance(failure, _OutOfTime))
        return results

    def _started_pool(self) -> ThreadPoolExecutor:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.count - 1, "maxmargin", _blas.hold_new_thread)
        return self._pool
