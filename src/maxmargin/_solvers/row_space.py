"""Solves a problem of few rows and many features in the space that the rows span.

The optimal w is a combination of the rows, so a rotation that leaves only as many features as rows
changes nothing. Householder's QR, on sorted features, keeps each feature's own digits however they
differ in scale. A Gram matrix would lose the small ones.

Cox and Higham, Stability of Householder QR factorization for weighted least squares problems, 1998.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse
from scipy.linalg import lapack

from maxmargin._arrays import without_empty_columns
from maxmargin._matrix import Matrix
from maxmargin._solvers.newton import ranking
from maxmargin._solvers.restating import judged, solve_on
from maxmargin._solvers.solution import Solution, Start
from maxmargin._solvers.stage import Job
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats
from maxmargin.errors import NotSeparableError

_PANEL = 128  # rows between two checkpoints


def in_row_space(job: Job) -> Solution | None:
    space, caches, start = job.turn.space, job.turn.caches, job.start
    matrix, field = space.data.matrix, "rows" if job.turn.shape.n_pairs else "points"
    rows, positions = np.unique(getattr(job.dual, field), return_inverse=True)
    if not (rotation := caches.rotation) or not np.array_equal(rotation.rows, rows):
        rotation = job.threads.until(
            job.budget.deadline, lambda: _Rotation(matrix, rows, job.threads)
        )
        if rotation is None:
            return None
        caches.rotation = rotation
    if start is not None and start.coef is not None:
        shift, dual_coef = matrix.centre @ start.coef, start.dual_coef_of(rows)
        start = Start(
            support=np.arange(len(rows)), dual_coef=dual_coef, coef=rotation.there(start.coef),
            intercept=start.intercept + shift,
        )  # fmt: skip
    dual = replace(job.dual, **{field: positions.astype(np.uint32)})
    try:
        found = solve_on(
            job, rotation.features, dual, start, intercept_penalty=space.intercept_penalty
        )
    except NotSeparableError as error:
        raise NotSeparableError(rows[error.rows]) from None
    assert found.coef is not None
    coef = rotation.back(found.coef)
    if job.turn.shape.n_pairs:
        gain = ranking.gain_of(found, rotation.features)
        return ranking.judged(job, replace(found, support=rows[found.support], coef=coef), gain)
    intercept = found.intercept - matrix.centre @ coef
    start = Start(
        support=rows[found.support], dual_coef=found.dual_coef, coef=coef, intercept=intercept
    )
    return judged(job, start, found)


class _Rotation:
    """`X[rows] = features @ Q.T`, where Q is kept as its reflections."""

    def __init__(self, matrix: Matrix, rows: Array, threads: Threads) -> None:
        X, columns = matrix.take(rows), np.arange(matrix.n_features)
        if scipy.sparse.issparse(X):
            X, columns = without_empty_columns(X)
            X = X.toarray()
        order = np.argsort(-np.abs(X).max(axis=0), kind="stable")
        self.rows, self._columns, self._n_features = rows, columns[order], matrix.n_features
        rest, size = X.take(order, axis=1).T, min(X.shape)
        self.features, self._panels = np.zeros((len(rows), size)), []
        for start in range(0, size, _PANEL):
            threads.checkpoint()
            width = min(_PANEL, size - start)
            panel, factors, _ = lapack.dgeqrt(min(32, width), rest[:, :width])
            self._panels.append((start, panel, factors))
            self.features[start : start + width, start : start + width] = np.triu(panel[:width]).T
            if (rest := rest[:, width:]).size:
                rest = lapack.dgemqrt(panel, factors, rest, trans="T", overwrite_c=True)[0]
                self.features[start + width :, start : start + width] = rest[:width].T
                rest = rest[width:]

    def there(self, w: Floats) -> Floats:
        values = w[self._columns].reshape(len(self._columns), -1)
        for start, panel, factors in self._panels:
            values[start:] = lapack.dgemqrt(panel, factors, values[start:], trans="T")[0]
        return values[: self.features.shape[1]].reshape(-1, *w.shape[1:])

    def back(self, rotated: Floats) -> Floats:
        values = np.zeros((len(self._columns), rotated[0].size))
        w = np.zeros((self._n_features, *rotated.shape[1:]))
        values[: len(rotated)] = rotated.reshape(len(rotated), -1)
        for start, panel, factors in reversed(self._panels):
            values[start:] = lapack.dgemqrt(panel, factors, values[start:])[0]
        w[self._columns] = values.reshape(-1, *w.shape[1:])
        return w
