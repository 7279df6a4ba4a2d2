"""Small fits that between them call every loop, with each type of argument that it meets."""

import math
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import scipy.sparse

import maxmargin as mm
from maxmargin._backends.cpu import linear_proof
from maxmargin._fitting import inputs
from maxmargin._solvers import costs, driver
from maxmargin._solvers.batches import Batch
from maxmargin._solvers.coordinate import descent
from maxmargin._solvers.coordinate.damping import Damping
from maxmargin._solvers.route import STAGES, route

Job = Callable[[], object]


def _table(n: int, d: int, layout: str = "float64") -> tuple[Any, Any]:
    """Return rows, and numbers to predict. `layout` is a type, perhaps after "sparse"."""
    rng = np.random.default_rng(0)
    X = rng.integers(1, 100, size=(n, d)) * (rng.random((n, d)) < (0.1 if " " in layout else 1))
    y = (X - X.mean(axis=0)) @ rng.normal(size=d)
    X = (X if "int" in layout else X / 50).astype(layout.split()[-1])
    return scipy.sparse.csr_array(X) if " " in layout else X, y / y.std() + rng.normal(size=n) / 2


def _use(model: Any, X: Any, y: Any, n_classes: int = 0) -> None:
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    model.fit(X, y).predict(X)
    model.predict(X[:1])


def _small_kernel_fits(layout: str = "float64") -> None:
    for d, n_classes in product((20, 60), (2, 3)):
        _use(mm.SVC(), *_table(300, d, layout), n_classes)
    _use(mm.SVR(), *_table(300, 20, layout))
    _use(mm.SVC(kernel="linear"), *_table(40, 400, layout), 2)


def _large_kernel_fits(layout: str = "float64") -> None:
    for d in (20, 60, 400):
        _use(mm.SVC(C=10), *_table(2500, d, layout), 2)
    _use(mm.SVR(C=1000), *_table(1500, 4, layout))


def _fingerprint_fits(layout: str) -> None:
    X, y = _table(2500, 400, layout)
    _use(mm.SVC(kernel="tanimoto"), (X > 0.5).astype(X.dtype), y, 2)


def _linear_fits(layout: str, *sizes: tuple[int, int]) -> None:
    for size in sizes:
        _use(mm.LinearSVC(C=0.01), *_table(*size, layout), 2)
        _use(mm.LinearSVC(C=0.01), *_table(*size, layout), 12)
        _use(mm.LinearSVR(C=0.01), *_table(*size, layout))


def _with_each_stage(layout: str, models: list[tuple[Any, int]]) -> None:
    for stage, (model, n_classes), size in product(STAGES, models, [(90, 20), (30, 60)]):
        with patch.object(driver, "route", partial(_route_from, [stage])):
            _use(model, *_table(*size, layout), n_classes)


def _route_from(stages: list[Any], shape: Any) -> list[tuple[Any, float]]:
    """Put a stage before the route, the first time that it is asked for."""
    stage = stages.pop() if stages else None
    is_fit = stage and stage.takes(shape) and stage.cost(shape) < math.inf
    return [(stage, 1.0), *route(shape)] if is_fit else route(shape)


def _all_models(layout: str, part: int) -> None:
    linear = [
        (mm.LinearSVC(loss="hinge"), 12), (mm.LinearSVR(), 0), (mm.NuSVC(kernel="linear"), 2),
        (mm.LinearSVC(penalty="l1"), 2), (mm.LinearSVC(penalty="l1", loss="hinge"), 2),
    ]  # fmt: skip
    others = [
        (mm.LinearSVC(multi_class="crammer_singer"), 3), (mm.RankSVM(), 3), (mm.SGDSVC(), 2),
        (mm.SGDSVC(multi_class="crammer_singer"), 3), (mm.SVC(kernel="poly"), 3), (mm.NuSVR(), 0),
        (mm.OneClassSVM(), 0), (mm.SVC(C=1e4), 2),
    ]  # fmt: skip
    with patch.object(inputs, "_LARGE_FROM", 0):  # Small arrays of bytes would be converted.
        for n_products in (0, math.inf):  # Conjugate gradients, and then factorisations.
            with patch.object(costs, "PRODUCTS_PER_STEP", n_products):
                models = [(model.set_params(max_iter=30), k) for model, k in (linear, others)[part]]
                _with_each_stage(layout, models)
        if part:
            _small_kernel_fits(layout)
            _large_kernel_fits(layout)
            _fingerprint_fits(layout)
        else:
            _linear_fits(layout, (9000, 10), (1000, 400), (600, 6000))
            _rare_turns(layout)


