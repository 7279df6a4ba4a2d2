"""What the other programs' formats have in common: reading a header, and taking a model apart."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import scipy.sparse
from sklearn.preprocessing import MaxAbsScaler

from maxmargin._data import decoding
from maxmargin._data.encoder import TableEncoder
from maxmargin._estimators.base import HISTORY, MarginClassifier
from maxmargin._estimators.pipelines import final_step, preparation_of
from maxmargin._types import Array, Floats, PathLike
from maxmargin.errors import _DataError

_LARGEST_INTEGER = 2**31 - 1


class Text:
    """A LIBSVM or LIBLINEAR file: lines of a word and its values, and then a body."""

    def __init__(self, path: PathLike, content: bytes) -> None:
        self.path = path
        text = decoding.decode(path, content, None if content[:1] in b"\xfe\xff" else "utf-8")[0]
        self._lines = text.split("\n")
        self._fields: dict[str, tuple[int, list[str]]] = {}
        self.kind = [*text.split(maxsplit=2), ""][1]

    def body(self, known: Collection[str], last: str) -> list[tuple[int, str]]:
        """Read the header up to the word `last`. Return the other lines with their numbers."""
        numbered = [(k, line) for k, line in enumerate(self._lines, start=1) if line.strip()]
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
        if not all(least <= value <= _LARGEST_INTEGER for value in values):
            raise self.damage(
                self._fields[name][0], f"{name} must be from {least} to {_LARGEST_INTEGER}"
            )
        return values

    def labels(self) -> Array:
        (n_classes,) = self.integers("nr_class", least=2)
        labels = self.integers("label", n_classes, least=-_LARGEST_INTEGER - 1)
        if len(set(labels)) < n_classes:
            raise self.damage(self._fields["label"][0], "a label is repeated")
        return np.array(labels)

    def parse(self, words: list[str], line: int, kind: Callable[[str], Any]) -> list[Any]:
        try:
            values = [kind(word) for word in words]
            if all(abs(value) < 1e140 for value in values):
                return values
        except ValueError:
            pass
        wanted = "finite whole numbers" if kind is int else "finite numbers"
        raise self.damage(line, f"{' '.join(words)[:60]!r} should hold only {wanted}")

    def damage(self, line: int | None, problem: str) -> _DataError:
        return _DataError(self.path, line, f"{problem}. The model file is cut off or damaged.")

    def refuse_kind(self, readable: Collection[str]) -> None:
        if self.kind not in readable:
            problem = (
                f"this is a model of type {self.kind[:40]!r}. Only SVM classifiers can be read: "
                f"{', '.join(readable)}."
            )
            raise _DataError(self.path, None, problem)


def as_imported(
    model: Any, labels: Array, n_features: int, origin: str, zero_based: bool = False
) -> Any:
    """Give a model the attributes of a fit, with NaN for what the file doesn't say."""
    model.classes_ = np.sort(labels)
    model._ranks = np.argsort(labels)
    model.n_features_in_ = n_features
    model.objective_ = model.duality_gap_ = math.nan
    model.converged_, model.n_iter_, model.history_ = None, 0, np.empty(0, HISTORY)
    n_outputs = len(model.intercept_)
    model.margin_width_ = math.nan if n_outputs == 1 else np.full(n_outputs, math.nan)
    model._source = {"format": "svmlight", "zero_based": zero_based, "origin": origin}
    return model


@dataclass(frozen=True)
class Parts:
    """A model that is to be exported."""

    to: str
    svm: Any
    preparation: TableEncoder | MaxAbsScaler | None
    zero_based: bool

    @classmethod
    def of(cls, model: Any, to: str) -> "Parts":
        svm, steps = final_step(model), preparation_of(model)
        parts = cls(
            to, svm, steps and steps[0], getattr(model, "_source", {}).get("zero_based", False)
        )
        if not isinstance(svm, MarginClassifier):
            parts.refuse(
                f"a {type(svm).__name__}", "Only LinearSVC, SVC and SGDSVC can be exported"
            )
        svm._require_fitted()
        if steps and (len(steps) > 1 or not isinstance(steps[0], TableEncoder | MaxAbsScaler)):
            parts.refuse(
                "these pipeline steps", "Export the last step alone, and prepare its input yourself"
            )
        if callable(parts.kernel) or parts.kernel == "precomputed":
            parts.refuse("a precomputed or callable kernel", "Use maxmargin.save or pickle")
        return parts

    @property
    def kernel(self) -> Any:
        return getattr(self.svm, "kernel", "linear")

    @property
    def is_pairwise(self) -> bool:
        return self.svm._pairwise and len(self.svm.classes_) > 2

    @property
    def sharpness(self) -> float | None:
        """The factor from scores to logits, if the model gives probabilities."""
        return (
            getattr(self.svm, "_sharpness", None)
            if getattr(self.svm, "probability", False)
            else None
        )

    def refuse(self, what: str, mend: str = "Export to onnx instead") -> NoReturn:
        raise ValueError(f"The {self.to} format can't express {what}. {mend}.")

    def integer_labels(self) -> list[int]:
        classes = self.svm.classes_
        if (
            classes.dtype.kind not in "biuf"
            or np.abs(classes.astype(float)).max() > _LARGEST_INTEGER
        ):
            self.refuse(
                f"the label {classes.tolist()[-1]!r}, only 32-bit integers",
                "Train on numbered classes, or export to onnx",
            )
        return [int(label) for label in classes.tolist()]

    def folded_weights(self) -> tuple[Floats, Floats]:
        """Return a linear model's weights and intercepts on features that are not scaled."""
        coef, intercept = self.svm.coef_, self.svm.intercept_
        coef = coef.toarray() if scipy.sparse.issparse(coef) else coef
        if isinstance(self.preparation, MaxAbsScaler):
            return coef / self.preparation.scale_, intercept
        if self.preparation is None:
            return coef, intercept
        for column in self.preparation._columns:
            if column["role"] != "number" or column["n_missing"]:
                self.refuse(
                    f'what is done with the column "{column["name"]}" '
                    f"({self.preparation.summary_[column['name']]})"
                )
        shift, divisor = np.array([(c["shift"], c["divisor"]) for c in self.preparation._columns]).T
        return coef / divisor, intercept - (coef / divisor) @ shift


def line(*parts: object) -> str:
    """Join words and numbers. Python writes a float with just the digits that bring it back."""
    return " ".join(map(str, parts)) + "\n"
