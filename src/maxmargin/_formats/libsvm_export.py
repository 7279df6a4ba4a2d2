"""Writes LIBSVM's model files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._caller import warn
from maxmargin._formats.foreign import line
from maxmargin._formats.libsvm import KERNEL_NAMES
from maxmargin._formats.parts import Parts
from maxmargin._model.heads import Classes, Outlier, Votes
from maxmargin._model.scorers import KernelScorer
from maxmargin._model.support import Support
from maxmargin._model.votes import class_pairs, contests
from maxmargin._types import Array, Floats


def lines(parts: Parts) -> Iterator[str]:
    head, scorer = parts.model.head, parts.model.scorer
    if isinstance(scorer, KernelScorer):
        if parts.kernel not in KERNEL_NAMES.values():
            parts.refuse(f"the {parts.kernel} kernel")
        if np.ndim(scorer.kernel.gamma):
            parts.refuse("a gamma for each feature")
        if parts.preparation:
            parts.refuse("a scaling or other steps in front of a kernel")
        vectors = scorer.support.vectors
        coefs = scorer.support.dual_coef
        intercept = scorer.intercept
    else:  # Each output's weights stand in as one vector.
        vectors, intercept = parts.folded_weights()
        coefs = scipy.sparse.eye_array(len(intercept), format="csr")
    if isinstance(head, Classes):
        header, members, columns = _by_class(parts, head, coefs, intercept)
    else:
        members, columns = np.arange(vectors.shape[0]), scipy.sparse.csr_array(coefs).toarray().T
        header = _sizes(2, members, parts.rho(intercept))

    yield line("svm_type", _svm_type(parts))
    yield line("kernel_type", "polynomial" if parts.kernel == "poly" else parts.kernel)
    if isinstance(scorer, KernelScorer):
        yield from (line(key, getattr(scorer.kernel, key)) for key in scorer.kernel.parameters)
    yield header + line("SV")
    vectors = scipy.sparse.csr_array(vectors)
    for member, own in zip(members, columns.tolist(), strict=True):
        span = slice(*vectors.indptr[member : member + 2])
        indices = (vectors.indices[span] + (not parts.zero_based)).tolist()
        pairs = zip(indices, vectors.data[span].tolist(), strict=True)
        yield line(*own, *(f"{index}:{value}" for index, value in pairs))


def _svm_type(parts: Parts) -> str:
    head, has_nu = parts.model.head, "nu" in parts.parameters
    if isinstance(head, Classes):
        return "nu_svc" if has_nu else "c_svc"
    return "one_class" if isinstance(head, Outlier) else "nu_svr" if has_nu else "epsilon_svr"


def _sizes(n_classes: int, members: Array, rho: list[float]) -> str:
    return line("nr_class", n_classes) + line("total_sv", len(members)) + line("rho", *rho)


def _by_class(
    parts: Parts, head: Classes, coefs: Any, intercept: Floats
) -> tuple[str, Array, Floats]:
    """Return a classifier's header, its vectors in the file's order, and their coefficients."""
    labels, scorer = np.array(parts.integer_labels(head)), parts.model.scorer
    if head.sharpness and len(labels) > 2:
        parts.refuse(
            "our probabilities for more than two classes", "Turn probability off, or export to onnx"
        )
    if head.sharpness and (head.threshold or (head.prior and np.ptp(head.prior.log_weights))):
        parts.refuse(
            "probabilities with the class weights taken out, or beside a threshold",
            "Turn probability off, or export to onnx",
        )
    if head.sharpness and head.prior:
        warn(
            "With -b 1, LIBSVM answers by its probabilities, which may cross 0.5 off the boundary."
        )
    if isinstance(head, Votes) and head.break_ties and head.ranks is None:
        warn("Where votes tie, LIBSVM picks the lowest label, but this model picks the top score.")
    order = parts.in_order_of_ties(head)
    if len(labels) > 2 and not isinstance(head, Votes):
        order = order[np.isfinite(intercept)[order]]
    to_pairs = _to_pairs(head, order)
    labels, rho = labels[order], -(to_pairs @ parts.moved(intercept))
    if len(head.classes) > 2 and not (isinstance(head, Votes) and head.ranks is not None):
        rho[rho == 0] = -1e-300  # Our first class wins an output of 0, and LIBSVM's second.
    if isinstance(scorer, KernelScorer) and scorer.support.is_packed:
        members, columns, counts = _repacked(scorer.support, order)
    else:
        members, columns, counts = _with_first_class(
            to_pairs @ scipy.sparse.csr_array(coefs), len(labels)
        )
    header = _sizes(len(labels), members, rho.tolist()) + line("label", *labels.tolist())
    if head.sharpness:
        bias = float(np.diff(head.prior.biases[order])[0]) if head.prior else 0
        header += line("probA", -head.sharpness) + line("probB", bias)
    return header + line("nr_sv", *counts.tolist()), members, columns


def _to_pairs(head: Classes, order: Array) -> Any:
    """Return the map from our outputs to the file's, each positive for a pair's first class."""
    first, second = (order[side] for side in class_pairs(len(order)))
    k = len(head.classes)
    if k == 2:
        return scipy.sparse.csr_array((first - second)[None].astype(float))
    if not isinstance(head, Votes):  # The top score wins every pair of scores that it is in.
        each = scipy.sparse.eye_array(k, format="csr")
        return each[first] - each[second]
    places = np.arange(len(first)), contests(k)[first, second - (second > first)]
    return scipy.sparse.csr_array((np.sign(second - first).astype(float), places))


def _repacked(support: Support, order: Array) -> tuple[Array, Floats, Array]:
    """Return packed vectors, coefficients and counts for the classes in another order."""
    runs, members, columns = [run for run, _ in support.runs()], [], []
    for place, own in enumerate(order):
        rivals = np.delete(order, place)
        signs = np.sign(rivals - own) * np.where(np.arange(len(rivals)) < place, -1, 1)
        members.append(np.arange(runs[own].start, runs[own].stop))
        columns.append(signs * support.dual_coef[rivals - (rivals > own), runs[own]].T)
    return np.concatenate(members), np.vstack(columns), support.counts[order]


def _with_first_class(pair_coefs: Any, k: int) -> tuple[Array, Floats, Array]:
    """List each pair's vectors under its first class. Return vectors, coefficients and counts."""
    first, members, columns = class_pairs(k)[0], [], []
    for code in range(k - 1):
        own = pair_coefs[np.flatnonzero(first == code)]
        members.append(np.unique(own.indices))
        columns.append(np.pad(own[:, members[-1]].toarray().T, ((0, 0), (code, 0))))
    return np.concatenate(members), np.vstack(columns), np.array([*map(len, members), 0])
