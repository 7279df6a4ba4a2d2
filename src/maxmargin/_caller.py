"""What this package tells its caller: warnings, notes, and the names of options in both."""

import ast
import inspect
import logging
import re
import shlex
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

NOTES = logging.getLogger("maxmargin")

# Unlike Python's filters, these belong to one job, whatever other threads do meanwhile.
_silenced: ContextVar[tuple[type[Warning], ...]] = ContextVar("silenced", default=())
_record: ContextVar[list[str] | None] = ContextVar("record", default=None)

_NOT_THE_USER = ("maxmargin.", "sklearn.", "contextlib")
_OPTION = re.compile(r"""`(\w+)(?:=('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+))?`""")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line, however deep in this package, or in a pipeline, the cause is."""
    if issubclass(category, _silenced.get()):
        return
    if (record := _record.get()) is not None:
        if message in record:
            return
        record.append(message)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def note(message: str) -> None:
    """Tell of a decision that needs no mending. Logging shows it unless the user says not to."""
    NOTES.warning("%s", message)


@contextmanager
def silenced(category: type[Warning] = Warning) -> Iterator[None]:
    """Drop this package's warnings, as about a fit that the user will never see."""
    token = _silenced.set((*_silenced.get(), category))
    try:
        yield
    finally:
        _silenced.reset(token)


@contextmanager
def recorded() -> Iterator[list[str]]:
    """List this package's warnings as they are given, and give each only once."""
    token = _record.set(record := list[str]())
    try:
        yield record
    finally:
        _record.reset(token)


def option(name: str, value: object = ...) -> str:
    """Name an option in a message, as Python takes it. `as_flags` respells it for a shell."""
    return f"`{name}`" if value is ... else f"`{name}={value!r}`"


def as_flags(message: str, names: Collection[str]) -> str:
    """Respell the options in a message that have one of these names."""

    def respell(match: re.Match[str]) -> str:
        try:
            value = ... if match[2] is None else ast.literal_eval(match[2])
        except (ValueError, SyntaxError):  # A user's own text.
            return match[0]
        return flag(match[1], value) if match[1] in names else match[0]

    return _OPTION.sub(respell, message)


def flag(name: str, value: object = ...) -> str:
    spelt = "-C" if name == "C" else "--" + "no-" * (value is False) + name.replace("_", "-")
    is_switch = value is ... or isinstance(value, bool)
    return spelt if is_switch else f"{spelt} {shlex.quote(str(value))}"
