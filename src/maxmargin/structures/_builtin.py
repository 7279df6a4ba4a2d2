"""The built-in structures. Both are compiled, as chains: a multiclass row is a chain of one."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from maxmargin._public import public
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats
from maxmargin.structures._codecs import ChainCodec, Codec, MulticlassCodec


class Builtin(BaseEstimator):
    """A structure that learns its labels and features, as the fitted `structure_` of a model."""

    _codec_type: type[Codec]

    @cached_property
    def __codec__(self) -> Codec:
        return self._codec_type(self)

    def joint_features(self, x: Any, y: Any) -> Floats:
        """Return the features summed by label. A chain then counts each label and transition."""
        codec = self.__codec__
        encoded = codec.encode(codec.as_batch(x), [y])
        marks = np.eye(len(self.labels_))[encoded.chains.labels]
        emissions = encoded.matrix.take(np.arange(len(marks), dtype=np.uint32)).T @ marks
        return np.vstack([emissions, marks[:-1].T @ marks[1:]])[: encoded.shape[0]].ravel()

    def task_loss(self, y_true: Any, y: Any) -> float:
        """Return the summed cost of the wrong labels."""
        codec = self.__codec__
        truth, given = (codec.codes(codec.as_sequences([labels])) for labels in (y_true, y))
        return float(codec.costs()[truth, given].sum())

    def decode(self, x: Any, weights: Floats) -> Any:
        """Return the output with the highest score."""
        codec = self.__codec__
        encoded = codec.encode(codec.as_batch(x))
        return codec.outputs(encoded, encoded.decode(weights, False, Threads())[0])[0]

    def loss_augmented_decode(self, x: Any, y_true: Any, weights: Floats) -> Any:
        """Return the output with the highest score plus task loss."""
        codec = self.__codec__
        encoded = codec.encode(codec.as_batch(x), [y_true])
        return codec.outputs(encoded, encoded.decode(weights, True, Threads())[0])[0]


@public("maxmargin.structures")
class Chain(Builtin):
    """A label for each item of a sequence, scored by the item and by the label before it.

    The task loss is the number of wrong labels. X is a list of sequences, and each is a 2-D array,
    a sparse matrix, or a list of feature dicts or of string lists, as in sklearn-crfsuite.

    The weights have a column for each label. They have a row for each feature, one for a constant
    that every item gets, and one for each previous label.

    Attributes
    ----------
    labels_ : array
        The labels, in the order of the weights.
    feature_names_ : sequence of str
        The named features, in the order of the weights. Empty for arrays.
    """

    _codec_type = ChainCodec


@public("maxmargin.structures")
class Multiclass(Builtin):
    """One label for each row of X, where some mistakes cost more than others.

    Parameters
    ----------
    cost : array of shape (n_classes, n_classes), default=None
        `cost[i, j]` is the loss for answering the j-th class, in sorted order, when the i-th is
        true. None makes every mistake cost 1, which is the Crammer-Singer SVM with no
        intercept.
    """

    _codec_type = MulticlassCodec

    def __init__(self, cost: Data = None) -> None:
        self.cost = cost
