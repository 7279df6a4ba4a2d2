"""The built-in structures. Both are compiled, as chains: a multiclass row is a chain of one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.structures._encoded import Encoded
from maxmargin.structures._sequences import (
    Items,
    Vocabulary,
    from_names,
    from_numbers,
    has_named_features,
)


class Builtin(BaseEstimator):
    """A structure that learns its labels and features, as the fitted `structure_` of a model."""

    _is_sequential: bool

    def joint_features(self, x: Any, y: Any) -> Floats:
        """Return the features summed by label. A chain then counts each label and transition."""
        encoded = self._encode(self._as_batch(x), [y])
        marks = np.eye(len(self.labels_))[encoded.chains.labels]
        emissions = encoded.matrix.take(np.arange(len(marks), dtype=np.uint32)).T @ marks
        return np.vstack([emissions, marks[:-1].T @ marks[1:]])[: encoded.shape[0]].ravel()

    def task_loss(self, y_true: Any, y: Any) -> float:
        """Return the summed cost of the wrong labels."""
        truth, given = (self._codes(self._as_sequences([labels])) for labels in (y_true, y))
        return float(self._costs()[truth, given].sum())

    def decode(self, x: Any, weights: Floats) -> Any:
        """Return the output with the highest score."""
        encoded = self._encode(self._as_batch(x))
        return self._outputs(encoded, encoded.decode(weights, False, Threads())[0])[0]

    def loss_augmented_decode(self, x: Any, y_true: Any, weights: Floats) -> Any:
        """Return the output with the highest score plus task loss."""
        encoded = self._encode(self._as_batch(x), [y_true])
        return self._outputs(encoded, encoded.decode(weights, True, Threads())[0])[0]

    def _learn(self, X: Data, y: Data) -> Encoded:
        """Learn the labels and features of the training examples, and return them encoded."""
        distinct = list(
            dict.fromkeys(label for labels in self._as_sequences(y) for label in labels)
        )
        if any(label is None or label != label for label in distinct):
            raise ValueError("y holds None or NaN. Give every item a label.")
        if len(distinct) < 2:
            raise ValueError(
                f"Training needs at least two different labels, but y holds {distinct}."
            )
        labels = [label.item() if isinstance(label, np.generic) else label for label in distinct]
        try:
            self.labels_ = sorted(labels)
        except TypeError:  # Labels of mixed types stay in the order in which they were met.
            self.labels_ = labels
        items = self._learn_items(X)
        self.n_features_ = items.X.shape[1]
        return self._encoded(items, y)

    def _encode(self, X: Data, y: Data = None) -> Encoded:
        if not hasattr(self, "labels_"):
            raise NotFittedError(
                "This structure has no labels yet. Use a fitted model's structure_."
            )
        return self._encoded(self._items(X), y)

    def _encoded(self, items: Items, y: Data) -> Encoded:
        codes = np.empty(0, np.int32)
        if y is not None:
            sequences = self._as_sequences(y)
            require_same_lengths(np.diff(items.starts).tolist(), sequences)
            codes = self._codes(sequences)
        return Encoded(items, codes, self._costs(), self._is_sequential)

    def _codes(self, sequences: Sequence[Any]) -> Array:
        positions = {label: code for code, label in enumerate(self.labels_)}
        try:
            return np.array(
                [positions[label] for labels in sequences for label in labels], np.int32
            )
        except KeyError as error:
            raise ValueError(
                f"The label {error} was not in the training data, so it has no score."
            ) from None

    def _costs(self) -> Floats:
        return 1 - np.eye(len(self.labels_))

    def _learn_items(self, X: Data) -> Items:
        raise NotImplementedError

    def _items(self, X: Data) -> Items:
        raise NotImplementedError

    def _as_batch(self, x: Any) -> Data:
        raise NotImplementedError

    def _as_sequences(self, y: Data) -> Sequence[Any]:
        raise NotImplementedError

    def _outputs(self, encoded: Encoded, codes: Array) -> Any:
        raise NotImplementedError


def require_same_lengths(lengths: Sequence[int], sequences: Sequence[Any]) -> None:
    if len(lengths) != len(sequences):
        raise ValueError(f"X has {len(lengths)} examples, but y has {len(sequences)}.")
    for k, (length, labels) in enumerate(zip(lengths, sequences, strict=True)):
        if length != len(labels):
            raise ValueError(
                f"Sequence {k} has {length} items, but {len(labels)} labels. Give each item one."
            )


class Chain(Builtin):
    """A label for each item of a sequence, scored by the item and by the label before it.

    The task loss is the number of wrong labels. X is a list of sequences, and each is a 2-D array,
    a sparse matrix, or a list of feature dicts or of string lists, as in sklearn-crfsuite.

    The weights have a column for each label. They have a row for each feature, one for a constant
    that every item gets, and one for each previous label.

    Attributes
    ----------
    labels_ : The labels, in the order of the weights.
    feature_names_ : The named features, in the order of the weights. Empty for arrays.
    """

    _is_sequential = True

    def _learn_items(self, X: Data) -> Items:
        vocabulary = Vocabulary()
        items = from_names(X, vocabulary) if has_named_features(X) else from_numbers(X, None)
        self.feature_names_ = np.array(list(vocabulary), dtype=object)
        return items

    def _items(self, X: Data) -> Items:
        if not len(self.feature_names_):
            if has_named_features(X):
                raise ValueError(
                    "The model was trained on arrays, so it can't take named features."
                )
            return from_numbers(X, self.n_features_)
        if not has_named_features(X) and any(np.size(x) for x in X if hasattr(x, "shape")):
            raise ValueError("The model was trained on named features, so it can't take arrays.")
        if "_columns" not in vars(self):
            self._columns = {name: column for column, name in enumerate(self.feature_names_)}
        return from_names(X, self._columns)

    def _as_batch(self, x: Any) -> Data:
        return [x]

    def _as_sequences(self, y: Data) -> Sequence[Any]:
        if not all(hasattr(labels, "__len__") for labels in y):
            raise ValueError(
                "y must be a list of label sequences. For one label a row, use Multiclass."
            )
        return list(y)

    def _outputs(self, encoded: Encoded, codes: Array) -> list[list[Any]]:
        labels = [self.labels_[code] for code in codes.tolist()]
        starts = encoded.chains.starts.tolist()
        return [labels[start:stop] for start, stop in pairwise(starts)]


class Multiclass(Builtin):
    """One label for each row of X, where some mistakes cost more than others.

    `cost[i, j]` is the loss for answering the j-th class, in sorted order, when the i-th is true.
    None makes every mistake cost 1, which is the Crammer-Singer SVM with no intercept.
    """

    _is_sequential = False

    def __init__(self, cost: Data = None) -> None:
        self.cost = cost

    def _costs(self) -> Floats:
        if self.cost is None:
            return super()._costs()
        costs, k = np.array(self.cost, dtype=np.float64, order="C"), len(self.labels_)
        if (
            costs.shape != (k, k)
            or costs.diagonal().any()
            or not ((costs >= 0) & (costs < np.inf)).all()
        ):
            raise ValueError(
                f"cost must be a {k} x {k} matrix for the classes {self.labels_}, "
                "of finite numbers that are at least 0, with 0 on the diagonal."
            )
        return costs

    def _learn_items(self, X: Data) -> Items:
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(list(map(str, X.columns)), dtype=object)
        return _rows(X, None)

    def _items(self, X: Data) -> Items:
        known = list(getattr(self, "feature_names_in_", []))
        if known and hasattr(X, "columns") and list(map(str, X.columns)) != known:
            raise ValueError(f"X must have the columns of training, in their order: {known}.")
        return _rows(X, self.n_features_)

    def _as_batch(self, x: Any) -> Data:
        return x.reshape(1, -1) if scipy.sparse.issparse(x) else np.reshape(x, (1, -1))

    def _as_sequences(self, y: Data) -> Sequence[Any]:
        return [(label,) for label in y]

    def _outputs(self, encoded: Encoded, codes: Array) -> Array:
        is_plain = (
            len({type(label) for label in self.labels_}) == 1 and np.ndim(self.labels_[0]) == 0
        )
        return (np.array(self.labels_) if is_plain else np.fromiter(self.labels_, object))[codes]


def _rows(X: Data, n_features: int | None) -> Items:
    matrix = from_numbers([X], n_features).X
    return Items(matrix, np.arange(matrix.shape[0] + 1))
