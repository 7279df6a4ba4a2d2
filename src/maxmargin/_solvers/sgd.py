"""Stochastic, mini-batch and full-batch subgradient descent on the primal.

A batch of m of the n rows steps down the gradient of its share of the objective:

    m/n * 1/2 |w|^2  +  sum over the batch of cost * loss

The running mean of each row's slope is a point in the dual's box, which gives `fit` its gap.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxmargin._backends.cpu import joint
from maxmargin._backends.cpu import sgd as compiled
from maxmargin._backends.cpu.order import shuffle
from maxmargin._problems.dual import JointDual
from maxmargin._problems.linear import Examples, Objective
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.budget import Budget
from maxmargin._solvers.iteration import Solver, Watcher, iterate
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.workspace import Workspace, solution_of
from maxmargin._threads import Threads
from maxmargin._types import Floats

# The first automatic step moves a typical row's score by this many margins.
_FIRST_STEP = 1.0
# Rows can't be shuffled across chunks, and a stream's order would drag large steps along with it.
_FIRST_STEP_IN_CHUNKS = 0.1
# The automatic rate starts to fall after about this many rows.
_WARM_ROWS = 1000.0
# The intercept moves as the weight of a feature with this share of a row's squared norm.
_INTERCEPT_SHARE = 0.1


@dataclass(frozen=True)
class Descent:
    """How to step. None is the automatic rate, and the full batch."""

    rate: float | None
    batch_size: int | None
    average: bool
    seed: int = 0


@dataclass(frozen=True)
class Trajectory:
    """All that is needed to go on descending."""

    iterate: Floats
    average: Floats
    total_weight: float = 0.0
    n_visits: float = 0.0

    @classmethod
    def start(cls, objective: Objective) -> "Trajectory":
        return cls(np.zeros(objective.shape), np.zeros(objective.shape))

    def model(self, descent: Descent) -> Floats:
        return self.average if descent.average else self.iterate


@dataclass(frozen=True)
class Stream:
    """What is known of all the rows, of which the examples at hand may be a few."""

    n_rows: float
    cost: float  # the mean
    squared_norm: float


class Stepper:
    """Takes epochs of steps on some examples."""

    def __init__(
        self, objective: Objective, examples: Examples, stream: Stream, descent: Descent,
        trajectory: Trajectory, threads: Threads,
    ) -> None:  # fmt: skip
        self._objective, self._examples, self._threads = objective, examples, threads
        self._descent, box, k = descent, objective.box, objective.n_classes
        dual, margin = examples.dual, objective.score_unit
        self._loss = objective.limits if objective.joint_loss else compiled.Hinge(margin, *box)
        batch_size = max(1, min(descent.batch_size or len(examples), len(examples)))
        squared_norm = stream.squared_norm or 1.0
        intercept_factor = 1.0 if descent.rate else _INTERCEPT_SHARE * squared_norm
        is_unstable = box.limit == math.inf and not descent.rate
        self._schedule = compiled.Schedule(
            batch_size=int(batch_size),
            intercept_factor=intercept_factor * objective.has_intercept,
            row_share=1 / stream.n_rows,
            smoothing=box.smoothing if is_unstable else 0.0,
        )
        first_step = _FIRST_STEP if len(examples) >= stream.n_rows else _FIRST_STEP_IN_CHUNKS
        self._first_rate = first_step * margin / (stream.cost * squared_norm)
        norms = examples.matrix.squared_norms(dual.points) if is_unstable else np.empty(0)
        self.alphas = np.zeros((len(examples), k))
        labels = dual.labels if isinstance(dual, JointDual) else dual.signs
        self._data = compiled.Visited(dual.points, labels, dual.costs, norms, self.alphas)
        self._workspace = (
            np.empty((batch_size, k)),
            np.empty(batch_size, np.bool_),
            joint.scratch(k),
        )
        self._order = np.arange(len(examples), dtype=np.uint32)
        self._rng = np.random.default_rng([descent.seed, int(trajectory.n_visits)])
        self._n_epochs = 0
        self.objective_at_zero = stream.n_rows * stream.cost * margin

        direction, debt = trajectory.iterate.copy(), -trajectory.total_weight * trajectory.average
        intercepts, sums = direction[-1:].flatten(), -debt[-1:].flatten()
        direction[-1] = debt[-1] = 0.0
        self._at = compiled.Iterate(
            direction, debt, direction.ravel(), debt.ravel(), intercepts, sums
        )
        self._progress = compiled.Progress(1.0, 0.0, trajectory.total_weight, trajectory.n_visits)

    def epoch(self) -> None:
        order, batch_size = self._order, self._schedule.batch_size
        if batch_size < len(order):
            shuffle(order, int(self._rng.integers(2**63)))
        self._n_epochs += 1
        novelty = 3 / (self._n_epochs + 2)  # Weighs epochs about as the iterates are weighed.
        batch_work = 4 * batch_size * self._examples.matrix.row_size * self._objective.n_classes
        rates = self._rates(math.ceil(len(order) / batch_size))
        for part in self._threads.paced(len(rates), batch_work):
            progress = compiled.descend(
                self._examples.matrix.rows, self._loss, self._data,
                order[part.start * batch_size : part.stop * batch_size], rates[part],
                self._schedule, self._at, self._progress, novelty, *self._workspace,
            )  # fmt: skip
            self._progress = compiled.Progress(*progress)

    def _rates(self, n_steps: int) -> Floats:
        """Fall as a square root at first, and in the end as `1 / t`, as strong convexity allows."""
        if self._descent.rate:
            return np.full(n_steps, self._descent.rate)
        batch_size = self._schedule.batch_size
        n_visits = self._progress.n_visits + batch_size * np.arange(1.0, n_steps + 1)
        noise = np.sqrt(batch_size + batch_size / _WARM_ROWS * n_visits)
        return self._first_rate / (noise + self._first_rate * self._schedule.row_share * n_visits)

    def trajectory(self) -> Trajectory:
        """Return where the descent stands, or raise an error if it has left all bounds."""
        at, (scale, mass, total_weight, n_visits) = self._at, self._progress
        with np.errstate(all="ignore"):
            iterate, total = scale * at.direction, mass * at.direction - at.debt
            iterate[-1:], total[-1:] = at.intercepts, at.intercept_sums
            size = self._objective.regulariser(iterate) if np.isfinite(total).all() else math.inf
        if not size < 1e12 * self.objective_at_zero:  # The optimum's is below that objective.
            raise self.divergence()
        return Trajectory(iterate, total / (total_weight or 1), total_weight, n_visits)

    def divergence(self) -> ValueError:
        return ValueError(
            f"Gradient descent diverged with learning_rate={self._descent.rate or 'auto'!r}. "
            "Lower the learning rate or leave it automatic, and scale the features."
        )


class GradientDescent(Solver):
    """A stepper under the driver, with a certificate."""

    patience = 15

    def __init__(self, stepper: Stepper, space: Workspace, descent: Descent) -> None:
        self._stepper, self._space, self._descent = stepper, space, descent
        self.max_iter = min(max(1000, 20_000_000 // len(space.examples)), 20_000)
        self._n_epochs = self._next_check = 0
        self._objectives: list[float] = []

    def advance(self) -> bool:
        self._stepper.epoch()
        self._n_epochs += 1
        return self._n_epochs >= self._next_check

    def certify(self) -> Bounds:
        space, descent = self._space, self._descent
        self._next_check = math.ceil(1.25 * self._n_epochs)
        self.trajectory = self._stepper.trajectory()
        coef = self.trajectory.model(descent)
        space.alphas[...] = self._stepper.alphas.reshape(space.alphas.shape)
        if descent.rate and not descent.average:
            space.checker.forget_model()  # In plain descent, the last step stands.
        primal = space.objective.regulariser(coef) + space.checker.check(coef).loss
        self._objectives.append(primal)
        recent = self._objectives[-4:]
        is_rising = len(recent) == 4 and recent == sorted(recent)
        if is_rising and primal > 1e3 * max(self._stepper.objective_at_zero, min(self._objectives)):
            raise self._stepper.divergence()
        return space.checker.bounds


def descend(
    objective: Objective, examples: Examples, stream: Stream, descent: Descent, budget: Budget,
    threads: Threads, watch: Watcher,
) -> tuple[Solution, Trajectory]:  # fmt: skip
    """Minimise `objective` on `examples`, from zero."""
    space = Workspace(objective, examples, budget.tol, threads)
    stepper = Stepper(objective, examples, stream, descent, Trajectory.start(objective), threads)
    solver = GradientDescent(stepper, space, descent)
    outcome = iterate(solver, budget, threads, watch)
    solution = solution_of(objective, space.checker.coef, outcome, space.dual_point())
    return solution, solver.trajectory
