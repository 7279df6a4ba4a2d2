"""Weka's ARFF, dense or sparse.

SciPy's reader takes neither string attributes nor text beyond ASCII, and tells no lines.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from maxmargin._data.cells import MISSING
from maxmargin._data.grid import Grid
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError

ARFF_START = re.compile(r"(?i)(?:\s|%.*+)*+@relation\s")
_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*["]"""
_ATTRIBUTE = re.compile(
    rf"(?im)^\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{(?:{_QUOTED}|[^}}])*|.*)"
)
_DATA = re.compile(r"(?im)^[ \t]*@data[ \t]*$")
_COMMENT = re.compile(rf"(?m)({_QUOTED})|(?<!\S)%.*")
_VALUE = rf"{_QUOTED}|[^\s,][^,\n]*"
_ESCAPES = {rf"\{a}": b for a, b in zip("nrt%'\"\\", "\n\r\t%'\"\\", strict=True)}
_JAVA_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%3f",
    "a": "%p", "EEE": "%a", "Z": "%#z", "X": "%#z", "XXX": "%#z",
}  # fmt: skip
_MOST_CELLS = 2**28  # in a block of sparse rows, which are read as dense ones


@dataclass(frozen=True)
class Arff:
    path: PathLike
    names: list[str]
    levels: dict[int, list[str]]  # of the attributes that list their values
    date_forms: dict[int, str]
    top: tuple[int, str]  # the first block of rows, with its line
    former_quote: str | None  # For a former model, only this one is undone, and no other escape.

    @classmethod
    def of(cls, path: PathLike, text: str, is_former: bool) -> "Arff":
        if not (start := _DATA.search(text)):
            raise _DataError(path, None, "this ARFF file has no line @data. Add it above the rows.")
        head, rows = _without_comments(text[: start.end()]), text[start.end() :]
        if not (attributes := _ATTRIBUTE.findall(head)):
            raise _DataError(path, None, "this ARFF file has no @attribute. Declare each column.")
        names = _unquoted(pl.Series([name for name, _ in attributes])).to_list()
        levels, forms, quote = {}, {}, None
        for k, (_, kind) in enumerate(attributes):
            if kind.startswith("{"):
                values = pl.Series(re.findall(_VALUE, kind[1:]), dtype=pl.String)
                levels[k] = _unquoted(values).to_list()
            elif (form := re.match(r"(?i)date\s+(.*y.*)", kind)) and not is_former:
                forms[k] = _unquoted(pl.Series([form[1]]))[0]
        if is_former:
            first = re.search(r"""(?<![^\s,])["']""", _without_comments(rows))
            quote = first[0] if first else "'"
        return cls(path, names, levels, forms, (1 + head.count("\n"), rows), quote)

    @property
    def missing(self) -> list[str]:
        """A value that is declared is no gap, even if it is spelt NA."""
        declared = {level.lower() for levels in self.levels.values() for level in levels}
        return ["", "?"] if declared & (set(MISSING) - {"?", ""}) and not self.former_quote else []

    def grids(self, later: Iterator[tuple[int, str]]) -> Iterator[tuple[Grid, bool]]:
        """Yield the cells of each block, and whether it is the last. The names come first."""
        for (line, text), (end, _) in pairwise(chain([self.top], later, [(0, "")])):
            rows = pl.Series(_without_comments(text).split("\n")).str.strip_chars()
            lines = line + np.flatnonzero(rows != "")
            rows = rows.filter(rows != "")
            if (is_weighted := rows.str.contains(r"[^\s,][\s,]+\{[\d.eE+-]+\}$")).any():
                problem = "this row has a weight in braces. Make the weights an attribute."
                raise _DataError(self.path, lines[is_weighted.arg_true()[0]], problem)
            grid = (self._sparse if rows.str.starts_with("{").any() else self._dense)(rows, lines)
            if line == self.top[0]:
                grid = grid.below(Grid.of_rows(self.path, [self.names], [line]))
            yield grid, not end

    def as_declared(self, frame: pl.DataFrame, written: Any, lines: Array) -> pl.DataFrame:
        codes = (frame.to_series(k) for k in self.levels)
        own = [c.cast(pl.String).cast(pl.Categorical) for c in codes if c.dtype != pl.String]
        for k, form in self.date_forms.items():
            cells = written.to_series(k).replace("?", None)
            own.append(cells.str.to_datetime(_as_strftime(form), strict=False))
            if (is_wrong := own[-1].is_null() & cells.is_not_null()).any():
                row = is_wrong.arg_true()[0]
                problem = f'"{cells[row]}" is no date of the form "{form}". Correct one of them.'
                raise _DataError(self.path, lines[row], problem)
        return frame.with_columns(own)

    def _dense(self, rows: pl.Series, lines: Array) -> Grid:
        first, width = re.sub(_QUOTED, "", "".join(rows[:1])), len(self.names)
        cells = rows.str.extract_all(_VALUE if "," in first or width == 1 else rf"{_QUOTED}|\S+")
        n_cells = cells.list.len().to_numpy().astype(int)
        if (is_wrong := n_cells != width).any():
            problem = (
                f"this row has {n_cells[is_wrong][0]} values for {width} attributes. Write ? for "
                "a gap, and put quotes around a value that holds a comma."
            )
            raise _DataError(self.path, lines[is_wrong.argmax()], problem)
        return Grid.of(self.path, self._texts([], cells.explode()[: n_cells.sum()]), n_cells, lines)

    def _sparse(self, rows: pl.Series, lines: Array) -> Grid:
        """What a row leaves out is 0, or the first value that its attribute lists."""
        width, pair = len(self.names), rf"(\d+)\s+({_QUOTED}|[^\s,}}][^,}}]*)"
        if len(rows) * width > _MOST_CELLS:
            raise _DataError(self.path, None, "it is too wide for a table. Save it as svmlight.")
        pairs = rows.str.extract_all(pair)
        owners = np.repeat(np.arange(len(rows)), pairs.list.len().to_numpy())
        indices, values = pairs.explode().drop_nulls().str.extract_groups(pair).struct.unnest()
        columns = indices.cast(pl.Float64).to_numpy()
        is_wrong = ~rows.str.replace_all(pair, "").str.contains(r"^\{[\s,]*\}$").to_numpy()
        is_wrong[owners[columns >= width]] = True
        if is_wrong.any():
            problem = f"write each sparse row like {{0 1.5, 1 yes}}, with indices below {width}."
            raise _DataError(self.path, lines[is_wrong.argmax()], problem)
        places = np.tile(np.arange(1, width + 1, dtype=np.uint32), (len(rows), 1))
        places[owners, columns.astype(int)] = 1 + width + np.arange(len(values))
        zeros = [(self.levels.get(k) or ["0"])[0] for k in range(width)]
        return Grid(self._texts(zeros, values), places, np.full(len(rows), width), lines)

    def _texts(self, first: list[str], cells: pl.Series) -> pl.Series:
        texts = _unquoted(cells, self.former_quote).str.strip_chars()
        return pl.concat([pl.Series([None, *first], dtype=pl.String), texts], rechunk=True)


def _unquoted(cells: pl.Series, only: str | None = None) -> pl.Series:
    cells, quotes = cells.str.strip_chars(), only or "'\""
    if not (is_quoted := cells.str.contains(f"^[{quotes}].*[{quotes}]$")).any():
        return cells
    escapes = {text: own for text, own in _ESCAPES.items() if not only or own in (only, "\\")}
    return cells.str.slice(1).str.head(-1).str.replace_many(escapes).zip_with(is_quoted, cells)


def _as_strftime(form: str) -> str:
    """ARFF has the forms of Java's SimpleDateFormat."""
    return re.sub(
        r"'([^']*)'|([A-Za-z])\2*", lambda part: part[1] or _JAVA_FIELDS.get(part[0], part[0]), form
    )


def _without_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text) if "%" in text else text
