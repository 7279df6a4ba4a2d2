"""Polars' threads don't survive a fork, and a child that waits for them would wait for ever."""

import os
from contextlib import suppress
from pathlib import Path

_had_threads = _has_lost_threads = False


def require_polars_threads() -> None:
    if _has_lost_threads:
        raise RuntimeError(
            "This process was forked after Polars had started its threads, so reading a table "
            "would hang. Start workers with multiprocessing.get_context('spawn'), or fork before "
            "the first fit or prediction. Loading a model before the fork is safe."
        )


def _before_fork() -> None:
    global _had_threads
    for name in Path("/proc/self/task").glob("*/comm"):  # Only Linux forks by default.
        with suppress(OSError):  # A thread may end meanwhile.
            _had_threads = _had_threads or name.read_bytes() == b"polars-0\n"


def _after_fork() -> None:
    global _has_lost_threads
    _has_lost_threads = _had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
