"""CoNLL column files: a token on each line, its tag last, and a blank line after each sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maxmargin._caller import note, option
from maxmargin._data.decoding import decode
from maxmargin._data.unpacking import read_bytes
from maxmargin._types import PathLike
from maxmargin.errors import _DataError, _UsageError

Token = list[str]

_MOST_COLUMNS = 50
_GAP = re.compile(r"[ \t]+")
_METADATA = re.compile(r"# (?:\w+ ?=|(?:sent_)?id\b)|#(?:begin|end) |# .*\s\w+=\S*$")
# CoNLL-U (universaldependencies.org/format.html) also has rows for ranges and for empty nodes.
_UNIVERSAL = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_UNIVERSAL_ID = re.compile(r"\d+(?:[-.]\d+)?")
_PADDING = 2
# Offsets and widths. Words are too many for wide contexts to recur, but other values are few.
_SINGLES = [(k, 1) for k in range(-2, 3)]
_WORD_SPANS = [*_SINGLES, (-1, 2), (0, 2)]
_OTHER_SPANS = [*_SINGLES, *((k, 2) for k in range(-2, 2)), *((k, 3) for k in range(-2, 1))]


@dataclass(frozen=True)
class Sentences:
    path: PathLike
    tokens: list[list[Token]]
    lines: list[int]  # of every token
    n_columns: int
    is_universal: bool
    notes: list[str]

    def roles(self, target: str | None) -> tuple[list[int], int]:
        """Return the positions of the inputs, and of the tag.

        Later columns are later stages of annotation, which new text won't have.
        """
        tag = self.position(target or ("upos" if self.is_universal else "last"))
        if self.is_universal and tag > 1:
            return [1], tag
        return list(range(tag) or range(1, self.n_columns)), tag

    def position(self, target: str) -> int:
        names = [str(k + 1) for k in range(self.n_columns)]
        if target in (*names, "last"):
            return self.n_columns - 1 if target == "last" else int(target) - 1
        if self.is_universal and target.lower() in _UNIVERSAL:
            return _UNIVERSAL.index(target.lower())
        choices = ", ".join(_UNIVERSAL[2:] * self.is_universal or ["last"])
        raise _UsageError(
            f'{option("target")}: {self.path} has no column "{target}". '
            f"Give a position from 1 to {self.n_columns}, or {choices}."
        )


def read_conll(
    path: PathLike, *, encoding: str | None = None, tagged: bool = True,
    target: str | int | None = None,
) -> tuple[list[list[tuple[str, ...]]], list[list[str]] | None]:  # fmt: skip
    """Read tagged sequences for `StructuredSVM`, with the features that the command line makes.

    Parameters
    ----------
    path : str or path
        A CoNLL or CoNLL-U file.
    encoding : str, default=None
        None detects it.
    tagged : bool, default=True
        Whether the file has tags.
    target : str or int, default=None
        The column of tags, by name or counted from 1. None is the last, or in CoNLL-U "upos".

    Returns
    -------
    X : list
        For each sequence, the features of each item.
    y : list or None
        For each sequence, its tags.
    """
    file = read_sentences(path, encoding)
    for text in file.notes:
        note(text)
    if not tagged:
        if target is not None:
            raise ValueError("A file with no tags has no target. Leave out `target` or `tagged`.")
        return list(Windows(file.tokens, [1] if file.is_universal else range(file.n_columns))), None
    inputs, tag = file.roles(None if target is None else str(target))
    if not inputs:
        problem = f"this line has no tag. Add the tags, or pass {option('tagged', False)}."
        raise _DataError(path, file.lines[0], problem)
    tags = [[token[tag] for token in sentence] for sentence in file.tokens]
    return list(Windows(file.tokens, inputs)), tags


def read_sentences(path: PathLike, encoding: str | None = None) -> Sentences:
    text, notes = decode(path, read_bytes(path), encoding)
    sentences = list(_sentences(text))
    if is_universal := _is_universal(sentences):
        sentences = [[row for row in own if row[1].split()[0].isdecimal()] for own in sentences]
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

    tokens = [[token(*row) for row in sentence] for sentence in sentences if sentence]
    return Sentences(path, tokens, [number for number, _ in rows], n_columns, is_universal, notes)


def _is_universal(sentences: list[list[tuple[int, str]]]) -> bool:
    """Other files have ten columns too, but tags and no blanks in the last."""
    lines = [line for own in sentences[:99] for _, line in own]
    lasts = (_cells(line)[-1] for line in lines)
    return all(map(_is_numbered, lines)) and any(last == "_" or "=" in last for last in lasts)


def _is_numbered(line: str) -> bool:
    return len(cells := _cells(line)) == 10 and bool(_UNIVERSAL_ID.fullmatch(cells[0]))


def _cells(line: str) -> list[str]:
    return line.split("\t" if "\t" in line else None)


def _sentences(text: str) -> Iterator[list[tuple[int, str]]]:
    """Yield the lines of each sentence with their numbers, without the comments above it."""
    lines = [line.strip(" \t\xa0") for line in text.split("\n")]
    usual = next((line for line in lines if line and not line.startswith(("#", "-DOCSTART-"))), "")
    sentence: list[tuple[int, str]] = []
    for number, line in enumerate([*lines, ""], start=1):
        if not line or line.startswith("-DOCSTART-"):
            if sentence:
                yield sentence
            sentence = []
        elif line[0] != "#" or not _is_comment(line, usual, is_above=not sentence):
            sentence.append((number, line))


def _is_comment(line: str, usual: str, is_above: bool) -> bool:
    """Tell a comment from the token "#", given a line that is a token."""
    if _is_numbered(usual):  # No token's line can start with a hash.
        return True
    if not is_above:
        return line.startswith("#end document")
    is_unlike = ("\t" in line) != ("\t" in usual) or len(line.split()) != len(usual.split())
    return bool(_METADATA.match(line)) or (is_unlike and (line == "#" or line.startswith("# ")))


class Windows:
    """Sentences as lists of named features, made on demand since they are large.

    Stored models depend on these names, so they are part of the model format.
    """

    def __init__(self, sentences: Sequence[list[Token]], inputs: Sequence[int]) -> None:
        self._sentences, self._inputs = sentences, inputs

    def __iter__(self) -> Iterator[list[tuple[str, ...]]]:
        return map(self._features, self._sentences)

    def _features(self, sentence: list[Token]) -> list[tuple[str, ...]]:
        n, words = len(sentence), [token[self._inputs[0]] for token in sentence]
        families = [
            [f"lower={word.lower()}" for word in words],
            [f"suffix={word[-3:].lower()}" for word in words],
            [f"shape={_shape(word)}" for word in words],
        ]
        for column, position in enumerate(self._inputs):
            values = [token[position] for token in sentence]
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
