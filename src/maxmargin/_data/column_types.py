"""Turns the columns of a grid that hold only numbers into numbers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import option
from maxmargin._data.cells import without_missing
from maxmargin._data.dialect import Dialect
from maxmargin._data.grid import Grid
from maxmargin._data.numerals import (
    Numerals,
    are_bits,
    are_codes,
    is_currency,
    may_be_lists,
    sign_of,
)
from maxmargin._data.schema import Schema
from maxmargin._types import Array, Floats, PathLike
from maxmargin.errors import _DataError

_BATCH_CELLS = 2**18
_SPREADSHEET_ERROR = r"^(?:#[A-ZÄÖÜ¡¿/0 _]{2,12}[!?]|#NV|#{3,}|Err:\d{3})$"


@dataclass
class ColumnTypes:
    """Takes the grids of one file in turn, and keeps to one decimal mark."""

    path: PathLike
    dialect: Dialect  # with no separator, it is a workbook's or an ARFF file's
    known: Schema  # of a model's training file
    notes: list[str] = field(default_factory=list)
    signs: dict[str, str] = field(default_factory=dict)

    def frames(self, names: list[str], grid: Grid) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the columns with their types, and as they are written."""
        step = max(1, _BATCH_CELLS // len(grid))
        batches = (grid.columns(slice(k, k + step)) for k in range(0, grid.width, step))
        parts = _on_all_cores(lambda batch: _split(batch.stacked(), batch.width), batches)
        written = [column for part in parts for column in part]
        written = [column.alias(name) for column, name in zip(written, names, strict=True)]
        numeric = dict(self._numeric(grid, written))
        marks = {read.mark for read in numeric.values() if read.mark}
        # In a workbook, numbers that were typed as text say nothing about the real ones.
        usual = min(marks) if len(marks) == 1 and (self.dialect.sep or "." in marks) else None
        typed = {
            k: self._numbers(written[k], read, usual, grid.lines) for k, read in numeric.items()
        }
        others = [k for k in range(grid.width) if k not in typed]
        texts = (
            column
            for cells, n in _batches([written[k] for k in others])
            for column in _split(without_missing(cells, self.dialect.missing), n)
        )
        typed |= {k: column.alias(names[k]) for k, column in zip(others, texts, strict=True)}
        if not marks and any(read.is_ambiguous.any() for read in numeric.values()):
            usual = self.known.dialect.decimal or "."
        self.dialect = replace(self.dialect, decimal=self.dialect.decimal or usual)
        return pl.DataFrame([typed[k] for k in range(grid.width)]), pl.DataFrame(written)

    def _numeric(self, grid: Grid, written: list[pl.Series]) -> Iterator[tuple[int, Numerals]]:
        # A look at its top spares a long column of text the work.
        tops = self._read([column.slice(0, 50) for column in written])
        chosen = [k for k, (read, _) in enumerate(tops) if not read.is_word.any()]
        for k, (read, errors) in zip(chosen, self._read([written[k] for k in chosen]), strict=True):
            if read.is_word.any() or not (read.is_number.any() or self._is_money(written[k].name)):
                continue
            is_list = self.dialect.decimal != "," and may_be_lists(written[k], read)
            is_long = not read.by_point[0] < 1e7  # Bits that start with 0 are codes.
            if is_list or are_codes(written[k], read) or (is_long and are_bits(written[k])):
                continue
            if errors.any():
                row = int(errors.argmax())
                self.notes.append(
                    f'{self.path}: column "{written[k].name}" holds spreadsheet errors, such as '
                    f'"{written[k][row]}" on line {grid.lines[row]}. They count as missing.'
                )
            yield k, read

    def _is_money(self, name: str) -> bool:
        return is_currency(self.signs.get(name) or self.known.signs.get(name, ""))

    def _note_sign(self, cells: pl.Series, read: Numerals, lines: Array) -> None:
        sign, is_other = sign_of(cells, read)
        if is_other.any():
            row = int(is_other.argmax())
            problem = f'column "{cells.name}" holds "{cells[row]}" among numbers in {sign}.'
            raise _DataError(self.path, lines[row], f"{problem} Write them all in one unit.")
        self.signs[cells.name] = sign

    def _read(self, columns: list[pl.Series]) -> Iterator[tuple[Numerals, Array]]:
        """Give each column as numbers, and where it has a spreadsheet's errors instead."""

        def read_batch(batch: tuple[pl.Series, int]) -> Iterator[tuple[Numerals, Array]]:
            cells, n_columns = batch
            read = Numerals.of(cells, self.dialect.missing)
            errors, words = read.is_word.copy(), np.flatnonzero(read.is_word)
            errors[words] = cells.gather(words).str.contains(_SPREADSHEET_ERROR).to_numpy()
            read = replace(read, is_word=read.is_word & ~errors)
            return zip(read.split(n_columns), errors.reshape(n_columns, -1), strict=True)

        return chain.from_iterable(_on_all_cores(read_batch, _batches(columns)))

    def _numbers(
        self, cells: pl.Series, read: Numerals, usual: str | None, lines: Array
    ) -> pl.Series:
        mark = self.dialect.decimal or read.mark or usual or self._likely_mark(cells, read, lines)
        if self.dialect.decimal == "," and not self.dialect.sep and read.misfits(mark).any():
            is_typed = cells.str.contains(",").fill_null(False).to_numpy()  # beside true numbers
            read = replace(read, by_comma=np.where(is_typed, read.by_comma, read.by_point))
        if (is_wrong := read.misfits(mark)).any():
            row = int(is_wrong.argmax())
            problem = (
                f'column "{cells.name}" holds "{cells[row]}", but its decimal mark is "{mark}". '
                f"Correct the cell, or name the mark with {option('decimal')}."
            )
            raise _DataError(self.path, lines[row], problem)
        if read.has_sign.any() and not self.known.is_former:
            self._note_sign(cells, read, lines)
        return _narrowed(cells, read.by(mark, self._is_money(cells.name)))

    def _likely_mark(self, cells: pl.Series, read: Numerals, lines: Array) -> str:
        """Choose the mark for a column that doesn't settle it, unless that would be a guess."""
        if not read.is_ambiguous.any():
            return "."
        row, habit = int(read.is_ambiguous.argmax()), self.known.dialect.decimal
        doubt = f'"{cells[row]}" in column "{cells.name}" may have decimals or thousands.'
        has_point = cells.str.contains(".", literal=True)
        # No program writes 2.500 beside 800, unless the point marks thousands.
        seems_grouped = (has_point & cells.str.ends_with("0")).any() and not has_point.all()
        is_plain = has_point[row] and self.dialect.sep != ";" and not seems_grouped
        if is_plain and (habit != "," or not self.dialect.sep):
            return "."
        if habit is None:
            mend = (
                f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
            )
            raise _DataError(self.path, lines[row], f"{doubt} {mend}")
        self.notes.append(
            f"{self.path}, line {lines[row]}: {doubt} It is read as "
            f'{read.by(habit)[row]:.15g}, since training\'s decimal mark was "{habit}". '
            f"Pass {option('decimal', ',' if habit == '.' else '.')} if that is wrong."
        )
        return habit


def _on_all_cores(function: Callable[[Any], Any], batches: Iterable[Any]) -> list[Any]:
    """Polars takes one core for one series."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(function, batches))


def _batches(columns: list[pl.Series]) -> Iterator[tuple[pl.Series, int]]:
    """Yield the cells of a few columns at a time, end to end, and how many columns they are."""
    step = max(1, _BATCH_CELLS // len(columns[0])) if columns else 1
    for start in range(0, len(columns), step):
        batch = columns[start : start + step]
        yield pl.concat(batch, rechunk=True), len(batch)


def _split(cells: pl.Series, n_columns: int) -> list[pl.Series]:
    n_rows = len(cells) // n_columns
    return [cells.slice(k * n_rows, n_rows) for k in range(n_columns)]


def _narrowed(cells: pl.Series, values: Floats) -> pl.Series:
    """Return integers where the cells are whole numbers."""
    numbers, given = pl.Series(cells.name, values, nan_to_null=True), values[~np.isnan(values)]
    if (given != np.rint(given)).any():
        return numbers
    if np.abs(given).max(initial=0) < 2**53:
        return numbers.cast(pl.Int64)
    exact = (cells.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Int128))
    return next((own for own in exact if own.null_count() == numbers.null_count()), numbers)
