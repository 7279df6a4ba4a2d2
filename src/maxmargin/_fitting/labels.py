"""A classifier's labels, and the weights of its classes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._arrays import distinct_rows, sums_by_code
from maxmargin._fitting.inputs import check_column, check_sample_weight
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class ClassTally:
    """The classes among some rows, and the sum of each one's sample weights."""

    classes: Array
    totals: Floats

    def __add__(self, other: "ClassTally") -> "ClassTally":
        sides = self.classes, other.classes
        if len({isinstance(side[0], str) for side in sides}) > 1:
            raise ValueError("Some partitions' labels are text, and others' are numbers.")
        classes, codes = np.unique(np.concatenate(sides), return_inverse=True)
        totals: Array = np.bincount(codes, np.append(self.totals, other.totals))
        return ClassTally(classes, totals)


@dataclass(frozen=True)
class Labels:
    """Some rows' labels and sample weights."""

    classes: Array
    values: Array  # positions in `classes`
    weights: Floats

    @classmethod
    def of(cls, y: Data, sample_weight: Data, n_rows: int) -> "Labels":
        return cls(
            *encode_labels(check_column(y, n_rows)), check_sample_weight(sample_weight, n_rows)
        )

    def tally(self) -> ClassTally:
        totals: Array = np.bincount(self.values, self.weights, len(self.classes))
        return ClassTally(self.classes, totals)

    def tallies(self) -> Iterator[tuple[ClassTally, Array]]:
        """Given a row for each of several fits, yield each tally, and the fits that have it."""
        totals = sums_by_code(self.values, self.weights.ravel(), len(self.classes))
        firsts, kinds = distinct_rows(totals)
        for kind, first in enumerate(firsts):
            yield ClassTally(self.classes, totals[first]), np.flatnonzero(kinds == kind)

    def codes_in(self, classes: Array) -> Array:
        """Return each row's position among these classes, which include its own."""
        if len(classes) == len(self.classes):
            return self.values
        return np.searchsorted(classes, self.classes).astype(np.int32)[self.values]


def live_classes(classes: Array, totals: Floats) -> Array:
    """Return the codes of the classes that have any weight, which must be at least two."""
    live = totals.nonzero()[0]
    if len(live) == 0:
        raise ValueError("Every row's weight is zero. Give weight to rows of at least two classes.")
    if len(live) == 1:
        which = "y holds" if len(classes) == 1 else "the rows with a weight above zero hold"
        raise ValueError(
            f"Training needs at least two classes, but {which} only one class: "
            f"{classes.tolist()[live[0]]!r}. Add rows of another class."
        )
    return live


def encode_labels(y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them."""
    if y.dtype.kind in "biu":
        lowest, highest = int(y[y.argmin()]), int(y[y.argmax()])
        if highest - lowest < 1024 and highest < 2**62:
            offsets, positions = y.astype(np.intp) - lowest, np.empty(1024, np.int32)
            present = np.bincount(offsets).nonzero()[0]
            positions[present] = np.arange(len(present))
            return (present + lowest).astype(y.dtype), positions[offsets]
    if y.dtype.kind == "O":
        if set(map(type, y)) == {str}:  # Hashing texts is far faster than sorting them.
            places = {label: code for code, label in enumerate(sorted(set(y)))}
            codes = np.fromiter(map(places.get, y), np.int32, len(y))
            return np.array(list(places), dtype=object), codes
        _require_one_kind(y)
        y = y if isinstance(y[0], str) else np.array(y.tolist())
    classes = np.unique(y)
    if classes.dtype.kind == "f":
        _require_whole_numbers(y)
    return classes, np.searchsorted(classes, y).astype(np.int32)


def _require_one_kind(y: Array) -> None:
    is_text = isinstance(y[0], str)
    for row, label in enumerate(y):
        if isinstance(label, str) and is_text:
            continue
        is_number = isinstance(label, int | float | np.number | np.bool_)
        if is_number and label == label and not is_text:
            continue
        raise ValueError(
            f"Unknown label type: y holds {label!r} at row {row} (counted from 0). "
            "Labels must be all text or all numbers, with none missing."
        )


def _require_whole_numbers(y: Array) -> None:
    is_whole = np.isfinite(y) & (y == np.round(y))
    if is_whole.all():
        return
    row = int(np.argmin(is_whole))
    where = f"at row {row} (counted from 0)"
    if not np.isfinite(y[row]):
        name = "NaN" if np.isnan(y[row]) else "infinity"
        raise ValueError(f"y holds {name} {where}. Drop the rows that have no label.")
    raise ValueError(
        f"Unknown label type: y is continuous, with {y[row]:g} {where}. "
        "A classifier needs classes: whole numbers or text."
    )


def class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """Return each class's weight, given the total sample weight of its rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        is_live = totals > 0
        return np.divide(totals.sum(), is_live.sum() * totals, out=0 * totals, where=is_live)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so an extra key is a mistake only if some class goes without.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}.")
    for label, factor in class_weight.items():
        if not isinstance(factor, int | float | np.number) or not 0 <= factor < math.inf:
            raise ValueError(
                f"class_weight gives {factor!r} to class {label!r}. "
                "Weights must be finite and at least zero."
            )
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
