"""Times and weighs a job in a process of its own, so that it can be stopped at a cap."""

import math
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Short jobs are repeated for about this long, and the best time counts: noise only ever adds.
_REPEAT_SECONDS = 2.0
_MAX_REPEATS = 200
_LONG_SECONDS = 20.0


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any  # None if the job was stopped

    @property
    def was_capped(self) -> bool:
        return self.result is None

    def __str__(self) -> str:
        return f"over {self.seconds:g}" if self.was_capped else f"{self.seconds:.3g}"


def timed(
    job: Callable[[], Any],
    summarise: Callable[[Any], Any],
    cap: float = math.inf,
    warm_up: Callable[[], Any] | None = None,
) -> Timed:
    """Return the job's best time, and `summarise` of what it returned."""

    def work(send: Callable[[Any], None]) -> None:
        if warm_up is not None:
            warm_up()
        send("starting")
        times: list[float] = []
        while sum(times) < _REPEAT_SECONDS and len(times) < _MAX_REPEATS:
            started = time.perf_counter()
            product = job()
            times.append(time.perf_counter() - started)
            if len(times) == 1:
                send("in time")
        send(Timed(min(times), summarise(product)))

    with _Child(work) as child:
        # A peer may hang even in its warm-up.
        if child.receive(max(cap, _LONG_SECONDS)) is None or child.receive(cap) is None:
            return Timed(cap, None)
        return child.receive()


def alternating(*sides: Callable[[], Timed], first: Timed | None = None) -> list[Timed]:
    """Run the sides in turn, twice, and return each one's best. `first` is the first side's run.

    A side that takes long is run only once, since noise then matters little.
    """
    best = [first or sides[0](), *(side() for side in sides[1:])]
    again = [
        side() if run.seconds < _LONG_SECONDS else run
        for side, run in zip(sides, best, strict=True)
    ]
    return [min(runs, key=lambda run: run.seconds) for runs in zip(best, again, strict=True)]


def extra_memory(job: Callable[[], Any], warm_up: Callable[[], Any]) -> tuple[int, float, Any]:
    """Return the peak resident bytes that the job adds, its time and its result. Linux only."""

    def work(send: Callable[[Any], None]) -> None:
        warm_up()
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before, started = resident_bytes("VmRSS"), time.perf_counter()
        result = job()
        send((resident_bytes("VmHWM") - before, time.perf_counter() - started, result))

    with _Child(work) as child:
        return child.receive()


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


class _Child:
    def __init__(self, work: Callable[[Callable[[Any], None]], None]) -> None:
        context = multiprocessing.get_context("fork")
        self._inbox, self._outbox = context.Pipe(duplex=False)
        self._process = context.Process(target=self._run, args=(work,))

    def _run(self, work: Callable[[Callable[[Any], None]], None]) -> None:
        os.setpgrp()
        warnings.simplefilter("ignore")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some peers print from C.
        work(self._outbox.send)

    def __enter__(self) -> "_Child":
        self._process.start()
        self._outbox.close()
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(ProcessLookupError):  # With any processes that the job has started.
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()

    def receive(self, seconds: float = math.inf) -> Any:
        return (
            self._inbox.recv()
            if self._inbox.poll(None if math.isinf(seconds) else seconds)
            else None
        )
