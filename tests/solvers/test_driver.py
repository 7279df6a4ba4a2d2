from itertools import cycle

from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.budget import Budget, Stop
from maxmargin._solvers.iteration import Solver, iterate
from maxmargin._threads import Threads


class Wanderer(Solver):
    """In turn, its dual rises and its gap narrows, but it gets nowhere."""

    max_iter, patience = 1000, 5

    def __init__(self):
        self._bounds = cycle([Bounds(100, 2), Bounds(10, 1)])

    def advance(self):
        return True

    def certify(self):
        return next(self._bounds)


def test_going_round_in_circles_is_a_stall():
    outcome = iterate(Wanderer(), Budget(1e-4), Threads())
    assert (outcome.stop, outcome.n_iter) == (Stop.STALLED, 7)
