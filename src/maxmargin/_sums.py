"""Asks each holder of some rows the same question, and adds up the answers."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

Method: TypeAlias = Callable[Concatenate[Any, P], R]
"""A method as its class holds it, such as `Shard.measure`. It can be sent to another process."""


def caller(method: Callable[..., R], arguments: Sequence[Any]) -> Callable[[Any], R]:
    """Return a function that calls each holder's own version of a method."""
    return operator.methodcaller(method.__name__, *arguments)


def add_up(answers: Iterable[Any]) -> Any:
    """Add up answers as they come. None is no answer."""
    given = (answer for answer in answers if answer is not None)
    return reduce(operator.add, given, next(given, None))
