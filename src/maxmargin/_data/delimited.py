"""Cuts delimited text into cells. CleverCSV tells how it is punctuated."""

import csv
import io
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import polars as pl

from maxmargin._data.dates import is_date
from maxmargin._data.durations import read_durations
from maxmargin._data.grid import Grid
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError

_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", ", ": ","}
_SAMPLE = re.compile(r"(?s)(?:[^\n]*\n){0,4}.{0,30000}[^\n]*")
_HINT = re.compile(r'"?sep=(.)"?[,;]*(?=\n)', re.IGNORECASE)  # Excel's way to name the separator.
# One column of names has spaces too.
_SPACED_VALUES = re.compile(r'[\d"] +[-+."]?\d|" +"')
_RETURN = "\uffff"  # stands in for a carriage return, at which the csv module would end a row
_limit_lock = threading.Lock()


@dataclass(frozen=True)
class Punctuation:
    separator: str
    quote: str = '"'
    has_escapes: bool = False  # a quote inside a cell follows a backslash


def line_end(head: bytes) -> str | None:
    """Return `open`'s newline. A lone carriage return is text, unless most lines end in one."""
    top = head[: 2**16].replace(b"\0", b"")
    n_lone = top.count(b"\r") - top.count(b"\r\n") - top.count(b"\r\r\n")
    return None if n_lone >= max(1, top.count(b"\n")) else "\n"


def sniff(
    text: str, separator: str | None, usual: str | None, names: Collection[str]
) -> tuple[Punctuation, str]:
    """Also return the text without Excel's hint. A model knows the `usual` separator of `names`."""
    if hint := _HINT.match(text):
        text, separator = text[hint.end() :], separator or hint[1]
    separator = _SEPARATOR_NAMES.get(separator or "", separator)
    if separator and len(separator) != 1:
        raise ValueError(f"The separator must be one character, or 'tab', not {separator!r}.")
    sample = _SAMPLE.findall(text[: 2**22])[0]
    if usual and len(set(names) & set(sample.partition("\n")[0].split(usual))) > 1:
        separator = separator or usual
    candidates = [mark for mark in _SEPARATORS if mark in sample]
    if len(candidates) == 1 and all(candidates[0] in row for row in sample.splitlines()):
        separator = separator or candidates[0]  # There is nothing to choose between.
    if separator and not re.search(r"""(?m)\\"|(?:^|\W)'""", sample):
        return Punctuation(separator), text

    from clevercsv import Detector  # It takes longer to import than a small file does to predict.

    found = Detector().detect(sample, delimiters=separator or _SEPARATORS)
    is_spaced = _SPACED_VALUES.search(sample) and not _holds_times(sample)
    if not separator and not (found and found.delimiter) and is_spaced:
        found = Detector().detect(sample, delimiters=" ")
    if found is None:
        return Punctuation(separator or ","), text
    quote = "'" if found.quotechar == "'" else '"'
    return Punctuation(separator or found.delimiter or "\t", quote, found.escapechar == "\\"), text


def _holds_times(sample: str) -> bool:
    """Say whether most lines are one date or duration, which may have spaces."""
    lines = pl.Series(sample.splitlines()).str.strip_chars(' "')
    return 2 * (is_date(lines) | read_durations(lines).is_not_null()).sum() >= len(lines)


def split(
    path: PathLike, blocks: Iterator[tuple[int, str]], punctuation: Punctuation
) -> Iterator[tuple[Grid, bool]]:
    """Yield the cells of each block of lines, and whether it is the last."""
    quote = punctuation.quote
    held = ""  # the start of a row whose quoted cell runs on into the next block
    for (line, text), (end, _) in pairwise(chain(blocks, [(0, "")])):
        if punctuation.has_escapes:
            parts = text.split("\\\\")
            text = "\\".join(part.replace("\\" + quote, 2 * quote) for part in parts)
        line, text, held = line - held.count("\n"), held + text, ""
        try:
            grid = _cells(path, line, text, punctuation, may_run_on=bool(end))
        except _OpenQuoteError as error:
            held = text.split("\n", error.line - line)[-1]
            grid = _cells(path, line, text[: -len(held)], punctuation, may_run_on=False)
        yield grid, not end


class _OpenQuoteError(Exception):
    def __init__(self, line: int, is_at_end: bool) -> None:
        self.line, self.is_at_end = line, is_at_end


