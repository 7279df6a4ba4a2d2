"""A sharp RBF kernel skips most entries. The answers must be those of the whole kernel."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone

from maxmargin import SVC, SVR, NuSVC, OneClassSVM, PathSearchCV
from maxmargin._kernels import Kernel, sharp
from maxmargin._kernels.posing import training_matrix
from maxmargin._kernels.training import kernel_among
from maxmargin._threads import Threads
from tests.samples import seeds
from tests.solvers.test_kernel_certificate import recomputed_gap

GAMMA = 40.0


def towns(n_rows, seed=0, n_towns=12):
    """Four measurements, and a category whose values lie far apart."""
    rng = np.random.default_rng(seed)
    measured, town = rng.random((n_rows, 4)), rng.zipf(1.3, n_rows) % n_towns
    y = np.sin(9 * measured[:, 0] + town) + 0.5 * rng.normal(size=n_rows)
    return np.column_stack([measured, np.eye(n_towns)[town]]), y


def kernel_of(X, gamma, threads):
    whole = training_matrix(Kernel("rbf", 1.0, 3, 0.0), X, gamma, np.ones(len(X)), threads)[1]
    return kernel_among(whole, np.arange(len(X), dtype=np.uint32), 0, threads)


@pytest.fixture
def products(monkeypatch):
    """Counts the products that are made in cells."""
    calls, product = [], sharp.Sharp.product
    monkeypatch.setattr(sharp.Sharp, "product", lambda *a: calls.append(1) or product(*a))
    return calls


@given(seeds, st.sampled_from([40.0, 400.0, 4e4]), st.sampled_from([0.0, 1e3]), st.integers(1, 2))
def test_a_product_is_within_its_stated_error(seed, gamma, offset, n_jobs):
    X, rng = towns(2500, seed)[0] + offset, np.random.default_rng(seed)
    rows, columns = (rng.permutation(len(X))[:n].astype(np.uint32) for n in (900, 300))
    coefs = rng.normal(size=len(columns))
    expected = np.exp(-gamma * cdist(X[rows], X[columns], "sqeuclidean")) @ coefs
    with Threads(n_jobs) as threads:
        kernel = kernel_of(X, gamma, threads)
        assert kernel.is_sharp
        errors = {np.float64: kernel.entry_error(np.float64), np.float32: kernel.float32_error}
        for dtype, error in errors.items():
            found = kernel.product(rows, columns, coefs, dtype, threads)
            assert_allclose(found, expected, rtol=0, atol=10 * min(error, 1e-3))


def test_no_entry_is_skipped_that_is_above_the_bound_in_the_proof():
    X = np.linspace(0, 40, 2560)[:, None]
    kernel, everyone = kernel_of(X, 1.0, Threads()), np.arange(len(X), dtype=np.uint32)
    column = kernel.product(everyone, everyone[:1], np.ones(1), np.float64, Threads())
    assert 0 < np.exp(-(X[column == 0] ** 2)).max() <= kernel.neglected


def test_neighbourhoods_are_out_of_each_others_reach():
    X, _ = towns(6000)
    kernel, everyone = kernel_of(X, GAMMA, Threads()), np.arange(len(X), dtype=np.uint32)
    first, *others = kernel.neighbourhoods(everyone, np.ones(len(X)), 512)
    assert len(others) > 2
    between = np.exp(-GAMMA * cdist(X[first], X[np.concatenate(others)], "sqeuclidean"))
    assert between.max() <= kernel.neglected


@pytest.mark.parametrize("gamma", [0.01, 1.0])
def test_a_broad_kernel_is_left_as_it_is(gamma):
    assert not kernel_of(towns(2500)[0], gamma, Threads()).is_sharp


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("tol", [1e-4, 1e-8])
def test_the_gap_holds_for_the_whole_kernel(container, tol, products):
    X, y = towns(6000)
    model = SVC(C=30, gamma=GAMMA, tol=tol).fit(container(X), y > 0)
    assert products
    assert recomputed_gap(model, X, y > 0) <= model.duality_gap_ + 1e-12 <= tol + 1e-12


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SVR(C=3), lambda y: y),
        (NuSVC(nu=0.4), lambda y: y > 0),
        (OneClassSVM(nu=0.1), lambda y: None),
        (SVC(C=10, loss="squared_hinge", fit_intercept=False), lambda y: y > 0),
        (SVC(C=10), lambda y: np.digitize(y, [-0.5, 0.5])),
        (SVC(C=np.inf), lambda y: y > 0),
    ],
    ids=["SVR", "NuSVC", "one-class", "squared", "three classes", "hard margin"],
)
def test_every_model_is_the_same_with_and_without_cells(model, target, products, monkeypatch):
    (X, y), new = towns(5000), towns(3000, seed=1)[0]
    fitted = clone(model).set_params(gamma=GAMMA).fit(X, target(y))
    score = getattr(fitted, "decision_function", fitted.predict)
    n_in_training, scores = len(products), score(new)
    assert 0 < n_in_training < len(products)
    monkeypatch.setattr(sharp, "_LARGEST_SHARE", -1)
    assert_allclose(score(new), scores, rtol=0, atol=1e-9)
    assert fitted.converged_
    assert clone(fitted).fit(X, target(y)).objective_ == pytest.approx(fitted.objective_, rel=2e-4)


def test_a_fit_on_several_threads_repeats_exactly():
    X, y = towns(6000)
    first, second = (SVC(C=30, gamma=GAMMA, n_jobs=4).fit(X, y > 0) for _ in range(2))
    assert_array_equal(first.dual_coef_, second.dual_coef_)


@pytest.mark.filterwarnings("ignore:The best")
def test_a_search_ends_at_a_proven_model():
    X, y = towns(5000)
    search = PathSearchCV(SVC(), Cs=[1.0, 10.0], gammas=[GAMMA], cv=2).fit(X, y > 0)
    assert recomputed_gap(search.best_estimator_, X, y > 0) <= 1e-4
