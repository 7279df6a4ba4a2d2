"""Writes columns as CSV or as a workbook. Text stays text, and never runs as a formula."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from maxmargin._caller import option
from maxmargin._files import replacing
from maxmargin._jobs.tasks.base import Column
from maxmargin._terminal import printable

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# As a number, anything else would lose a leading zero, a plus sign or its last digits.
_PLAIN_NUMBER = re.compile(r"(?!.{16})-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_LIMITS = "1,048,576 rows, 16,384 columns, and 32,767 characters in a cell"

Blocks = Iterable[Sequence[Column]]


def write(blocks: Blocks, out: Path | None) -> None:
    if out is None:
        return _write_csv(blocks, sys.stdout, ",")
    with replacing(out) as file:
        if out.suffix.lower() == ".xlsx":
            return _write_workbook(blocks, file, out)
        text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
        try:
            _write_csv(blocks, text, "\t" if out.suffix.lower() == ".tsv" else ",")
        finally:
            text.detach()


@lru_cache(maxsize=4096)
def as_text_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not _NUMBER.fullmatch(text) else text


def _csv_cell(cell: Any) -> Any:
    return as_text_cell(cell) if isinstance(cell, str) else cell


def _write_csv(blocks: Blocks, file: IO[str], separator: str) -> None:
    # The csv module quotes a cell that holds any character of the line's end.
    rows_out = SimpleNamespace(write=lambda row: file.write(row[:-2] + "\n"))
    writer = csv.writer(rows_out, delimiter=separator, lineterminator="\r\n")
    for k, block in enumerate(blocks):
        if k == 0:
            names = (as_text_cell(name) for name, _ in block)
            writer.writerow(map(printable, names) if file.isatty() else names)
        columns = (map(_csv_cell, c) if c.dtype == object else c.tolist() for _, c in block)
        rows = zip(*columns, strict=True)
        writer.writerows((map(printable, row) for row in rows) if file.isatty() else rows)


def _write_workbook(blocks: Blocks, file: IO[bytes], path: Path) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True}
    with Workbook(file, options) as book:
        sheet, n_rows = book.add_worksheet("predictions"), 0
        sheet.freeze_panes(1, 0)
        for block in blocks:
            header = [] if n_rows else [[name for name, _ in block]]
            for row in (*header, *zip(*(values.tolist() for _, values in block), strict=True)):
                if any(_write_cell(sheet, n_rows, k, cell) for k, cell in enumerate(row)):
                    raise ValueError(
                        f"{path}: row {n_rows + 1:,} is beyond what a workbook holds: {_LIMITS}. "
                        f"End {option('out')} in .csv instead."
                    )
                n_rows += 1


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> int:
    """Return XlsxWriter's status, which is 0 if the cell fits."""
    if not isinstance(cell, str) or (row and _PLAIN_NUMBER.fullmatch(cell)):
        return sheet.write_number(row, column, float(cell))
    if cell.startswith("<r>"):  # XlsxWriter would take it for its own markup.
        return sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
    return sheet.write_string(row, column, cell) if cell else 0
