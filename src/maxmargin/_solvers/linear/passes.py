"""The passes over X that Newton's method makes for a `Dual`. All else is a few numbers a row."""

from maxmargin._compiled import binary, rows
from maxmargin._compiled.binary import State, Working
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from maxmargin._types import Floats, Indices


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
