"""Reads a sheet of a workbook as text."""

import datetime
import io
import re
import zipfile
from contextlib import suppress
from decimal import Decimal
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from maxmargin._caller import option
from maxmargin._data.grid import Grid
from maxmargin._data.sheet_xml import SheetXml
from maxmargin._data.unpacking import require_modest_unpacking
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")
_FEWEST_DATES, _DATES_JUDGED = 8, 1000
_DAY_ZERO = datetime.datetime(1899, 12, 31)


def read_sheet(
    path: PathLike, content: bytes, sheet: str | int | None, is_former: bool
) -> tuple[Grid, list[str]]:
    """Return the named sheet, or else the one visible sheet that holds data, and notes.

    `is_former` is as in `Schema`: such a model knows cells by their bare values.
    """
    # The reader below explains a damaged archive.
    with suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        require_modest_unpacking(path, len(content), sum(member.file_size for member in members))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = _shown(book) if sheet is None else [_sheet_name(path, book.sheet_names, sheet)]
        sheets = [_sheet(book, name) for name in names]
    except CalamineError as error:
        cause = str(error).splitlines()[0]
        problem = f"this is no workbook, or a damaged one ({cause}). Save it again as xlsx."
        raise _DataError(path, None, problem) from None
    filled = [found for found in sheets if min(found.height, found.width) > 1]
    if len(filled) > 1:
        listed = ", ".join(found.name for found in filled)
        problem = f"several sheets hold data: {listed}. Choose one with {option('sheet')}."
        raise _DataError(path, None, problem)
    chosen = filled[0] if filled else max(sheets, key=lambda found: found.height)
    xml = SheetXml.of(content, chosen.name)
    if cell := xml and xml.uncomputed_formula():
        problem = (
            f"the formula in cell {cell} has never been worked out, so the file holds no value "
            "for it. Open the workbook in a spreadsheet program, and save it."
        )
        raise _DataError(path, None, problem)
    rows, (top, left) = chosen.to_python(), chosen.start or (0, 0)
    if not is_former:
        _refuse_swapped_dates(path, rows, top)
        for (row, column), sign in xml.signs().items() if xml else ():
            if 0 <= row - top < len(rows) and 0 <= column - left < len(rows[0]):
                rows[row - top][column - left] = _with_sign(rows[row - top][column - left], sign)
    return _cells(path, chosen, [list(map(_text, row)) for row in rows])


def _with_sign(value: Any, sign: str) -> Any:
    if type(value) not in (int, float):
        return value
    if sign == "%":
        return f"{Decimal(repr(value)).scaleb(2):f}%"
    return f"{'-' * (value < 0)}{sign}{Decimal(_text(abs(value))):f}"


def _refuse_swapped_dates(path: PathLike, rows: list[list[Any]], top: int) -> None:
    """A spreadsheet that expects months first converts only the dates that can be read so."""
    for cells in zip(*rows[:_DATES_JUDGED], strict=True):
        days = {cell: cell.day for cell in cells if isinstance(cell, datetime.date)}
        if len(days) >= _FEWEST_DATES and max(days.values()) <= 12:
            texts = {k: m for k, cell in enumerate(cells) if (m := _DATE.match(str(cell)))}
            if len(texts) > 1 and all(max(map(int, m.groups())) > 12 for m in texts.values()):
                problem = (
                    "this date is text, and the column's dates up to the 12th are not. So a "
                    "spreadsheet has likely swapped their days and months. Use the file that it "
                    "was made from, or convert the whole column."
                )
                raise _DataError(path, top + 1 + min(texts), problem)


def _sheet(book: Any, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _shown(book: Any) -> list[str]:
    wanted = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    shown = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == wanted]
    return shown or book.sheet_names


def _sheet_name(path: PathLike, names: list[str], sheet: str | int) -> str:
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise _DataError(path, None, f"there is no sheet {sheet!r}, only {', '.join(names)}.")


def _cells(path: PathLike, sheet: Any, rows: list[list[str]]) -> tuple[Grid, list[str]]:
    top, left = sheet.start or (0, 0)
    ranges: list[Any] = []
    with suppress(MergedCellsNotSupported):
        ranges = sheet.merged_cell_ranges or []
    # Cells that are merged across are titles and headings, which must stay one cell.
    merged = [
        (first - top, last - top, column - left)
        for (first, column), (last, _) in ranges
        if last > first >= top and 0 <= column - left < sheet.width
    ]
    for first, last, column in merged:
        for row in rows[first + 1 : last + 1]:
            row[column] = rows[first][column]
    notes = [
        f"{path}: merged cells, such as lines {top + first + 1} to {top + last + 1}, give their "
        "value to each of their rows."
        for first, last, _ in sorted(merged)[:1]
    ]
    return Grid.of_rows(path, rows, range(top + 1, top + 1 + len(rows))), notes


def _text(value: Any) -> str:
    """Stored models know categories by these spellings."""
    match value:
        case str():
            return value
        case bool():
            return str(value).lower()
        case float() if value.is_integer():
            return str(int(value))
        case datetime.datetime():
            return value.isoformat(" ", "milliseconds" if value.microsecond else "seconds")
        case datetime.date():
            return f"{value} 00:00:00"
        case datetime.time():
            return _text(datetime.datetime.combine(_DAY_ZERO, value))
        case datetime.timedelta():
            return _text(_DAY_ZERO + value)
    return str(value)
