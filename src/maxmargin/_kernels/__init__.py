"""Kernel matrices, which are never held whole: solvers ask for blocks and for products."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from maxmargin._arrays import scaled_columns
from maxmargin._kernels.formula import KERNELS, Formula
from maxmargin._types import Data, Floats


@dataclass(frozen=True)
class Kernel:
    """A kernel function, with the values of its parameters."""

    function: str | Callable[[Data, Data], Data]  # one of `KERNELS`, or "precomputed"
    gamma: float | Floats = 0.0  # or one for each feature
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_given(self) -> bool:
        return callable(self.function) or self.function == "precomputed"

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of those that count."""
        return KERNELS[name].parameters if (name := str(self.function)) in KERNELS else ()

    @property
    def formula(self) -> Formula:
        return Formula(
            str(self.function), **{name: getattr(self, name) for name in self.parameters}
        )

    @property
    def refuses_negatives(self) -> str:
        """Its name if it does, for a message."""
        is_strict = not (self.is_given or KERNELS[str(self.function)].takes_negatives)
        return str(self.function) if is_strict else ""

    def with_one_gamma(self, *sides: Data) -> tuple["Kernel", *tuple[Data, ...]]:
        """Move a gamma for each feature into the rows. No solver or backend ever meets one."""
        if not np.ndim(self.gamma):
            return self, *sides
        scales = self.gamma ** (1 / self.formula.measure.power)
        return replace(self, gamma=1.0), *(scaled_columns(X, scales) for X in sides)

    def usable_jobs(self, n_jobs: int | None) -> int | None:
        return 1 if callable(self.function) else n_jobs  # A function may not be thread-safe.
