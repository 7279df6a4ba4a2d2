"""Newton's method in compiled rounds, on rows of few features."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer

from maxmargin import LinearSVC, LinearSVR
from maxmargin._backends.cpu.batch_newton import STRIDE
from maxmargin._backends.cpu.tiles import HEIGHT
from tests.campaign.trial import judge
from tests.oracles import assert_gap_bounds_the_distance, binary_optimum, regression_optimum
from tests.samples import measured, noisy, seeds, weighted_problem


@pytest.fixture
def alone(only):
    only("batch_newton")


@given(
    seed=seeds,
    loss=st.sampled_from(["hinge", "squared_hinge", "smooth_hinge"]),
    intercept=st.sampled_from(["free", None, 2.0]),
    layout=st.sampled_from([np.array, scipy.sparse.csr_array]),
)
def test_a_classifier_meets_clarabels_optimum(alone, seed, loss, intercept, layout):
    X, y, weights = weighted_problem(seed)
    X, scaling = np.tile(X, 10), None if intercept == "free" else intercept
    model = LinearSVC(loss=loss, fit_intercept=bool(intercept), intercept_scaling=scaling)
    optimum = binary_optimum(X, 2 * y - 1, weights, loss, intercept=intercept)
    assert_gap_bounds_the_distance(model.fit(layout(X), y, weights), optimum)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_a_regression_far_from_0_meets_clarabels_optimum(alone, loss):
    X, y = measured(300, 3)
    model = LinearSVR(epsilon=0.2, quantile=0.7, loss=loss).fit(X + 50, y + 1000)
    assert_gap_bounds_the_distance(model, regression_optimum(X, y, np.ones(300), 0.2, 0.7, loss))


@pytest.mark.parametrize("n_features", [1, HEIGHT - 2, HEIGHT - 1, HEIGHT, 2 * HEIGHT + 1])
@pytest.mark.parametrize("n_rows", [4 * HEIGHT - 1, 4 * HEIGHT, 4 * HEIGHT + 1])
def test_any_shape_takes_few_steps(alone, n_rows, n_features):
    """A wrong direction would still converge, but slowly."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features)) @ rng.normal(size=(n_features, n_features)) / 8
    y = rng.random(n_rows) < 0.5
    model = LinearSVC(loss="squared_hinge", C=0.1, tol=1e-9).fit(X, y)
    assert not judge(model, X, y)[0]
    assert model.n_iter_ < 15


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_tall_rows_that_start_from_a_sample_keep_the_optimum(alone, loss):
    X, y = noisy(20_000, 2)
    assert not judge(LinearSVC(loss=loss).fit(X, y), X, y)[0]


def test_a_sample_that_misses_a_class_does_no_harm(alone):
    X, _ = noisy(STRIDE * 400, 2)
    y = (np.arange(len(X)) % STRIDE == 1) & (X[:, 0] > 0)
    assert not judge(model := LinearSVC(loss="hinge").fit(X, y), X, y)[0]
    assert model.converged_


def test_raw_columns_need_no_other_solver(alone):
    X, y = load_breast_cancer(return_X_y=True)
    assert not judge(LinearSVC(loss="hinge").fit(X, y), X, y)[0]


def test_what_it_leaves_unproven_goes_on_from_there(monkeypatch):
    X, y = noisy(500, 3)
    optimum = LinearSVC(loss="hinge").fit(X, y).objective_
    monkeypatch.setattr("maxmargin._solvers.route._PATIENCE", 0.02)
    model = LinearSVC(loss="hinge").fit(X, y)
    assert model.converged_
    assert model.solver_[0] == "batch_newton" != model.solver_[-1]
    assert model.objective_ == pytest.approx(optimum, rel=2e-4)
