"""Reads LIBSVM's model files, which are packed as `Support` is, in the file's label order."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import LARGEST_VALUE
from maxmargin._data import svmlight
from maxmargin._estimators.classification import SVC
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.regression import SVR, NuSVR
from maxmargin._formats.foreign import Text, classes_head, imported
from maxmargin._kernels import Kernel
from maxmargin._kernels.formula import KERNELS
from maxmargin._model.heads import Head, Outlier, Regression, TopScore, Votes
from maxmargin._model.scorers import KernelScorer, LinearScorer, Scorer
from maxmargin._model.support import Support
from maxmargin._model.votes import class_pairs
from maxmargin._types import Floats
from maxmargin.errors import _DataError

KERNEL_NAMES = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid"}
_HEADER = (
    "svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label",
    "probA", "probB", "prob_density_marks", "nr_sv",
)  # fmt: skip
# A nu_svc file doesn't say its nu, and its scores are those of a c_svc.
_ESTIMATORS = {
    "c_svc": SVC, "nu_svc": SVC, "epsilon_svr": SVR, "nu_svr": NuSVR, "one_class": OneClassSVM,
}  # fmt: skip

Body = list[tuple[int, str]]  # lines, with their numbers


def read(text: Text) -> Any:
    text.refuse_kind(_ESTIMATORS)
    body, model = text.body(_HEADER, "SV"), _unfitted(text)
    read_body = _read_classes if isinstance(model, SVC) else _read_one_output
    head, intercept, support, zero_based = read_body(text, body)
    scorer, n_features = _scorer(model, intercept, support), support.vectors.shape[1]
    return imported(model, scorer, head, n_features, f"LIBSVM {text.kind}", zero_based)


def _read_one_output(text: Text, body: Body) -> tuple[Head, Floats, Support, bool]:
    """A regression file has no vectors at all if its tube held every row."""
    if len(body) != text.integers("total_sv")[0]:
        raise text.damage(None, f"there are {len(body)} vectors, which total_sv must say")
    coefs, vectors, zero_based = _read_vectors(text, body, 2)
    support = Support(
        counts=np.array([len(body)], np.int32),
        rows=np.arange(len(body), dtype=np.int32),
        dual_coef=np.ascontiguousarray(coefs.T),
        vectors=vectors,
    )
    head: Head = Regression(epsilon=math.nan if text.kind == "nu_svr" else None)
    head = Outlier(includes_boundary=False) if text.kind == "one_class" else head
    return head, -np.array(text.reals("rho")), support, zero_based


def _read_classes(text: Text, body: Body) -> tuple[Head, Floats, Support, bool]:
    labels = text.labels()
    k, order = len(labels), np.argsort(labels)
    if k == 1 and not body:  # Training saw one class, so that is always the answer.
        none, vectors = np.empty(0, np.int32), scipy.sparse.csr_matrix((0, 1))
        support = Support(
            counts=np.zeros(1, np.int32), rows=none, dual_coef=np.empty((1, 0)), vectors=vectors
        )
        return classes_head(TopScore, labels, 1), np.ones(1), support, False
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
    head = classes_head(Votes if k > 2 else TopScore, labels, len(intercept))
    return head, intercept, support, zero_based


def _scorer(model: Any, intercept: Floats, support: Support) -> Scorer:
    if model.kernel == "linear":
        return LinearScorer(_linear_weights(support, len(intercept)), intercept, support)
    kernel = Kernel(model.kernel, float(model.gamma), model.degree, model.coef0)
    return KernelScorer(kernel, intercept, support)


def _unfitted(text: Text) -> Any:
    (name,) = text.words("kernel_type", 1)
    if name not in KERNEL_NAMES:
        raise _DataError(
            text.path,
            None,
            f"the kernel type is {name[:40]!r}. Only {', '.join(KERNEL_NAMES)} can be read.",
        )
    options: dict[str, Any] = {
        key: (text.integers if key == "degree" else text.reals)(key)[0]
        for key in KERNELS[KERNEL_NAMES[name]].parameters
    }
    if options.get("gamma", 0) < 0:
        raise text.damage(None, "gamma is negative")
    return _ESTIMATORS[text.kind](kernel=KERNEL_NAMES[name], **options)


def _read_vectors(text: Text, body: Body, k: int) -> tuple[Floats, Any, bool]:
    """Split off the coefficients. What is left of each line is svmlight, given a dummy label."""
    if not body:
        return np.empty((0, k - 1)), scipy.sparse.csr_matrix((0, 1)), False
    coefs, rest = [], [""] * (body[-1][0] - body[0][0] + 1)
    for number, row in body:
        words = row.split(maxsplit=k - 1)
        if len(words) < k - 1:
            raise text.damage(number, f"this vector has fewer than {k - 1} coefficients")
        coefs.append(text.parse(words[: k - 1], number, float))
        rest[number - body[0][0]] = " ".join(["0", *words[k - 1 :]])
    block = "\n".join([*rest, ""]).encode()
    rows = svmlight.parse_block(text.path, body[0][0], block, svmlight.MAX_FEATURES)
    if not np.abs(rows.values).max(initial=0) < LARGEST_VALUE:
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
