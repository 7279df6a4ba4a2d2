"""The reported gap is a proof: checked against Clarabel, and recomputed from the dual point."""

import math
import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from maxmargin import LinearSVC, NotSeparableError
from tests import oracles
from tests.samples import noisy, seeds, weighted_problem

pytestmark = pytest.mark.usefixtures("with_and_without_batches")
INTERCEPTS = {"free": {}, None: {"fit_intercept": False}, 3.0: {"intercept_scaling": 3.0}}


@pytest.mark.parametrize("solver", ["auto", "newton", "coordinate"])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", oracles.DEFAULT_SMOOTHING)
@given(
    seed=seeds,
    C=st.sampled_from([0.01, 1, 10]),
    margin=st.sampled_from([0.5, 1, 3]),
    max_iter=st.sampled_from([1, 3, None]),
    sparse=st.booleans(),
)
def test_reported_gap_bounds_the_distance_to_clarabel(
    solver, intercept, loss, seed, C, margin, max_iter, sparse
):
    X, y, weights = weighted_problem(seed)
    smoothing = None if loss == "hinge" or seed % 2 else 0.3
    model = LinearSVC(
        C=C, loss=loss, margin=margin, smoothing=smoothing, solver=solver, max_iter=max_iter,
        class_weight={1: 2}, **INTERCEPTS[intercept],
    )  # fmt: skip
    with warnings.catch_warnings():
        if max_iter or solver == "coordinate":
            warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(scipy.sparse.csr_array(X) if sparse else X, y, weights)

    signs, costs = 2 * y - 1, C * weights * (1 + y)
    optimum = oracles.binary_optimum(X, signs, costs, loss, margin, smoothing, intercept)
    oracles.assert_gap_bounds_the_distance(model, optimum)
    assert model.converged_ == (model.duality_gap_ <= model.tol)

    w, b = model.coef_[0], model.intercept_[0]
    primal = w @ w / 2 + costs @ oracles.binary_loss(margin - signs * (X @ w + b), loss, smoothing)
    signed, own_costs = model.dual_coef_[0], costs[model.support_]
    alpha, pull = signed * signs[model.support_], signed @ X[model.support_]
    g = smoothing or oracles.DEFAULT_SMOOTHING[loss]
    dual = (margin * alpha - g * alpha**2 / (2 * own_costs)).sum() - pull @ pull / 2
    assert (alpha >= 0).all()
    assert loss == "squared_hinge" or (alpha <= own_costs).all()
    if intercept == "free":
        assert abs(signed.sum()) <= 1e-12 * alpha.sum()
    elif intercept is None:
        assert b == 0
    else:
        primal, dual = primal + (b / intercept) ** 2 / 2, dual - (intercept * signed.sum()) ** 2 / 2
    assert model.objective_ == pytest.approx(primal, rel=1e-9)
    assert model.duality_gap_ == pytest.approx((primal - dual) / primal, abs=1e-9)


@pytest.mark.parametrize("intercept", INTERCEPTS)
@given(seed=seeds)
def test_hard_margin_is_met_or_disproved(intercept, seed):
    X, y, weights = weighted_problem(seed)
    if seed % 2:
        y[2:] = X[2:] @ (X[1] - X[0]) > 0
    signs, costs = 2 * y - 1, np.where(weights > 0, math.inf, 0)
    optimum = oracles.binary_optimum(X, signs, costs, intercept=intercept)
    model = LinearSVC(C=math.inf, **INTERCEPTS[intercept])
    if optimum < math.inf:
        model.fit(X, y, weights)
        oracles.assert_gap_bounds_the_distance(model, optimum)
        assert (signs * model.decision_function(X))[weights > 0].min() >= 1 - 1e-9
        return
    with pytest.raises(NotSeparableError) as caught:
        model.fit(X, y, weights)
    rows = caught.value.rows
    assert len(rows) <= X.shape[1] + 2
    assert (
        oracles.binary_optimum(X[rows], signs[rows], costs[rows], intercept=intercept) == math.inf
    )


@given(seed=seeds, C=st.sampled_from([1e-4, 1, 1e4]))
def test_auto_converges_whatever_the_scaling(seed, C):
    X, y, weights = weighted_problem(seed)
    rng = np.random.default_rng(seed)
    X = (X + rng.normal(size=X.shape[1]) * 100) * 10 ** rng.uniform(-3, 3, X.shape[1])
    assert LinearSVC(loss="hinge", C=C).fit(X, y, weights).duality_gap_ <= 1e-4


@pytest.mark.parametrize("solver", ["auto", "newton"])
@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_wide_raw_data_converges_by_conjugate_gradients(solver, intercept):
    rng = np.random.default_rng(0)
    words = scipy.sparse.random_array((1500, 4000), density=0.004, rng=rng)
    raw = rng.normal(size=(1500, 2)) * [300, 20] + [2000, 50]
    X = scipy.sparse.hstack([words, raw]).tocsr()
    y = words @ rng.normal(size=4000) + (raw[:, 0] - 2000) / 300 > 0
    assert LinearSVC(solver=solver, **INTERCEPTS[intercept]).fit(X, y).duality_gap_ <= 1e-4


@pytest.mark.parametrize("solver", ["newton", "coordinate"])
def test_a_tight_tolerance_is_reached(solver):
    assert (
        LinearSVC(loss="hinge", tol=1e-11, solver=solver).fit(*noisy(300, 5)).duality_gap_ <= 1e-11
    )


def test_a_tolerance_beyond_float64_ends_with_the_true_gap():
    X, y = noisy(300, 5)
    with pytest.warns(ConvergenceWarning, match="limit of float64"):
        model = LinearSVC(loss="hinge", tol=1e-30, C=1e6).fit(X * 1e9, y)
    assert model.objective_ == pytest.approx(oracles.hinge_objective(model, X * 1e9, y, C=1e6))