def _rare_turns(layout: str) -> None:
    """A working set of features, a warm start, and columns so heavy that they are damped."""
    X, y = _table(600, 6000, layout)
    _use(mm.LinearSVC(penalty="l1", C=0.1, max_iter=30), X, y, 2)
    model = mm.LinearSVC(solver="coordinate", warm_start=True, max_iter=30)
    for C in (1e-6, 2e-6):
        _use(model.set_params(C=C), X, y, 2)
    rates = Damping(np.ones(X.shape[1]))
    stage = next(own for own in STAGES if own.name == "coordinate")
    with (
        patch.object(descent, "damping_for", lambda *_: rates),
        patch.object(driver, "route", partial(_route_from, [stage])),
    ):
        _use(mm.LinearSVC(max_iter=5), X, y, 2)


def _special_kernels() -> None:
    _use(mm.SVC(gamma=300), *_table(6000, 3), 2)
    _use(mm.SVC(), *_table(2200, 4200, "sparse float64"), 2)
    _use(mm.SVC(kernel="laplacian", max_support=20, cache_size=0.01), *_table(2500, 5), 2)
    X, y = _table(2500, 5)
    _use(mm.SVC(kernel="precomputed"), X @ X.T, y, 2)
    _use(mm.SVC(kernel=lambda a, b: a @ b.T), X, y, 2)
    for kernel in ("linear", "rbf"):
        mm.permutation_test_score(mm.SVC(kernel=kernel), X[:40], y[:40] > 0, n_permutations=2)


def _proofs_of_a_devices_batch() -> None:
    """A build has no PyTorch, so the start stands in for the device's answers."""

    def prove(turn: Any) -> None:
        batch, regulariser = Batch(turn, turn.chosen), turn.space.regulariser
        models, zeros = batch.first_models(), np.zeros(len(batch.coefs))
        room = linear_proof.Room(zeros.copy(), zeros.copy(), zeros.astype(np.uint32))
        linear_proof.balance_each(batch.stack, zeros, batch.coefs)
        terms = batch.coefs, models, models, zeros, room, batch.figures
        linear_proof.prove_each(batch.stack, regulariser, *terms)

    with patch.object(driver, "route", partial(_route_from, [STAGES[0]._replace(advance=prove)])):
        _use(mm.LinearSVC(), *_table(90, 20), 2)


def _structures() -> None:
    X, y = _table(30, 5)
    labels = (y > 0).astype(int)
    mm.StructuredSVM(mm.structures.Multiclass(), max_iter=20).fit(X, labels).predict(X)
    words = [[{"word": str(k % 3)} for k in range(5)]] * 4
    sparse = [scipy.sparse.csr_array(own * (own > 1.7)) for own in np.split(X, 5)]
    mm.StructuredSVM(max_iter=20).fit(sparse, np.split(labels, 5)).predict(sparse)
    for rows, tags in (words, [list("abcab")] * 4), (np.split(X, 5), np.split(labels, 5)):
        mm.StructuredSVM(max_iter=20).fit(rows, tags).predict(rows)


def _readers() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows.svm")).write_text("1 qid:1 1:1\n2 qid:1 1:2\n")
        mm.read_svmlight(path, query_id=True)
        mm.read_svmlight(path, multilabel=True)


EVERYDAY: list[Job] = [
    partial(_linear_fits, "float64", (300, 10)),
    _small_kernel_fits,
    _large_kernel_fits,
    partial(_linear_fits, "sparse float64", (600, 6000)),
]
_LAYOUTS = "float64", "sparse float64", "float32", "sparse float32", "uint8", "int8"
THE_REST: list[Job] = [
    *(partial(_all_models, layout, part) for layout in _LAYOUTS for part in (0, 1)),
    _special_kernels,
    _proofs_of_a_devices_batch,
    _structures,
    _readers,
]
