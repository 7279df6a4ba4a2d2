"""Each column's part in each row's score, beside the score of a typical row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from maxmargin._data.codings import CODINGS
from maxmargin._data.columns import owners_of, used
from maxmargin._jobs.predictor import Predictor
from maxmargin._model.attribution import feature_parts
from maxmargin._model.heads import Classes, Multilabel, Votes
from maxmargin._model.scorers import KernelScorer
from maxmargin._model.votes import class_pairs
from maxmargin._types import Array, Data, Floats

BASELINE = "(baseline)"
_VALUES_AT_A_TIME = 2**21
# The mean of wider rows would give every row a part in every feature.
_MOST_AVERAGED = 1000


def can_explain(model: Predictor) -> bool:
    scorer = None if model.structure or model.mixes_columns else model.model.scorer
    return scorer is not None and not (isinstance(scorer, KernelScorer) and scorer.kernel.is_given)


@dataclass(frozen=True)
class Explainer:
    model: Predictor
    reference: Floats  # the typical row's features
    owners: Array  # for each feature, its column
    known_names: list[str]  # none if the features have only numbers

    @classmethod
    def of(cls, model: Predictor) -> "Explainer":
        if not can_explain(model):
            raise ValueError(
                "Only a linear model, or one with a built-in kernel, has explanations, and only if "
                "no step in front of it mixes the columns."
            )
        scorer, width = model.model.scorer, model.n_features
        reference, names = np.zeros(width), model.input_names
        if model.columns is None and model.n_inputs != width:
            names = []  # An imputer has dropped or added features.
        if columns := used(model.columns or []):
            typical = [CODINGS[column["role"]].typical(column) for column in columns]
            reference = model.prepare_after_encoding(np.concatenate(typical)[None])[0]
            names = [column["name"] for column in columns]
        elif isinstance(scorer, KernelScorer) and width <= _MOST_AVERAGED:
            vectors = scorer.support.vectors
            reference = np.ravel(vectors.sum(axis=0)) / max(1, vectors.shape[0])
        return cls(model, reference, owners_of(columns, width), names)

    @property
    def n_columns(self) -> int:
        return int(self.owners[-1]) + 1

    def name(self, column: int) -> str:
        """An svmlight file's features go by their indices."""
        first = not self.model.source.get("zero_based")
        return self.known_names[column] if self.known_names else f"feature {column + first}"

    def all_parts(self, features: Data) -> tuple[Data, Floats]:
        """Return each row's parts, as a sparse matrix, and its baseline."""
        blocks, baselines = [], []
        for _, columns, parts, own in self.blocks(features):
            cells = scipy.sparse.csr_array(parts)
            layout = cells.data, columns[cells.indices], cells.indptr
            blocks.append(scipy.sparse.csr_array(layout, (len(parts), self.n_columns)))
            baselines.append(own)
        return scipy.sparse.vstack(blocks), np.concatenate(baselines)

    def largest(self, features: Data, count: int) -> tuple[Array, Floats]:
        """Return the names and parts of each row's largest, whatever their signs."""
        shape = features.shape[0], min(count, self.n_columns)
        names, largest = np.full(shape, "", dtype=object), np.zeros(shape)
        for rows, columns, parts, _ in self.blocks(features):
            order = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :count]
            own, n_found = np.take_along_axis(parts, order, axis=1), order.shape[1]
            found = np.array(list(map(self.name, columns.tolist())), dtype=object)[order]
            names[rows, :n_found], largest[rows, :n_found] = np.where(own != 0, found, ""), own
        return names, largest

    def blocks(self, features: Data) -> Iterator[tuple[slice, Array, Floats, Floats]]:
        """Yield some rows, the columns that have any part in them, the parts and the baselines."""
        model, width = self.model, len(self.reference)
        features = features[:, :width] if features.shape[1] > width else features
        scorer, is_sparse = model.model.scorer, scipy.sparse.issparse(features)
        n_vectors = scorer.support.vectors.shape[0] if isinstance(scorer, KernelScorer) else 0
        at_reference = model.outputs(self.reference[None])[0]
        n_active = min(width, 2**14) if is_sparse else width
        n_rows = max(1, _VALUES_AT_A_TIME // max(n_active, n_vectors, len(at_reference)))
        for start in range(0, features.shape[0], n_rows):
            block, active = features[start : start + n_rows], np.arange(width)
            mixes = self._mixes(block)
            if is_sparse:
                active = np.union1d(block.indices, np.flatnonzero(self.reference)).astype(np.intp)
                block = block[:, active].toarray()
            parts = feature_parts(
                scorer, self.reference, active, block - self.reference[active], mixes
            )
            columns, starts = np.unique(self.owners[active], return_index=True)
            baselines = mixes @ at_reference - (getattr(model.model.head, "threshold", None) or 0)
            parts = np.add.reduceat(parts, starts, axis=1) if len(starts) else parts
            if model.source.get("is_flipped"):
                parts, baselines = 0.0 - parts, 0.0 - baselines
            yield slice(start, start + n_rows), columns, parts, baselines

    def _mixes(self, features: Data) -> Data:
        """Pick each row's output: its answer's, or among pairs the one with its nearest rival."""
        model, n_rows = self.model, features.shape[0]
        head, chosen, signs = model.model.head, np.zeros(n_rows, np.intp), np.ones(n_rows)
        if isinstance(head, Multilabel):
            chosen = model.outputs(features).argmax(axis=1)
        elif isinstance(head, Classes) and len(head.classes) > 2:
            chosen = head.codes(outputs := model.outputs(features))
            if isinstance(head, Votes):
                first, second = (side == chosen[:, None] for side in class_pairs(len(head.classes)))
                chosen = np.where(first, outputs, np.where(second, -outputs, np.inf)).argmin(axis=1)
                signs = np.where(first[np.arange(n_rows), chosen], 1.0, -1.0)
        shape = n_rows, len(model.model.scorer.intercept)
        return scipy.sparse.csr_array((signs, chosen, np.arange(n_rows + 1)), shape)
