"""Has jobs in several threads advance together, so that one operation serves them all.

Each job is an ordinary solver. When it calls `together`, it waits until every other has too, or has
ended. Which requests meet doesn't depend on timing, so a seeded fit repeats.
"""

import threading
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeVar

from maxmargin._threads import Threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BETWEEN_CHECKPOINTS = 0.05
_lane = threading.local()


def map_in_lockstep(
    job: Callable[[Item], Result], items: Sequence[Item], threads: Threads
) -> list[Result]:
    """As `threads.map`."""
    if (n_lanes := min(threads.count, len(items))) < 2:
        return [job(item) for item in items]
    meeting, tickets, results = _Meeting(n_lanes, threads), count(), {}

    def follow_lane(_: int) -> None:
        try:
            while (index := next(tickets)) < len(items):
                _lane.place = meeting, index
                results[index] = job(items[index])
        finally:
            _lane.place = None
        meeting.leave()

    threads.map(follow_lane, range(n_lanes))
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
    """The last to arrive serves all. If a job fails, `threads` ends the wait of the others."""

    def __init__(self, n_lanes: int, threads: Threads) -> None:
        self._n_lanes, self._threads, self._change = n_lanes, threads, threading.Condition()
        self._requests: dict[int, Any] = {}
        self._answers: dict[int, Any] = {}

    def ask(self, index: int, operation: Callable[..., list[Any]], request: Any) -> Any:
        with self._change:
            self._requests[index], self._operation = request, operation
            self._serve_if_all_wait()
            while index not in self._answers:
                self._threads.checkpoint()
                self._change.wait(_SECONDS_BETWEEN_CHECKPOINTS)
            return self._answers.pop(index)

    def leave(self) -> None:
        with self._change:
            self._n_lanes -= 1
            self._serve_if_all_wait()

    def _serve_if_all_wait(self) -> None:
        if 0 < self._n_lanes == len(self._requests):
            order = sorted(self._requests)
            requests = [self._requests.pop(index) for index in order]
            self._answers.update(zip(order, self._operation(requests, self._threads), strict=True))
            self._change.notify_all()
