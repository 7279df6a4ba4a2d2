"""Has jobs in several threads advance together, so that one operation serves them all.

Each job is an ordinary solver. When it calls `together`, it waits until every other has too, or has
ended. Which requests meet doesn't depend on timing, so a seeded fit repeats.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

from maxmargin._limits import memory_bytes
from maxmargin._threads import Threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_LANES = 128  # A large GPU solves about this many working sets at once.
_BYTES_PER_ROW = 400  # on the host, for each job
_SECONDS_BETWEEN_CHECKPOINTS = 0.05
_lane = threading.local()


def lane_count(n_rows: float) -> int:
    """Return how many jobs of this size may be under way."""
    return max(1, int(min(_MOST_LANES, memory_bytes() / 4 / (_BYTES_PER_ROW * n_rows))))


def map_in_lockstep(
    job: Callable[[Item], Result], items: Sequence[Item], threads: Threads, n_lanes: int
) -> list[Result]:
    """As `threads.map`. No more jobs run at once than it would have. The others wait."""
    if (n_lanes := min(n_lanes, len(items))) < 2 or getattr(_lane, "place", None):
        return [job(item) for item in items]
    tickets, results = count(), dict[int, Result]()

    def follow_lane(_: int) -> None:
        try:
            with meeting.running():
                while (index := next(tickets)) < len(items):
                    _lane.place = meeting, index
                    results[index] = job(items[index])
                meeting.leave()
        finally:
            _lane.place = None

    with threads.with_count(n_lanes) as lanes:
        meeting = _Meeting(lanes, threads.count)
        lanes.map(follow_lane, range(n_lanes))
    return [results[index] for index in range(len(items))]


def together(
    operation: Callable[[Sequence[Item], Threads], list[Result]], request: Item, threads: Threads
) -> Result:
    """Return the answer to one request. All jobs in a lockstep must ask for the same operation."""
    if place := getattr(_lane, "place", None):
        meeting, index = place
        return meeting.ask(index, operation, request)
    return operation([request], threads)[0]


class _Meeting:
    """The last to arrive serves all. If a job fails, `lanes` ends the wait of the others."""

    def __init__(self, lanes: Threads, n_running: int) -> None:
        self._n_lanes, self._lanes, self._lock = lanes.count, lanes, threading.Lock()
        self._cores = threading.Semaphore(n_running)
        self._requests: dict[int, tuple[Any, threading.Event]] = {}
        self._answers: dict[int, Any] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        self._wait_for(self._cores.acquire)
        try:
            yield
        finally:
            self._cores.release()

    def ask(self, index: int, operation: Callable[..., list[Any]], request: Any) -> Any:
        is_answered = threading.Event()
        with self._lock:
            self._requests[index], self._operation = (request, is_answered), operation
            self._serve_if_all_wait()
        self._cores.release()
        self._wait_for(is_answered.wait)
        self._wait_for(self._cores.acquire)
        return self._answers.pop(index)

    def leave(self) -> None:
        with self._lock:
            self._n_lanes -= 1
            self._serve_if_all_wait()

    def _wait_for(self, wait: Callable[..., bool]) -> None:
        while not wait(timeout=_SECONDS_BETWEEN_CHECKPOINTS):
            self._lanes.checkpoint()

    def _serve_if_all_wait(self) -> None:
        if 0 < self._n_lanes == len(self._requests):
            order = sorted(self._requests)
            requests, events = zip(*map(self._requests.pop, order), strict=True)
            self._answers.update(zip(order, self._operation(requests, self._lanes), strict=True))
            for event in events:
                event.set()
