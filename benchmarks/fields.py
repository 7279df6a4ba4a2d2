"""The kernels that scikit-learn's SVC lacks, beside it on a matrix that is built for it."""

import time
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, manhattan_distances

import maxmargin
from benchmarks import cases, tables
from benchmarks.timing import alternating, extra_memory, timed

PEER_CAP = 120


def _quickest(X):
    """L1 distances are far quicker on CSR, if most values are 0."""
    return scipy.sparse.csr_matrix(X) if np.count_nonzero(X) < X.size / 4 else X


def _intersection(X, _):
    """By L1 distances, which is several times as fast as NumPy's minima."""
    matrix = manhattan_distances(_quickest(X))
    matrix -= (totals := X.sum(axis=1))
    matrix -= totals[:, None]
    matrix /= -2
    return matrix


def _tanimoto(X, _):
    """float32 counts bits exactly, at twice the speed."""
    bits = X.astype(np.float32)
    common, counts = bits @ bits.T, bits.sum(axis=1)
    return np.divide(common, np.add.outer(counts, counts) - common, dtype=float)


_MATRICES = {
    "laplacian": lambda X, gamma: laplacian_kernel(_quickest(X), gamma=gamma),
    "chi2": lambda X, gamma: chi2_kernel(X, gamma=gamma),
    "intersection": _intersection,
    "tanimoto": _tanimoto,
}


def _ours(case: cases.Case, X, y):
    return maxmargin.SVC(kernel=case.kernel, C=case.C).fit(X, y)


def _peers(case: cases.Case, X, y, gamma: float) -> tuple:
    started, matrix = time.perf_counter(), _MATRICES[case.kernel](X, gamma)
    seconds = time.perf_counter() - started
    return svm.SVC(kernel="precomputed", C=case.C).fit(matrix, y), matrix, seconds


def _gap(C: float, y, fitted: tuple) -> tuple[float, float]:
    model, matrix, seconds = fitted
    coefs = np.zeros(len(y))
    coefs[model.support_] = model.dual_coef_[0]
    scores, signs = matrix @ coefs, np.where(y == model.classes_[1], 1, -1)
    losses = np.maximum(0, 1 - signs * (scores + model.intercept_))
    square = coefs @ scores / 2
    return 1 - (np.abs(coefs).sum() - square) / (square + C * losses.sum()), seconds


def run(chosen: Callable[[list[cases.Case]], Iterable[cases.Case]], _: float) -> None:
    tables.header(
        "data", "kernel", "ours: s, gap", "MB", "scikit-learn: s, gap", "its matrix: s", "speedup"
    )
    for case in chosen(cases.FIELDS):
        X, y = case.load()[:2]
        warm_up = partial(_ours, case, X[:2500], y[:2500])
        memory, _, gamma = extra_memory(lambda: _ours(case, X, y).gamma_, warm_up)  # noqa: B023
        peer = partial(
            timed, partial(_peers, case, X, y, gamma), partial(_gap, case.C, y), PEER_CAP
        )
        first = peer()
        tol = 1e-4 if first.was_capped else min(1e-4, first.result[0])
        fit = partial(maxmargin.SVC(kernel=case.kernel, C=case.C, tol=tol).fit, X, y)
        theirs, ours = alternating(
            peer,
            partial(timed, fit, lambda model: model.duality_gap_, warm_up=warm_up),
            first=first,
        )
        gap, building = theirs.result or (np.nan, np.nan)
        tables.row(
            f"{case.name}, {len(X):,} x {X.shape[1]:,}", case.kernel, f"{ours}, {ours.result:.0e}",
            f"{memory / 2**20:,.0f}", f"{theirs}, {gap:.0e}", f"{building:.2g}",
            tables.speedup(ours, theirs),
        )  # fmt: skip
