"""Translates a built-in structure's examples to chains, and back. A row is a chain of one."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.exceptions import NotFittedError

from maxmargin import _limits as limits
from maxmargin._arrays import unless_arrow
from maxmargin._types import Array, Data, Floats
from maxmargin.structures._encoded import Encoded
from maxmargin.structures._sequences import (
    Items,
    Vocabulary,
    from_names,
    from_numbers,
    has_named_features,
)


class Codec:
    """What it learns, it keeps in the structure's fitted attributes."""

    is_sequential: bool

    def __init__(self, structure: Any) -> None:
        self._structure = structure

    def learn(self, X: Data, y: Data) -> Encoded:
        """Learn the labels and features of the training examples, and return them encoded."""
        distinct = list(dict.fromkeys(label for labels in self.as_sequences(y) for label in labels))
        if any(label is None or label != label for label in distinct):
            raise ValueError("y holds None or NaN. Give every item a label.")
        if len(distinct) < 2:
            raise ValueError(
                f"Training needs at least two different labels, but y holds {distinct}."
            )
        limits.PAIRED_CLASSES.require(len(distinct), "y holds {} labels", "Merge the rare ones")
        labels = [label.item() if isinstance(label, np.generic) else label for label in distinct]
        try:
            self._structure.labels_ = sorted(labels)
        except TypeError:  # Labels of mixed types stay in the order in which they were met.
            self._structure.labels_ = labels
        items = self._learn_items(X)
        self._structure.n_features_ = items.X.shape[1]
        return self._encoded(items, y)

    def encode(self, X: Data, y: Data = None) -> Encoded:
        if not hasattr(self._structure, "labels_"):
            raise NotFittedError(
                "This structure has no labels yet. Use a fitted model's structure_."
            )
        return self._encoded(self._items(X), y)

    def _encoded(self, items: Items, y: Data) -> Encoded:
        codes = np.empty(0, np.int32)
        if y is not None:
            sequences = self.as_sequences(y)
            require_same_lengths(np.diff(items.starts).tolist(), sequences)
            codes = self.codes(sequences)
        return Encoded(items, codes, self.costs(), self.is_sequential)

    def codes(self, sequences: Sequence[Any]) -> Array:
        positions = {label: code for code, label in enumerate(self._structure.labels_)}
        try:
            return np.array(
                [positions[label] for labels in sequences for label in labels], np.int32
            )
        except KeyError as error:
            raise ValueError(
                f"The label {error} was not in the training data, so it has no score."
            ) from None

    def costs(self) -> Floats:
        return 1 - np.eye(len(self._structure.labels_))

    def _learn_items(self, X: Data) -> Items:
        raise NotImplementedError

    def _items(self, X: Data) -> Items:
        raise NotImplementedError

    def as_batch(self, x: Any) -> Data:
        raise NotImplementedError

    def as_sequences(self, y: Data) -> Sequence[Any]:
        raise NotImplementedError

    def outputs(self, encoded: Encoded, codes: Array) -> Any:
        raise NotImplementedError


def require_same_lengths(lengths: Sequence[int], sequences: Sequence[Any]) -> None:
    if len(lengths) != len(sequences):
        raise ValueError(f"X has {len(lengths)} examples, but y has {len(sequences)}.")
    for k, (length, labels) in enumerate(zip(lengths, sequences, strict=True)):
        if length != len(labels):
            raise ValueError(
                f"Sequence {k} has {length} items, but {len(labels)} labels. Give each item one."
            )


class ChainCodec(Codec):
    is_sequential = True

    def _learn_items(self, X: Data) -> Items:
        vocabulary = Vocabulary()
        items = from_names(X, vocabulary) if has_named_features(X) else from_numbers(X, None)
        self._structure.feature_names_ = np.array(list(vocabulary), dtype=object)
        return items

    def _items(self, X: Data) -> Items:
        if not len(self._structure.feature_names_):
            if has_named_features(X):
                raise ValueError(
                    "The model was trained on arrays, so it can't take named features."
                )
            return from_numbers(X, self._structure.n_features_)
        if not has_named_features(X) and any(np.size(x) for x in X if hasattr(x, "shape")):
            raise ValueError("The model was trained on named features, so it can't take arrays.")
        return from_names(X, self._columns)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self._structure.feature_names_)}

    def as_batch(self, x: Any) -> Data:
        return [x]

    def as_sequences(self, y: Data) -> Sequence[Any]:
        if not all(hasattr(labels, "__len__") for labels in y):
            raise ValueError(
                "y must be a list of label sequences. For one label a row, use Multiclass."
            )
        if texts := [labels for labels in y if isinstance(labels, str)]:
            raise ValueError(
                f"y holds the text {texts[0][:40]!r} in place of a list of labels. Give each "
                "sequence a list. If each letter is a label, write list(text)."
            )
        return list(y)

    def outputs(self, encoded: Encoded, codes: Array) -> list[list[Any]]:
        labels = [self._structure.labels_[code] for code in codes.tolist()]
        starts = encoded.chains.starts.tolist()
        return [labels[start:stop] for start, stop in pairwise(starts)]


class MulticlassCodec(Codec):
    is_sequential = False

    def costs(self) -> Floats:
        if self._structure.cost is None:
            return super().costs()
        costs = np.array(self._structure.cost, dtype=np.float64, order="C")
        k = len(self._structure.labels_)
        if (
            costs.shape != (k, k)
            or costs.diagonal().any()
            or not ((costs >= 0) & (costs < np.inf)).all()
        ):
            raise ValueError(
                f"cost must be a {k} x {k} matrix for the classes {self._structure.labels_}, "
                "of finite numbers that are at least 0, with 0 on the diagonal."
            )
        return costs

    def _learn_items(self, X: Data) -> Items:
        if hasattr(X := unless_arrow(X), "columns"):
            self._structure.feature_names_in_ = np.array(list(map(str, X.columns)), dtype=object)
        return _rows(X, None)

    def _items(self, X: Data) -> Items:
        X, known = unless_arrow(X), list(getattr(self._structure, "feature_names_in_", []))
        if known and hasattr(X, "columns") and list(map(str, X.columns)) != known:
            raise ValueError(f"X must have the columns of training, in their order: {known}.")
        return _rows(X, self._structure.n_features_)

    def as_batch(self, x: Any) -> Data:
        return x.reshape(1, -1) if scipy.sparse.issparse(x) else np.reshape(x, (1, -1))

    def as_sequences(self, y: Data) -> Sequence[Any]:
        return [(label,) for label in y]

    def outputs(self, encoded: Encoded, codes: Array) -> Array:
        is_plain = (
            len({type(label) for label in self._structure.labels_}) == 1
            and np.ndim(self._structure.labels_[0]) == 0
        )
        return (
            np.array(self._structure.labels_)
            if is_plain
            else np.fromiter(self._structure.labels_, object)
        )[codes]


def _rows(X: Data, n_features: int | None) -> Items:
    matrix = from_numbers([X], n_features).X
    return Items(matrix, np.arange(matrix.shape[0] + 1))
