"""Regression, nu and one-class gaps: recomputed from public attributes, and beside oracles."""

import warnings

import numpy as np
import pytest
import scipy.sparse
import sklearn.svm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from benchmarks.objectives import bounds, kernel_matrix, relative_gap
from maxmargin import SVR, LinearSVR, NuSVC, NuSVR, OneClassSVM
from tests import oracles
from tests.samples import measured, seeds, weighted_problem

pytestmark = [
    pytest.mark.usefixtures("with_and_without_batches"),
    pytest.mark.filterwarnings("ignore:.*(target's scale|w = 0)"),
]

LOSSES = ["epsilon_insensitive", "squared_epsilon_insensitive"]
KERNELS = st.sampled_from(["rbf", "poly", "linear"])


def regression_problem(seed):
    X, _, weights = weighted_problem(seed)
    rng = np.random.default_rng(seed)
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X)) + rng.normal() * 10
    return X / (X.std() or 1), y.round() if seed % 3 == 0 else y, weights


def features_of(model, X):
    """Return rows whose inner products are the kernel's values."""
    if getattr(model, "kernel", "linear") == "linear":
        return X
    values, vectors = np.linalg.eigh(kernel_matrix(model, X, X))
    return vectors[:, values > 1e-12] * np.sqrt(values[values > 1e-12])


def fit(model, X, y, weights, seed):
    with warnings.catch_warnings():
        if model.max_iter or getattr(model, "solver", "") == "coordinate":
            warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(scipy.sparse.csr_array(X) if seed % 2 else X, y, weights)


def assert_is_proven(model, X, y, weights, optimum):
    primal, dual = bounds(model, X, y, weights)
    slack = 1e-7 * abs(optimum) + 1e-8  # Clarabel's own error
    assert dual - slack <= optimum <= primal + slack
    assert model.objective_ == pytest.approx(primal, rel=1e-8, abs=1e-10)
    if abs(optimum) > 1e-6:
        assert model.duality_gap_ == pytest.approx(relative_gap(primal, dual), abs=1e-7)
    assert model.converged_ == (model.duality_gap_ <= model.tol)


@pytest.mark.parametrize("solver", ["auto", "newton", "coordinate"])
@pytest.mark.parametrize("loss", LOSSES)
@given(
    seed=seeds,
    C=st.sampled_from([0.01, 1, 10]),
    epsilon=st.sampled_from([0, 0.1, 2]),
    quantile=st.sampled_from([0.1, 0.5, 0.8]),
    intercept=st.sampled_from(["free", None, 3.0]),
    max_iter=st.sampled_from([1, 3, None, None]),
)
def test_linear_regression(solver, loss, seed, C, epsilon, quantile, intercept, max_iter):
    X, y, weights = regression_problem(seed)
    model = LinearSVR(
        C=C, epsilon=epsilon, loss=loss, quantile=quantile, solver=solver, max_iter=max_iter,
        fit_intercept=intercept is not None, intercept_scaling=3.0 if intercept == 3 else None,
    )  # fmt: skip
    optimum = oracles.regression_optimum(X, y, C * weights, epsilon, quantile, loss, intercept)
    assert_is_proven(fit(model, X, y, weights, seed), X, y, weights, optimum)


@pytest.mark.parametrize("loss", LOSSES)
@given(
    seed=seeds,
    kernel=KERNELS,
    C=st.sampled_from([0.01, 1, 100]),
    epsilon=st.sampled_from([0, 0.1, 2]),
    quantile=st.sampled_from([0.1, 0.5, 0.8]),
    intercept=st.sampled_from(["free", "free", None]),
)
def test_kernel_regression(loss, seed, kernel, C, epsilon, quantile, intercept):
    X, y, weights = regression_problem(seed)
    model = SVR(
        C=C, epsilon=epsilon, loss=loss, quantile=quantile, kernel=kernel, gamma=0.2, coef0=1,
        fit_intercept=intercept is not None,
    )  # fmt: skip
    features = features_of(fit(model, X, y, weights, seed), X)
    optimum = oracles.regression_optimum(
        features, y, C * weights, epsilon, quantile, loss, intercept
    )
    assert_is_proven(model, X, y, weights, optimum)


@given(
    seed=seeds,
    kernel=KERNELS,
    C=st.sampled_from([0.01, 1, 100]),
    nu=st.sampled_from([0.01, 0.3, 0.9, 1]),
    max_iter=st.sampled_from([1, None, None]),
)
def test_nu_regression(seed, kernel, C, nu, max_iter):
    X, y, weights = regression_problem(seed)
    model = NuSVR(nu=nu, C=C, kernel=kernel, gamma=0.2, coef0=1, max_iter=max_iter)
    features = features_of(fit(model, X, y, weights, seed), X)
    assert_is_proven(
        model, X, y, weights, oracles.nu_regression_optimum(features, y, C * weights, nu)
    )
    is_outside = np.abs(y - model.predict(X)) > model.epsilon_ + 1e-9
    assert weights @ is_outside <= nu * weights.sum() * (1 + 1e-12)


