"""Text for a terminal, and the display of a fit's progress."""

import math
import sys
import threading
import time
import unicodedata
from collections.abc import Callable
from typing import Any, Self

_SECONDS_BETWEEN_LINES = 1.0


def printable(text: object) -> str:
    """Spell out control characters, so that users' text can't steer the terminal."""
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in ("Cc", "Cs")
        else char
        for char in str(text)
    )


def share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}"


def amount(value: float) -> str:
    """Return a measurement to about four digits."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


class Progress:
    """Shows on stderr how far `n_runs` solver runs have come: a bar, or lines for a log."""

    def __init__(self, verbose: bool, n_runs: int, tol: float) -> None:
        self._verbose, self._tol = verbose, tol
        self._done, self._total_done = [0.0] * n_runs, 0.0
        self._bar: Any = None

    def __enter__(self) -> Self:
        if not self._verbose:
            return self
        self._lock = threading.Lock()
        self._last_line, self._unprinted = -math.inf, ""
        if sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.BarColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
            )
            self._task = self._bar.add_task("starting", total=len(self._done))
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()
        elif self._verbose and self._unprinted:
            print(self._unprinted, file=sys.stderr)

    def watcher(self, run: int, stage: str) -> Callable[[int, Any], None]:
        """Return the function to which one run reports its iterations and bounds."""

        def watch(n_iter: int, bounds: Any) -> None:
            if self._verbose:
                text = f"iteration {n_iter}: objective {bounds.primal:.8g}, gap {bounds.error:.2e}"
                self.update(run, self._share_done(bounds.error), f"{stage}, {text}")

        return watch

    def estimate(self, run: int, stage: str, gap: float) -> None:
        """Show how a run seems to stand between two checks, which may be minutes apart."""
        if self._verbose:
            self.update(run, self._share_done(gap), f"{stage}, gap about {gap:.0e}")

    def update(self, run: int, share_done: float, text: str) -> None:
        if not self._verbose:
            return
        if len(self._done) > 1:
            text = f"[{run + 1}/{len(self._done)}] {text}"
        with self._lock:
            self._total_done += share_done - self._done[run]
            self._done[run] = share_done
            if self._bar is not None:
                self._bar.update(self._task, completed=self._total_done, description=text)
            elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
                print(text, file=sys.stderr)
                self._last_line, self._unprinted = time.monotonic(), ""
            else:
                self._unprinted = text

    def _share_done(self, gap: float) -> float:
        """Gaps fall about geometrically, so progress is measured in digits."""
        if gap <= self._tol:
            return 1.0
        return math.log(gap) / math.log(self._tol) if gap < 1 else 0.0
