"""Numbers that write down what is done with them, so that a kernel's formula exports itself."""

from collections.abc import Callable
from functools import partial, partialmethod
from types import SimpleNamespace
from typing import Any

import numpy as np

from maxmargin._types import Array

# Given an operation's name in ONNX and its operands, it returns how to refer to the result.
Writer = Callable[..., str]


def _apply(operation: str, *operands: Any) -> "Symbol":
    write = next(own.write for own in operands if isinstance(own, Symbol))
    texts = (own.text if isinstance(own, Symbol) else float(own) for own in operands)
    return Symbol(write(operation, *texts), write)


class Symbol:
    """A comparison gives the number 0 or 1."""

    def __init__(self, text: str, write: Writer) -> None:
        self.text, self.write = text, write

    def _forward(self, operation: str, *others: Any) -> "Symbol":
        return self if _is_idle(operation, *others) else _apply(operation, self, *others)

    def _backward(self, operation: str, other: Any) -> "Symbol":
        return self if _is_idle(operation, other) else _apply(operation, other, self)

    __add__, __sub__ = partialmethod(_forward, "Add"), partialmethod(_forward, "Sub")
    __mul__, __rmul__ = partialmethod(_forward, "Mul"), partialmethod(_backward, "Mul")
    __truediv__, __pow__ = partialmethod(_forward, "Div"), partialmethod(_forward, "Pow")
    __gt__, __abs__ = partialmethod(_forward, "Greater"), partialmethod(_forward, "Abs")
    __eq__, __hash__ = partialmethod(_forward, "Equal"), None  # type: ignore[assignment]


def _is_idle(operation: str, other: Any = None) -> bool:
    return isinstance(other, int | float) and other == {"Add": 0, "Mul": 1, "Pow": 1}.get(operation)


XP = SimpleNamespace(
    exp=partial(_apply, "Exp"), tanh=partial(_apply, "Tanh"), minimum=partial(_apply, "Min")
)


def rounded(values: Any, dtype: Any) -> Array:
    """Return an export's constants in its own precision."""
    with np.errstate(over="ignore"):
        own = np.asarray(values).astype(dtype)
    if (np.isinf(own) & np.isfinite(values)).any():
        raise ValueError("This model holds numbers that overflow float32. Export it in float64.")
    return own
