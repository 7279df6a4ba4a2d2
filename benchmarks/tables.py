"""Prints Markdown, a row at a time, since a suite takes minutes."""

import statistics
from collections.abc import Sequence
from importlib.util import find_spec

from benchmarks.timing import Timed


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def times(ratio: float, at_least: bool = False) -> str:
    return ("over " if at_least else "") + (f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x")


def speedup(ours: Timed, peer: Timed) -> str:
    return times(peer.seconds / ours.seconds, peer.was_capped)


def mean_speedup(pairs: Sequence[tuple[Timed, Timed]]) -> str:
    """Return the geometric mean of the ratios, in which a capped peer counts as its cap."""
    if not pairs:
        return "not measured"
    mean = statistics.geometric_mean(peer.seconds / ours.seconds for ours, peer in pairs)
    return times(mean, any(peer.was_capped for _, peer in pairs))


def percent(share: float) -> str:
    return (
        f"{share:,.0%}" if share >= 0.095 else f"{share:.1%}" if share >= 1e-3 else f"{share:.0e}"
    )


def cell(run: Timed) -> str:
    """Show a run's time, and then its distance from the optimum."""
    return str(run) if run.was_capped else f"{run}, {percent(run.result)}"


def is_installed(module: str) -> bool:
    return find_spec(module) is not None
