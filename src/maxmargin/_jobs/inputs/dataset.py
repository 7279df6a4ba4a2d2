"""Rows as the commands hold them, whatever kind of file they came from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NotSeparableError, _CellError, _TooCloseError


@dataclass(frozen=True)
class Dataset:
    paths: Sequence[Path]
    X: Data  # a sparse matrix or a Polars frame
    y: Array  # empty if no labels were asked for
    files: Array  # for each row, its file's position in `paths`
    lines: Array
    weights: Floats | None = None
    source: dict[str, Any] = field(default_factory=dict)  # what the model must remember
    written: Data = None  # a table's cells as the file spells them
    notes: Sequence[str] = ()  # what a person should know of how it was read

    @property
    def name(self) -> str:
        return name_of(self.paths)

    def place(self, row: int) -> str:
        return f"{self.paths[self.files[row]]}, line {self.lines[row]}"

    @contextmanager
    def naming_places(self) -> Iterator[None]:
        """Restate the library's errors, which know rows, in terms of files, lines and flags."""
        try:
            yield
        except _CellError as error:
            row, column, problem = error.args
            mend = "Correct the cell."
            if self.source:
                mend = (
                    f'Correct the cell, or train with --drop "{column}" or --categorical '
                    f'"{column}".'
                )
            raise ValueError(f"{self.place(row)}: {problem}\n{mend}") from None
        except NotSeparableError as error:
            raise ValueError(
                "the hard margin can't be met: no model of this form separates these rows"
                + " by more than rounding" * isinstance(error, _TooCloseError)
                + ".\n"
                + "".join(f"  {self.place(row)}\n" for row in error.rows[:12])
                + (f"  and {len(error.rows) - 12} more\n" if len(error.rows) > 12 else "")
                + "Check their labels, or give -C a finite value instead."
            ) from None
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None


def name_of(paths: Sequence[Path]) -> str:
    return f"{paths[0]}" + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")


def spell(label: object) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
