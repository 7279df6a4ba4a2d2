"""The rules of a fair race: each peer at its best, and maxmargin at least as accurate."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from benchmarks import tables
from benchmarks.timing import Timed, alternating, timed

DEFAULT_TOL = 1e-4
# A peer has arrived if it ends this near the optimum.
NEAR = 1e-3
# The optimum is bounded from below by the recomputed dual objective of our fit to this `tol`.
TIGHT = 1e-8

# A fit, and the way to read its distance from the optimum from what it returns.
Attempt = tuple[Callable[[], object], Callable[[object], float]]


def as_accurate(
    peer: Callable[[], Timed], first: Timed, error: float | None, ours: Callable[[float], Timed]
) -> tuple[Timed, Timed]:
    """Alternate a peer with our fit to its `error`, or to our default `tol` if that is tighter.

    `first` is a run of the peer. Returns our best run, and its.
    """
    tol = DEFAULT_TOL if error is None else min(DEFAULT_TOL, max(error, TIGHT))
    theirs, own = alternating(peer, partial(ours, tol), first=first)
    return own, theirs


@dataclass(frozen=True)
class Race:
    defaults: dict[str, Timed]  # of each side that ran
    winner: str | None  # the peer that was the first to arrive
    final: tuple[Timed, Timed] | None  # ours and the winner's


def race(
    ours: Callable[[float], Attempt],
    peers: Mapping[str, Iterable[Attempt]],
    cap: float,
    near: float = NEAR,
) -> Race:
    """Each peer offers its defaults, and then ever tighter settings, until it arrives."""

    def our_side(tol: float) -> Timed:
        fit, excess = ours(tol)
        return timed(fit, excess, warm_up=fit)

    defaults, arrivals = {"maxmargin": our_side(DEFAULT_TOL)}, []
    for name, attempts in peers.items():
        for fit, excess in attempts:
            # There is no need to wait for longer than the quickest peer so far has taken.
            to_beat = min([cap, *(run.seconds for run, *_ in arrivals)])
            run = timed(fit, excess, to_beat if name in defaults else cap)
            defaults.setdefault(name, run)
            if has_arrived := not run.was_capped and run.result <= near:
                arrivals.append((run, name, partial(timed, fit, excess, cap)))
            if has_arrived or run.was_capped:
                break
    if not arrivals:
        return Race(defaults, None, None)
    first, winner, side = min(arrivals, key=lambda arrival: arrival[0].seconds)
    return Race(defaults, winner, as_accurate(side, first, first.result, our_side))


def report(races: Iterator[tuple[str, Race]], peers: Iterable[str]) -> None:
    """Print each side at its defaults, and then the race to the optimum."""
    sides, finished = ["maxmargin", *peers], {}
    tables.header("at the defaults", *sides, "not within 0.1%")
    for name, result in races:
        runs, finished[name] = result.defaults, result
        short = [side for side, run in runs.items() if run.was_capped or run.result > NEAR]
        cells = (tables.cell(runs[side]) if side in runs else "not run" for side in sides)
        tables.row(name, *cells, ", ".join(short))
    tables.header("to within 0.1%", "quickest peer", "its run", "maxmargin, as accurate", "ratio")
    for name, result in finished.items():
        if result.final:
            cells = map(tables.cell, reversed(result.final))
            tables.row(name, result.winner, *cells, tables.speedup(*result.final))
        else:
            tables.row(name, "none arrives", "", "", "")
    finals = [result.final for result in finished.values() if result.final]
    print(f"\nGeometric mean, where a peer arrives: {tables.mean_speedup(finals)}.")
