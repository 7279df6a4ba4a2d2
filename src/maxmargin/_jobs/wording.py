"""Results on stdout, for a person or as JSON."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import typer
from rich.cells import cell_len

from maxmargin._terminal import printable

Line = tuple[str, str]

_MOST_NOTES = 10
_OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".json", ".pdf", ".png", ".gz", ".bz2", ".xz")


def print_lines(lines: Sequence[Line]) -> None:
    """Print topics and their texts in two columns."""
    width = max(len(topic) for topic, _ in lines) + 2
    for topic, text in lines:
        print(f"{topic:{width}}{printable(text)}")


def under(topic: str, texts: Sequence[str]) -> list[Line]:
    """Return lines that share one topic."""
    return [("" if k else topic, text) for k, text in enumerate(texts)]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print a column of names and columns of figures, after a blank line."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    print()
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        print("  ".join([row[0] + gaps[0], *figures]))


def note(text: str) -> None:
    print(f"note: {printable(text)}", file=sys.stderr)


class Notes:
    """Gives each note on how files were read once, and only the first few."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._given: set[str] = set()
        self.add(texts)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            if text not in self._given and len(self._given) <= _MOST_NOTES:
                note(text if len(self._given) < _MOST_NOTES else "more notes are left out.")
                self._given.add(text)


def refuse_flags(flags: dict[str, Any], reason: str) -> None:
    """Raise a usage error if any of these flags, which would have no effect, was given."""
    for flag, value in flags.items():
        if value is not None:
            raise typer.BadParameter(f"{flag} {reason}. Leave it out.")


def print_json(facts: dict[str, Any]) -> None:
    print(json.dumps(_plain(facts), allow_nan=False))


def _plain(value: Any) -> Any:
    """Return JSON's types only. It has no NaN or infinity, so those become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def listing(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def require_suffix_fits(path: Path | None, flag: str, kind: str, suffix: str) -> None:
    """Refuse a name that promises another format than the one that will be written."""
    if path is not None and path.suffix.lower() in _OTHER_FORMATS:
        raise typer.BadParameter(
            f"this writes {kind}, so end the name in {suffix}.", param_hint=flag
        )


def check_destination(path: Path | None, flag: str, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output file that can't be written or would destroy an input."""
    if path is None:
        return
    if flag == "--report":
        require_suffix_fits(path, flag, "HTML", ".html")
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give {flag} the name of a file.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    if any(other is not None and other.resolve() == path.resolve() for other in inputs):
        raise typer.BadParameter(
            f"{path} is already in use here. Choose another name.", param_hint=flag
        )
