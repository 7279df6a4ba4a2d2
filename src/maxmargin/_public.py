"""Gives a class or function the module that users import it from, which pickles then name."""

from collections.abc import Callable
from typing import TypeVar

Named = TypeVar("Named", bound=Callable[..., object])


def public(module: str = "maxmargin") -> Callable[[Named], Named]:
    """Set inside a class, `__module__` makes Python 3.13 show the wrong lines as its source."""

    def decorate(named: Named) -> Named:
        named.__module__ = module
        return named

    return decorate
