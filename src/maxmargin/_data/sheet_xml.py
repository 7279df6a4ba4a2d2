"""What calamine does not tell of an xlsx sheet: its formulas, and the signs that its cells show."""

import io
import posixpath
import re
import zipfile
from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v>([^<]*))?')
# A format may name a locale, as in [$-409]. A percent sign in quotes multiplies nothing.
_SIGN = re.compile(r'\[\$([^-\]]*)|([$£¥€₹₩₽])|"[^"$£¥€₹₩₽]*"|\\%|(%)')
_BUILT_IN = {"9": "0%", "10": "0.00%"}


class SheetXml(NamedTuple):
    book: bytes
    styles: bytes
    cells: bytes

    @classmethod
    def of(cls, content: bytes, name: str) -> "SheetXml | None":
        """Return None for any other kind of workbook."""
        with suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError):
            read = zipfile.ZipFile(io.BytesIO(content)).read
            book, links = read("xl/workbook.xml"), read("xl/_rels/workbook.xml.rels")
            sheets = ElementTree.fromstring(book).iterfind(".//{*}sheet")
            ids = {s.get("name"): v for s in sheets for key, v in s.items() if key.endswith("}id")}
            targets = {
                own.get("Id"): own.get("Target", "") for own in ElementTree.fromstring(links)
            }
            cells = read(posixpath.join("/xl", targets[ids[name]])[1:])
            return cls(book, read("xl/styles.xml") if b"styles.xml" in links else b"<_/>", cells)
        return None

    def uncomputed_formula(self) -> str | None:
        """Libraries write a formula with no value, or with 0 and a request to compute it."""
        formulas = _FORMULA.findall(self.cells) if b"</f>" in self.cells else []
        are_stand_ins = b'fullCalcOnLoad="1"' in self.book and all(v == b"0" for *_, v in formulas)
        for cell, attributes, value in formulas:
            if are_stand_ins or not (value or b't="str"' in attributes):
                return cell.decode()
        return None

    def signs(self) -> dict[tuple[int, int], str]:
        """Return the currency or percent sign of each cell that shows one, by row and column."""
        styles = ElementTree.fromstring(self.styles)
        own = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind(".//{*}numFmt")}
        found = {}
        for k, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            code = (_BUILT_IN | own).get(style.get("numFmtId", ""), "")
            if sign := next(filter(None, map("".join, _SIGN.findall(code))), ""):
                for letters, row in re.findall(rb'<c r="([A-Z]+)(\d+)" s="%d"' % k, self.cells):
                    column = sum(26**p * (letter - 64) for p, letter in enumerate(letters[::-1]))
                    found[int(row) - 1, column - 1] = sign
        return found
