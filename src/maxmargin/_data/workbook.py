"""Reads a sheet of a workbook as text."""

import datetime
import io
import posixpath
import re
import zipfile
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from maxmargin._caller import option
from maxmargin._data.grid import Grid
from maxmargin._data.unpacking import require_modest_unpacking
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v>([^<]*))?')
_DAY_ZERO = datetime.datetime(1899, 12, 31)


def read_sheet(path: PathLike, content: bytes, sheet: str | int | None) -> tuple[Grid, list[str]]:
    """Return the named sheet, or else the one visible sheet that holds data, and notes."""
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
    if cell := _uncomputed_formula(content, chosen.name):
        problem = (
            f"the formula in cell {cell} has never been worked out, so the file holds no value "
            "for it. Open the workbook in a spreadsheet program, and save it."
        )
        raise _DataError(path, None, problem)
    return _cells(path, chosen)


def _uncomputed_formula(content: bytes, name: str) -> str | None:
    """Libraries write a formula with no value, or with 0 and a request to compute it on opening."""
    try:
        book, cells = _as_xml(zipfile.ZipFile(io.BytesIO(content)), name)
    except (zipfile.BadZipFile, KeyError, ElementTree.ParseError):  # It is no xlsx.
        return None
    formulas = _FORMULA.findall(cells) if b"</f>" in cells else []
    are_stand_ins = b'fullCalcOnLoad="1"' in book and all(value == b"0" for *_, value in formulas)
    for cell, attributes, value in formulas:
        if are_stand_ins or not (value or b't="str"' in attributes):
            return cell.decode()
    return None


def _as_xml(archive: zipfile.ZipFile, name: str) -> tuple[bytes, bytes]:
    """Return the workbook's own part, and a sheet's. Calamine tells nothing of formulas."""
    book, links = archive.read("xl/workbook.xml"), archive.read("xl/_rels/workbook.xml.rels")
    sheets = ElementTree.fromstring(book).iterfind(".//{*}sheet")
    ids = {s.get("name"): text for s in sheets for key, text in s.items() if key.endswith("}id")}
    targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(links)}
    return book, archive.read(posixpath.join("/xl", targets[ids[name]])[1:])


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


def _cells(path: PathLike, sheet: Any) -> tuple[Grid, list[str]]:
    rows, (top, left) = [list(map(_text, row)) for row in sheet.to_python()], sheet.start or (0, 0)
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
