"""What is known of each problem of a list. It is kept by column, since there may be millions."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from maxmargin._backends.cpu.proof import FIGURES
from maxmargin._proof.bounds import Bounds
from maxmargin._solvers.budget import Outcome, Stop
from maxmargin._solvers.solution import Solution, Start
from maxmargin._types import Array, Floats

_NO_ROWS, _NO_COEFS = np.empty(0, np.uint32), np.empty(0)
_UNKNOWN = np.array([(np.nan, np.nan, np.nan, 0, 0, 0, np.inf, 0, 0, 0, Stop.OVERRAN)], FIGURES)


class Solutions:
    """Each list has an entry for each problem, which is as in `Solution`."""

    def __init__(self, count: int, n_classes: int = 1) -> None:
        """`n_classes` are those of a joint loss."""
        self.figures = _UNKNOWN.repeat(count)
        self.supports: list[Array] = [_NO_ROWS] * count
        self.dual_coefs = [_NO_COEFS] * count
        self.coefs: list[Floats | None] = [None] * count
        self.intercepts = np.zeros(count if n_classes == 1 else (count, n_classes))
        self.is_begun = np.zeros(count, bool)
        self.checks: list[Floats] = []  # rows of seconds, primal, dual and the problem's number
        self.stages: dict[str, None] = {}  # the names of those that ran, in order
        self._latest: dict[int, Start] = {}  # where it tells more than the lists do

    @classmethod
    def of(cls, starts: Sequence[Start], *stages: str) -> "Solutions":
        """Take solutions as they are, and other starts as yet unchecked."""
        solutions = cls(len(starts), np.size(starts[0].intercept))
        solutions.stages = dict.fromkeys(stages)
        for k, start in enumerate(starts):
            if isinstance(start, Solution):
                solutions.add(k, start)
            else:
                solutions._put(k, start)
        return solutions

    @classmethod
    def joined(cls, parts: Sequence["Solutions"]) -> "Solutions":
        """Put finished lists end to end, without their histories."""
        whole = cls(0)
        for name in ("figures", "intercepts", "is_begun"):
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
        for part in parts:
            whole.supports += part.supports
            whole.dual_coefs += part.dual_coefs
            whole.coefs += part.coefs
            whole.stages |= part.stages
        return whole

    def __len__(self) -> int:
        return len(self.figures)

    def __getitem__(self, part: slice) -> "Solutions":
        """Return some of the models and their figures, in lists of their own."""
        own = Solutions.__new__(Solutions)
        vars(own).update(vars(self))
        own.figures, own.intercepts = self.figures[part].copy(), self.intercepts[part].copy()
        own.supports, own.dual_coefs = self.supports[part], self.dual_coefs[part]
        own.coefs, own.is_begun = self.coefs[part], self.is_begun[part].copy()
        return own

    def widened(self, n_features: int) -> "Solutions":
        """As `restarted`, for problems with more features, which start with no weight."""
        own = self.restarted()
        own._latest = {}  # noqa: SLF001
        own.coefs = [np.append(w, np.zeros(n_features))[:n_features] for w in own.coefs]  # type: ignore[arg-type]
        return own

    def restarted(self) -> "Solutions":
        """Return the same models, as starts for other problems."""
        own = self[:]
        own.figures, own.checks, own.stages = _UNKNOWN.repeat(len(self)), [], {}
        return own

    def times(self, factors: Floats) -> "Solutions":
        """Return models whose scores are larger by these factors."""
        own, each = self[:], factors.tolist()
        own.dual_coefs = [factor * c for factor, c in zip(each, self.dual_coefs, strict=True)]
        own.coefs = [c if c is None else f * c for f, c in zip(each, self.coefs, strict=True)]
        own.intercepts *= factors
        for name in ("norm", "margin"):
            own.figures[name] *= factors
        return own

    @property
    def are_proven(self) -> bool:
        return set(self.figures["stop"].tolist()) == {Stop.CONVERGED}

    @property
    def n_iter(self) -> int:
        return sum(self.figures["n_iter"].tolist())

    @property
    def is_zero(self) -> Array:
        """Mark the problems whose optimum is 0, to within rounding."""
        figures = self.figures
        return np.maximum(np.abs(figures["primal"]), np.abs(figures["dual"])) <= figures["zero"]

    def bounds(self, k: int) -> Bounds:
        return Bounds._make(self.figures[k].item()[: len(Bounds._fields)])

    def start(self, k: int) -> Start | None:
        """Return where the next stage should go on from."""
        return (self._latest.get(k) or self._kept(k)) if self.is_begun[k] else None

    def _kept(self, k: int) -> Start:
        return Start(
            support=self.supports[k], dual_coef=self.dual_coefs[k], coef=self.coefs[k],
            intercept=self.intercepts[k].copy(),
        )  # fmt: skip

    def solution(self, k: int) -> Solution:
        *_, norm, margin, n_iter, stop = self.figures[k].item()
        history = [(s, p, d) for own in self.checks for s, p, d, j in own.tolist() if j == k]
        return Solution(
            support=self.supports[k], dual_coef=self.dual_coefs[k], coef=self.coefs[k],
            intercept=self.intercepts[k], norm=norm, margin=margin,
            outcome=Outcome(self.bounds(k), Stop(stop), n_iter, history),
        )  # fmt: skip

    def entries(self, chosen: Iterable[int]) -> tuple[Array, Array, Floats]:
        """Return the position in `chosen`, the row and the value of their coefficients."""
        supports = [self.supports[k] for k in chosen]
        values = np.concatenate([self.dual_coefs[k] for k in chosen])
        owners = np.arange(len(supports), dtype=np.int32).repeat(list(map(len, supports)))
        return owners, np.concatenate(supports), values

    def add(self, k: int, found: Solution) -> None:
        """Count a run. Its model is kept if it is proven, or else the best so far."""
        (bounds, stop, n_iter, history), old = found.outcome, self.bounds(k)
        n_iter += self.figures["n_iter"][k]
        if stop is Stop.CONVERGED or not old.is_better_than(bounds):
            self._put(k, found)
            self.figures[k] = *bounds, bounds.error, found.norm, found.margin, n_iter, stop
        else:
            self.figures["n_iter"][k], self.figures["stop"][k] = n_iter, stop
        self._latest[k] = found
        if history:
            self.checks.append(np.array([(*check, k) for check in history]))

    def add_all(
        self, chosen: Array, figures: Array, entries: tuple[Array, Array, Floats],
        coefs: Floats | None, intercepts: Floats, seconds: float,
    ) -> None:  # fmt: skip
        """As `add`, for many. `entries` are where each support starts, the rows and values."""
        figures["n_iter"] += self.figures["n_iter"][chosen]
        contested = chosen[(self.figures["error"][chosen] < np.inf) > figures["stop"]].tolist()
        rivals = [(k, self._kept(k), self.bounds(k), self.figures[k].copy()) for k in contested]
        self.figures.put(chosen, figures)
        self.intercepts[chosen], self.is_begun[chosen] = intercepts, True
        (starts, rows, values), numbers = entries, chosen.tolist()
        for k, (start, stop) in zip(numbers, pairwise(starts.tolist()), strict=True):
            self.supports[k], self.dual_coefs[k] = rows[start:stop], values[start:stop]
        for k, coef in () if coefs is None else zip(numbers, coefs, strict=True):
            self.coefs[k] = coef
        for k in numbers if self._latest else ():
            self._latest.pop(k, None)
        for k, model, bounds, own in rivals:
            if math.isnan(self.figures["primal"][k]) or bounds.is_better_than(self.bounds(k)):
                own["n_iter"], own["stop"] = self.figures[k].item()[-2:]
                self._latest[k], self.figures[k] = self._kept(k), own
                self._put(k, model)
        checks = np.empty((len(chosen), 4))
        checks[:, 0], checks[:, 3] = seconds, chosen
        checks[:, 1], checks[:, 2] = figures["primal"], figures["dual"]
        self.checks.append(checks.compress(figures["error"] < np.inf, axis=0))

    def _put(self, k: int, start: Start) -> None:
        self.supports[k], self.dual_coefs[k] = start.support, start.dual_coef
        self.coefs[k], self.intercepts[k], self.is_begun[k] = start.coef, start.intercept, True
