"""Weka's ARFF: attributes, and then comma-separated rows.

SciPy's reader takes neither string attributes nor text beyond ASCII, and tells no lines.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from maxmargin._data.delimited import Punctuation
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

ARFF_START = re.compile(r"(?i)(?:\s|%.*+)*+@relation\s")
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))\s*(\{?)""")
_DATA = re.compile(r"(?im)^[ \t]*@data[ \t]*$")
_COMMENT = re.compile(r"(?m)^[ \t]*%.*")


@dataclass(frozen=True)
class Arff:
    nominal: list[str]  # the attributes that list their values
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
        first = re.search(r"""(?m)(?:^|,)[ \t]*(["'])""", _COMMENT.sub("", rows))
        quote = first[1] if first else "'"
        attributes = [(a or b or c, brace) for a, b, c, brace in _ATTRIBUTE.findall(top)]
        header = ",".join(quote + name.replace(quote, 2 * quote) + quote for name, _ in attributes)
        text = "\n" * top.count("\n") + header + rows
        return cls(
            [name for name, brace in attributes if brace], Punctuation(",", quote, True), text
        )


def without_comments(blocks: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((line, _COMMENT.sub("", text)) for line, text in blocks)
