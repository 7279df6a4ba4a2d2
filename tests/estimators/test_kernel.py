import math

import numpy as np
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics.pairwise import laplacian_kernel, pairwise_kernels, rbf_kernel
from sklearn.model_selection import cross_val_score

from maxmargin import SVC
from tests.estimators.test_linear import AWKWARD
from tests.samples import noisy

X4, Y4 = (part[:150] for part in load_digits(n_class=4, return_X_y=True))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_attributes_are_in_scikit_learns_layout(kernel, n_classes):
    X, y = X4[n_classes > Y4] / 16, Y4[n_classes > Y4]
    options = {"kernel": kernel, "decision_function_shape": "ovo", "tol": 1e-10}
    ours, theirs = SVC(**options).fit(X, y), svm.SVC(**options).fit(X, y)
    for name in ("support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=1e-4), name
    assert ours.decision_function(X4 / 16) == pytest.approx(
        theirs.decision_function(X4 / 16), abs=1e-4
    )
    assert hasattr(ours, "coef_") == (kernel == "linear")


def test_votes_and_ties_equal_scikit_learns():
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(200, 2)), rng.integers(5, size=200), rng.normal(size=(500, 2))
    for break_ties in (True, False):
        ours, theirs = (kind(break_ties=break_ties, tol=1e-8).fit(X, y) for kind in (SVC, svm.SVC))
        assert np.mean(ours.predict(new) == theirs.predict(new)) > 0.995


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("n_features", [3, 300, 6000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_layout_predicts_by_the_formula(kernel, n_features, dtype):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array(
        (120, n_features), density=min(1, 9 / n_features), rng=rng, dtype=dtype
    ).tocsr()
    y, exact = rng.integers(3, size=120), X.astype(np.float64)
    for trained_on in (X, X.toarray()):
        model = SVC(kernel=kernel, gamma=0.3, coef0=0.5, multi_class="ovr").fit(
            trained_on[:80], y[:80]
        )
        values = pairwise_kernels(
            exact, exact[model.support_], kernel, filter_params=True, gamma=0.3, coef0=0.5
        )
        expected = values @ model.dual_coef_.T + model.intercept_
        for given in (X, X.toarray()):
            assert model.decision_function(given) == pytest.approx(expected, abs=1e-11)


def test_rbf_is_unchanged_by_a_shift_or_a_scale():
    X, y = noisy(200, 2)
    plain = SVC().fit(X, y).decision_function(X)
    for moved in (X + 1e4, X * 1000, scipy.sparse.csr_array(X + 1e4)):
        assert SVC().fit(moved, y).decision_function(moved) == pytest.approx(plain, abs=1e-3)


def test_precomputed_and_callable_kernels_equal_the_built_in_one():
    X, y = noisy(60, 2)
    weights, K = np.arange(60) >= 20, rbf_kernel(X, gamma=0.5)
    expected = SVC(gamma=0.5, tol=1e-10).fit(X[20:], y[20:]).decision_function(X)
    precomputed = SVC(kernel="precomputed", tol=1e-10).fit(K, y, weights)
    called = SVC(kernel=lambda A, B: rbf_kernel(A, B, gamma=0.5), tol=1e-10).fit(X, y, weights)
    assert precomputed.decision_function(K) == pytest.approx(expected, abs=1e-6)
    assert called.decision_function(X) == pytest.approx(expected, abs=1e-6)
    assert cross_val_score(clone(precomputed), K, y).mean() > 0.7


def test_a_kernel_function_may_take_strings():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters, C=10).fit(["cat", "act", "dog", "good"], [0, 0, 1, 1])
    assert model.predict(["tact", "god"]).tolist() == [0, 1]


def test_a_precomputed_kernel_is_checked():
    X, y = noisy(40, 2)
    assert math.isnan(SVC(kernel="precomputed").fit(np.tanh(X @ X.T), y).duality_gap_)
    with pytest.raises(ValueError, match="square"):
        SVC(kernel="precomputed").fit(X, y)
    with pytest.raises(ValueError, match="symmetric"):
        SVC(kernel="precomputed").fit(np.triu(X @ X.T), y)
    with pytest.raises(ValueError, match="returned shape"):
        SVC(kernel=lambda A, B: A).fit(X, y)


@pytest.mark.parametrize("name", AWKWARD)
def test_degenerate_data_reaches_libsvms_optimum(name):
    X, y = AWKWARD[name]
    ours, theirs = SVC(gamma=0.5).fit(X, y), svm.SVC(gamma=0.5, tol=1e-9).fit(X, y)
    coefs = theirs.dual_coef_[0]
    optimum = (
        np.abs(coefs).sum() - coefs @ rbf_kernel(theirs.support_vectors_, gamma=0.5) @ coefs / 2
    )
    assert ours.objective_ == pytest.approx(optimum, rel=1e-4)


def test_an_interval_of_optimal_intercepts_gives_its_midpoint():
    X, y = np.array([[0.0], [1.0], [2.0], [9.0]]), [0, 0, 1, 1]
    ours, theirs = SVC(C=0.01).fit(X, y), svm.SVC(C=0.01).fit(X, y)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-8)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_warm_start_saves_iterations_and_keeps_the_optimum(kernel):
    X, y = noisy(3000, 5)
    y = y + (X[:, 1] > 1.5) * (2 - y)
    model = SVC(kernel=kernel, warm_start=True).fit(X, y)
    cold_iterations = model.n_iter_.sum()
    assert model.fit(X, y).n_iter_.sum() < cold_iterations / 2
    cold = SVC(kernel=kernel, C=0.1).fit(X[500:], y[500:])
    assert model.set_params(C=0.1).fit(X[500:], y[500:]).objective_ == pytest.approx(
        cold.objective_, rel=1e-4
    )


def test_calls_written_for_scikit_learn_run():
    options = svm.SVC(gamma="auto").get_params()
    assert SVC(**options).fit(*load_iris(return_X_y=True)).converged_


@pytest.mark.parametrize("factor", [1e-42, 1e40])
def test_scales_beyond_float32_give_the_same_model(factor):
    X, y = noisy(400, 2)
    assert SVC().fit(factor * X, y).objective_ == pytest.approx(
        SVC().fit(X, y).objective_, rel=1e-4
    )


def test_a_kernel_function_is_never_given_no_rows():
    """Late in a fit, every row of a working set is in the cache."""
    X, y = noisy(2000, 6)
    model = SVC(kernel=laplacian_kernel, tol=1e-8).fit(X, y)
    wanted = SVC(kernel="precomputed", tol=1e-8).fit(laplacian_kernel(X), y)
    assert model.objective_ == pytest.approx(wanted.objective_)


@pytest.mark.filterwarnings("ignore:The model answers")
def test_a_gamma_of_zero_may_be_a_float():
    X, y = np.eye(4), [0, 0, 0, 1]
    assert SVC(gamma=0.0).fit(X, y).objective_ == pytest.approx(2)
