"""What the other programs' formats have in common: a header of words and numbers."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from maxmargin._arrays import LARGEST_VALUE
from maxmargin._data import decoding
from maxmargin._model import Model, Proof
from maxmargin._model.heads import Classes, Head, TopScore, Votes
from maxmargin._model.scorers import Scorer
from maxmargin._model.source import set_source
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError

LARGEST_INTEGER = 2**31 - 1


class Text:
    """A LIBSVM or LIBLINEAR file: lines of a word and its values, and then a body."""

    def __init__(self, path: PathLike, content: bytes) -> None:
        self.path = path
        text = decoding.decode(path, content)[0]
        self._lines = text.split("\n")
        self._fields: dict[str, tuple[int, list[str]]] = {}
        self.kind = [*text.split(maxsplit=2), ""][1]

    def numbered(self) -> list[tuple[int, str]]:
        return [(k, line) for k, line in enumerate(self._lines, start=1) if line.strip()]

    def body(self, known: Collection[str], last: str) -> list[tuple[int, str]]:
        """Read the header up to the word `last`. Return the other lines with their numbers."""
        numbered = self.numbered()
        for position, (number, line) in enumerate(numbered):
            word, *values = line.split()
            if word == last and not values:
                return numbered[position + 1 :]
            if word not in known or word in self._fields:
                raise self.damage(number, f"{word[:40]!r} is unknown or repeated in the header")
            self._fields[word] = number, values
        raise self.damage(None, f"the line {last!r} is missing")

    def words(self, name: str, count: int) -> list[str]:
        if name not in self._fields:
            raise self.damage(None, f"the header has no {name}")
        number, values = self._fields[name]
        if len(values) != count:
            raise self.damage(number, f"{name} has {len(values)} values, but should have {count}")
        return values

    def reals(self, name: str, count: int = 1) -> list[float]:
        return self.parse(self.words(name, count), self._fields[name][0], float)

    def integers(self, name: str, count: int = 1, least: int = 0) -> list[int]:
        values = self.parse(self.words(name, count), self._fields[name][0], int)
        if not all(least <= value <= LARGEST_INTEGER for value in values):
            raise self.damage(
                self._fields[name][0], f"{name} must be from {least} to {LARGEST_INTEGER}"
            )
        return values

    def labels(self) -> Array:
        (n_classes,) = self.integers("nr_class", least=1)
        labels = self.integers("label", n_classes, least=-LARGEST_INTEGER - 1)
        if len(set(labels)) < n_classes:
            raise self.damage(self._fields["label"][0], "a label is repeated")
        return np.array(labels)

    def parse(self, words: list[str], line: int | None, kind: Callable[[str], Any]) -> list[Any]:
        try:
            values = [kind(word) for word in words]
            if all(abs(value) < LARGEST_VALUE for value in values):
                return values
        except ValueError:
            pass
        wanted = "finite whole numbers" if kind is int else "finite numbers"
        raise self.damage(line, f"{' '.join(words)[:60]!r} should hold only {wanted}")

    def damage(self, line: int | None, problem: str) -> _DataError:
        return _DataError(self.path, line, f"{problem}. The file is cut off or damaged.")

    def refuse_kind(self, readable: Collection[str]) -> None:
        if self.kind not in readable:
            problem = (
                f"this is a model of type {self.kind[:40]!r}. Only these SVMs can be read: "
                f"{', '.join(readable)}."
            )
            raise _DataError(self.path, None, problem)


def imported(
    estimator: Any,
    scorer: Scorer,
    head: Head,
    n_features: int,
    origin: str,
    zero_based: bool = False,
) -> Any:
    """Give an estimator the model from a file, which says nothing of how near the optimum it is."""
    estimator.__model__ = Model(scorer, head, Proof.unknown(), origin)
    estimator.n_features_in_ = n_features
    set_source(estimator, {"format": "svmlight", "zero_based": zero_based})
    return estimator


def classes_head(kind: type[TopScore | Votes], labels: Array, n_outputs: int) -> Classes:
    """`labels` are in the file's order."""
    widths = math.nan if n_outputs == 1 else np.full(n_outputs, math.nan)
    return kind(classes=np.sort(labels), margin=1.0, margin_width=widths, ranks=np.argsort(labels))


def line(*parts: object) -> str:
    """Join words and numbers. Python writes a float with just the digits that bring it back."""
    return " ".join(map(str, parts)) + "\n"
