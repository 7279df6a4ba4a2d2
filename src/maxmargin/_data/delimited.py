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
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 300, 1_000_000
_HINT = re.compile(r'"?sep=(.)"?[,;]*\n', re.IGNORECASE)
_QUOTED = r'^"(?:[^"]|"")*"$'


@dataclass(frozen=True)
class Grid:
    """Every row of a file that isn't blank, as text. Short rows are padded with nulls."""

    cells: pl.DataFrame
    lines: Array
    separator: str = ""


def split(path: PathLike, text: str, separator: str | None) -> Grid:
    if hint := _HINT.match(text):  # Excel's own way to name the separator.
        text, separator = text[hint.end() - 1 :], separator or hint[1]
    separator = {"\\t": "\t", "tab": "\t", "space": " ", ", ": ","}.get(separator or "", separator)
    if separator is not None and len(separator) != 1:
        raise ValueError(f"The separator must be one character, or 'tab', not {separator!r}.")
    sample = (
        text if len(text) < _SAMPLE_CHARACTERS else text[: text.rfind("\n", 0, _SAMPLE_CHARACTERS)]
    )
    separator = separator or _find_separator(sample)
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
        raise _DataError(
            path, line, f"this row has {width:,} cells, far more than the others. Correct it."
        )
    columns = (
        pl.col("cells").list.get(k, null_on_oob=True).str.strip_chars().alias(str(k))
        for k in range(width)
    )
    return Grid(rows.select(columns), rows["line"].to_numpy().astype(int), separator)


def _find_separator(sample: str) -> str:
    """Choose the one under which the most rows agree on a number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(
            len(cells) for _, cells in islice(_records(sample, separator, False), _SAMPLE_ROWS)
        )
        plain = Counter(line.count(separator) + 1 for line in sample.split("\n")[:_SAMPLE_ROWS])
        counts = widths | plain if separator == "\t" else widths
        return max((count for width, count in counts.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    n_rows = sum(bool(line.strip()) for line in sample.split("\n")[:_SAMPLE_ROWS])
    if agreement(best) >= max(n_rows / 2, 1):
        return best
    # Only numbers vouch for spaces, since one column of names has them too.
    is_spaced = agreement(" ") >= n_rows / 2 and re.search(r"\d +[-+.]?\d", sample)
    return " " if is_spaced else best if agreement(best) > 1 else "\t"


def _records(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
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
        raise _DataError("", line, "") from None


def _with_quotes(path: PathLike, text: str, separator: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Honour quotes where they wrap cells. Some files, such as TSV of prose, have them as text."""
    cell = pl.element().str.strip_chars()
    is_wrapped = cell.str.contains(_QUOTED)
    unwrapped = (
        pl.when(is_wrapped)
        .then(cell.str.slice(1).str.head(-1).str.replace_all('""', '"'))
        .otherwise(cell)
    )
    is_open = rows.select(
        pl.col("cells").list.eval(cell.str.starts_with('"') & ~is_wrapped).list.any()
    ).to_series()
    is_rectangle = rows["cells"].list.len().n_unique() == 1
    if not is_open.any() or (separator == "\t" and is_rectangle):
        return rows.with_columns(pl.col("cells").list.eval(unwrapped))
    try:
        lines, cells = zip(*_records(text, separator, True), strict=True)
    except _DataError as error:
        if is_rectangle and is_open.sum() < len(rows) / 2:
            return rows.with_columns(pl.col("cells").list.eval(unwrapped))
        problem = (
            "a quote opens a cell here but does not close it. Close it, "
            'and write a quote inside a cell as "".'
        )
        raise _DataError(path, error.args[1], problem) from None
    joined = pl.Series(["\0".join(row) for row in cells])  # Far faster than a series of lists.
    return pl.DataFrame({"line": lines, "cells": joined.str.split("\0")})
