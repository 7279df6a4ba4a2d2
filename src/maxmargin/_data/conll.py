"""CoNLL column files: a token on each line, its tag last, and a blank line after each sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maxmargin._caller import option
from maxmargin._data.decoding import decode
from maxmargin._data.unpacking import read_bytes
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

Token = list[str]

_MOST_COLUMNS = 50
_GAP = re.compile(r"[ \t]+")
_METADATA = re.compile(r"# \w+ = ")
_COMMENT_AMONG_TABS = re.compile(r"# \w+ = |# [^\t]*$")
_PADDING = 2
# Offsets and widths. Words are too many for wide contexts to recur, but other values are few.
_SINGLES = [(k, 1) for k in range(-2, 3)]
_WORD_SPANS = [*_SINGLES, (-1, 2), (0, 2)]
_OTHER_SPANS = [*_SINGLES, *((k, 2) for k in range(-2, 2)), *((k, 3) for k in range(-2, 1))]


@dataclass(frozen=True)
class Sentences:
    tokens: list[list[Token]]
    lines: list[int]  # of every token
    n_columns: int


def read_conll(
    path: PathLike, *, encoding: str | None = None, tagged: bool = True
) -> tuple[list[list[tuple[str, ...]]], list[list[str]] | None]:
    """Return X and y for StructuredSVM, with the features that the command line makes.

    The last column holds the tags. If the file has none, pass `tagged=False`, and y is None.
    """
    file = read_sentences(path, encoding)
    if tagged and file.n_columns < 2:
        problem = f"this line has no tag. Add the tags, or pass {option('tagged', False)}."
        raise _DataError(path, file.lines[0], problem)
    tags = [[token[-1] for token in sentence] for sentence in file.tokens] if tagged else None
    return list(Windows(file.tokens, file.n_columns - tagged)), tags


def read_sentences(path: PathLike, encoding: str | None = None) -> Sentences:
    text = decode(path, read_bytes(path), encoding)[0]
    sentences = list(_sentences(text))
    rows = [row for sentence in sentences for row in sentence]
    if not rows:
        raise _DataError(path, None, "the file has no tokens.")
    first_number, first = rows[0]
    # Between tabs, a token may hold a space, and so may the first one.
    n_columns = min(len(_GAP.split(line)) for _, line in rows)
    if first.count("\t") + 1 != n_columns or "\t" not in first:
        n_columns = len(_GAP.split(first))
    if n_columns > _MOST_COLUMNS:
        problem = f"this line has over {_MOST_COLUMNS} columns. Write one token on each line."
        raise _DataError(path, first_number, problem)

    def token(number: int, line: str) -> Token:
        cells = _GAP.split(line)
        if len(cells) > n_columns and "\t" in line:
            cells = line.split("\t")
        if len(cells) != n_columns:
            problem = (
                f"this line has {len(cells)} columns, but line {first_number} has {n_columns}. "
                "Give every token the same columns."
            )
            raise _DataError(path, number, problem)
        return cells

    tokens = [[token(*row) for row in sentence] for sentence in sentences]
    return Sentences(tokens, [number for number, _ in rows], n_columns)


def _sentences(text: str) -> Iterator[list[tuple[int, str]]]:
    """Yield the lines of each sentence with their numbers, without the comments above it."""
    # Without tabs, only the usual form tells a comment from the token "#".
    comment = _COMMENT_AMONG_TABS if re.search(r"\S\t\S", text) else _METADATA
    sentence: list[tuple[int, str]] = []
    for number, line in enumerate([*text.split("\n"), ""], start=1):
        line = line.strip(" \t\xa0")
        if not line or line.startswith("-DOCSTART-"):
            if sentence:
                yield sentence
            sentence = []
        elif sentence or not comment.match(line):
            sentence.append((number, line))


class Windows:
    """Sentences as lists of named features, made on demand since they are large.

    Stored models depend on these names, so they are part of the model format.
    """

    def __init__(self, sentences: Sequence[list[Token]], n_columns: int) -> None:
        self._sentences, self._n_columns = sentences, n_columns

    def __iter__(self) -> Iterator[list[tuple[str, ...]]]:
        return map(self._features, self._sentences)

    def _features(self, sentence: list[Token]) -> list[tuple[str, ...]]:
        n, words = len(sentence), [token[0] for token in sentence]
        families = [
            [f"lower={word.lower()}" for word in words],
            [f"suffix={word[-3:].lower()}" for word in words],
            [f"shape={_shape(word)}" for word in words],
        ]
        for column in range(self._n_columns):
            values = [token[column] for token in sentence]
            values = ["<s>"] * _PADDING + values + ["</s>"] * _PADDING
            for offset, width in _OTHER_SPANS if column else _WORD_SPANS:
                shifted = (values[_PADDING + offset + k :][:n] for k in range(width))
                prefix = f"{column}[{offset}]="
                families.append([prefix + " ".join(parts) for parts in zip(*shifted, strict=True)])
        return list(zip(*families, strict=True))


def _shape(word: str) -> str:
    marks = {
        "U": word[0].isupper(),
        "A": word.isupper(),
        "9": any(map(str.isdigit, word)),
        "-": "-" in word,
    }
    return "".join(mark for mark, applies in marks.items() if applies)


def chunks(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """Return the start, end and kind of each chunk. An I- tag that continues nothing starts one."""
    found, start, kind = set(), 0, None
    for k, tag in enumerate([*tags, "O"]):
        prefix, own_kind = (tag[0], tag[2:]) if tag[:2] in ("B-", "I-", "E-", "S-") else ("O", None)
        if prefix in "BSO" or own_kind != kind or tags[k - 1][0] in "ES":
            if kind is not None:
                found.add((start, k, kind))
            start, kind = k, own_kind
    return found
