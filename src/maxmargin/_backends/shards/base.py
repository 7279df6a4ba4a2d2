"""The seam between solvers and data: all that a solver asks of the rows is a sum over shards.

A shard owns some rows and the state that goes with each. Its answers can be added, and their size
doesn't depend on the number of rows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar

import numpy as np

from maxmargin._backends.shards.audit import Audit, audit
from maxmargin._problems.linear import Examples, Objective
from maxmargin._sums import Method, add_up, caller
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

P = ParamSpec("P")
R = TypeVar("R")

_LARGEST_SPARE_GRAM = 100_000
# A pass waits on memory, so each of its multiply-adds takes about as long as this many in cache.
_PASS_COST = 3


@dataclass(slots=True)
class Measure:
    """Sums over all rows, from which both objectives follow."""

    loss: float
    largest_shortfall: float  # only under a hard margin
    largest_margin: float
    dual_w: Floats
    gain: float  # this and the next are of the multipliers once they are balanced
    balanced_w: Floats

    def __add__(self, other: "Measure") -> "Measure":
        dual_w = self.dual_w + other.dual_w
        is_balanced = self.balanced_w is self.dual_w and other.balanced_w is other.dual_w
        return Measure(
            self.loss + other.loss,
            max(self.largest_shortfall, other.largest_shortfall),
            max(self.largest_margin, other.largest_margin),
            dual_w,
            self.gain + other.gain,
            dual_w if is_balanced else self.balanced_w + other.balanced_w,
        )


@dataclass(slots=True)
class Move:
    """Sums over the working rows after their targets have changed."""

    w_change: Floats
    curvature: Floats  # the band's Gram matrix (its lower triangle), or only its diagonal
    gap: float  # these rows' part of the duality gap
    drift: float  # squared changes in score since the rows were chosen
    n_working: int
    n_band: int
    n_crossed: int

    def __add__(self, other: "Move") -> "Move":
        return Move(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))


class Proximal(NamedTuple):
    """A proximal step on the dual: `target = memory * alpha + stiffness * shortfall`."""

    memory: float
    stiffness: float


class Sweep(NamedTuple):
    """What coordinate descent met on some rows."""

    imbalance: Floats | float  # the change in `sum(alpha * sign)`
    gap: float  # the rows' part of the duality gap
    worst: float  # the largest violation of the optimality conditions
    work: float  # in whole rows


class Shard(ABC):
    """Some rows, with their multipliers, each as `alpha / C`."""

    sample: "Shard"
    shortfalls: Floats  # as the last measure found them

    def __init__(self, objective: Objective, examples: Examples, threads: Threads) -> None:
        self.objective = objective
        self.examples = examples
        self.threads = threads
        self.n_working = len(examples)
        self.row_work = examples.row_work(objective.n_classes)
        self._has_moved = False
        self._gram, self._rows_in_gram = np.empty((0, 0)), math.inf

    @abstractmethod
    def flows(self) -> Floats:
        """Adopt the working rows' alphas. Return the multipliers summed by class and rival."""

    @abstractmethod
    def measure(self, coef: Floats, scales: Floats) -> Measure:
        """Score every row. `scales` balances the multipliers, by class and rival."""

    def stretched_losses(self, stretches: Floats, error: float) -> Floats:
        """Return the loss of the last measure's model times each factor, and a bound above it."""
        shortfalls, margin = self.shortfalls, self.objective.score_unit
        near = np.flatnonzero(shortfalls.reshape(len(shortfalls), -1).max(axis=1) > -2 * error)
        dual, achieved = self.examples.dual[near], margin - shortfalls[near]
        return np.array(
            [
                [dual.losses(top - t * achieved).sum() for t in stretches]
                for top in (margin, margin + 2 * error)
            ]
        )

    def audit(self, w: Floats, intercepts: Floats, scales: Floats) -> Audit:
        """Check a model, and the balanced multipliers, in extended precision."""
        dual_coef, will_scale = self._dual_coef(scales), self.objective.penalty.l1 > 0
        return audit(self.examples, w, intercepts, dual_coef, self.threads, will_scale)

    @abstractmethod
    def _dual_coef(self, scales: Floats) -> Floats:
        """Return every coefficient, exactly as `dual_point` would after `keep`."""

    @abstractmethod
    def keep(self, scales: Floats) -> None:
        """Remember the balanced multipliers as the best dual point."""

    @abstractmethod
    def dual_point(self) -> tuple[Array, Floats]:
        """Return the support and the signed multipliers of the best dual point."""

    @abstractmethod
    def begin(self, proximal: Proximal, threshold: float, whole_gram: bool) -> Move:
        """Start a proximal step from the last measure, on rows within `threshold` of the band."""

    @abstractmethod
    def set_direction(self, direction: Floats) -> Floats:
        """Fix the direction of the next move, and return `line_derivatives(1)`."""

    @abstractmethod
    def line_derivatives(self, length: float) -> Floats:
        """Return the change in the loss's slope after a step of `length`, and its curvature."""

    @abstractmethod
    def move(self, length: float) -> Move:
        """Take a step along the direction."""

    @abstractmethod
    def gram_product(self, vector: Floats) -> Floats:
        """Multiply by the band's Gram matrix."""

    @abstractmethod
    def unsettled(self, threshold: float) -> Indices:
        """List the rows whose alphas the last measure found within `threshold` of moving."""

    @abstractmethod
    def sweep(
        self,
        order: Indices,
        norms: Floats,
        coef: Floats,
        rate: float,
        threshold: float,
        gains: Floats,
    ) -> Sweep:
        """Do coordinate descent on the listed rows. `rate` is the intercept's."""

    def guess_alphas(self, coef: Floats, sigma: float) -> None:
        """Set each alpha from its shortfall under a sample's solution, and let the sample go."""
        raise NotImplementedError

    def ask_sample(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method of the shard that holds a sample of these rows."""
        return caller(method, arguments)(self.sample)

    def shed_gram(self) -> None:
        """Give up the band's Gram matrix if it is large. Many shards can't each afford one."""
        if self._gram.size > _LARGEST_SPARE_GRAM:
            self._gram, self._rows_in_gram = np.empty((0, 0)), math.inf
        if hasattr(self, "sample"):
            self.sample.shed_gram()

    def _should_rebuild_gram(self, n_band: int, n_crossed: int) -> bool:
        """Say whether to build the Gram matrix anew, and not update it by the rows that crossed."""
        self._rows_in_gram += n_crossed
        # Rows that have left leave rounding errors behind, so they must not come to dominate.
        if n_crossed < n_band and self._rows_in_gram <= 16 * n_band:
            return False
        self._rows_in_gram = n_band
        return True


class Shards(Protocol):
    """All the rows of a problem, wherever they live."""

    def sum(self, method: Method[P, R], *arguments: P.args, **_: P.kwargs) -> R:
        """Call a method of every shard, such as `Shard.measure`, and add up the answers."""


class Inner:
    """Shards that are reached through a method of some others, such as their samples."""

    def __init__(self, outer: Shards, way_in: Callable[..., Any]) -> None:
        self._outer, self._way_in = outer, way_in

    def sum(self, method: Method[P, R], *arguments: P.args, **_: P.kwargs) -> R:
        return self._outer.sum(self._way_in, method, *arguments)


class LocalShards:
    """Shards in this process, one for each thread."""

    def __init__(self, shards: Sequence[Shard], threads: Threads) -> None:
        self.shards = shards
        self._threads = threads

    def sum(self, method: Method[P, R], *arguments: P.args, **_: P.kwargs) -> R:
        call = caller(method, arguments)
        if len(self.shards) == 1:
            return call(self.shards[0])
        if self._threads.worth(_PASS_COST * self._work(method, arguments)) > 1:
            return add_up(self._threads.map(call, self.shards))
        return add_up(map(call, self.shards))

    def _work(self, method: Callable[..., Any], arguments: Sequence[Any]) -> float:
        shards = self.shards
        while method is Shard.ask_sample:
            method, *arguments = arguments
            shards = [shard.sample for shard in shards]
        first = shards[0]
        n_rows, n_working = sum(len(s.examples) for s in shards), sum(s.n_working for s in shards)
        if method in (Shard.measure, Shard.audit, Shard.begin, Shard.guess_alphas):
            return first.row_work * n_rows
        if method in (Shard.set_direction, Shard.move, Shard.gram_product):
            return first.row_work * n_working
        # The others read a few numbers for each row and class, and no features.
        is_of_band = method is Shard.line_derivatives
        return 2 * first.objective.n_classes * (n_working if is_of_band else n_rows)