@given(seed=seeds, kernel=KERNELS, share=st.sampled_from([0.1, 0.5, 0.9, 1]))
def test_nu_classification(seed, kernel, share):
    X, y, weights = weighted_problem(seed)
    X, nu = X / (X.std() or 1), share * 2 * np.bincount(y, weights).min() / weights.sum()
    model = fit(NuSVC(nu=nu, kernel=kernel, gamma=1.0, coef0=1), X, y, weights, seed)
    optimum = oracles.nu_optimum(features_of(model, X), 2 * y - 1, weights, nu, has_intercept=True)
    if optimum > -1e-7:  # w is 0, or too near it for Clarabel.
        assert model.objective_ > -1e-6
    else:
        assert_is_proven(model, X, y, weights, optimum)


@given(
    seed=seeds,
    kernel=KERNELS,
    nu=st.sampled_from([0.01, 0.3, 0.9, 1]),
    max_iter=st.sampled_from([1, None, None]),
)
def test_one_class(seed, kernel, nu, max_iter):
    X, _, weights = weighted_problem(seed)
    X = X / (X.std() or 1) + seed % 4
    model = OneClassSVM(nu=nu, kernel=kernel, gamma=0.2, coef0=1, max_iter=max_iter)
    features = features_of(fit(model, X, None, weights, seed), X)
    optimum = oracles.nu_optimum(features, np.ones(len(X)), weights, nu, has_intercept=False)
    assert_is_proven(model, X, None, weights, optimum)
    assert weights @ (model.predict(X) < 0) <= nu * weights.sum() * (1 + 1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("kind", [SVR, NuSVR, NuSVC, OneClassSVM])
def test_scores_and_coefficients_equal_libsvms(kind, kernel):
    X, y = measured(151, 4)
    X, y = X + 0.5, np.digitize(y, [-0.5, 0.5]) if kind is NuSVC else y
    options = {"kernel": kernel, "coef0": 1, "tol": 1e-10}
    options |= {"decision_function_shape": "ovo", "nu": 0.6} if kind is NuSVC else {}
    ours = kind(**options).fit(X, y)
    theirs = getattr(sklearn.svm, kind.__name__)(**options).fit(X, y)
    for name in ("support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=2e-3, abs=2e-3), name
    for method in (
        ("predict",) if "SVR" in kind.__name__ else ("decision_function", "score_samples")
    ):
        if hasattr(theirs, method):
            expected = getattr(theirs, method)(X)
            assert getattr(ours, method)(X) == pytest.approx(expected, rel=1e-4, abs=1e-3)


LARGE = [
    SVR(C=10),
    SVR(C=100, epsilon=0, quantile=0.9),
    SVR(loss=LOSSES[1]),
    NuSVR(C=10, nu=0.3),
    NuSVC(nu=0.4),
    OneClassSVM(nu=0.2),
]


@pytest.mark.parametrize(("n_features", "cache_size"), [(4, 100), (200, 100), (200, 2)])
@pytest.mark.parametrize("estimator", LARGE, ids=repr)
def test_several_working_sets_with_any_cache(estimator, n_features, cache_size):
    X, y = measured(2500 if n_features == 4 else 1700, n_features)
    X[:, 0] *= np.sqrt(n_features)
    y = y > 0 if isinstance(estimator, NuSVC) else y + 1e6
    model = clone(estimator).set_params(cache_size=cache_size).fit(X, y)
    assert model.duality_gap_ == pytest.approx(relative_gap(*bounds(model, X, y)), abs=1e-6)


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("estimator", [LinearSVR(epsilon=0.1), *LARGE[1:]], ids=repr)
def test_linear_models_on_tall_raw_data_and_on_wide_sparse_data(estimator, shape):
    X, y = measured(12_000, 4)
    X = X * [1, 1000, 1e-3, 30] + [3, 2000, 0, 50]
    if shape == "wide":
        X = scipy.sparse.random_array((600, 4000), density=0.01, rng=0, format="csr")
        y = X @ np.random.default_rng(0).normal(size=4000)
    y = y > np.median(y) if isinstance(estimator, NuSVC) else y
    model = clone(estimator).set_params(
        **{"kernel": "linear"} if hasattr(estimator, "kernel") else {}
    )
    model.fit(X, y)
    assert model.duality_gap_ == pytest.approx(relative_gap(*bounds(model, X, y)), abs=1e-6)


@pytest.mark.parametrize("estimator", [SVR(epsilon=0.01), NuSVR(nu=0.9)], ids=repr)
def test_more_free_multipliers_than_a_working_set_holds(estimator):
    X, _ = measured(3000, 6)
    y = np.sin(2 * X).sum(axis=1)
    model = clone(estimator).set_params(C=10, gamma=0.5).fit(X, y)
    assert np.sum(np.abs(model.dual_coef_) < 10) > 2000
    assert model.duality_gap_ == pytest.approx(relative_gap(*bounds(model, X, y)), abs=1e-6)
