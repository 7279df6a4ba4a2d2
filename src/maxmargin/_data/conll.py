"""CoNLL column files: a token on each line, its tag last, and a blank line after each sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maxmargin._data import decoding
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

Token = list[str]

_MOST_COLUMNS = 50
_GAP = re.compile(r"[ \t]+")
_METADATA = re.compile(r"# \w+ = ")
_PADDING = 2


@dataclass(frozen=True)
class Sentences:
    tokens: list[list[Token]]
    lines: list[int]  # of every token
    n_columns: int


def read_conll(path: PathLike, encoding: str | None = None) -> Sentences:
    text = decoding.decode(path, decoding.read_bytes(path), encoding)[0]
    sentences: list[list[Token]] = [[]]
    lines, n_columns = list[int](), 0
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.strip(" \t\xa0")
        if (
            not line
            or line.startswith("-DOCSTART-")
            or (not sentences[-1] and _METADATA.match(line))
        ):
            if sentences[-1]:
                sentences.append([])
            continue
        token = _GAP.split(line)
        if n_columns and len(token) > n_columns and "\t" in line:  # A token with a space in it.
            token = line.split("\t")
        n_columns = n_columns or len(token)
        if len(token) != n_columns:
            problem = (
                f"this line has {len(token)} columns, but line {lines[0]} has {n_columns}. "
                "Give every token the same columns."
            )
            raise _DataError(path, number, problem)
        if n_columns > _MOST_COLUMNS:
            raise _DataError(
                path,
                number,
                f"this line has over {_MOST_COLUMNS} columns. Write one token on each line.",
            )
        sentences[-1].append(token)
        lines.append(number)
    if not lines:
        raise _DataError(path, None, "the file has no tokens.")
    return Sentences([sentence for sentence in sentences if sentence], lines, n_columns)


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
            values = (
                ["<s>"] * _PADDING + [token[column] for token in sentence] + ["</s>"] * _PADDING
            )
            # Words are too many for wider contexts to recur, but the other columns' values are few.
            spans = [(k, 1) for k in range(-2, 3)] + [
                (k, 2) for k in ((-2, -1, 0, 1) if column else (-1, 0))
            ]
            for offset, width in spans + [(k, 3) for k in (-2, -1, 0) if column]:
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
