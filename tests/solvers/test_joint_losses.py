import math
import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from maxmargin import LinearSVC, NotSeparableError, losses
from maxmargin._proof.feasibility import balancing_scales
from tests import oracles
from tests.samples import noisy, seeds, weighted_problem
from tests.solvers.test_linear_certificate import INTERCEPTS

LOSSES = {"crammer_singer": losses.CrammerSinger, "weston_watkins": losses.WestonWatkins}
both_losses = pytest.mark.parametrize("loss", LOSSES)
both_solvers = pytest.mark.parametrize("solver", ["newton", "coordinate"])


@both_losses
@both_solvers
@pytest.mark.parametrize("intercept", INTERCEPTS)
@given(
    seed=seeds,
    n_classes=st.integers(2, 5),
    C=st.sampled_from([0.01, 1, 5]),
    max_iter=st.sampled_from([1, 4, None, None]),
)
def test_joint_losses_match_clarabel(loss, solver, intercept, seed, n_classes, C, max_iter):
    X, y, weights = weighted_problem(seed, n_classes)
    margin = 1 + seed % 3
    model = LinearSVC(
        C=C,
        margin=margin,
        multi_class=loss,
        solver=solver,
        max_iter=max_iter or 3000,
        **INTERCEPTS[intercept],
    )
    with warnings.catch_warnings():
        if max_iter or solver == "coordinate":
            warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(scipy.sparse.csr_array(X) if seed % 2 else X, y, weights)
    optimum = oracles.joint_optimum(X, y, C * weights, loss, margin, intercept)
    oracles.assert_gap_bounds_the_distance(model, optimum)
    assert max_iter or model.duality_gap_ < 0.1
    if n_classes == 2:
        return

    W, b, A, rows = model.coef_, model.intercept_, model.dual_coef_, model.support_
    primal = (W**2).sum() / 2 + C * weights @ LOSSES[loss](margin)(y, X @ W.T + b)
    own = A[y[rows], np.arange(len(rows))]
    dual = margin * own.sum() - ((A @ X[rows]) ** 2).sum() / 2
    largest = own if loss == "crammer_singer" else -A.min(axis=0)
    assert (largest <= C * weights[rows] * (1 + 1e-12)).all()
    assert ((A > 0).sum(axis=0) <= 1).all()
    assert b.sum() == pytest.approx(0, abs=1e-9)
    if intercept == "free":
        assert A.sum(axis=1) == pytest.approx(0, abs=1e-12 * own.sum())
    elif intercept:
        primal += b @ b / intercept**2 / 2
        dual -= intercept**2 * (A.sum(axis=1) ** 2).sum() / 2
    assert model.objective_ == pytest.approx(primal, rel=1e-7)
    assert model.duality_gap_ == pytest.approx((primal - dual) / primal, abs=1e-7)


@both_losses
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_conjugate_gradients_reach_the_same_optimum(loss, fit_intercept, monkeypatch):
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(loss="hinge", multi_class=loss, solver="newton", fit_intercept=fit_intercept)
    direct = model.fit(X, y).objective_
    monkeypatch.setattr("maxmargin._solvers.costs.factorisation", lambda *_: np.inf)
    assert model.fit(X, y).objective_ == pytest.approx(direct, rel=1e-4)


@both_losses
def test_two_classes_give_the_binary_svm_at_twice_the_c(loss):
    X, y = noisy(100, 3)
    joint, binary = (
        LinearSVC(loss="hinge", C=0.5, multi_class=loss).fit(X, y),
        LinearSVC(loss="hinge", C=1).fit(X, y),
    )
    assert joint.decision_function(X) == pytest.approx(binary.decision_function(X))


@both_losses
@given(seed=seeds)
def test_hard_margin_is_met_or_disproved(loss, seed):
    X, y, _ = weighted_problem(seed, 3)
    X, y = X[:12], y[:12]
    optimum = oracles.joint_optimum(X, y, np.full(len(y), math.inf), loss)
    model = LinearSVC(C=math.inf, multi_class=loss)
    if optimum < math.inf:
        oracles.assert_gap_bounds_the_distance(model.fit(X, y), optimum)
        assert LOSSES[loss]()(y, model.decision_function(X)).max() < 1e-9
        assert model.margin_width_[2] == pytest.approx(
            2 / np.linalg.norm(model.coef_[1] - model.coef_[2])
        )
        return
    with pytest.raises(NotSeparableError) as caught:
        model.fit(X, y)
    rows = caught.value.rows
    assert oracles.joint_optimum(X[rows], y[rows], np.full(len(rows), math.inf), loss) == math.inf


@both_losses
@both_solvers
def test_one_iteration_means_one_and_a_warm_start_goes_on(loss, solver):
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(loss="hinge", multi_class=loss, solver=solver, max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="duality gap of"):
        assert model.fit(X, y).n_iter_ == 1
    iterations = model.set_params(max_iter=None).fit(X, y).n_iter_
    assert model.fit(X, y).n_iter_ < iterations / 2


def test_joint_losses_need_the_hinge():
    with pytest.raises(ValueError, match="smooth_hinge"):
        LinearSVC(multi_class="crammer_singer", loss="smooth_hinge").fit(*noisy(20, 2))


def test_one_vs_one_equals_libsvm_in_its_layout():
    X, y = load_iris(return_X_y=True)
    ours = LinearSVC(loss="hinge", multi_class="ovo", tol=1e-10).fit(X, y)
    theirs = svm.SVC(kernel="linear", tol=1e-8).fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-3)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-2)


@given(seed=seeds, n_classes=st.integers(2, 9))
def test_balancing_removes_little_more_than_the_imbalance(seed, n_classes):
    rng = np.random.default_rng(seed)
    flows = 10 ** rng.uniform(-6, 3, (n_classes, n_classes)) * (
        rng.random((n_classes, n_classes)) < 0.6
    )
    np.fill_diagonal(flows, 0)
    scales = balancing_scales(flows)
    kept, imbalance = scales * flows, np.abs(flows.sum(axis=0) - flows.sum(axis=1)).sum()
    assert ((scales >= 0) & (scales <= 1)).all()
    assert kept.sum(axis=0) == pytest.approx(kept.sum(axis=1), abs=1e-11)
    assert (flows - kept).sum() <= n_classes * imbalance
