"""A kernel fit: the client solves each working set, and the workers keep their rows' gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maxmargin._backends.cpu.kernel import Lazy
from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._backends.iterates.gradients import Range
from maxmargin._backends.iterates.host import Iterate
from maxmargin._fitting.cluster.kernel_part import KernelPart, Report, Request, Update
from maxmargin._fitting.cluster.rows import ClusterRows
from maxmargin._kernels import Kernel
from maxmargin._kernels.matrix import panels
from maxmargin._kernels.remote import Remote
from maxmargin._problems.kernel import Problem
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices

_CANDIDATES = 1000  # from each worker, for each way to move
# A request should take a worker about this many multiply-adds, so that Ctrl-C is soon heard.
_WORK_PER_REQUEST, _FEWEST_COLUMNS = 5e8, 2048
_NONE = np.empty(0, np.uint32)


class ClusterKernel(Remote):
    place = "cluster"

    def __init__(self, kernel: Kernel, X: ClusterRows, used: Array) -> None:
        sizes, longest_row, row_size = X.as_points(kernel.formula)
        super().__init__(kernel, X, sizes, sizes, longest_row, used)
        self.rows, self.cost = X, 0.3 + row_size / 100

    def working_block(self, members: Indices, dtype: Any, threads: Threads) -> Array | Lazy:
        everyone = np.arange(len(members), dtype=np.uint32)
        return self._here(members, members).working_block(everyone, dtype, threads)

    def product(
        self, rows: Indices, columns: Indices, coefs: Floats, dtype: Any, threads: Threads
    ) -> Floats:
        X, (points, places) = self.rows, np.unique(rows, return_inverse=True)
        out, wanted = np.zeros(len(points)), None if len(points) == len(X) else points
        width = _WORK_PER_REQUEST * X.cluster.n_workers / (len(X) * self.cost)
        for part in panels(len(columns), max(_FEWEST_COLUMNS, int(width))):
            threads.checkpoint()
            terms = self.formula, wanted, X[columns[part]], coefs[part], dtype
            out += np.concatenate(X.each(KernelPart.product, *terms))
        return out[places]

    def iterate(self, *arguments: Any) -> "ClusterIterate":
        return ClusterIterate(self, *arguments)


class ClusterIterate(Iterate):
    """The client has every coefficient. Between checks, it has only the candidates' gradients."""

    holds_all = False

    def __init__(
        self, kernel: ClusterKernel, problem: Problem, coefs: Floats, overshoot: float,
        threads: Threads,
    ) -> None:  # fmt: skip
        super().__init__(problem, coefs, overshoot, threads)
        self._kernel, self._rows = kernel, kernel.rows
        self._report: Report | None = None  # The workers have yet to be sent the last scores.
        self._scores, self._n_placings = np.zeros(len(coefs)), -1
        self._shrinks: list[tuple[float, Indices]] = []
        self._last = _NONE

    @property
    def n_active(self) -> int:
        return self._report.n_active if self._report else len(self.dual)

    @property
    def pool(self) -> Indices:
        if self._report is None:
            self._ask(None)
        return self.active

    def set_scores(self, scores: Floats) -> None:
        super().set_scores(scores)
        self._scores, self._report, self._shrinks = scores, None, []

    def shrink(self, threshold: float, kept: Indices) -> None:
        self._shrinks.append((threshold, kept))

    def ranges(self) -> list[Range]:
        return self._report.ranges if self._report else super().ranges()

    def gap(self) -> float:
        return self._report.gap if self._report else super().gap()

    def objective(self) -> float:
        return self._report.objective if self._report else super().objective()

    def adopt(
        self, members: Indices, own: Multipliers, dtype: Any, pool: Indices | None = None
    ) -> float:
        is_changed, self._last = own.coefs != self.state.coefs[members], members
        changed, coefs = members[is_changed], own.coefs[is_changed]
        rows = self._rows[self.dual.points[changed]] if len(changed) else None
        self._ask(Update(changed, coefs, self.move(changed, coefs), rows, dtype))
        return self.n_active * len(changed) * self._kernel.cost

    def pool_with(self, members: Indices) -> None:
        self._last = members
        self._ask(None)

    def neighbourhoods(self, size: int) -> list[Indices]:
        movers, violations = self.movers(self.pool)
        if len(movers):
            worst = self.dual.points[movers[[violations.argmax()]]]
            self._last = _NONE
            self._ask(None, size, self._rows[worst])
        return [self.active]

    def _ask(self, update: Update | None, count: int = _CANDIDATES, near: Any = None) -> None:
        cluster = self._rows.cluster

        def ask() -> Any:
            is_begun = self._report is not None and self._n_placings == cluster.n_placings
            if not is_begun:
                self._begin(has_moved=self._report is not None or update is not None)
            own = update if is_begun else None
            return cluster.sum(
                KernelPart.answer, Request(self.levels, self._shrinks, own, self._last, count, near)
            )

        self._report, self._shrinks = self._rows.complete(ask), []
        found = self._report.candidates
        self.state.gradient[found.members], self.active = found.gradient, np.unique(found.members)
        self._rows.keep_at_hand(self.dual.points[found.members], found.rows)

    def _begin(self, has_moved: bool) -> None:
        """Send each part its multipliers. If a worker was lost, their scores are found afresh."""
        dual, coefs, rows = self.dual, self.state.coefs, self._rows
        if has_moved:
            support = self._everyone[coefs != 0]
            terms = support, coefs[support], np.float64, self._threads
            self._scores = self._problem.score_changes(self._everyone, *terms)
        homes = rows.starts.searchsorted(dual.points, side="right") - 1
        order = homes.argsort(kind="stable")
        ends = np.bincount(homes, minlength=len(rows.keys)).cumsum()
        shares: dict[Any, Sequence[Any]] = {
            key: (
                self._kernel.formula,
                own,
                dual[own],
                coefs[own],
                self._scores[own],
                self._overshoot,
                len(own) / len(dual),
            )
            for key, own in zip(
                rows.keys, np.split(order.astype(np.uint32), ends[:-1]), strict=True
            )
        }
        rows.cluster.tell(KernelPart.begin, shares)
        self._n_placings = rows.cluster.n_placings
