"""Turns a table's target column into classes, and matches test labels with a model's."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from maxmargin._data.cells import category_keys
from maxmargin._data.roles import as_text
from maxmargin._jobs.inputs.dataset import Dataset, spell
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import counted, listing, note
from maxmargin._types import Array

# More distinct numbers than this are suspected of being a measurement.
_FEW_CLASSES = 20


def tally_labels(values: pl.Series, written: pl.Series) -> pl.DataFrame:
    """Count each spelling of each class, in one part of a table."""
    cells = {"key": category_keys(as_text(values)), "text": as_text(written)}
    counts = pl.DataFrame(cells).group_by("key", "text").len()
    return counts.with_columns(pl.col("len").cast(pl.Int64), is_flag=values.dtype == pl.Boolean)


@dataclass(frozen=True)
class Labels:
    """The classes of a target column: flags, whole numbers, or texts in their usual spelling."""

    keys: pl.Series
    classes: pl.Series
    spellings: dict[Any, str]  # of the classes that are not themselves text

    @classmethod
    def of(cls, name: str, tallies: Sequence[pl.DataFrame], is_forced: bool) -> "Labels":
        counts = pl.concat(tallies)
        groups = (
            counts.group_by("key", "text")
            .agg(pl.sum("len"))
            .sort(["len", "text"], descending=[True, False])
            .group_by("key", maintain_order=True)
            .agg("text", pl.sum("len"))
        )
        keys, usual = groups["key"], groups["text"].list.first()
        if counts["is_flag"].all():
            return cls(keys, keys == "true", {})
        numbers = keys.cast(pl.Float64, strict=False).to_numpy()
        if not is_forced:
            _require_classes(name, groups["len"].to_numpy(), numbers)
        for same in groups.filter(pl.col("text").list.len() > 1)["text"].head(3):
            note(f'in "{name}", {" and ".join(map(repr, same))} count as one class.')
        if (numbers == numbers.round()).all() and np.abs(numbers).max() < 2**53:
            classes = pl.Series(numbers.astype(np.int64))
            return cls(keys, classes, dict(zip(classes, usual, strict=True)))
        return cls(keys, usual, {})

    def encode(self, values: pl.Series) -> Array:
        return category_keys(as_text(values)).replace_strict(self.keys, self.classes).to_numpy()


def _require_classes(name: str, counts: Array, numbers: Array) -> None:
    n_classes, n_rows, kind = len(counts), counts.sum(), None
    if n_classes > max(_FEW_CLASSES, n_rows / 2) or 5 <= n_rows <= n_classes:
        kind = "an id or free text"
    if np.isfinite(numbers).mean() > 0.9:
        numbers = numbers[np.isfinite(numbers)]
        has_fractions = (numbers != numbers.round()).any() and n_classes > max(
            2, min(10, n_rows / 5)
        )
        # Many classes that are numbered are numbered closely, and each has several rows.
        is_scattered = np.ptp(numbers) > 2 * n_classes or np.mean(counts <= 2) > 0.02
        if kind or has_fractions or (n_classes > _FEW_CLASSES and is_scattered):
            kind = "a continuous measurement or an id"
    if kind:
        raise ValueError(
            f'the target "{name}" has {n_classes:,} different values in {n_rows:,} rows, '
            "so it looks "
            f"like {kind}, not classes. Choose another --target, "
            f'or insist with --categorical "{name}".'
        )


def true_codes(model: Predictor, dataset: Dataset) -> Array:
    """Return each row's position among the classes, or -1, with a warning, for an unknown label."""
    labels, firsts, inverse = np.unique(dataset.y, return_index=True, return_inverse=True)
    texts, classes = [spell(label) for label in labels.tolist()], model.spelled_classes.tolist()
    codes, own = np.full(len(texts), -1), np.asarray(model.classes)
    for loosen in (list, _keys, lambda texts: _keys([text.removesuffix(".") for text in texts])):
        for known in (classes, [spell(label) for label in own.tolist()]):
            positions = {key: code for code, key in enumerate(loosen(known))}
            codes = np.where(codes < 0, [positions.get(key, -1) for key in loosen(texts)], codes)
    pairs = [(text, classes[code]) for text, code in zip(texts, codes, strict=True) if code >= 0]
    if loose := [
        f"{text!r} as {match!r}"
        for text, match in pairs
        if text != match and own.dtype.kind in "OU"
    ]:
        note(f"{dataset.name}: reading the label {listing(loose)}.")
    if (codes < 0).any():
        unknown = listing(repr(text) for text, code in zip(texts, codes, strict=True) if code < 0)
        warnings.warn(
            f"{dataset.place(int(firsts[codes < 0].min()))}: the model does not know the label "
            f"{unknown}, only {listing(map(repr, classes))}. That makes "
            f"{counted(int((codes[inverse] < 0).sum()), 'row')} count as wrong.",
            stacklevel=1,
        )
    return codes[inverse]


def _keys(texts: list[str]) -> list[str]:
    return category_keys(pl.Series(texts, dtype=pl.String)).to_list()
