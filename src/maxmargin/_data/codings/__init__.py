"""How a column of each role becomes features.

A table can come in parts: `tally` sums up one, and `merge` joins tallies. From the whole table's,
`learn` completes the column's description: a dict of plain data, which a model file can hold.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import polars as pl

from maxmargin._data.codings.numbers import Numbers, Vectors
from maxmargin._data.codings.texts import Categories, Text
from maxmargin._data.schema import Column
from maxmargin._types import Data, Floats


class Coding(Protocol):
    def tally(self, column: Column, values: pl.Series) -> Any: ...

    def merge(self, tallies: Sequence[Any]) -> Any: ...

    def learn(self, column: Column, tally: Any) -> Column: ...

    def encode(self, column: Column, values: pl.Series) -> Data: ...

    def features(self, column: Column) -> list[str]: ...

    def typical(self, column: Column) -> Floats:
        """Return the features of the row that explanations start from."""

    def describe(self, column: Column) -> str: ...


CODINGS: dict[str, Coding] = {
    "number": Numbers(),
    "date": Numbers(),
    "time": Numbers(),
    "duration": Numbers(),
    "vector": Vectors(),
    "category": Categories(),
    "text": Text(),
}
