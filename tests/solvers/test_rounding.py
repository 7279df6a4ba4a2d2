"""Proofs on data that strains float64, rechecked in long double."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import maxmargin
from maxmargin import SVC, SVR, LinearSVC, LinearSVR, NotSeparableError, NuSVC, NuSVR, OneClassSVM
from maxmargin._backends.shards.audit import audit
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.polynomial import monomials, n_monomials
from maxmargin._problems.dual import HINGE
from maxmargin._problems.formulations import classification
from maxmargin._proof.bounds import Bounds, hides_objective
from maxmargin._proof.nonnegative import nonnegative_least_squares
from maxmargin._solvers.linear_data import LinearData
from maxmargin._solvers.smo import block
from maxmargin._threads import Threads
from tests import oracles
from tests.campaign.recheck import recheck
from tests.campaign.trial import judge
from tests.samples import measured, noisy, seeds, weighted_problem

pytestmark = [
    pytest.mark.usefixtures("with_and_without_batches"),
    pytest.mark.skipif(
        np.finfo(np.longdouble).eps > 1e-18, reason="long double is no wider than float64 here"
    ),
]


def assert_is_true(model, X, y, weights=None):
    findings, figures = judge(model, X, y, weights)
    assert not findings, figures


def with_timestamps(unit=1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    X[:, 0] = unit * (1.7e9 + rng.uniform(0, 3600, 50))
    return X, X[:, 1] > 0


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_kernel_that_rounding_has_spoilt_proves_nothing(loss):
    X, y = with_timestamps()
    with pytest.warns(ConvergenceWarning, match="Rounding has spoilt the kernel.*timestamps"):
        model = SVC(kernel="precomputed", loss=loss).fit(X @ X.T, y)
    assert_is_true(model, X @ X.T, y)
    optimum = oracles.binary_optimum(X - X.mean(axis=0), 2 * y - 1, np.ones(50), loss)
    oracles.assert_gap_bounds_the_distance(model, optimum)


def test_a_kernel_that_has_been_through_float32_is_allowed_for():
    X, y = noisy(200, 3)
    kernel = ((X + 3000) @ (X + 3000).T).astype(np.float32)
    with pytest.warns(ConvergenceWarning, match="Rounding has spoilt the kernel"):
        model = SVC(kernel="precomputed").fit(kernel, y)
    assert model.duality_gap_ > 0.01
    assert SVC(kernel="precomputed").fit(rbf_kernel(X).astype(np.float32), y).converged_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("C", [1, 1e7, 1e12, math.inf])
@pytest.mark.parametrize("multi_class", ["ovr", "weston_watkins"])
def test_the_objective_is_that_of_the_model_with_its_intercept_moved_back(C, multi_class):
    X, y = with_timestamps(unit=1000)
    y = y + (X[:, 1] > 1).astype(int)
    model = LinearSVC(C=C, multi_class=multi_class if math.inf > C else "ovo").fit(X, y)
    assert_is_true(model, X, y)


def test_the_warning_names_the_column_that_is_too_much_for_float64():
    X, y = noisy(300, 3)
    X[:, 2] = 1.7e12 + 1e10 * X[:, 2]
    with pytest.warns(ConvergenceWarning, match="float64.*column 2 .*as timestamps do"):
        model = LinearSVC(loss="hinge", C=1e9).fit(X, y)
    assert_is_true(model, X, y)


def test_rows_without_weight_add_nothing_to_the_allowance():
    X, y = noisy(100, 3)
    X[0] *= 1e12
    assert LinearSVC(loss="hinge", tol=1e-11).fit(X, y, np.arange(100) > 0).converged_


@pytest.mark.parametrize("solver", ["auto", "newton"])
@pytest.mark.parametrize("seed", range(3))
def test_wide_columns_of_every_scale_reach_the_optimum(seed, solver):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(100, 300)) * 10 ** rng.uniform(-6, 9, 300), np.arange(100) % 2
    model = LinearSVC(loss="hinge", solver=solver).fit(X, y)
    assert_is_true(model, X, y)
    assert len(model.support_) < 90


def test_few_rows_of_many_features_take_few_steps():
    X, y = noisy(60, 4000)
    X *= np.logspace(-2, 3, 4000)
    model = LinearSVC(loss="hinge", solver="newton").fit(X, y)
    assert_is_true(model, X, y)
    assert model.n_iter_ < 100


@pytest.mark.filterwarnings("ignore:.*(target's scale|w = 0)")
@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(loss="hinge"),
        LinearSVC(loss="squared_hinge", intercept_scaling=2),
        LinearSVC(loss="smooth_hinge", fit_intercept=False),
        LinearSVR(epsilon=0.1, quantile=0.3),
        NuSVR(kernel="linear"),
        OneClassSVM(kernel="linear"),
    ],
    ids=repr,
)
@given(seed=seeds)
def test_the_interior_point_method_finds_the_optimum_alone(model, stages, seed):
    X, y, weights = weighted_problem(seed)
    stages(lambda name: name == "interior_point")
    model.fit(X + 1, y, weights)
    assert_is_true(model, X + 1, y, weights)


def test_a_small_polynomial_on_raw_data_reaches_the_optimum():
    X, y = noisy(200, 2)
    model = SVC(kernel="poly", gamma=0.5).fit(100 * X, y)
    assert model.objective_ == pytest.approx(77.882, rel=1e-4)
    assert_is_true(model, 100 * X, y)


@pytest.mark.parametrize("kind", [SVR, NuSVR, NuSVC])
def test_so_do_the_other_models(kind):
    X, y = measured(200, 2)
    X, y = X * [30, 1], y > 0 if kind is NuSVC else y
    assert_is_true(kind(kernel="poly", gamma=0.5, coef0=1).fit(X, y), X, y)


def test_a_given_kernel_of_badly_scaled_columns_reaches_the_optimum():
    X, y = noisy(120, 12)
    X *= np.logspace(-1, 4, 12)
    model = SVC(kernel="precomputed").fit(X @ X.T, y)
    assert model.objective_ == pytest.approx(LinearSVC(loss="hinge").fit(X, y).objective_, rel=2e-4)


@pytest.mark.parametrize(("degree", "coef0"), [(1, 0), (2, 0), (3, 0.7), (5, 2)])
def test_monomials_give_the_polynomial_kernel(degree, coef0):
    X, formula = noisy(10, 3)[0], Formula("poly", 0.3, degree, coef0)
    features = monomials(formula, X)
    assert features.shape == (10, n_monomials(formula, 3))
    assert features @ features.T == pytest.approx(polynomial_kernel(X, X, degree, 0.3, coef0))


@pytest.mark.parametrize("n_rows", [40, 1500])
def test_a_hard_margin_that_one_column_hides_gives_the_true_reason(n_rows):
    X, y = noisy(n_rows, 5)
    X[:, 4] = 1e9 * (np.arange(n_rows) % 2)
    with pytest.raises(NotSeparableError, match="by a margin that float64 can tell from 0"):
        SVC(C=math.inf).fit(X, y)


@given(seed=seeds)
def test_nonnegative_least_squares_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=rng.integers(1, 15, 2)).round(seed % 3)
    b = rng.normal(size=len(A))
    x = nonnegative_least_squares(A, b, Threads())
    assert (x >= 0).all()
    best = scipy.optimize.lsq_linear(A, b, (0, np.inf), "trf", tol=1e-14).fun
    assert np.linalg.norm(A @ x - b) == pytest.approx(np.linalg.norm(best), abs=1e-6)


def test_a_loose_fit_has_an_objective_that_is_surer_than_float64s_own():
    X, y = noisy(200, 2)
    model = SVC(kernel="poly", gamma=0.5, tol=0.2).fit(70 * X, y)
    assert model.objective_ == pytest.approx(float(recheck(model, 70 * X, y)[0].primal), rel=1e-7)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_multipliers_that_have_drifted_are_balanced_before_a_check(kind, monkeypatch):
    def drifting(values, own, *limits):
        n_steps = steps(values, own, *limits)
        own.state.coefs[own.state.coefs > 0] *= 1 - 1e-7
        return n_steps

    steps, (X, y) = block.pairwise_steps, noisy(100, 2)
    monkeypatch.setattr(block, "pairwise_steps", drifting)
    assert_is_true(kind().fit(X, y), X, y)


def test_an_audit_is_within_its_own_error_of_exact_arithmetic():
    X, y = with_timestamps(unit=1000)
    data = LinearData.of(X, np.ones(50), Threads(), centre=True)
    dual = classification(np.arange(50, dtype=np.uint32), np.int8(2 * y - 1), np.ones(50), 1, HINGE)
    w = np.array([1e-3 / 3, 1, -1])
    intercepts = np.array([-data.centre @ w])
    found = audit(data.examples(data.matrix, dual), w, intercepts, np.zeros(50), Threads(), False)
    exact = np.vectorize(Fraction)
    scores = exact(X) @ exact(w) + exact(intercepts)
    loss = np.maximum(1 - (2 * y - 1) * scores, 0).sum()
    assert abs(float(found.loss) - loss) <= found.loss_error < 1e-7


def test_an_offset_in_y_does_not_narrow_a_gap():
    X, y = measured(300, 4)
    y = 1e6 + y / 1000
    assert_is_true(SVR(C=0.005, epsilon=0, quantile=0.9).fit(X, y), X, y)


def test_rows_in_doubt_are_cleared_by_a_longer_w():
    X, y = noisy(40, 60)
    X = 30 * X + 1e8 * (np.arange(60) == 0)
    with pytest.warns(ConvergenceWarning, match="Rounding has spoilt the kernel"):
        model = SVC(kernel="precomputed").fit(X @ X.T, y)
    assert model.objective_ == pytest.approx(LinearSVC(loss="hinge").fit(X, y).objective_, rel=0.01)
    assert model.duality_gap_ < 0.01


def test_a_model_that_float64_cannot_score_finds_its_scores_in_long_double():
    X, y = noisy(200, 2)
    model = SVC(kernel="poly", gamma=0.5, tol=0.1).fit(250 * X, y)
    assert model.converged_
    assert not judge(model, 250 * X, y, in_decimals=True)[0]
    plain = replace(model.__model__.scorer, is_extended=False).outputs(250 * X)
    assert np.abs(plain[:, 0] - model.decision_function(250 * X)).max() > 0.1


def test_an_objective_is_audited_however_poor_the_dual_point():
    assert hides_objective(1e-3, Bounds(primal=1.0, dual=-1e30))
    assert not hides_objective(1e-9, Bounds(primal=1.0, dual=0.0))


def far_from_the_origin(seed, n_rows=200, offset=100):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    return X + offset, 1 * (X[:, 0] + 0.5 * rng.normal(size=n_rows) > 0)


@pytest.mark.parametrize("rows", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("seed", "n_rows"), [(1, 200), (2, 200), (3, 500)])
def test_a_polynomial_model_is_proven_for_its_own_scores(seed, n_rows, rows):
    X, y = far_from_the_origin(seed, n_rows)
    model = SVC(kernel="poly").fit(rows(X), y)
    assert model.converged_
    assert not judge(model, rows(X), y, in_decimals=True)[0]


def test_a_model_whose_terms_cancel_is_saved_whole_but_not_exported(in_tmp):
    X, y = far_from_the_origin(1)
    maxmargin.save(model := SVC(kernel="poly").fit(X, y), "m")
    assert (maxmargin.load("m").decision_function(X) == model.decision_function(X)).all()
    for to in ("onnx", "libsvm"):
        with pytest.raises(ValueError, match=r"precision of float64\. Scale the features"):
            maxmargin.export(model, "out", to)


def test_an_ordinary_model_needs_no_extended_scores():
    X, y = far_from_the_origin(1, offset=0)
    for model in (SVC(C=1e6), SVC(kernel="poly", C=100), LinearSVC(C=1e6)):
        assert not model.fit(X, y).__model__.scorer.is_extended
