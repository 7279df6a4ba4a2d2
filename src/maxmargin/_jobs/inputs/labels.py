"""Turns a target into classes, and matches new rows' labels with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from maxmargin._caller import note, option, warn
from maxmargin._data.cells import ONLY_EMPTY, category_keys, told_apart
from maxmargin._data.values import as_text
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.wording import counted, listing, quoted, spell
from maxmargin._types import Array

# More distinct numbers than this are suspected of being a measurement.
FEW_CLASSES = 20


def tally_labels(data: Dataset) -> pl.DataFrame:
    """Count each spelling of each value of the target, in one part of a table."""
    assert data.target is not None
    cells = {"value": _texts(data.target), "text": _texts(data.written[data.target.name])}
    counts = pl.DataFrame(cells).group_by("value", "text").len()
    return counts.with_columns(
        pl.col("len").cast(pl.Int64),
        is_flag=data.target.dtype == pl.Boolean,
    )


@dataclass(frozen=True)
class Values:
    """The different values of a table's target, which may or may not be classes."""

    name: str
    keys: pl.Series
    texts: pl.Series  # each one's spellings, the usual one first
    counts: Array
    are_flags: bool
    apart: dict[str, list[str]]  # the spellings that differ only in case

    @classmethod
    def of(cls, name: str, tallies: Sequence[pl.DataFrame], ignore_case: bool | None) -> "Values":
        counts = pl.concat(tallies)
        apart = told_apart(counts["value"], ignore_case)
        counts = counts.with_columns(key=category_keys(counts["value"], apart))
        groups = (
            counts.group_by("key", "text")
            .agg(pl.sum("len"))
            .sort(["len", "text"], descending=[True, False])
            .group_by("key", maintain_order=True)
            .agg("text", pl.sum("len"))
        )
        are_flags = bool(counts["is_flag"].all())
        return cls(name, groups["key"], groups["text"], groups["len"].to_numpy(), are_flags, apart)

    @property
    def numbers(self) -> Array:
        """NaN for a word."""
        return self.keys.cast(pl.Float64, strict=False).to_numpy()

    @property
    def are_varied(self) -> bool:
        n_values, n_rows = len(self.counts), self.counts.sum()
        return bool(n_values > max(FEW_CLASSES, n_rows / 2) or 5 <= n_rows <= n_values)

    def are_continuous(self, may_be_scattered: bool = False) -> bool:
        numbers, n_values = self.numbers[np.isfinite(self.numbers)], len(self.counts)
        if len(numbers) <= 0.9 * n_values:
            return False
        are_many = n_values > max(2, min(10, self.counts.sum() / 5))
        if self.are_varied or (are_many and (numbers != numbers.round()).any()):
            return True
        # Many classes that are numbered are numbered closely, and each has several rows.
        is_scattered = np.ptp(numbers) > 2 * n_values or np.mean(self.counts <= 2) > 0.02
        return bool(n_values > FEW_CLASSES and is_scattered and not may_be_scattered)

    def require_classes(self) -> None:
        is_continuous = self.are_continuous(may_be_scattered=True)
        if is_continuous or self.are_varied:
            kind = "a continuous measurement" if is_continuous else "an id or free text"
            mend = option("task", "regress") if is_continuous else f"another {option('target')}"
            raise ValueError(
                f'the target "{self.name}" has {len(self.counts):,} different values in '
                f"{self.counts.sum():,} rows, so it looks like {kind}, not classes. Choose {mend}, "
                f"or insist with {option('categorical', self.name)}."
            )


