"""Cuts delimited text into a grid of cells, and finds the separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError

# In order of preference: a comma is the likeliest to be part of a cell.
_SEPARATORS = ("\t", ";", "|", ",")
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", ", ": ","}
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 300, 1_000_000
_HINT = re.compile(r'"?sep=(.)"?[,;]*\n', re.IGNORECASE)
_QUOTED = r'^"(?:[^"]|"")*"$'


@dataclass(frozen=True)
class Grid:
    """Every row of a file that isn't blank, as text. Short rows are padded with nulls."""

    cells: pl.DataFrame
    lines: Array
    separator: str = ""
    is_part: bool = False  # of a file whose earlier rows have been read already


def split(path: PathLike, text: str, separator: str | None) -> Grid:
    if hint := _HINT.match(text):  # Excel's own way to name the separator.
        text, separator = text[hint.end() - 1 :], separator or hint[1]
    separator = _SEPARATOR_NAMES.get(separator, separator) if separator else _find_separator(text)
    if len(separator) != 1:
        raise ValueError(f"The separator must be one character, or 'tab', not {separator!r}.")
    rows = pl.DataFrame({"text": text.split("\n")}).with_row_index("line", offset=1)
    rows = rows.filter(pl.col("text").str.contains(r"\S"))
    if separator == " ":
        rows = rows.with_columns(pl.col("text").str.strip_chars().str.replace_all(r"[ \t]+", " "))
    rows = rows.select("line", cells=pl.col("text").str.split(separator))
    if '"' in text:
        rows = _with_quotes(path, text, separator, rows)
    width = int(rows["cells"].list.len().to_numpy().max(initial=0))
    if width * len(rows) > 100 * len(text) + 10**6:
        line = rows["line"][rows["cells"].list.len().arg_max() or 0]
        problem = f"this row has {width:,} cells, far more than the others. Correct it."
        raise _DataError(path, line, problem)
    columns = (
        pl.col("cells").list.get(k, null_on_oob=True).str.strip_chars().alias(str(k))
        for k in range(width)
    )
    return Grid(rows.select(columns), rows["line"].to_numpy().astype(int), separator)


def _find_separator(text: str) -> str:
    """Choose the one under which the most rows agree on a number of cells."""
    if len(text) > _SAMPLE_CHARACTERS:
        text = text[: text.rfind("\n", 0, _SAMPLE_CHARACTERS)]
    lines = text.split("\n")[:_SAMPLE_ROWS]

    def agreement(separator: str) -> int:
        records = islice(_records(text, separator, strict=False), _SAMPLE_ROWS)
        widths = Counter(len(cells) for _, cells in records)
        if separator == "\t":  # Between tabs, quotes are often just text.
            widths |= Counter(line.count("\t") + 1 for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    half = sum(bool(line.strip()) for line in lines) / 2
    if agreement(best) >= max(half, 1):
        return best
    # Only numbers and quotes vouch for spaces, since one column of names has them too.
    if agreement(" ") >= half and re.search(r'[\d"] +[-+."]?\d|" +"', text):
        return " "
    return best if agreement(best) > 1 else "\t"


class _UnclosedQuoteError(Exception):
    """Its argument is the line on which the row starts."""


def _records(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if cells:
                yield line, cells[:-1] if separator == " " and not cells[-1] else cells
            line = reader.line_num + 1
    except csv.Error:
        raise _UnclosedQuoteError(line) from None


def _with_quotes(path: PathLike, text: str, separator: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Honour quotes where they wrap cells. Some files, such as TSV of prose, have them as text."""
    cell = pl.element().str.strip_chars()
    is_wrapped = cell.str.contains(_QUOTED)
    inside = cell.str.slice(1).str.head(-1).str.replace_all('""', '"')
    unwrapped = pl.col("cells").list.eval(pl.when(is_wrapped).then(inside).otherwise(cell))
    is_open = rows["cells"].list.eval(cell.str.starts_with('"') & ~is_wrapped).list.any()
    is_rectangle = rows["cells"].list.len().n_unique() == 1
    if not is_open.any() or (separator == "\t" and is_rectangle):
        return rows.with_columns(unwrapped)
    try:
        return _parse_quoted(text, separator)
    except _UnclosedQuoteError as error:
        if is_rectangle and is_open.sum() < len(rows) / 2:
            return rows.with_columns(unwrapped)
        problem = (
            "a quote opens a cell here but does not close it. Close it, "
            'and write a quote inside a cell as "".'
        )
        raise _DataError(path, error.args[0], problem) from None


def _parse_quoted(text: str, separator: str) -> pl.DataFrame:
    try:
        records = list(_records(text, separator, strict=True))
    except _UnclosedQuoteError:  # The csv module allows no space after a closing quote.
        text = re.sub(rf'" +(?={re.escape(separator)}|\n|$)', '"', text)
        records = list(_records(text, separator, strict=True))
    joined = pl.Series(["\0".join(cells) for _, cells in records])  # Far faster than lists.
    return pl.DataFrame({"line": [line for line, _ in records], "cells": joined.str.split("\0")})
