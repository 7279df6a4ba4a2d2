"""Rows as a job holds them, whatever they came from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._model.source import Source
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NotSeparableError, _CellError, _TooCloseError, _UsageError

IN_MEMORY = "the table"  # in place of a path


@dataclass(frozen=True)
class Dataset:
    paths: Sequence[Any]
    X: Data  # a matrix, a Polars frame, or an array of tokens
    files: Array  # for each row, its file's position in `paths`
    lines: Array
    target: pl.Series | None = None  # as it was read
    y: Array | None = None  # as the task has coded it
    weights: Floats | None = None
    groups: Array | None = None  # numbered as they first appear; also a row's sequence
    times: Floats | None = None
    qids: Array | None = None  # if any svmlight row has one
    written: Data = None  # a table's cells as the file spells them
    missing: Sequence[str] = ()  # what the user has named as meaning no value
    skipped: Sequence[int] = ()  # the lines among the rows that hold no data
    n_left_out: int = 0  # of its rows, for having no target
    source: Source = field(default_factory=Source)
    notes: Sequence[str] = ()  # what a person should know of how it was read

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        return name_of(self.paths)

    def place(self, row: int) -> str:
        path, line = self.paths[self.files[row]], self.lines[row]
        return f"{path}, line {line}" if isinstance(path, Path) else f"row {line} (counted from 0)"

    def take(self, rows: Array) -> "Dataset":
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(self))):
            return self
        names = ("X", "files", "lines", "target", "y", "weights", "groups", "times", "written")
        parts = {name: getattr(self, name) for name in (*names, "qids")}
        return replace(self, **{n: part[rows] for n, part in parts.items() if part is not None})

    @contextmanager
    def naming_places(self) -> Iterator[None]:
        """Restate the library's errors, which know rows, in terms of files, lines and options."""
        try:
            yield
        except _CellError as error:
            row, column, cell, _ = error.args
            mend = f"Correct the cell, or pass {option('missing', cell[:200])} if it means no value"
            if self.source and column not in not_features(self.source):
                mend += (
                    f", or train with {option('drop', column)} or {option('categorical', column)}"
                )
            raise ValueError(f"{self.place(row)}: {error.problem}\n{mend}.") from None
        except NotSeparableError as error:
            raise ValueError(
                "the hard margin can't be met: no model of this form separates these rows"
                + " by more than rounding" * isinstance(error, _TooCloseError)
                + ".\n"
                + "".join(f"  {self.place(row)}\n" for row in error.rows[:12])
                + (f"  and {len(error.rows) - 12} more\n" if len(error.rows) > 12 else "")
                + f"Check their labels, or give {option('C')} a finite value instead."
            ) from None
        except _UsageError:
            raise
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None


def name_of(paths: Sequence[Any]) -> str:
    return f"{paths[0]}" + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")


def not_features(source: Source) -> list[str]:
    roles = ("target", "weight", "sequence", "group", "time")["targets" in source :]
    names = (str(source.get(role)) for role in roles if role in source)
    return list(dict.fromkeys([*source.get("targets", []), *names]))


def as_they_appear(keys: Array) -> Array:
    """Number the different keys from 0, in the order of their first rows."""
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]
