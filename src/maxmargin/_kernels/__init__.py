"""Kernel matrices, which are never held whole: solvers ask for blocks and for products."""

from collections.abc import Callable
from dataclasses import dataclass

from maxmargin._kernels.formula import Formula
from maxmargin._types import Data


@dataclass(frozen=True)
class Kernel:
    """A kernel function, with the values of its parameters."""

    function: str | Callable[[Data, Data], Data]  # "rbf", "poly", "sigmoid" or "precomputed"
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_given(self) -> bool:
        return callable(self.function) or self.function == "precomputed"

    @property
    def formula(self) -> Formula:
        return Formula(str(self.function), self.gamma, self.degree, self.coef0)

    def usable_jobs(self, n_jobs: int | None) -> int | None:
        return 1 if callable(self.function) else n_jobs  # A function may not be thread-safe.
