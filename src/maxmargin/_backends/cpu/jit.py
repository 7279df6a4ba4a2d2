"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload, register_jitable

from maxmargin import _clock
from maxmargin._backends.cpu.store import Store

Function = TypeVar("Function", bound=Callable[..., Any])

# Bounds may be infinite, so full fastmath is never allowed. Sums may be reordered to vectorise.
_REORDER_SUMS = {"reassoc", "contract", "nsz"}
# Nothing allocates, so reference counts, which would be atomic operations in hot loops, are off.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _ClockStopper(event.Listener):
    """Compilations nest, but Numba's lock lets only one thread compile at a time."""

    _depth = 0

    def on_start(self, _: Any) -> None:
        self._depth += 1
        _clock.stop()

    def on_end(self, _: Any) -> None:
        self._depth = max(self._depth - 1, 0)
        if not self._depth:
            _clock.resume()


event.register("numba:compile", _ClockStopper())


class _ToBeLinked(JITCodeLibrary):
    """Numba would optimise a function and emit its code, and then do both again in each caller."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps a copy.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _ForCallers(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _ToBeLinked(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


_INNER = {**_OPTIONS, "pipeline_class": _ForCallers, "no_cpython_wrapper": True}


def loop(*, reorder_sums: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls: on first use, without the GIL, cached on disk."""

    def decorate(function: Function) -> Function:
        options = {**_OPTIONS, "nogil": True, "fastmath": reorder_sums and _REORDER_SUMS}
        compiled = numba.njit(**options)(function)
        compiled._cache = Store(function)  # noqa: SLF001  As `cache=True` does.
        return compiled

    return decorate


def helper(
    *, reorder_sums: bool = False, fuse: bool = False, inline: bool = True
) -> Callable[[Function], Function]:
    """Compile a function that only loops call.

    `fuse` allows fused multiply-adds only, and keeps the order of operations.
    """
    # fastmath is always given, because a helper would inherit its first caller's setting.
    fastmath = _REORDER_SUMS if reorder_sums else fuse and {"contract"}
    return numba.njit(**_INNER, fastmath=fastmath, forceinline=inline)


def case(
    generic: Callable[..., Any], kind: type, *, reorder_sums: bool = False
) -> Callable[[Function], Function]:
    """Make a function the body of `generic` wherever its first argument is a `kind` of tuple."""

    def decorate(body: Function) -> Function:
        def choose(first: Any, *others: Any) -> Function | None:
            return body if getattr(first, "instance_class", None) is kind else None

        options = {**_INNER, "fastmath": reorder_sums and _REORDER_SUMS, "forceinline": True}
        overload(generic, jit_options=options, strict=False)(choose)
        return body

    return decorate


def shared(function: Function) -> Function:
    """Leave a rule as it is for Python, and let loops call it too."""
    return register_jitable(**_INNER, fastmath=False, forceinline=True)(function)
