"""LIBSVM's model files. They have the packed layout of `Support`, in the file's label order."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._caller import warn
from maxmargin._data import svmlight
from maxmargin._estimators.classification import SVC
from maxmargin._formats.foreign import Text, classes_head, imported, line
from maxmargin._formats.parts import Parts
from maxmargin._kernels import Kernel
from maxmargin._model.heads import TopScore, Votes
from maxmargin._model.scorers import KernelScorer, LinearScorer, Scorer
from maxmargin._model.support import Support
from maxmargin._model.votes import class_pairs
from maxmargin._types import Array, Floats
from maxmargin.errors import _DataError

_KERNELS = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid"}
_PARAMETERS = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_HEADER = (
    "svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label",
    "probA", "probB", "nr_sv",
)  # fmt: skip


def read(text: Text) -> SVC:
    text.refuse_kind(("c_svc", "nu_svc"))
    body = text.body(_HEADER, "SV")
    model, labels = _unfitted(text), text.labels()
    k, order = len(labels), np.argsort(labels)
    rho, counts = np.array(text.reals("rho", k * (k - 1) // 2)), np.array(text.integers("nr_sv", k))
    if not len(body) == counts.sum() == text.integers("total_sv", least=1)[0]:
        raise text.damage(
            None, f"there are {len(body)} vectors, which total_sv and nr_sv must both say"
        )
    coefs, vectors, zero_based = _read_vectors(text, body, k)

    # A pair whose labels change places in sorting changes sign, and so does a two-class model.
    owners, flip = np.repeat(np.arange(k), counts), -1 if k == 2 else 1
    rows = np.argsort(labels[owners], kind="stable").astype(np.int32)
    dual_coef, counts = np.empty((k - 1, len(body))), counts[order].astype(np.int32)
    for code, end in enumerate(np.cumsum(counts)):
        own, run = order[code], slice(end - counts[code], end)
        rivals = np.delete(order, code)
        signs = flip * np.sign(rivals - own) * np.sign(labels[rivals] - labels[own])
        dual_coef[:, run] = signs[:, None] * coefs[rows[run]][:, rivals - (rivals > own)].T
    intercepts, pairs = np.zeros((k, k)), class_pairs(k)
    intercepts[pairs] = -rho
    intercept = flip * (intercepts - intercepts.T)[order[pairs[0]], order[pairs[1]]]
    support = Support(
        counts=counts, rows=rows, dual_coef=dual_coef, is_packed=k > 2, vectors=vectors[rows]
    )
    scorer = _scorer(model, intercept, support)
    head = classes_head(Votes if k > 2 else TopScore, labels, len(intercept))
    return imported(model, scorer, head, vectors.shape[1], f"LIBSVM {text.kind}", zero_based)


def _scorer(model: SVC, intercept: Floats, support: Support) -> Scorer:
    if model.kernel == "linear":
        return LinearScorer(_linear_weights(support, len(intercept)), intercept, support)
    kernel = Kernel(model.kernel, float(model.gamma), model.degree, model.coef0)
    return KernelScorer(kernel, intercept, support)


def _unfitted(text: Text) -> SVC:
    (name,) = text.words("kernel_type", 1)
    if name not in _KERNELS:
        raise _DataError(
            text.path,
            None,
            f"the kernel type is {name[:40]!r}. Only {', '.join(_KERNELS)} can be read.",
        )
    options: dict[str, Any] = {
        key: (text.integers if key == "degree" else text.reals)(key)[0]
        for key in _PARAMETERS[_KERNELS[name]]
    }
    if options.get("gamma", 0) < 0:
        raise text.damage(None, "gamma is negative")
    return SVC(kernel=_KERNELS[name], **options)


def _read_vectors(text: Text, body: list[tuple[int, str]], k: int) -> tuple[Floats, Any, bool]:
    """Split off the coefficients. What is left of each line is svmlight, given a dummy label."""
    coefs, rest = [], [""] * (body[-1][0] - body[0][0] + 1)
    for number, row in body:
        words = row.split(maxsplit=k - 1)
        if len(words) < k - 1:
            raise text.damage(number, f"this vector has fewer than {k - 1} coefficients")
        coefs.append(text.parse(words[: k - 1], number, float))
        rest[number - body[0][0]] = " ".join(["0", *words[k - 1 :]])
    block = "\n".join([*rest, ""]).encode()
    rows = svmlight.parse_block(text.path, body[0][0], block, svmlight.MAX_FEATURES)
    if not np.abs(rows.values).max(initial=0) < 1e140:
        raise text.damage(None, "a vector's value is too large")
    zero_based = bool((rows.indices == 0).any())
    return np.array(coefs), rows.matrix(zero_based, n_features=1), zero_based


def _linear_weights(support: Support, n_outputs: int) -> Any:
    """Sum the vectors. The result stays sparse if it would be out of proportion to them."""
    places = [
        np.broadcast_arrays(outputs[:, None], np.arange(run.start, run.stop))
        for run, outputs in support.runs()
    ]
    rows, columns = (np.hstack(side).ravel() for side in zip(*places, strict=True))
    vectors = support.vectors
    coefs = scipy.sparse.csr_array(
        (support.dual_coef.ravel(), (rows, columns)), (n_outputs, vectors.shape[0])
    )
    used, renumbered = np.unique(vectors.indices, return_inverse=True)
    sums = coefs @ scipy.sparse.csr_array(
        (vectors.data, renumbered, vectors.indptr), (vectors.shape[0], len(used))
    )
    weights = scipy.sparse.csr_array(
        (sums.data, used[sums.indices], sums.indptr), (coefs.shape[0], vectors.shape[1])
    )
    return weights.toarray() if np.prod(weights.shape) <= 10 * weights.nnz + 10_000 else weights


def lines(parts: Parts) -> Iterator[str]:
    head, scorer = parts.model.head, parts.model.scorer
    labels, is_pairwise = np.array(parts.integer_labels(head)), isinstance(head, Votes)
    if parts.kernel != "linear" and parts.preparation is not None:
        parts.refuse("a scaling in front of a kernel")
    if parts.sharpness and len(labels) > 2:
        parts.refuse(
            "our probabilities for more than two classes", "Turn probability off, or export to onnx"
        )
    if isinstance(head, Votes) and head.break_ties:
        warn("Where votes tie, LIBSVM picks the lowest label, but this model picks the top score.")
    if isinstance(scorer, LinearScorer):  # Each output's weights stand in as one vector.
        vectors, intercept = parts.folded_weights()
        coefs = scipy.sparse.eye_array(len(intercept), format="csr")
    else:
        vectors, coefs, intercept = (
            scorer.support.vectors,
            scorer.support.dual_coef,
            scorer.intercept,
        )
    vectors = scipy.sparse.csr_array(vectors)

    if is_pairwise and isinstance(scorer, KernelScorer):
        members, columns, counts = np.arange(vectors.shape[0]), coefs.T, scorer.support.counts
    else:
        if len(labels) == 2:
            labels = labels[::-1]
        elif not is_pairwise:  # The top score wins every pair of scores that it is in.
            live = np.flatnonzero(np.isfinite(intercept))
            first, second = (live[side] for side in class_pairs(len(live)))
            labels = labels[live]
            coefs = coefs[first] - coefs[second]
            intercept = intercept[first] - intercept[second]
        members, columns, counts = _with_first_class(scipy.sparse.csr_array(coefs), len(labels))

    yield line("svm_type", "c_svc")
    yield line("kernel_type", "polynomial" if parts.kernel == "poly" else parts.kernel)
    if isinstance(scorer, KernelScorer):
        yield from (line(key, getattr(scorer.kernel, key)) for key in _PARAMETERS[parts.kernel])
    yield line("nr_class", len(labels))
    yield line("total_sv", len(members))
    yield line("rho", *(-intercept).tolist())
    yield line("label", *labels.tolist())
    if parts.sharpness:
        yield line("probA", -parts.sharpness) + line("probB", 0)
    yield line("nr_sv", *counts.tolist())
    yield line("SV")
    for member, own in zip(members, columns.tolist(), strict=True):
        span = slice(*vectors.indptr[member : member + 2])
        pairs = zip(
            (vectors.indices[span] + (not parts.zero_based)).tolist(),
            vectors.data[span].tolist(),
            strict=True,
        )
        yield line(*own, *(f"{index}:{value}" for index, value in pairs))


def _with_first_class(pair_coefs: Any, k: int) -> tuple[Array, Floats, Array]:
    """List each pair's vectors under its first class. Return vectors, coefficients and counts."""
    first, members, columns = class_pairs(k)[0], [], []
    for code in range(k - 1):
        own = pair_coefs[np.flatnonzero(first == code)]
        members.append(np.unique(own.indices))
        columns.append(np.pad(own[:, members[-1]].toarray().T, ((0, 0), (code, 0))))
    return np.concatenate(members), np.vstack(columns), np.array([*map(len, members), 0])
