"""What runs on a worker: it makes parts, holds them, and calls their methods."""

import asyncio
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from distributed import Status, get_worker, secede
from distributed.system import MEMORY_LIMIT

from maxmargin._backends.dask.store import Store
from maxmargin._sums import add_up, caller
from maxmargin._threads import Threads, thread_count

Key = tuple[int, int]  # a part's source, and its place among that source's parts

HERE = "this process"
# Dask pauses a worker at 80% of its limit. Libraries, and a block that is being read, need room.
_MEMORY_SHARE, _RESERVED_BYTES = 0.6, 500e6
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass
class _Holding:
    """One worker's share of one job."""

    store: Store
    n_threads: int
    parts: dict[int, list[Any]] = field(default_factory=dict)  # by the source that they came from
    is_released: threading.Event = field(default_factory=threading.Event)


_holdings: dict[tuple[str, str], _Holding] = {}  # by job and worker, which may share a process


def hold(
    job: str, index: int, make: Callable[[Any, Store], Any], blocks: Iterable[Any]
) -> tuple[str, int]:
    """Keep a part for each of one source's blocks. Return where they are, and the source."""
    try:
        worker = get_worker()
    except ValueError:
        address, limit, folder, n_threads = HERE, None, None, thread_count(None)
    else:
        address, limit = worker.address, worker.memory_manager.memory_limit
        folder, n_threads = worker.local_directory, worker.state.nthreads
    store = Store(max(0, _MEMORY_SHARE * (limit or MEMORY_LIMIT) - _RESERVED_BYTES), folder)
    holding = _holdings.setdefault((job, address), _Holding(store, n_threads))
    holding.parts[index] = [make(block, holding.store) for block in blocks]
    return address, index


def attend(job: str) -> None:
    """Last as long as the job, so that the scheduler sees a busy worker and doesn't retire it."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    holding = _holdings.get((job, worker.address))
    secede()
    while holding and not holding.is_released.wait(_SECONDS_BETWEEN_LOOKS):
        if task.state == "cancelled" or worker.status in (Status.closing, Status.closed):
            release(worker.address, job)  # The client has gone, or the worker is going.


def confirm(address: str, job: str, owned: dict[str, Collection[int]]) -> None:
    """Drop any copy that Dask made by running a task twice, and count no row twice."""
    holding = _holdings[job, address]
    holding.parts = {index: holding.parts[index] for index in sorted(owned[address])}


def convert(
    address: str, job: str, stage: Callable[[Any], Iterable[Any]], make: Callable[[Any, Store], Any]
) -> None:
    """Replace each source's one spool by a part for each block that `stage` makes of it."""
    holding = _holdings[job, address]

    def replace(index: int) -> None:
        blocks = stage(*holding.parts[index])
        holding.parts[index] = [make(block, holding.store) for block in blocks]

    with Threads(holding.n_threads) as threads:
        threads.map(replace, list(holding.parts))
    holding.store.drop_spool()


def ask(
    address: str, job: str, n_jobs: int | None, method: Callable[..., Any], arguments: Sequence[Any]
) -> Any:
    """Call a method of every part, and add up the answers."""
    call = caller(method, arguments)
    return _summed(_holdings[job, address], n_jobs, lambda _, part: call(part))


def ask_each(
    address: str, job: str, n_jobs: int | None, method: Callable[..., Any], arguments: Sequence[Any]
) -> list[tuple[Key, Any]]:
    call = caller(method, arguments)
    return _summed(_holdings[job, address], n_jobs, lambda key, part: [(key, call(part))]) or []


def tell(address: str, job: str, method: Callable[..., None], arguments: dict[Key, Any]) -> None:
    _summed(_holdings[job, address], 1, lambda key, part: caller(method, arguments[key])(part))


def _summed(holding: _Holding, n_jobs: int | None, call: Callable[[Key, Any], Any]) -> Any:
    parts = [
        ((k, place), part) for k, own in holding.parts.items() for place, part in enumerate(own)
    ]

    def answer(keyed: tuple[Key, Any]) -> Any:
        try:
            return call(*keyed)
        finally:
            holding.store.rest()

    with Threads(n_jobs or holding.n_threads) as threads:
        teams = [parts[k :: threads.count] for k in range(threads.count)]
        return add_up(threads.map(lambda team: add_up(map(answer, team)), teams))


def release(address: str, job: str) -> None:
    if holding := _holdings.pop((job, address), None):
        holding.store.close()
        holding.store.drop_spool()
        holding.is_released.set()


@dataclass(frozen=True)
class Failure:
    """An error as a result, so that the client explains it and the worker logs no traceback."""

    error: Exception


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        return Failure(error)


async def serve(function: Callable[..., Any], *arguments: Any, dask_worker: Any) -> Any:
    """Run a function off the event loop, which must go on sending heartbeats."""
    return await asyncio.to_thread(attempt, function, dask_worker.address, *arguments)
