"""How a table is laid out, and what each of its columns is.

Training infers it once: the layout in `table.py`, and the columns in `roles.py`. Options override
each part. A model stores it, and it then settles whatever a later file leaves open.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from maxmargin._data.dialect import Dialect

# A column's "name" and "role", how its cells are spelt, and after a fit what its coding has learnt.
Column: TypeAlias = dict[str, Any]
MISSING_LEVEL = "(missing)"
AS_ASKED = "as asked"  # the "why" of a role that an option gave
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


@dataclass(frozen=True)
class Schema:
    dialect: Dialect = field(default_factory=Dialect)
    names: Sequence[str] = ()
    signs: Mapping[str, str] = field(default_factory=dict)  # a currency's, or %, by column
    units: Mapping[str, str] = field(default_factory=dict)  # from a row below the header
    features: Sequence[Column] = ()  # the columns that an encoder has learnt
    keeps_single_quotes: bool = False  # since it knows values that have them

    @property
    def is_former(self) -> bool:
        """Models of format versions 1 and 2 must be given cells as they were then."""
        return any("edition" not in column for column in self.features)

    @property
    def layout(self) -> str:
        """In words. It is empty for a table that had no layout to find."""
        dialect, parts = self.dialect, []
        if dialect.sep:
            parts.append(f"cells parted by {_SEPARATORS.get(dialect.sep, repr(dialect.sep))}")
            parts.append("a header" if dialect.header else "no header")
        if dialect.decimal:
            parts.append("decimal " + ("commas" if dialect.decimal == "," else "points"))
        if dialect.encoding:
            parts.append(dialect.encoding)
        if named := [f'"{text}"' for text in dialect.missing if text]:
            parts.append(f"no value in {' or '.join(named)}")
        return ", ".join(parts + ['"NA" as a value'] * ("" in dialect.missing))