@dataclass(frozen=True)
class Labels:
    """The classes of a target column: flags, whole numbers, or texts in their usual spelling."""

    keys: pl.Series
    classes: pl.Series
    spellings: dict[Any, str]  # of the classes that are not themselves text
    apart: Sequence[str] = ()

    @classmethod
    def of(cls, values: Values) -> "Labels":
        keys, usual, numbers = values.keys, values.texts.list.first(), values.numbers
        if values.are_flags:
            return cls(keys, keys == "true", {})
        for same in values.texts.filter(values.texts.list.len() > 1).head(3):
            note(f'in "{values.name}", {" and ".join(map(repr, same))} count as one class.')
        if (numbers == numbers.round()).all() and np.abs(numbers).max() < 2**53:
            classes = pl.Series(numbers.astype(np.int64))
            return cls(keys, classes, dict(zip(classes, usual, strict=True)))
        return cls(keys, usual, {}, list(values.apart))

    def encode(self, values: pl.Series) -> pl.Series:
        texts = _texts(values)
        keys = category_keys(distinct := texts.unique(), self.apart)
        own = keys.replace_strict(self.keys, self.classes)
        return texts.replace_strict(distinct, own)


def require_clear_case(name: str, apart: dict[str, list[str]], ignore_case: bool | None) -> None:
    if apart and ignore_case is None:
        raise ValueError(
            f'in "{name}", the labels {quoted(next(iter(apart.values())))} differ only in case. '
            f"Pass {option('ignore_case', True)} if they are one, and "
            f"{option('ignore_case', False)} if not."
        )


def require_numbering(what: str, numbers: Array) -> None:
    """Many classes that are numbered start at 0 or 1, and leave few numbers out."""
    is_numbered = numbers.min() <= 1 and len(numbers) >= 0.9 * np.ptp(numbers)
    if len(numbers) > FEW_CLASSES and not is_numbered:
        raise ValueError(
            f"{what} has {len(numbers):,} different whole numbers, from {numbers.min():.15g} to "
            f"{numbers.max():.15g}, which may be amounts or classes. Say which, with "
            f"{option('task', 'regress')} or {option('task', 'classify')}."
        )


def distinct_labels(target: pl.Series) -> tuple[list[str], Array]:
    """Return the different labels as text, and each row's position among them."""
    cells = target if target.dtype.is_numeric() or target.dtype == pl.String else _texts(target)
    labels = [spell(label) for label in cells.unique().sort()]
    return labels, cells.rank("dense").to_numpy().astype(np.intp) - 1


def find_labels(texts: Sequence[str], *spellings: Sequence[str]) -> Array:
    """Return each text's position among the classes, in any of their spellings, or -1."""
    codes = np.full(len(texts), -1)
    cased = partial(_keys, apart=[key for known in spellings for key in _keys(known)])
    for loosen in (
        list,
        cased,
        _keys,
        lambda texts: _keys([text.removesuffix(".") for text in texts]),
    ):
        for known in spellings:
            positions = {key: code for code, key in enumerate(loosen(known))}
            codes = np.where(codes < 0, [positions.get(key, -1) for key in loosen(texts)], codes)
    return codes


def true_codes(classes: Array, names: Sequence[str], data: Dataset) -> Array:
    """Return each row's position among the classes, or -1, with a warning, for an unknown label."""
    assert data.target is not None
    texts, inverse = distinct_labels(data.target)
    codes = find_labels(texts, names, [spell(label) for label in classes.tolist()])
    pairs = [(text, names[code]) for text, code in zip(texts, codes, strict=True) if code >= 0]
    loose = [f"{text!r} as {match!r}" for text, match in pairs if text != match]
    if loose and isinstance(classes[0], str):
        note(f"{data.name}: reading the label {listing(loose)}.")
    if (is_unknown := codes[inverse] < 0).any():
        unknown = listing(repr(text) for text, code in zip(texts, codes, strict=True) if code < 0)
        warn(
            f"{data.place(int(is_unknown.argmax()))}: the model does not know the label "
            f"{unknown}, only {listing(map(repr, names))}. That makes "
            f"{counted(int(is_unknown.sum()), 'row')} count as wrong."
        )
    return codes[inverse]


def _texts(target: pl.Series) -> pl.Series:
    """Rows with no target are gone by now, so a label such as NA is one that the user wants."""
    return as_text(target, ONLY_EMPTY)


def _keys(texts: Sequence[str], apart: Sequence[str] = ()) -> list[str]:
    return category_keys(pl.Series(list(texts), dtype=pl.String), apart).to_list()
