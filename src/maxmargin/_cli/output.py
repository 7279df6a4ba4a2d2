"""Text for the shell, in which options are flags."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from maxmargin._caller import as_flags
from maxmargin._jobs.options import NAMES
from maxmargin._terminal import printable
from maxmargin.errors import _UsageError

# A solver's advice names an estimator's parameters.
_ADVICE = {
    "reached max_iter": "reached its limit",
    "Raise max_iter,": "Try --scale, raise --epochs (for sgd),",
    "max_time": "--max-time",
    "oosen tol": "oosen --tol",
    "Scale the features,": "Try --scale,",
}


def respell(message: str) -> str:
    if message.startswith(("The solver ", "The search ")):
        for parameter, flag in _ADVICE.items():
            message = message.replace(parameter, flag)
    return as_flags(message, NAMES)


def complain(kind: str, message: object) -> None:
    lines = respell(str(message)).split("\n")
    print(f"{kind}: " + "\n".join(map(printable, lines)), file=sys.stderr)


@contextmanager
def usage_errors() -> Iterator[None]:
    """Give them the command's usage, and the exit status 2."""
    try:
        yield
    except _UsageError as error:
        raise typer.BadParameter(printable(respell(str(error)))) from None


def print_json(facts: dict[str, Any]) -> None:
    if "warnings" in facts:
        facts = facts | {"warnings": [respell(warning) for warning in facts["warnings"]]}
    print(json.dumps(_plain(facts), allow_nan=False))


def _plain(value: Any) -> Any:
    """Return JSON's types only. It has no NaN or infinity, so those become null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
