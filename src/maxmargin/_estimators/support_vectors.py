"""scikit-learn's layout of a kernel model, and prediction from it.

Support vectors are grouped by class. With one output, or one for each class, `dual_coef_` has a
row for each. With one for each pair, it has `n_classes - 1` rows: in the pair (i, j), class i's
vectors use row j - 1, and class j's use row i.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin._estimators.kernel_data import Predictor
from maxmargin._estimators.reduction import class_pairs
from maxmargin._kernels.matrix import TILE_COLUMNS, TILE_ROWS, KernelMatrix
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats, Indices

_ROWS_AT_A_TIME = 4096


def pack_pairs(
    points: dict[int, tuple[Array, Floats]], codes: Array, n_classes: int
) -> tuple[Array, Floats]:
    """Return `support_` and `dual_coef_`, given each pair's output, rows and coefficients."""
    first, second = class_pairs(n_classes)
    packed = np.zeros((n_classes - 1, len(codes)))
    for output, (rows, coefs) in points.items():
        i, j = first[output], second[output]
        packed[np.where(codes[rows] == i, j - 1, i), rows] = coefs
    support = np.flatnonzero(packed.any(axis=0))
    return by_class(support, packed[:, support], codes)


def by_class(support: Array, dual_coef: Floats, codes: Array) -> tuple[Array, Floats]:
    order = np.argsort(codes[support], kind="stable")
    return support[order].astype(np.int32), np.ascontiguousarray(dual_coef[:, order])


def groups(svc: Any) -> Iterator[tuple[slice, Array]]:
    """Yield runs of support vectors, each with the output that each row of `dual_coef_` feeds."""
    n_classes = len(svc.classes_)
    if not svc._pairwise or n_classes == 2:
        yield slice(0, svc.dual_coef_.shape[1]), np.arange(len(svc.dual_coef_))
        return
    outputs, (first, second) = np.zeros((n_classes, n_classes - 1), np.intp), class_pairs(n_classes)
    outputs[first, second - 1] = outputs[second, first] = np.arange(len(first))
    for code, end in enumerate(np.cumsum(svc.n_support_)):
        yield slice(end - svc.n_support_[code], end), outputs[code]


def output_coefs(svc: Any) -> Floats:
    """Return the coefficients with a row for each output."""
    coefs = np.zeros((len(svc.intercept_), svc.dual_coef_.shape[1]))
    for vectors, outputs in groups(svc):
        coefs[outputs, vectors] = svc.dual_coef_[:, vectors]
    return coefs


def kernel_outputs(svc: Any, X: Data, threads: Threads) -> Floats:
    """Return a column for each output. Each kernel value is computed once, in bounded memory."""
    scores = np.tile(svc.intercept_, (X.shape[0], 1))
    n_vectors = svc.dual_coef_.shape[1]
    if not n_vectors:
        return scores
    predictor = Predictor(svc, X.shape[1] if X.ndim == 2 else None, threads)
    runs = list(groups(svc))
    alone, vectors = threads.alone(), np.arange(n_vectors, dtype=np.uint32)

    def fill(part: slice) -> None:
        kernel, out = predictor.kernel(X[part]), scores[part]
        rows = np.arange(len(out), dtype=np.uint32)
        if len(svc.dual_coef_) == 1:
            out[:, 0] += kernel.product(rows, vectors, svc.dual_coef_[0], np.float64, alone)
            return
        for run, outputs in runs:
            out[:, outputs] += _product(kernel, rows, vectors[run], svc.dual_coef_[:, run], alone)

    n_threads = threads.worth(X.shape[0] * n_vectors)
    n_parts = -(-X.shape[0] // (_ROWS_AT_A_TIME * n_threads)) * n_threads
    step = -(-X.shape[0] // n_parts)
    threads.map(fill, [slice(start, start + step) for start in range(0, X.shape[0], step)])
    return scores


def _product(
    kernel: KernelMatrix, rows: Indices, columns: Indices, coefs: Floats, threads: Threads
) -> Floats:
    out = np.zeros((len(rows), len(coefs)))
    height = 4 * TILE_ROWS if kernel.cost > 1 else TILE_ROWS
    for left in range(0, len(columns), TILE_COLUMNS):
        panel = slice(left, left + TILE_COLUMNS)
        for top in range(0, len(rows), height):
            threads.checkpoint()
            part = slice(top, top + height)
            out[part] += kernel.block(rows[part], columns[panel], np.float64) @ coefs[:, panel].T
    return out
