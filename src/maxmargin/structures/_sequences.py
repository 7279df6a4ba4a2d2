"""Lays sequences end to end as the rows of one matrix, whichever way their features are given."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import canonical_csr, require_finite
from maxmargin._types import Array, Data


@dataclass(frozen=True)
class Items:
    X: Data
    starts: Array  # sequence i is rows starts[i] to starts[i + 1]


class Vocabulary(dict[str, int]):
    """Gives each new feature name the next column."""

    def __missing__(self, name: str) -> int:
        if not isinstance(name, str):
            raise ValueError(
                f"A list of features must hold strings, not {name!r}. Use a dict for values."
            )
        self[name] = column = len(self)
        return column


def has_named_features(sequences: Iterable[Any]) -> bool:
    for sequence in sequences:
        if scipy.sparse.issparse(sequence):
            return False
        if isinstance(sequence, str | Mapping) or not hasattr(sequence, "__len__"):
            raise ValueError("X must be a list of sequences. Wrap a single sequence in a list.")
        for item in sequence.to_numpy() if hasattr(sequence, "to_numpy") else sequence:
            if isinstance(item, Mapping):
                return True
            if isinstance(item, str) or not isinstance(item, Iterable):
                raise ValueError(
                    f"Each item of a sequence needs its features, not {item!r}: a dict, a list of "
                    "strings or a row of numbers. X is a list of such sequences."
                )
            for feature in item:
                return isinstance(feature, str)
    return False


def from_names(sequences: Iterable[Any], vocabulary: dict[str, int]) -> Items:
    """A `Vocabulary` grows. With a plain dict, names that it lacks are left out."""
    columns, values, ends, starts = array("i"), array("d"), array("q", [0]), [0]
    find: Any = (
        vocabulary.__getitem__
        if isinstance(vocabulary, Vocabulary)
        else lambda name: vocabulary.get(name, -1)
    )
    for sequence in sequences:
        for item in sequence:
            if isinstance(item, str):
                raise ValueError(
                    f"Sequence {len(starts) - 1} has the bare string {item!r} as an item. "
                    f"Write [{item!r}]."
                )
            if isinstance(item, Mapping):
                for name, value in _flatten(item, "", vocabulary):
                    columns.append(find(name))
                    values.append(value)
            else:
                columns.extend(map(find, item))
                values.extend(repeat(1.0, len(columns) - len(values)))
            ends.append(len(columns))
        starts.append(len(ends) - 1)
    indices, data = np.array(columns), np.array(values)
    data[indices < 0] = 0.0
    X = scipy.sparse.csr_array(
        (data, np.maximum(indices, 0), ends), (len(ends) - 1, max(1, len(vocabulary)))
    )
    X.eliminate_zeros()
    X.sum_duplicates()
    return _checked(X, np.array(starts))


def _flatten(
    features: Mapping[Any, Any], prefix: str, vocabulary: dict[str, int]
) -> Iterator[tuple[str, float]]:
    """Name features as python-crfsuite does. A list of numbers is a vector."""
    for key, value in features.items():
        if isinstance(value, str):
            yield f"{prefix}{key}:{value}", 1.0
        elif isinstance(value, int | float | Real | np.bool_):
            yield f"{prefix}{key}", float(value)
        elif isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}:", vocabulary)
        elif _is_vector(value, f"{prefix}{key}", vocabulary):
            yield from ((f"{prefix}{key}[{k}]", float(part)) for k, part in enumerate(value))
        elif isinstance(value, list | tuple | set):
            yield from ((f"{prefix}{key}:{part}", 1.0) for part in value)
        elif value is not None:
            raise ValueError(
                f"The feature {key!r} is {value!r}. It must be text, a number or a dict."
            )


def _is_vector(value: Any, name: str, vocabulary: dict[str, int]) -> bool:
    """Models of format version 1 know each number of a list as a name."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "biuf"
    is_known = isinstance(vocabulary, Vocabulary) or f"{name}[0]" in vocabulary
    return is_known and isinstance(value, list | tuple) and all(isinstance(v, Real) for v in value)


def from_numbers(sequences: Iterable[Any], n_features: int | None) -> Items:
    blocks, starts = [], [0]
    for k, sequence in enumerate(sequences):
        block = (
            canonical_csr(sequence)
            if scipy.sparse.issparse(sequence)
            else np.asarray(sequence, float)
        )
        starts.append(starts[-1] + block.shape[0])
        if block.shape[0]:
            n_features = n_features or block.shape[-1]
            if block.ndim != 2 or block.shape[1] != n_features:
                raise ValueError(
                    f"Sequence {k} has shape {block.shape}, "
                    f"but needs a row of {n_features} features for each item."
                )
            blocks.append(block)
    if any(map(scipy.sparse.issparse, blocks)):
        X = scipy.sparse.vstack(
            [scipy.sparse.csr_array(block, dtype=float) for block in blocks], format="csr"
        )
    else:
        X = np.concatenate(blocks) if blocks else np.zeros((0, n_features or 1))
    return _checked(X, np.array(starts))


def with_constant(X: Data) -> Data:
    """Append a column of ones."""
    if not scipy.sparse.issparse(X):
        return np.column_stack([X, np.ones(len(X))])
    ends = X.indptr[1:]
    parts = np.insert(X.data, ends, 1.0), np.insert(X.indices, ends, X.shape[1])
    return scipy.sparse.csr_array(
        (*parts, X.indptr + np.arange(len(X.indptr))), (X.shape[0], X.shape[1] + 1)
    )


def _checked(X: Data, starts: Array) -> Items:
    try:
        require_finite(X)
    except ValueError as error:
        raise ValueError(f"With all sequences end to end, {error}") from None
    # Skipping zeros pays early here, since each value is multiplied by every label's weight.
    is_worth_skipping = not scipy.sparse.issparse(X) and np.count_nonzero(X) < X.size / 2
    return Items(scipy.sparse.csr_array(X) if is_worth_skipping else X, starts)
