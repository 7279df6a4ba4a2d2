"""What a stage is, and what it is given: a turn at a list of problems, or a job on one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from maxmargin._backends.cuda.lockstep import lane_count, map_in_lockstep
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._solvers.budget import Budget, Outcome
from maxmargin._solvers.duals import Duals
from maxmargin._solvers.iteration import Solver, Watcher, iterate
from maxmargin._solvers.shape import Shape
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats

# Smaller problems spend most of their time in Python, where threads only get in each other's way.
_WORK_FOR_A_THREAD = 100_000
# Even a problem that is skipped takes about this long to join to the model.
_SECONDS_TO_SKIP = 2e-5


@dataclass(frozen=True)
class Run:
    """How a fit runs, whatever it solves."""

    budget: Budget
    seed: int
    verbose: bool


class Space(ABC):
    """The rows that a list of problems is on: as features, through a kernel, or on a cluster."""

    kernel: KernelMatrix
    has_free_intercept: bool
    cache_bytes: float
    zero_coef: Floats | None = None  # the weights of a constant model

    @abstractmethod
    def shape(self, duals: Duals) -> Shape: ...

    @abstractmethod
    def checked(self, job: "Job") -> Solution:
        """Return the job's start with its proof, and take no step."""

    def takes_turns(self, turn: "Turn") -> bool:
        """Say whether the problems share something that only one may use at a time."""
        return False


@dataclass
class Caches:
    """What stages keep from one problem to the next, and along a path from one list to the next."""

    is_on_path: bool = False
    tiles: dict[tuple[int, int], Floats] = field(default_factory=dict)
    shared_kernel: KernelMatrix | None = None
    problems: dict[int, Any] = field(default_factory=dict)  # each kernel problem, with its answer
    rotation: Any = None


class Turn(NamedTuple):
    """A stage's turn at the `chosen` problems. It adds what it finds to `solutions`."""

    stage: str
    allowance: float  # seconds for each problem, after which it should hand that on
    caches: Caches
    space: Any
    duals: Duals
    shape: Shape
    solutions: Solutions
    chosen: Array
    run: Run
    threads: Threads
    progress: Progress
    solve: Callable[..., Solutions]  # the driver, for a stage that restates its problem

    def each(self, solve: Callable[["Job"], Solution | None], in_lockstep: bool = False) -> None:
        """Solve the problems one by one, or side by side if that keeps the threads busy."""
        solutions, budget = self.solutions, self.run.budget
        is_untouched = not solutions.n_iter

        def attempt(k: int, threads: Threads) -> None:
            own = budget.after(int(solutions.figures["n_iter"][k]))
            watch = self.progress.watcher(k, self.stage)
            if found := solve(Job(self, k, self.duals[k], solutions.start(k), own, threads, watch)):
                solutions.add(k, found)

        work = 0.0 if self.space.takes_turns(self) else self.shape.pass_work
        n_lanes = lane_count(self.shape.n_multipliers) if in_lockstep else 0
        side_by_side(
            attempt, self.chosen.tolist(), budget, self.threads, work, is_untouched, n_lanes
        )


class Job(NamedTuple):
    """One problem's part of a turn."""

    turn: Turn
    k: int
    dual: Any
    start: Start | None
    budget: Budget
    threads: Threads
    watch: Watcher

    def iterate(self, solver: Solver, budget: Budget, watch: Watcher | None = None) -> Outcome:
        return iterate(solver, budget, self.threads, watch or self.watch, self.turn.allowance)


class Stage(NamedTuple):
    name: str
    takes: Callable[[Shape], bool]  # what its mathematics allows: never a size, or a user's limit
    cost: Callable[[Shape], float]  # forecast seconds for each problem
    advance: Callable[[Turn], None]
    may_crawl: bool = False  # on problems that it takes, so that another must stand behind it
    needs_rows: bool = False  # on the host


def one_by_one(solve: Callable[[Job], Solution | None]) -> Callable[[Turn], None]:
    return lambda turn: turn.each(solve)


def side_by_side(
    attempt: Callable[[int, Threads], None], chosen: list[int], budget: Budget, threads: Threads,
    work: float, must_begin: bool = True, n_lanes: int = 0,
) -> None:  # fmt: skip
    """Attempt each problem while there is time. `work` is the size of one pass over one of them."""
    is_in_turn = len(chosen) < max(2, threads.count) or work < _WORK_FOR_A_THREAD
    is_in_turn = len(chosen) < 2 if n_lanes else is_in_turn

    has_time = True

    def attempt_in_time(place: int) -> None:
        nonlocal has_time
        has_time = has_time and budget.seconds_left >= (len(chosen) - place) * _SECONDS_TO_SKIP
        if has_time or (must_begin and not place):
            own = Threads() if n_lanes else threads.alone()  # Each has a deadline of its own.
            attempt(chosen[place], threads if is_in_turn else own)

    if n_lanes:
        map_in_lockstep(attempt_in_time, range(len(chosen)), threads, n_lanes)
    else:
        (threads.alone() if is_in_turn else threads).map(attempt_in_time, range(len(chosen)))
