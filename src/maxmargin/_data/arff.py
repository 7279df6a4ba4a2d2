"""Weka's ARFF: attributes, and then rows parted by commas or by white space.

SciPy's reader takes neither string attributes nor text beyond ASCII, and tells no lines.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from maxmargin._data.delimited import Punctuation
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

ARFF_START = re.compile(r"(?i)(?:\s|%.*+)*+@relation\s")
_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ATTRIBUTE = re.compile(rf"(?im)^\s*@attribute\s+(?:({_QUOTED})|([^\s{{]+))\s*(\{{?)")
_DATA = re.compile(r"(?im)^[ \t]*@data[ \t]*$")
_COMMENT = re.compile(rf"(?m)({_QUOTED})|(?<!\S)%.*")


@dataclass(frozen=True)
class Arff:
    nominal: list[int]  # the positions of the attributes that list their values
    punctuation: Punctuation
    text: str  # of the first block, with a header in place of the declarations

    @classmethod
    def of(cls, path: PathLike, text: str) -> "Arff":
        if not (start := _DATA.search(text)):
            raise _DataError(path, None, "this ARFF file has no line @data. Add it above the rows.")
        top, rows = text[: start.end()], text[start.end() :]
        if re.search(r"(?m)^\s*\{", rows):
            problem = "sparse ARFF is not read. Save it dense, or in svmlight's format."
            raise _DataError(path, None, problem)
        rows = _without_comments(rows)
        first = re.search(r"""(?<![^\s,])(["'])""", rows)
        quote = first[1] if first else "'"
        attributes = _ATTRIBUTE.findall(top)
        first_row = re.sub(_QUOTED, "", rows.lstrip().partition("\n")[0])
        separator = "," if "," in first_row or len(attributes) == 1 else " "
        names = (re.sub(r"\\(.)", r"\1", quoted[1:-1]) or bare for quoted, bare, _ in attributes)
        header = separator.join(quote + name.replace(quote, "\\" + quote) + quote for name in names)
        nominal = [k for k, (*_, brace) in enumerate(attributes) if brace]
        text = "\n" * top.count("\n") + header + rows
        return cls(nominal, Punctuation(separator, quote, True), text)


def without_comments(blocks: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((line, _without_comments(text)) for line, text in blocks)


def _without_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text) if "%" in text else text
