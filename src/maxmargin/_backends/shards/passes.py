"""The passes over X that Newton's method makes for a `Dual`. All else is a few numbers a row."""

from typing import TYPE_CHECKING

from maxmargin._backends.cpu import binary, rows
from maxmargin._backends.cpu.binary import State, Working
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices

if TYPE_CHECKING:
    from maxmargin._backends.cuda.linear import DeviceMatrix


class Passes:
    """Each method is the compiled loop of its name. A row reads as `[x, 1]`."""

    def __init__(self, matrix: Matrix, state: State, threads: Threads) -> None:
        self._matrix, self._state, self._threads = matrix, state, threads

    def measure(self, coef: Floats, dual_ws: Floats) -> None:
        binary.measure(self._matrix.rows, self._state, coef, dual_ws)

    def set_direction(self, working: Working, direction: Floats) -> None:
        binary.set_direction(self._matrix.rows, self._state, working, direction)

    def move(
        self, working: Working, limit: float, length: float, fresh: bool, dual_w: Floats
    ) -> tuple[int, int]:
        return binary.move(self._matrix.rows, self._state, working, limit, length, fresh, dual_w)

    def add_gram(self, band: Indices, weights: Floats, gram: Floats) -> None:
        self._matrix.add_gram(band, weights, gram, self._threads)

    def add_gram_diagonal(self, band: Indices, weights: Floats, diagonal: Floats) -> None:
        rows.add_gram_diagonal(self._matrix.rows, band, weights, diagonal)

    def add_gram_product(self, band: Indices, weights: Floats, vector: Floats, out: Floats) -> None:
        rows.add_gram_product(self._matrix.rows, band, weights, vector, out)


class ProductPasses:
    """The same passes, over an X that offers only products: a device's, or a kernel's."""

    def __init__(self, matrix: "DeviceMatrix", state: State, threads: Threads) -> None:
        self._matrix, self._state, self._threads = matrix, state, threads

    def measure(self, coef: Floats, dual_ws: Floats) -> None:
        points, signs, costs, margins, alphas, shortfalls = self._state
        shortfalls[:] = margins - signs * self._matrix.scores(points, coef)
        for dual_w, sign in zip(dual_ws, (-1, 1), strict=True):
            dual_w += self._sum(points, sign * (signs == sign) * costs * alphas)

    def set_direction(self, working: Working, direction: Floats) -> None:
        points, signs = self._state.rows[working.members], self._state.signs[working.members]
        working.rates[:] = signs * self._matrix.scores(points, direction)

    def move(
        self, working: Working, limit: float, length: float, fresh: bool, dual_w: Floats
    ) -> tuple[int, int]:
        state, members = self._state, working.members
        counts = binary.move_targets(state, working, limit, length, fresh)
        dual_w += self._sum(state.rows[members], state.signs[members] * working.rates)
        return counts

    def add_gram(self, band: Indices, weights: Floats, gram: Floats) -> None:
        self._threads.checkpoint()
        gram += self._matrix.gram(band, weights)

    def add_gram_diagonal(self, band: Indices, weights: Floats, diagonal: Floats) -> None:
        diagonal += self._matrix.combine(band, weights, power=2)

    def add_gram_product(self, band: Indices, weights: Floats, vector: Floats, out: Floats) -> None:
        out += self._sum(band, weights * self._matrix.scores(band, vector))

    def _sum(self, points: Indices, weights: Floats) -> Floats:
        return self._matrix.combine(points[weights != 0], weights[weights != 0])
