"""The errors and warnings that maxmargin raises beside Python's own."""

from collections.abc import Iterable as _Iterable

__all__ = ["NeglectWarning", "NotSeparableError"]


def _named(rows: list[int]) -> str:
    return f"rows {', '.join(map(str, rows[:12]))}{', ...' * (len(rows) > 12)} (counted from 0)"


class NeglectWarning(UserWarning):
    """A classifier is optimal, and yet constant, or blind to most of a class."""


class NotSeparableError(ValueError):
    """A hard margin was asked for, but no model of this form separates the classes.

    Parameters
    ----------
    rows : sequence of int
        A few training rows, counted from 0, that already can't be separated. It is an attribute
        too.
    """

    _END = ". Use a finite C, or check the labels."

    def __init__(self, rows: _Iterable[int] = ()) -> None:
        self.rows = sorted(int(row) for row in rows)
        super().__init__(self.rows)

    def __str__(self) -> str:
        culprits = _named(self.rows) if self.rows else "the classes"
        return (
            f"The hard margin can't be met: no model of this form separates {culprits}{self._END}"
        )


class _TooCloseError(NotSeparableError):
    """A kernel may separate the rows in theory, but by less than its own rounding."""

    _END = (
        " by a margin that float64 can tell from 0 in this kernel. "
        "Use a finite C, scale the features, or check the labels."
    )


class _OutsideTubeError(ValueError):
    """A regression's C is infinite, and no tube holds these rows."""

    def __str__(self) -> str:
        return (
            "With C=inf, every row must lie within epsilon of the model. In float64, no model of "
            f"this form fits {_named(self.args[0])}. Use a finite C, or a larger epsilon."
        )


class _DeviceMemoryError(MemoryError):
    """A GPU is full. Unlike the host's own error, its message names the mend."""


class _UsageError(ValueError):
    """Options that are wrong, or don't go together, whatever the rows hold."""


class _ParameterError(ValueError):
    """An estimator's parameter that breaks its rule. A job restates it for its own option."""

    def __init__(self, estimator: str, name: str, wanted: str, value: object) -> None:
        super().__init__(estimator, name, wanted, value)

    def __str__(self) -> str:
        estimator, name, wanted, value = self.args
        return f"{name} of {estimator} must be {wanted}, not {value!r}."


class _DataError(ValueError):
    """A fault in a user's file, at a line if one can be named."""

    def __init__(self, path: object, line: int | None, problem: str) -> None:
        super().__init__(path, line, problem)

    def __str__(self) -> str:
        path, line, problem = self.args
        return f"{path}: {problem}" if line is None else f"{path}, line {line}: {problem}"


class _NoRowsError(_DataError):
    """A file that is sound, but empty."""


class _CellError(ValueError):
    """A value that doesn't fit its column. A command turns the row into a file and a line."""

    def __init__(self, row: int, column: str, cell: str, kind: str) -> None:
        super().__init__(row, column, cell, kind)

    @property
    def problem(self) -> str:
        _, column, cell, kind = self.args
        return f'column "{column}" holds "{cell[:200]}", but it is a column of {kind}.'

    def __str__(self) -> str:
        row, column, cell, _ = self.args
        return (
            f"Row {row} (counted from 0): {self.problem} Correct the cell, or pass TableEncoder "
            f"missing=[{cell[:200]!r}], drop=[{column!r}] or categorical=[{column!r}]."
        )
