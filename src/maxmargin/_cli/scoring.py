"""Applies a model to a dataset, and compares its answers with the labels."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin._cli import svmlight_input
from maxmargin._cli.dataset import Dataset, source_of, spell, spelled_classes
from maxmargin._cli.options import Reading
from maxmargin._cli.output import counted, listing
from maxmargin._types import Array, Floats


def read_for(model: Any, path: Path, reading: Reading) -> Dataset:
    return svmlight_input.for_model(path, reading, source_of(model), model.n_features_in_)


def class_scores(model: Any, dataset: Dataset) -> Floats:
    """Return the decision function. Features that training never saw weigh nothing."""
    X = dataset.X
    return model.decision_function(
        X[:, : model.n_features_in_] if X.shape[1] > model.n_features_in_ else X
    )


def top_codes(scores: Floats) -> Array:
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def true_codes(model: Any, dataset: Dataset) -> Array:
    """Return each row's position in `classes_`, or -1, with a warning, for an unknown label."""
    labels, firsts, inverse = np.unique(dataset.y, return_index=True, return_inverse=True)
    positions = {spell(label): code for code, label in enumerate(model.classes_.tolist())}
    codes = np.array([positions.get(spell(label), -1) for label in labels.tolist()])
    if (codes < 0).any():
        unknown = listing(repr(spell(label)) for label in labels[codes < 0].tolist())
        warnings.warn(
            f"{dataset.place(firsts[codes < 0].min())}: the model does not know the label "
            f"{unknown}, only {listing(map(repr, spelled_classes(model)))}. That makes "
            f"{counted(int((codes[inverse] < 0).sum()), 'row')} count as wrong.",
            stacklevel=1,
        )
    return codes[inverse]


def accuracy(model: Any, dataset: Dataset) -> float:
    is_right = top_codes(class_scores(model, dataset)) == true_codes(model, dataset)
    return float(np.average(is_right, weights=dataset.weights))
