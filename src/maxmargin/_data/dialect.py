"""How a table is spelt."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from maxmargin._caller import option
from maxmargin._types import PathLike
from maxmargin.errors import _DataError


@dataclass(frozen=True)
class Dialect:
    """What the user says of a file, or what was found. None means unknown."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    missing: Sequence[str] = ()
    skip_rows: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(n_rows := self.skip_rows or 0, Integral) or n_rows < 0:
            raise ValueError(f"{option('skip_rows')} must be 0 or more, not {n_rows!r}.")

    def refuse(self, path: PathLike, kind: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                problem = f"this is {kind}, to which {option(name)} does not apply."
                raise _DataError(path, None, problem)
