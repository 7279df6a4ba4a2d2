"""How a fit runs, whatever it solves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from maxmargin._backends.cuda.lockstep import map_in_lockstep
from maxmargin._model import HISTORY, Proof
from maxmargin._solvers.driver import Budget, Outcome, Stop, Watcher
from maxmargin._terminal import Progress
from maxmargin._threads import Threads

Result = TypeVar("Result")

# Smaller problems spend most of their time in Python, where threads only get in each other's way.
_WORK_FOR_A_THREAD = 100_000
# Even a subproblem that is skipped takes about this long to join to the model.
_SECONDS_TO_SKIP = 2e-5


@dataclass(frozen=True)
class Run:
    budget: Budget
    seed: int
    verbose: bool

    def solve_each(
        self, solve: Callable[[int, Threads, Watcher], Result], skip: Callable[[int], Result],
        count: int, threads: Threads, work: float,
        at_once: Callable[[Progress], dict[int, Result]] | None = None, in_lockstep: bool = False,
    ) -> list[Result]:  # fmt: skip
        """Solve `count` problems: side by side if that keeps the threads busy, else one by one.

        `skip` stands in once the time is up. `work` is the size of one pass over one problem.
        `at_once` comes first, and `solve` gets only the problems that it leaves.
        On a device, problems go `in_lockstep`.
        """
        with Progress(self.verbose, count, self.budget.tol) as progress:
            results = at_once(progress) if at_once else {}
            left = [k for k in range(count) if k not in results]
            is_in_turn = len(left) < max(2, threads.count) or work < _WORK_FOR_A_THREAD
            is_in_turn = len(left) < 2 if in_lockstep else is_in_turn

            def answer(k: int) -> Result:
                if k > 0 and self.budget.seconds_left < (count - k) * _SECONDS_TO_SKIP:
                    return skip(k)
                return solve(k, threads if is_in_turn else threads.alone(), progress.watcher(k))

            if in_lockstep:
                answers = map_in_lockstep(answer, left, threads)
            else:
                answers = list(map(answer, left)) if is_in_turn else threads.map(answer, left)
            results.update(zip(left, answers, strict=True))
        return [results[k] for k in range(count)]


def proof_of(outcomes: Sequence[Outcome], *, counts_each: bool = False) -> Proof:
    """Sum up a fit's runs. `counts_each` keeps each one's iterations, and not only the most."""
    n_iters = [outcome.n_iter for outcome in outcomes]
    checks = [(*check, k) for k, outcome in enumerate(outcomes) for check in outcome.history]
    return Proof(
        objective=float(sum(outcome.bounds.primal for outcome in outcomes)),
        gap=float(np.array([outcome.bounds.gap for outcome in outcomes]).max()),
        converged=all(outcome.stop is Stop.CONVERGED for outcome in outcomes),
        n_iter=np.array(n_iters) if counts_each else max(n_iters),
        history=np.array(checks, dtype=HISTORY),
    )