def _cells(path: PathLike, line: int, text: str, marks: Punctuation, may_run_on: bool) -> Grid:
    separator, quote = marks.separator, marks.quote
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text.replace("\t", " "))
    if quote not in text:
        return _unquoted(path, line, text, separator)
    try:
        quoted = _quoted_with_spaces(path, line, text, marks)
        return _unless_merged(quoted, path, line, text, marks)
    except _OpenQuoteError as error:
        if may_run_on and error.is_at_end and error.line > line:
            raise
        fault = error.line
    if (grid := _with_quotes_as_text(path, line, text, marks)) is not None:
        return grid
    problem = (
        "a quote opens a cell here but does not close it. Close it, "
        f"and write a quote inside a cell as {quote}{quote}."
    )
    raise _DataError(path, fault, problem)


def _quoted_with_spaces(path: PathLike, line: int, text: str, marks: Punctuation) -> Grid:
    """The csv module allows no space after a closing quote."""
    with suppress(_OpenQuoteError):
        return _quoted(path, line, text, marks)
    quote, separator = marks.quote, re.escape(marks.separator)
    cell = rf"(?<![^\n{separator}]) *{quote}(?:[^{quote}]++|{quote}{quote})*+{quote}"
    trimmed = re.sub(rf"({cell})(?: +(?={separator}|\n|$))?", r"\1", text)
    return _quoted(path, line, trimmed, marks)


def _unless_merged(grid: Grid, path: PathLike, line: int, text: str, marks: Punctuation) -> Grid:
    """In a TSV whose every line is a whole row, two stray quotes don't make one cell of many."""
    if marks.separator != "\t" or len(grid) > text.count("\n", 0, -1):
        return grid
    plain = _with_quotes_as_text(path, line, text, marks)
    return plain if plain is not None and plain.width > 1 and len(plain) > len(grid) else grid


def _with_quotes_as_text(path: PathLike, line: int, text: str, marks: Punctuation) -> Grid | None:
    """So they are in some files, such as TSV of prose. Return None if this seems not to be one."""
    grid, quote = _unquoted(path, line, text, marks.separator), marks.quote
    is_open = grid.texts.str.starts_with(quote) & ~grid.texts.str.ends_with(quote)
    n_cells = grid.n_cells[grid.is_filled.any(axis=1)]
    if np.ptp(n_cells) or (marks.separator != "\t" and is_open.sum() >= len(n_cells) / 2):
        return None
    return replace(grid, texts=grid.texts.str.replace(f"^{quote}([^{quote}]+){quote}$", "${1}"))


def _unquoted(path: PathLike, line: int, text: str, separator: str) -> Grid:
    rows = pl.Series([None, *text.split("\n")])[: -1 if text.endswith("\n") else None]
    if separator == " ":
        rows = rows.str.replace_all(" +", " ")
    return _grid(path, rows, separator, line + np.arange(len(rows) - 1))


def _quoted(path: PathLike, line: int, text: str, marks: Punctuation) -> Grid:
    source = io.StringIO(text.replace("\r", _RETURN))
    reader = csv.reader(
        source, delimiter=marks.separator, quotechar=marks.quote, skipinitialspace=True, strict=True
    )
    rows: list[str | None] = [None]
    lines = [line]
    try:
        with _cells_of_any_length():
            for cells in reader:
                rows.append("\0".join(cells))  # Far faster for Polars than lists.
                lines.append(line + reader.line_num)
    except csv.Error:
        raise _OpenQuoteError(lines[-1], is_at_end=not source.read(1)) from None
    joined = pl.Series(rows, dtype=pl.String)
    joined = joined.str.replace_all(_RETURN, "\r", literal=True) if "\r" in text else joined
    return _grid(path, joined, "\0", np.array(lines[:-1]))


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """The csv module has one limit for the whole process, so threads take turns to lift it."""
    with _limit_lock:
        before = csv.field_size_limit(2**30)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _grid(path: PathLike, rows: pl.Series, separator: str, lines: Array) -> Grid:
    """The first row is null, as a grid's first text is. To add that later would copy them all."""
    cells = rows.str.split(separator)
    texts = cells.explode()
    if rows.str.contains(r"[\s--\t]" if separator == "\t" else r"\s").any():
        texts = texts.str.strip_chars()
    return Grid.of(path, texts, cells.list.len()[1:].to_numpy().astype(int), lines)
