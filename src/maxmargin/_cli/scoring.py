"""Applies a model to a dataset, and compares its answers with the labels."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.pipeline import Pipeline

from maxmargin._cli import svmlight_input
from maxmargin._cli.dataset import Dataset, final_step, source_of, spell, spelled_classes
from maxmargin._cli.options import Reading
from maxmargin._cli.output import counted, listing
from maxmargin._types import Array, Floats


def read_for(model: Any, path: Path, reading: Reading) -> Dataset:
    return svmlight_input.for_model(path, reading, source_of(model), model.n_features_in_)


def class_scores(model: Any, dataset: Dataset) -> Floats:
    """Return a score for each class, or one for two classes."""
    X, svm, width = dataset.X, final_step(model), model.n_features_in_
    known = X[:, :width] if X.shape[1] > width else X
    if isinstance(model, Pipeline):
        known = model[:-1].transform(known)
    if X.shape[1] > width and getattr(svm, "kernel", None) == "rbf":
        # Features that training never saw weigh nothing in a product, but count in a distance.
        return svm._combine(svm._outputs(scipy.sparse.hstack([known, X[:, width:]], format="csr")))
    return svm._class_scores(known)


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
